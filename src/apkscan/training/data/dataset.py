"""Labelled rows, ready to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from apkscan.scoring.vocabulary import Input
from apkscan.training.data.listed import OpenVocabulary
from apkscan.training.matrix import Matrix, take_columns
from apkscan.training.splits import Rows


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """`values` has a column for each of `inputs`; `labels` index `classes`.

    With an `open_vocabulary`, there are no inputs until some are chosen from it.
    """

    inputs: Sequence[Input]
    values: Matrix
    classes: tuple[str, ...]
    labels: Rows
    #: The tables' file names.
    sources: Sequence[str]
    #: Text for each row: `id`, `path`, `family`, `signer`, `package`, and a reused `split`.
    about: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: NaT where a row has none.
    dates: NDArray[np.datetime64] | None = None
    #: Whether `classify` calls each row suspicious whatever its score. Only feature tables say.
    raised: NDArray[np.bool_] | None = None
    open_vocabulary: OpenVocabulary | None = None
    #: `extract` if it wrote every table, `lists` if they have someone else's, else `columns`.
    names_from: str = "columns"
    #: How many rows were left out, for each reason.
    dropped: dict[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @property
    def features(self) -> list[str]:
        return [item.name for item in self.inputs]

    @property
    def families(self) -> NDArray[Any]:
        """Empty for benign rows, and where a row has none."""
        return np.where(self.labels != 0, self.about["family"].to_numpy(object), "")

    @property
    def packages(self) -> NDArray[Any]:
        """Empty where a row has none."""
        return np.asarray(self.about.get("package", np.full(len(self.labels), "")), object)

    @property
    def class_sizes(self) -> dict[str, int]:
        sizes = np.bincount(self.labels, minlength=len(self.classes))
        return dict(zip(self.classes, sizes.tolist(), strict=True))

    def is_raised(self, rows: Rows) -> NDArray[np.bool_]:
        return np.zeros(len(rows), bool) if self.raised is None else self.raised[rows]

    def with_columns(self, columns: Rows) -> Self:
        inputs = [self.inputs[column] for column in columns]
        return replace(self, inputs=inputs, values=take_columns(self.values, columns))

    def with_listed(self, features: Sequence[str]) -> Self:
        """The same apps over these features of their lists."""
        assert self.open_vocabulary is not None
        inputs = list(map(Input, features))
        return replace(self, inputs=inputs, values=self.open_vocabulary.values(inputs))
