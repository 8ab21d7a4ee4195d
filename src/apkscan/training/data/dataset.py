"""Labelled rows, ready to learn from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from apkscan.errors import UsageError
from apkscan.training.data.table import Table
from apkscan.training.splits import Rows


@dataclass(frozen=True)
class OpenVocabulary:
    """The list columns behind some rows. They can outgrow memory, so each use reads them again."""

    tables: Sequence[Table]
    #: Each row's position in the tables, laid end to end.
    positions: Rows

    def most_frequent(self, rows: Rows, count: int) -> list[str]:
        ends = np.cumsum([len(table.facts) for table in self.tables])
        wanted = np.zeros(ends[-1], bool)
        wanted[self.positions[rows]] = True
        counts: Counter[str] = Counter()
        for table, part in zip(self.tables, np.split(wanted, ends[:-1]), strict=True):
            counts += table.count_listed(part)
        return sorted(sorted(counts, key=lambda name: (-counts[name], name))[:count])

    def presence(self, features: Sequence[str]) -> NDArray[Any]:
        return np.concatenate([table.values(features)[0] for table in self.tables])[self.positions]


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """`values` has a column for each of `features`; `labels` index `classes`."""

    features: Sequence[str]
    values: NDArray[Any]
    classes: tuple[str, ...]
    labels: Rows
    #: The tables' file names.
    sources: Sequence[str]
    #: Empty where a row has none.
    families: NDArray[Any] | None = None
    dates: NDArray[np.datetime64] | None = None
    open_vocabulary: OpenVocabulary | None = None
    #: How many rows were left out, for each reason.
    dropped: dict[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def with_columns(self, columns: Rows) -> Self:
        features = [self.features[column] for column in columns]
        return replace(self, features=features, values=self.values[:, columns])

    def with_most_listed(self, rows: Rows, count: int) -> Self:
        """The same apps over the `count` features that most of `rows` have in their lists."""
        assert self.open_vocabulary is not None
        features = self.open_vocabulary.most_frequent(rows, count)
        if not features:
            raise UsageError(f"{self.sources[0]}: no app lists any feature")
        return replace(self, features=features, values=self.open_vocabulary.presence(features))

    @property
    def class_sizes(self) -> dict[str, int]:
        sizes = np.bincount(self.labels, minlength=len(self.classes))
        return dict(zip(self.classes, sizes.tolist(), strict=True))
