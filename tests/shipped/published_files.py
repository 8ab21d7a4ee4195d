"""Writes tiny tables in the formats of APIGraph, LAMDA and MD46K."""

import json

import numpy as np
import pandas as pd

from apkscan.training.sources.source import spellings


def write_apigraph(folder, months):
    """`months` maps a file's name to its apps, each a family (None: benign) and its columns."""
    folder.mkdir(exist_ok=True)
    names = ["activitylist_.main", *reversed(spellings("apigraph"))]
    legend = {name: column for column, name in enumerate(names)}
    (folder / "2012_selected_training_features.json").write_text(json.dumps(legend))
    for month, apps in months.items():
        apps = sorted(apps, key=lambda app: app[0] is None)
        np.savez(
            folder / f"{month}_selected.npz",
            X_train=_matrix(names, apps),
            y_train=np.array([float(family is not None) for family, _ in apps]),
            y_mal_family=np.array([family for family, _ in apps if family], str),
        )


def write_lamda(folder, months):
    folder.mkdir(exist_ok=True)
    names = ["URLDomainList_example.org", *reversed(spellings("lamda"))]
    mapped = [f"feat_{column}" for column in range(len(names))]
    legend = pd.DataFrame({"mapped_name": mapped, "feature_name": names})
    legend.to_csv(folder / "feature_mapping.csv", index=False)
    for month, apps in months.items():
        about = {
            "label": [int(family is not None) for family, _ in apps],
            "family": [family or "benign" for family, _ in apps],
            "year_month": month,
        }
        table = pd.DataFrame(about).join(pd.DataFrame(_matrix(names, apps), columns=mapped))
        table.to_parquet(folder / f"{month[:4]}_test.parquet")


def write_md46k(folder, apps):
    folder.mkdir(exist_ok=True)
    for kind in ("Permission", "Intent"):
        names = [f"{kind} :: ", *(name for name in spellings("md46k") if name.startswith(kind))]
        table = pd.DataFrame(_matrix(names, apps), columns=names)
        table["class"] = [int(family is not None) for family, _ in apps]
        table.to_csv(folder / f"md46k_{kind.lower()}s.csv.zip", index=False)


def _matrix(names, apps):
    return np.array([[name in columns for name in names] for _, columns in apps], np.int64)
