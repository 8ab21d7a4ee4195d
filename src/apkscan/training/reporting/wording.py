"""The sentences and tables of a report, as plain text for each renderer to escape and lay out."""

from typing import NamedTuple

from apkscan.training.reporting.document import Report, Result

_TITLES = {
    "accuracy": "Accuracy",
    "unseen_accuracy": "Accuracy on unseen vectors",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro-F1",
    "mcc": "MCC",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "tnr": "TNR",
    "fpr": "FPR",
    "fnr": "FNR",
    "fdr": "FDR",
    "for": "FOR",
    "roc_auc": "ROC area",
    "pr_auc": "PR area",
    "recall_at_fpr_0.01": "Recall at 1% FPR",
    "recall_at_fpr_0.001": "Recall at 0.1% FPR",
    "suspicious_recall": "Recall as suspicious or worse",
    "suspicious_fpr": "FPR as suspicious or worse",
    "malicious_recall": "Recall as malicious",
    "malicious_fpr": "FPR as malicious",
    "mae": "MAE",
    "mse": "MSE",
    "rmse": "RMSE",
    "pearson_r": "Pearson's R",
    "r2": "R²",
    "training_seconds": "Training time",
    "scoring_seconds": "Scoring time",
}
_NOT_SHARES = {"mcc", "roc_auc", "pr_auc", "mae", "mse", "rmse", "pearson_r", "r2"}
_HEADLINE = ("accuracy", "macro_f1", "mcc", "recall_at_fpr_0.01", "training_seconds")
_PER_CLASS = ("precision", "recall", "f1", "fpr", "roc_auc")
_LARGEST_FAMILIES = 15


class Grid(NamedTuple):
    """A table whose first column names the row."""

    header: list[str]
    rows: list[list[str]]


def sentences(report: Report) -> list[str]:
    """What was measured, and on what."""
    classes = ", ".join(f"{size:,} {name}" for name, size in report.classes.items())
    rows = sum(report.classes.values())
    lines = [
        f"{', '.join(report.sources)}: {rows:,} rows ({classes}), {report.features:,} features."
    ]
    lines += [f"Rows dropped because {why}: {count:,}." for why, count in report.dropped.items()]
    if split := report.split:
        learnt = f"{split.training:,} training, {split.validation:,} validation"
        parts = f"{learnt} and {split.test:,} test rows"
        if split.folds > 1:
            parts = f"{split.folds} folds; figures are means ± one standard deviation"
        since = f", from {split.first_test_date} on" if split.first_test_date else ""
        lines.append(f"{split.protocol.capitalize()} split, seed {split.seed}: {parts}{since}.")
        lines.append(
            f"{split.leaked:,} test rows ({split.leaked / split.test:.1%}) leaked: "
            "their vector also occurs in training or validation."
            if split.leaked
            else "No test row leaked."
        )
    if selection := report.selection:
        lines.append(f"Selection by {selection.method} chose {len(selection.features):,} features.")
    return lines + report.notes


def headline_grid(report: Report) -> Grid:
    """A row for each algorithm, best first."""
    ranked = sorted(report.results, key=lambda result: -(result.metrics["accuracy"] or 0))
    return Grid(
        ["Algorithm", *(_TITLES[name] for name in _HEADLINE)],
        [[result.algorithm, *(_measured(result, name) for name in _HEADLINE)] for result in ranked],
    )


def metrics_grid(result: Result) -> Grid:
    names = [name for name in _TITLES if name in result.metrics]
    return Grid(["Metric", result.algorithm], [[_TITLES[n], _measured(result, n)] for n in names])


def class_grid(result: Result) -> Grid:
    rows = [
        [label, f"{sum(counts):,}", *(_figure(name, figures[name]) for name in _PER_CLASS)]
        for (label, figures), counts in zip(result.per_class.items(), result.confusion, strict=True)
    ]
    return Grid(["Class", "Rows", *(_TITLES[name] for name in _PER_CLASS)], rows)


def confusion_grid(result: Result) -> Grid:
    rows = zip(result.per_class, result.confusion, strict=True)
    return Grid(
        ["True class", *(f"as {label}" for label in result.per_class)],
        [[label, *(f"{count:,}" for count in counts)] for label, counts in rows],
    )


def family_grid(result: Result) -> Grid:
    largest = list(result.families.items())[:_LARGEST_FAMILIES]
    rows = [
        [name, f"{family.rows:,}", _figure("recall", family.recall)] for name, family in largest
    ]
    return Grid(["Family", "Rows", "Recall"], rows)


def _measured(result: Result, name: str) -> str:
    text, deviation = _figure(name, result.metrics[name]), result.deviation.get(name)
    if deviation is None or name.endswith("_seconds"):
        return text
    return f"{text} ±{_figure(name, deviation).removesuffix('%')}"


def _figure(name: str, value: float | None) -> str:
    if value is None:
        return "n/a"
    if name.endswith("_seconds"):
        return f"{value * 1000:.1f} ms" if value < 1 else f"{value:.1f} s"
    return f"{value:.4f}" if name in _NOT_SHARES else f"{value:.2%}"
