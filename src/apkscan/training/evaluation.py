"""`evaluate`: a finished model's figures on labelled tables."""

from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec import structs
from numpy.typing import NDArray

from apkscan.errors import UsageError
from apkscan.inputs.discovery import StrPath
from apkscan.scoring.model import Model, malware_scores
from apkscan.scoring.spec import BENIGN, SHIPPED_MALWARE, ModelSpec
from apkscan.scoring.vocabulary import is_feature
from apkscan.training import predictions as stored
from apkscan.training.data.classes import MALWARE, in_order
from apkscan.training.data.dataset import Dataset
from apkscan.training.data.facts import HASH
from apkscan.training.data.leaks import leak_notes
from apkscan.training.data.loading import Data, load_dataset
from apkscan.training.matrix import Bits, fingerprints
from apkscan.training.metrics import Probabilities, mean_of, measure, timed_probabilities
from apkscan.training.options import Options, Tabular
from apkscan.training.reporting.document import TrainingReport
from apkscan.training.reporting.summary import Scored, report_of

_DEFAULTS = Options()
_OWN_OPTIONS = {"min_detections", "date_column", "period", "cutoff", "malware_share"}


def evaluate(
    data: Data,
    model: StrPath | None = None,
    *,
    labels: Tabular | None = None,
    options: Options = _DEFAULTS,
    predictions: StrPath | None = None,
) -> TrainingReport:
    """Score every labelled row with a model folder, by default the shipped malware model."""
    _check(options)
    if predictions:
        stored.check_replaceable(Path(predictions))
    folder = Path(model or SHIPPED_MALWARE)
    loaded = Model(folder)
    spec = loaded.spec
    if BENIGN not in spec.classes:
        raise UsageError(f"{model}: the model has no class named benign")
    dataset = load_dataset(data, labels, options, spec.vocabulary)
    if isinstance(dataset.values, Bits) and (odd := list(filter(is_feature, spec.foreign_columns))):
        raise UsageError(f"{model}: it reads {odd[0]!r}, which a feature table does not list so")
    probabilities, seconds = timed_probabilities(loaded, dataset.values)

    dataset, probabilities, notes = _in_common_classes(dataset, spec, probabilities)
    rows = np.arange(len(dataset.labels))
    figures = measure(dataset.labels, probabilities, spec.thresholds, dataset.is_raised(rows))
    figures["scoring_seconds"] = seconds
    parts, leaked = _overlap(dataset, folder)
    if leaked is None:
        notes.append(_unchecked_overlap(dataset, spec))
    else:
        is_right = probabilities.argmax(axis=1) == dataset.labels
        figures["unseen_accuracy"] = mean_of(is_right[~leaked])
        if leaked.any():
            notes.append(
                f"{leaked.sum():,} rows ({leaked.mean():.1%}) leaked, and are not held-out: the "
                "model was trained or validated on the same app, or on the same vector."
            )
    table = stored.predictions_of(dataset, rows, probabilities, parts, spec.algorithm)
    scored = Scored(rows, probabilities, figures, table)
    leaks = leak_notes(dataset, rows)
    report = report_of(dataset, {spec.algorithm: [scored]}, options, leaks, notes)
    if predictions:
        stored.write_predictions(report.to_arrow(), Path(predictions))
    return structs.replace(report, leaked=None if leaked is None else int(leaked.sum()))


def _check(options: Options) -> None:
    plain = Options(**{name: getattr(options, name) for name in _OWN_OPTIONS})
    for field in fields(Options):
        if str(getattr(options, field.name)) != str(getattr(plain, field.name)):
            raise UsageError(f"evaluate trains nothing, so it takes no {field.name}")


def _overlap(dataset: Dataset, model: Path) -> tuple[list[str], NDArray[np.bool_] | None]:
    """What each row was to the model, and whether the model has seen it. Names play no part."""
    if (table := stored.learnt_rows(model)) is None:
        return ["test"] * len(dataset.labels), None
    learnt = table.to_pandas().query("split != 'test'")
    # A path or a row's number may mean another app in this table.
    hashed = learnt[learnt["id"].str.fullmatch(HASH, na=False)].drop_duplicates("id")
    parts = dataset.about["id"].map(hashed.set_index("id")["split"]).astype("str")
    same_vector = pd.Series(fingerprints(dataset.values)).isin(learnt["vector"])
    return parts.fillna("test").tolist(), (parts.notna() | same_vector).to_numpy()


def _unchecked_overlap(dataset: Dataset, spec: ModelSpec) -> str:
    note = "The model's folder does not list its training rows, so leaks can't be counted."
    sizes = spec.training.get("rows")
    if reused := [name for name in dataset.sources if name in spec.training.get("data", ())]:
        return f"{note} It was trained on a table named {reused[0]}: these may not be held-out."
    if isinstance(sizes, dict) and sum(n for n in sizes.values() if type(n) is int) == len(
        dataset.labels
    ):
        return f"{note} It was made from just as many rows: these may not be held-out."
    return note


def _in_common_classes(
    dataset: Dataset, spec: ModelSpec, probabilities: Probabilities
) -> tuple[Dataset, Probabilities, list[str]]:
    """Both in the model's classes where the labels use them, else as benign against the rest."""
    unknown = [name for name in dataset.classes if name not in spec.classes]
    if not unknown:
        classes = in_order(spec.classes)
        relabelled = np.array([classes.index(name) for name in dataset.classes])[dataset.labels]
        reordered = probabilities[:, [spec.classes.index(name) for name in classes]]
        return replace(dataset, classes=classes, labels=relabelled), reordered, []
    # With no row called benign, an unknown label may be this file's word for it.
    if BENIGN not in dataset.classes and unknown != [MALWARE]:
        raise UsageError(
            f"{', '.join(dataset.sources)}: can't tell whether the label {unknown[0]} is benign; "
            "write benign or malware"
        )
    benign = spec.classes.index(BENIGN)
    merged = np.column_stack([probabilities[:, benign], malware_scores(probabilities, benign)])
    is_malware = (np.array(dataset.classes) != BENIGN)[dataset.labels]
    two_classes = replace(dataset, classes=(BENIGN, MALWARE), labels=is_malware.astype(np.intp))
    note = f"The model has no class {unknown[0]}, so every class but benign counts as malware."
    return two_classes, merged, [note]
