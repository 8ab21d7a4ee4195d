"""Finds the columns that give the label away, by what they hold."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apkscan.errors import UsageError
from apkscan.scoring.spec import BENIGN
from apkscan.scoring.vocabulary import is_feature
from apkscan.training.data.dataset import Dataset
from apkscan.training.matrix import Bits, Matrix, column_sums
from apkscan.training.splits import Rows

#: The balanced accuracy from which one column is taken for the labels' source. It is below 1, so
#: that a few labels corrected afterwards don't hide a source.
_GIVEN_AWAY = 0.99
#: With fewer rows on a side, a column may fit by chance.
_LEAST_ROWS = 10
_MOST_NAMED = 5


def without_label_sources(data: Dataset, rows: Rows) -> tuple[Dataset, list[str]]:
    """Less the columns that give these rows' labels away, unless apkscan reads them from APKs."""
    telling = [at for at in _telling(data, rows) if not is_feature(data.inputs[at].sources[0])]
    if not telling:
        return data, []
    names = _named(data, telling)
    if len(telling) == len(data.inputs):
        raise UsageError(f"{data.sources[0]}: {names} gives the label away, and no column is left")
    note = f"Left out as a leak, since each alone gives the label away: {names}."
    kept = np.delete(np.arange(len(data.inputs)), telling)
    return data.with_columns(kept), [note]


def leak_notes(data: Dataset, rows: Rows) -> list[str]:
    """A warning if one of a model's inputs decides these rows' labels."""
    if not (telling := _telling(data, rows)):
        return []
    return [
        f"Possible leak: the label follows from {_named(data, telling)} alone. If the labels were "
        "made from that, these figures say nothing about other apps."
    ]


def _telling(data: Dataset, rows: Rows) -> list[int]:
    values, is_malware = data.values[rows], np.array(data.classes)[data.labels[rows]] != BENIGN
    sides = int(is_malware.sum()), int((~is_malware).sum())
    if min(sides) < _LEAST_ROWS:
        return []
    means = (column_sums(values[side]) / side.sum() for side in (is_malware, ~is_malware))
    # Exact for a 0/1 column.
    accuracy = 0.5 + np.abs(next(means) - next(means)) / 2
    for at, column in _other_columns(values):
        accuracy[at] = _best_accuracy(column, is_malware)
    return list(np.flatnonzero(accuracy >= _GIVEN_AWAY).tolist())


def _other_columns(values: Matrix) -> Iterator[tuple[int, NDArray[Any]]]:
    if not isinstance(values, Bits):
        is_binary = (values.min(axis=0) >= 0) & (values.max(axis=0) <= 1) & (values.dtype == "u1")
        yield from ((int(at), values[:, at]) for at in np.flatnonzero(~is_binary))


def _best_accuracy(column: NDArray[Any], is_malware: NDArray[np.bool_]) -> float:
    """Of the best cut, or of a class for each value if the values are few, as families' numbers."""
    distinct, codes = np.unique(column, return_inverse=True)
    malware, benign = (
        np.bincount(codes[side], minlength=len(distinct)) / side.sum()
        for side in (is_malware, ~is_malware)
    )
    if len(distinct) * _LEAST_ROWS <= min(is_malware.sum(), (~is_malware).sum()):
        return float(np.maximum(malware, benign).sum() / 2)
    return float(0.5 + np.abs(np.cumsum(malware - benign)).max() / 2)


def _named(data: Dataset, columns: list[int]) -> str:
    names = ", ".join(data.inputs[at].name for at in columns[:_MOST_NAMED])
    more = len(columns) - _MOST_NAMED
    return f"{names} and {more:,} more" if more > 0 else names
