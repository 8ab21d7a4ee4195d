"""The page's line charts, as SVG. They hold no text of the user's."""

from base64 import b64encode
from collections.abc import Mapping
from io import BytesIO
from typing import Any, NamedTuple

from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from apkscan.training.reporting.document import Curve, Report, Result

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "apkscan",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
}
_COLOURS = colormaps["tab10"](range(10))


class Chart(NamedTuple):
    title: str
    #: A `data:` address.
    image: str


def overview_charts(report: Report) -> list[Chart]:
    """Malware against benign for every algorithm, and the feature search."""
    roc = {result.algorithm: result.roc for result in report.results if result.roc}
    precision = {r.algorithm: r.precision_recall for r in report.results if r.precision_recall}
    charts = []
    if roc:
        # A detector lives below 1% false positives, which a linear axis would hide.
        # Steps, because a slope would show rates that no threshold gives.
        axis = {"xscale": "log", "xlim": (1e-4, 1)}
        charts.append(
            _chart("ROC curve", roc, "False-positive rate", "Recall", "steps-post", **axis)
        )
        charts.append(_chart("Precision and recall", precision, "Recall", "Precision", "steps-pre"))
    if (selection := report.selection) and selection.convergence:
        best = {selection.method: _counted(selection.convergence, start=0)}
        charts.append(
            _chart("Convergence of the feature search", best, "Generation", "Best fitness")
        )
    return charts


def learning_charts(result: Result) -> list[Chart]:
    if not result.history:
        return []

    def over_epochs(name: str) -> Curve:
        return _counted([epoch[name] for epoch in result.history], start=1)

    losses = {part: over_epochs(f"{part}_loss") for part in ("training", "validation")}
    accuracy = {"validation": over_epochs("validation_accuracy")}
    return [
        _chart("Learning curve: loss", losses, "Epoch", "Cross-entropy"),
        _chart("Learning curve: accuracy", accuracy, "Epoch", "Accuracy"),
    ]


def _counted(values: list[float], start: int) -> Curve:
    return Curve(list(range(start, start + len(values))), values)


def _chart(
    title: str, lines: Mapping[str, Curve], x: str, y: str, steps: str = "", **axis: Any
) -> Chart:
    image = BytesIO()
    with rc_context(_STYLE):
        figure = Figure(figsize=(5.2, 3.5), layout="constrained")
        axes = figure.subplots()
        for position, (name, curve) in enumerate(lines.items()):
            lap, colour = divmod(position, len(_COLOURS))
            dashes, joins = "--" if lap else "-", steps or "default"
            axes.plot(curve.x, curve.y, dashes, color=_COLOURS[colour], drawstyle=joins, label=name)
        if not steps:
            axes.locator_params("x", integer=True)
        axes.set(xlabel=x, ylabel=y, **axis)
        axes.legend(ncols=1 + len(lines) // 8)
        figure.savefig(image, format="svg", metadata={"Date": None})
    return Chart(title, "data:image/svg+xml;base64," + b64encode(image.getvalue()).decode())
