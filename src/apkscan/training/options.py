"""What a user chooses about a run. Free of heavy imports, so that the CLI starts quickly."""

from dataclasses import dataclass
from typing import Literal

from apkscan.errors import UsageError, check_choice

Protocol = Literal["grouped", "random", "time"]
Method = Literal["rhso", "random-search", "frequency", "correlation"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """`keep` belongs to `select="frequency"`, and `min_correlation` to `select="correlation"`."""

    select: Method | None = None
    keep: int | None = None
    min_correlation: float | None = None
    split: Protocol = "grouped"
    test_size: float | None = None
    folds: int | None = None
    paper: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("--split", self.split, Protocol)
        if self.select is not None:
            check_choice("--select", self.select, Method)
        one_split, cut = self.folds is None, self.min_correlation
        rules = {
            "--keep needs --select frequency": self.keep is None or self.select == "frequency",
            "--keep is at least 1": self.keep is None or self.keep >= 1,
            "--min-correlation needs --select correlation": (
                cut is None or self.select == "correlation"
            ),
            "--min-correlation lies between 0 and 1": cut is None or 0 <= cut <= 1,
            "--test-size lies between 0 and 1": self.test_size is None or 0 < self.test_size < 1,
            "--folds lies between 2 and 100": self.folds is None or 2 <= self.folds <= 100,
            "--folds and --test-size exclude each other": one_split or self.test_size is None,
            "--folds and --split time exclude each other": one_split or self.split != "time",
            "--seed lies between 0 and 2147483647": 0 <= self.seed < 2**31,
        }
        for rule, holds in rules.items():
            if not holds:
                raise UsageError(rule)
