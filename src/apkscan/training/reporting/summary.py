"""Builds a `TrainingReport` from what a run measured."""

import statistics
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_curve, roc_curve

from apkscan.scoring.model import malware_scores
from apkscan.scoring.spec import BENIGN
from apkscan.training.data.dataset import Dataset
from apkscan.training.metrics import (
    Figures,
    Probabilities,
    confusion,
    has_both,
    intervals,
    per_class,
    precision_at,
)
from apkscan.training.options import Options
from apkscan.training.over_time import over_time
from apkscan.training.reporting.document import (
    Curve,
    Family,
    Mistake,
    OneClassInput,
    Performance,
    TrainingReport,
)
from apkscan.training.selection.filters import correlations
from apkscan.training.splits import Rows
from apkscan.training.thresholds import FALSE_POSITIVE_RATES

_CURVE_POINTS = 400
_MOST_CORRELATED = 15
_WORST_OF_A_KIND = 5


class Scored(NamedTuple):
    """A model's output and figures for the rows that measure it."""

    rows: Rows
    probabilities: Probabilities
    figures: Figures
    predictions: pa.Table
    #: The figures on its training rows.
    learning: Figures | None = None
    history: Sequence[dict[str, float]] = ()
    one_class: Sequence[OneClassInput] = ()


def _performance(
    algorithm: str, data: Dataset, outcomes: Sequence[Scored], options: Options
) -> Performance:
    rows = np.concatenate([outcome.rows for outcome in outcomes])
    probabilities = np.concatenate([outcome.probabilities for outcome in outcomes])
    labels, scores = data.labels[rows], malware_scores(probabilities)
    folds = [outcome.figures for outcome in outcomes]
    roc = precision_recall = None
    if has_both(labels != 0):
        roc = _thinned(*roc_curve(labels != 0, scores, drop_intermediate=False)[:2])
        precision, recall, _ = precision_recall_curve(labels != 0, scores, drop_intermediate=True)
        precision_recall = _thinned(recall[::-1], precision[::-1])
    flagged = probabilities.argmax(axis=1) != 0
    figures = _across(folds, statistics.fmean, least=1)
    ends = intervals(figures, labels, probabilities)
    for verdict in FALSE_POSITIVE_RATES:
        found, wrong = f"{verdict}_recall", f"{verdict}_fpr"
        if (share := options.malware_share) and {found, wrong} <= ends.keys():
            name, worst_and_best = (
                f"{verdict}_precision",
                zip(ends[found], ends[wrong][::-1], strict=True),
            )
            figures[name] = precision_at(share, figures[found] or 0, figures[wrong] or 0)
            low, high = (precision_at(share, *rates) or 0 for rates in worst_and_best)
            ends[name] = low, high
    return Performance(
        algorithm=algorithm,
        metrics=figures,
        intervals=ends,
        deviation=_across(folds, statistics.stdev, least=2) if len(folds) > 1 else {},
        folds=folds,
        training_metrics=_across([o.learning or {} for o in outcomes], statistics.fmean, least=1),
        per_class=dict(zip(data.classes, per_class(labels, probabilities), strict=True)),
        confusion=confusion(labels, probabilities),
        families=_families(data, rows, probabilities),
        roc=roc,
        precision_recall=precision_recall,
        history=list(outcomes[0].history),
        over_time=None
        if data.dates is None
        else over_time(data.dates[rows], labels != 0, flagged, options.period),
        worst_errors=_worst_errors(pa.concat_tables(o.predictions for o in outcomes)),
        one_class_inputs=list(outcomes[0].one_class),
    )


def report_of(
    data: Dataset,
    scored: dict[str, list[Scored]],
    options: Options,
    leak_notes: Sequence[str],
    notes: Sequence[str],
) -> TrainingReport:
    """`scored` has each algorithm's folds."""
    by_feature = correlations(data.values, data.labels != 0)
    strongest = np.argsort(-np.abs(by_feature), kind="stable")[:_MOST_CORRELATED]
    return TrainingReport(
        sources=list(data.sources),
        classes=data.class_sizes,
        features=len(data.features),
        dropped=data.dropped,
        malware_share=options.malware_share,
        correlations={
            data.inputs[at].name: float(by_feature[at]) for at in strongest if by_feature[at]
        },
        notes=[*leak_notes, *data.notes, *notes],
        results=[_performance(name, data, folds, options) for name, folds in scored.items()],
        predictions=pa.concat_tables(f.predictions for folds in scored.values() for f in folds),
    )


def _worst_errors(predictions: pa.Table) -> list[Mistake]:
    is_benign, passed = pc.field("label") == BENIGN, pc.field("predicted") == BENIGN
    tested = predictions.filter(pc.field("split") == "test")
    kinds = {"descending": is_benign & ~passed, "ascending": ~is_benign & passed}
    worst = (tested.filter(wrong).sort_by([("score", order)]) for order, wrong in kinds.items())
    fields = Mistake.__struct_fields__
    return [
        Mistake(**r) for rows in worst for r in rows[:_WORST_OF_A_KIND].select(fields).to_pylist()
    ]


def _across(folds: list[Figures], summary: Callable[[list[float]], float], least: int) -> Figures:
    defined = {
        name: [value for fold in folds if (value := fold[name]) is not None] for name in folds[0]
    }
    return {
        name: summary(values) if len(values) >= least else None for name, values in defined.items()
    }


def _families(data: Dataset, rows: Rows, probabilities: Probabilities) -> dict[str, Family]:
    named = data.families[rows] != ""
    caught = pd.Series(probabilities.argmax(axis=1)[named] != 0).groupby(data.families[rows][named])
    table = caught.agg(["size", "mean"]).sort_values("size", ascending=False, kind="stable")
    return {name: Family(int(size), float(recall)) for name, size, recall in table.itertuples()}


def _thinned(x: NDArray[Any], y: NDArray[Any]) -> Curve:
    """Keeps more points near the start, where a detector is used."""
    early = np.geomspace(1, len(x), _CURVE_POINTS // 2).round().astype(int) - 1
    kept = np.union1d(early, np.linspace(0, len(x) - 1, _CURVE_POINTS // 2).astype(int))
    return Curve(x[kept].round(6).tolist(), y[kept].round(6).tolist())
