"""The `train`, `evaluate` and `compare` commands."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from apkscan import training
from apkscan.training.options import Method, Options, Protocol

if TYPE_CHECKING:
    from apkscan.training import Report

_NAMES = (
    "arae, svm, knn, lda, lstm, cnn-lstm, autoencoder, convlstm-cnn, convlstm-lstm, cnn-cnn, "
    "cnn-lstm2d, dnn, logistic, random-forest or lightgbm"
)

Data = Annotated[
    list[Path], Argument(help="Feature tables, or wide CSV or Parquet tables.", show_default=False)
]
Labels = Annotated[
    Path | None, Option(help="A CSV with sha256 or path, label, and optionally family and date.")
]
Select = Annotated[Method | None, Option(help="Select features, on training rows only.")]
Keep = Annotated[int | None, Option(help="Features that frequency keeps.", show_default="350")]
MinCorrelation = Annotated[
    float | None, Option(help="The least |R| that correlation keeps.", show_default="0.1")
]
Split = Annotated[
    Protocol,
    Option(
        help="grouped keeps equal vectors on one side; random is the papers'; time needs dates."
    ),
]
TestSize = Annotated[float | None, Option(help="The share of rows to test on.", show_default="0.3")]
Paper = Annotated[bool, Option("--paper", help="Use the paper's own sizes and training settings.")]
Seed = Annotated[int, Option(help="Seeds the split, the selection and the training.")]
Format = Annotated[Literal["text", "json", "html"], Option(help="The report on standard output.")]


def train(
    data: Data,
    algorithm: Annotated[str, Option(help=f"{_NAMES}.")],
    output: Annotated[Path, Option("--output", "-o", help="The model folder to write.")],
    labels: Labels = None,
    select: Select = None,
    keep: Keep = None,
    min_correlation: MinCorrelation = None,
    split: Split = "grouped",
    test_size: TestSize = None,
    paper: Paper = False,
    seed: Seed = 0,
    format: Format = "text",
) -> None:
    """Train a model for `classify --model`, and measure it on held-out rows."""
    options = Options(
        select=select,
        keep=keep,
        min_correlation=min_correlation,
        split=split,
        test_size=test_size,
        paper=paper,
        seed=seed,
    )
    _show(training.train(data, algorithm, output, labels=labels, options=options), format)


def evaluate(
    data: Data,
    model: Annotated[
        Path | None, Option(help="A model folder.", show_default="the shipped malware model")
    ] = None,
    labels: Labels = None,
    format: Format = "text",
) -> None:
    """Measure a model on labelled tables."""
    _show(training.evaluate(data, model, labels=labels), format)


def compare(
    data: Data,
    algorithm: Annotated[
        list[str] | None, Option(help=f"Repeat it for several: {_NAMES}.", show_default="all")
    ] = None,
    folds: Annotated[int | None, Option(help="Stratified folds, in place of one split.")] = None,
    labels: Labels = None,
    select: Select = None,
    keep: Keep = None,
    min_correlation: MinCorrelation = None,
    split: Split = "grouped",
    test_size: TestSize = None,
    paper: Paper = False,
    seed: Seed = 0,
    format: Format = "text",
) -> None:
    """Train several algorithms on the same splits, and set their figures side by side."""
    options = Options(
        select=select,
        keep=keep,
        min_correlation=min_correlation,
        split=split,
        test_size=test_size,
        folds=folds,
        paper=paper,
        seed=seed,
    )
    _show(training.compare(data, algorithm or (), labels=labels, options=options), format)


def _show(report: "Report", format: str) -> None:
    from apkscan.training.reporting.page import render_html
    from apkscan.training.reporting.terminal import render_text

    if format == "text":
        text = render_text(
            report, shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        )
    else:
        text = report.to_json() if format == "json" else render_html(report)
    sys.stdout.buffer.write(text.encode())
