"""The report that `train`, `evaluate` and `compare` return. Every format is rendered from it."""

import msgspec

from apkscan.training.metrics import Figures


class Curve(msgspec.Struct, frozen=True):
    x: list[float]
    y: list[float]


class Family(msgspec.Struct, frozen=True):
    """`recall` is the share of a family's malware rows that were not predicted benign."""

    rows: int
    recall: float


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """One algorithm. `metrics` is the mean of `folds`, and `deviation` their standard deviation.

    The rest is taken over the test rows of all folds together; `history` is the first fold's.
    """

    algorithm: str
    metrics: Figures
    deviation: Figures
    folds: list[Figures]
    per_class: dict[str, Figures]
    confusion: list[list[int]]
    families: dict[str, Family]
    roc: Curve | None
    precision_recall: Curve | None
    history: list[dict[str, float]]


class SplitSummary(msgspec.Struct, frozen=True, kw_only=True):
    """`test` and `leaked` count rows in all folds; `training` and `validation`, in the first."""

    protocol: str
    folds: int
    seed: int
    training: int
    validation: int
    test: int
    leaked: int
    first_test_date: str | None


class SelectionSummary(msgspec.Struct, frozen=True, kw_only=True):
    """What the first fold's selection kept."""

    method: str
    features: list[str]
    convergence: list[float]


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """`classes` counts the rows used, benign first; `dropped`, those left out for each reason."""

    schema_version: int = 1
    sources: list[str]
    classes: dict[str, int]
    features: int
    dropped: dict[str, int]
    split: SplitSummary | None = None
    selection: SelectionSummary | None = None
    #: Pearson's R with being malware, for the features where it is strongest.
    correlations: dict[str, float]
    notes: list[str]
    results: list[Result]

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"
