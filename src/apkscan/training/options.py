"""What a user chooses about a run. Free of heavy imports, so that the CLI starts quickly."""

from dataclasses import dataclass
from typing import Literal, get_args

from apkscan.errors import UsageError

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
        one_split, cut = self.folds is None, self.min_correlation
        rules = {
            f"--split is one of {', '.join(get_args(Protocol))}": self.split in get_args(Protocol),
            f"--select is one of {', '.join(get_args(Method))}": (
                self.select in (None, *get_args(Method))
            ),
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
