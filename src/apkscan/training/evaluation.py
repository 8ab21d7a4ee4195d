"""`evaluate`: a finished model's figures on labelled tables."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from apkscan.batch.discovery import Paths, StrPath
from apkscan.errors import UsageError
from apkscan.features.vocabulary import Vocabulary, features_of
from apkscan.scoring.model import Model, malware_scores
from apkscan.scoring.spec import BENIGN, SHIPPED_MALWARE, ModelSpec
from apkscan.training.data.classes import MALWARE, in_order
from apkscan.training.data.dataset import Dataset
from apkscan.training.data.loading import load_dataset
from apkscan.training.metrics import Probabilities, measure, timed_probabilities
from apkscan.training.reporting.document import Report
from apkscan.training.reporting.summary import Outcome, report_of, result_of


def evaluate(data: Paths, model: StrPath | None = None, *, labels: StrPath | None = None) -> Report:
    """Score every labelled row with a model folder, by default the shipped malware model."""
    loaded = Model(Path(model or SHIPPED_MALWARE))
    spec = loaded.spec
    if BENIGN not in spec.classes:
        raise UsageError(f"{model}: the model has no class named benign")
    vocabulary = Vocabulary(features_of(spec.vocabulary))
    dataset = load_dataset(data, labels, features=vocabulary.features)
    inputs = vocabulary.derive(dataset.values, spec.vocabulary)
    probabilities, seconds = timed_probabilities(loaded, inputs)

    dataset, probabilities, notes = _in_common_classes(dataset, spec, probabilities)
    if reused := [name for name in dataset.sources if name in spec.training.get("data", ())]:
        notes.append(
            f"The model was trained on a table named {reused[0]}: these may not be held-out rows."
        )
    figures = measure(dataset.labels, probabilities, spec.thresholds) | {"scoring_seconds": seconds}
    outcome = Outcome(np.arange(len(inputs)), probabilities, figures)
    return report_of(dataset, [result_of(spec.algorithm, dataset, [outcome])], notes)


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
