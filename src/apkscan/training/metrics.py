"""Every figure that the papers use. A figure that the rows leave undefined is None."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import beta
from sklearn import metrics

from apkscan.scoring.model import Model, malware_scores
from apkscan.training.matrix import Matrix, blocks
from apkscan.training.splits import Rows
from apkscan.training.thresholds import FALSE_POSITIVE_RATES

Figures = dict[str, float | None]
Probabilities = NDArray[np.float32]


def timed_probabilities(model: Model, inputs: Matrix) -> tuple[Probabilities, float]:
    started = time.perf_counter()
    return np.concatenate(
        [*map(model.probabilities, blocks(inputs))]
    ), time.perf_counter() - started


def measure(
    labels: Rows,
    probabilities: Probabilities,
    thresholds: Mapping[str, float],
    raised: NDArray[np.bool_] | bool = False,
) -> Figures:
    """Class 0 is benign, and a row's prediction is its likeliest class.

    With two classes, precision and its kin are the second class's; with more, the classes' mean.
    A `raised` row is suspicious whatever its score.
    """
    predicted = probabilities.argmax(axis=1)
    classes = per_class(labels, probabilities)
    present = [classes[label] for label in np.unique(labels)]
    macro = {name: _mean([figures[name] for figures in present]) for name in classes[0]}
    return {
        "accuracy": float(metrics.accuracy_score(labels, predicted)),
        "balanced_accuracy": macro["recall"],
        "macro_f1": macro["f1"],
        "mcc": float(metrics.matthews_corrcoef(labels, predicted)) if len(present) > 1 else None,
        **(classes[1] if len(classes) == 2 else macro),
        **_errors(labels != 0, predicted != 0),
        **_operating_points(labels != 0, malware_scores(probabilities), thresholds, raised),
    }


def per_class(labels: Rows, probabilities: Probabilities) -> list[Figures]:
    """Each class against the rest."""
    classes = np.arange(probabilities.shape[1])
    predicted = probabilities.argmax(axis=1)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, predicted, labels=classes, zero_division=np.nan
    )
    counts = metrics.multilabel_confusion_matrix(labels, predicted, labels=classes).reshape(-1, 4)
    return [
        {
            "precision": _defined(precision[label]),
            "recall": _defined(recall[label]),
            "f1": _defined(f1[label]),
            "tnr": _share(tn, fp),
            "fpr": _share(fp, tn),
            "fnr": _share(fn, tp),
            "fdr": _share(fp, tp),
            "for": _share(fn, tn),
            **_areas(labels == label, probabilities[:, label]),
        }
        for label, (tn, fp, fn, tp) in enumerate(counts)
    ]


def confusion(labels: Rows, probabilities: Probabilities) -> list[list[int]]:
    """A row for each true class and a column for each predicted one."""
    classes = np.arange(probabilities.shape[1])
    matrix = metrics.confusion_matrix(labels, probabilities.argmax(axis=1), labels=classes)
    return list(matrix.tolist())


def interval(share: float, cases: float) -> tuple[float, float]:
    """Jeffreys's 95% interval for a share of so many independent cases."""
    low, high = beta.interval(0.95, share * cases + 0.5, (1 - share) * cases + 0.5)
    return min(share, float(low)), max(share, float(high))


def intervals(
    figures: Figures, labels: Rows, probabilities: Probabilities
) -> dict[str, tuple[float, float]]:
    """For each of `measure`'s figures that is a plain share of rows."""
    malware, benign = int((labels != 0).sum()), int((labels == 0).sum())
    cases = {"accuracy": len(labels)}
    if probabilities.shape[1] == 2:
        flagged = int(probabilities.argmax(axis=1).sum())
        cases |= {"precision": flagged, "recall": malware, "fpr": benign}
    for verdict in FALSE_POSITIVE_RATES:
        cases |= {f"{verdict}_recall": malware, f"{verdict}_fpr": benign}
    shares = {name: figures.get(name) for name in cases}
    return {name: interval(own, cases[name]) for name, own in shares.items() if own is not None}


def precision_at(malware_share: float, recall: float, fpr: float) -> float | None:
    """The share of alarms that are right, among apps of which `malware_share` are malware."""
    return _share(malware_share * recall, (1 - malware_share) * fpr)


def has_both(truth: NDArray[np.bool_]) -> bool:
    return bool(truth.any() and not truth.all())


def mean_of(values: NDArray[Any]) -> float | None:
    return float(values.mean()) if len(values) else None


def _areas(truth: NDArray[np.bool_], scores: NDArray[np.float32]) -> Figures:
    areas = {"roc_auc": metrics.roc_auc_score, "pr_auc": metrics.average_precision_score}
    return {
        name: float(area(truth, scores)) if has_both(truth) else None
        for name, area in areas.items()
    }


def _errors(is_malware: NDArray[np.bool_], flagged: NDArray[np.bool_]) -> Figures:
    """Paper 2's regression errors, which it takes between 0/1 labels and 0/1 predictions."""
    truth, predicted = is_malware.astype(float), flagged.astype(float)
    varied = has_both(is_malware)
    pearson = np.corrcoef(truth, predicted)[0, 1] if varied and has_both(flagged) else np.nan
    return {
        "mae": float(metrics.mean_absolute_error(truth, predicted)),
        "mse": float(metrics.mean_squared_error(truth, predicted)),
        "rmse": float(metrics.root_mean_squared_error(truth, predicted)),
        "pearson_r": _defined(pearson),
        "r2": float(metrics.r2_score(truth, predicted)) if varied else None,
    }


def _operating_points(
    is_malware: NDArray[np.bool_],
    scores: NDArray[np.float32],
    thresholds: Mapping[str, float],
    raised: NDArray[np.bool_] | bool,
) -> Figures:
    """Recall read off these rows' ROC curve, and what the model's own thresholds really give."""
    figures: Figures = {}
    fpr = tpr = np.empty(0)
    if has_both(is_malware):
        fpr, tpr, _ = metrics.roc_curve(is_malware, scores, drop_intermediate=False)
    for verdict, rate in FALSE_POSITIVE_RATES.items():
        best = tpr[fpr <= rate].max() if len(fpr) else np.nan
        figures[f"recall_at_fpr_{rate}"] = _defined(best)
        if verdict in thresholds:
            flagged = (scores >= thresholds[verdict]) | (raised & (verdict == "suspicious"))
            figures[f"{verdict}_recall"] = mean_of(flagged[is_malware])
            figures[f"{verdict}_fpr"] = mean_of(flagged[~is_malware])
    return figures


def _mean(values: Sequence[float | None]) -> float | None:
    """A class that is never predicted has no precision. It counts as 0, as in scikit-learn."""
    if all(value is None for value in values):
        return None
    return float(np.mean([value or 0.0 for value in values]))


def _share(part: float, rest: float) -> float | None:
    return float(part / (part + rest)) if part + rest else None


def _defined(value: float) -> float | None:
    return None if np.isnan(value) else float(value)
