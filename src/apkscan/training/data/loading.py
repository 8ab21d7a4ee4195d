"""Joins tables to their labels, and counts every row that it leaves out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from apkscan.batch.discovery import Paths, StrPath, as_list
from apkscan.errors import UsageError
from apkscan.features.vocabulary import features_of
from apkscan.scoring.spec import SHIPPED_MALWARE, load_spec
from apkscan.training.data.classes import MISSING, class_names, in_order
from apkscan.training.data.dataset import Dataset, OpenVocabulary
from apkscan.training.data.dates import parse_dates
from apkscan.training.data.labels import UNMATCHED, Labels
from apkscan.training.data.table import Table

_MAX_CLASSES = 500


def load_dataset(
    data: Paths,
    labels_file: StrPath | None = None,
    *,
    features: Sequence[str] | None = None,
    dated: bool = False,
) -> Dataset:
    """Read `features`, or by default the tables' own. With `dated`, every row kept has a date."""
    paths = [Path(path) for path in as_list(data)]
    if not paths:
        raise UsageError("no table given")
    labels = Labels(Path(labels_file)) if labels_file else None
    tables = [Table(path, has_labels=labels is None) for path in paths]
    facts = pd.concat([table.facts for table in tables], ignore_index=True)
    source = str(labels_file or ", ".join(map(str, paths)))
    notes: list[str] = []
    if features is None:
        features, notes = _own_features(tables)
    parts = [table.values(features) for table in tables]
    gaps = pd.Series(np.concatenate([gaps for _, gaps in parts]))
    worst_gap = next(iter(gaps[(gaps != "") & (facts["status"] != "error")].mode()), "")

    reasons = {
        "the app could not be read": facts["status"] == "error",
        "the app was only partly read": facts["status"] == "partial",
        f"a value is missing, most often in {worst_gap}": gaps != "",
    }
    if labels:
        notes += _add_labels(facts, labels)
    else:
        facts["label"] = facts["label"].map(class_names(facts["label"].unique()))
    reasons["the labels file gives no label" if labels else "the label is missing"] = (
        facts["label"] == ""
    )
    if dated:
        facts["date"] = parse_dates(facts["date"], source)
        reasons["the date is missing"] = facts["date"].isna()
    kept, dropped = _sift(reasons, source)
    facts = facts.iloc[kept]

    classes = in_order(facts["label"].unique())
    if len(classes) > _MAX_CLASSES:
        raise UsageError(f"{source}: {len(classes)} different labels; the limit is {_MAX_CLASSES}")
    families = facts["family"].mask(facts["family"].isin(MISSING), "")
    listed = all(table.has_lists for table in tables)
    return Dataset(
        features=features,
        values=np.concatenate([values for values, _ in parts])[kept],
        classes=classes,
        labels=pd.Index(classes).get_indexer(facts["label"]),
        sources=[path.resolve().name for path in paths],
        families=families.to_numpy(object) if (families != "").any() else None,
        dates=facts["date"].to_numpy("datetime64[D]") if dated else None,
        open_vocabulary=OpenVocabulary(tables, kept) if listed else None,
        dropped=dropped,
        notes=notes,
    )


def _own_features(tables: Sequence[Table]) -> tuple[list[str], list[str]]:
    """Every table's feature columns, and a note on the columns that are not features."""
    found = [table.own_columns() for table in tables]
    features = list(dict.fromkeys(name for columns, _ in found for name in columns))
    if not features and all(table.has_lists for table in tables):
        return features_of(load_spec(SHIPPED_MALWARE).vocabulary), []
    if not features:
        raise UsageError(f"{tables[0].sheet.path}: no column of numbers to learn from")
    ignored = list(dict.fromkeys(name for _, names in found for name in names))
    return features, [f"Not used as features: {', '.join(ignored)}."] if ignored else []


def _add_labels(facts: pd.DataFrame, labels: Labels) -> list[str]:
    """Fill in the facts that the labels file gives. Returns a note on lines that found no row."""
    lines = labels.match(facts)
    matched = lines != UNMATCHED
    facts["label"] = ""
    for fact in ("label", "family", "date"):
        given = labels.lines[fact].to_numpy(object)[lines]
        facts[fact] = facts[fact].mask(matched & (given != ""), given)
    if unused := len(labels.lines) - len(np.unique(lines[matched])):
        return [f"Lines of the labels file that match no row, repeat or have no label: {unused:,}."]
    return []


def _sift(reasons: dict[str, pd.Series], source: str) -> tuple[NDArray[np.intp], dict[str, int]]:
    """The rows that no reason applies to, and how many each reason was the first to drop."""
    applies = np.array(list(reasons.values()), bool)
    is_dropped = applies.any(axis=0)
    counts = np.bincount(applies.argmax(axis=0)[is_dropped], minlength=len(reasons))
    dropped = {reason: int(count) for reason, count in zip(reasons, counts, strict=True) if count}
    if is_dropped.all():
        why = "; ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
        raise UsageError(f"{source}: no row is left ({why})")
    return np.flatnonzero(~is_dropped), dropped
