"""Builds a `Report` from what a run measured."""

import statistics
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_curve, roc_curve

from apkscan.scoring.model import malware_scores
from apkscan.training.data.dataset import Dataset
from apkscan.training.loop import Epoch
from apkscan.training.metrics import Figures, Probabilities, confusion, has_both, per_class
from apkscan.training.reporting.document import Curve, Family, Report, Result
from apkscan.training.selection.filters import correlations
from apkscan.training.splits import Rows

_CURVE_POINTS = 400
_MOST_CORRELATED = 15


class Outcome(NamedTuple):
    """A model's output and figures for some rows of the data."""

    rows: Rows
    probabilities: Probabilities
    figures: Figures
    history: Sequence[Epoch] = ()


def result_of(algorithm: str, data: Dataset, outcomes: Sequence[Outcome]) -> Result:
    rows = np.concatenate([outcome.rows for outcome in outcomes])
    probabilities = np.concatenate([outcome.probabilities for outcome in outcomes])
    labels, scores = data.labels[rows], malware_scores(probabilities)
    folds = [outcome.figures for outcome in outcomes]
    roc = precision_recall = None
    if has_both(labels != 0):
        roc = _thinned(*roc_curve(labels != 0, scores, drop_intermediate=False)[:2])
        precision, recall, _ = precision_recall_curve(labels != 0, scores, drop_intermediate=True)
        precision_recall = _thinned(recall[::-1], precision[::-1])
    return Result(
        algorithm=algorithm,
        metrics=_across(folds, statistics.fmean, least=1),
        deviation=_across(folds, statistics.stdev, least=2) if len(folds) > 1 else {},
        folds=folds,
        per_class=dict(zip(data.classes, per_class(labels, probabilities), strict=True)),
        confusion=confusion(labels, probabilities),
        families=_families(data, rows, probabilities),
        roc=roc,
        precision_recall=precision_recall,
        history=[epoch._asdict() for epoch in outcomes[0].history],
    )


def report_of(data: Dataset, results: Sequence[Result], notes: Sequence[str] = ()) -> Report:
    by_feature = correlations(data.values, data.labels != 0)
    strongest = np.argsort(-np.abs(by_feature), kind="stable")[:_MOST_CORRELATED]
    return Report(
        sources=list(data.sources),
        classes=data.class_sizes,
        features=len(data.features),
        dropped=data.dropped,
        correlations={
            data.features[at]: float(by_feature[at]) for at in strongest if by_feature[at]
        },
        notes=[*data.notes, *notes],
        results=list(results),
    )


def _across(folds: list[Figures], summary: Callable[[list[float]], float], least: int) -> Figures:
    defined = {
        name: [value for fold in folds if (value := fold[name]) is not None] for name in folds[0]
    }
    return {
        name: summary(values) if len(values) >= least else None for name, values in defined.items()
    }


def _families(data: Dataset, rows: Rows, probabilities: Probabilities) -> dict[str, Family]:
    if data.families is None:
        return {}
    named = (data.labels[rows] != 0) & (data.families[rows] != "")
    caught = pd.Series(probabilities.argmax(axis=1)[named] != 0).groupby(data.families[rows][named])
    table = caught.agg(["size", "mean"]).sort_values("size", ascending=False, kind="stable")
    return {name: Family(int(size), float(recall)) for name, size, recall in table.itertuples()}


def _thinned(x: NDArray[Any], y: NDArray[Any]) -> Curve:
    """Keeps more points near the start, where a detector is used."""
    early = np.geomspace(1, len(x), _CURVE_POINTS // 2).round().astype(int) - 1
    kept = np.union1d(early, np.linspace(0, len(x) - 1, _CURVE_POINTS // 2).astype(int))
    return Curve(x[kept].round(6).tolist(), y[kept].round(6).tolist())
