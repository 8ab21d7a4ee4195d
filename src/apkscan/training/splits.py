"""Divides rows into training, validation and test rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from apkscan.errors import UsageError
from apkscan.training.matrix import Bits, Matrix, fingerprints

Rows = NDArray[np.intp]

#: The share of the non-test rows that is kept for early stopping and thresholds.
VALIDATION_SHARE = 0.15
#: Groups with more than this share of their class are placed first, while there is room for them.
_HEAVY_SHARE = 0.02


class Split(NamedTuple):
    training: Rows
    validation: Rows
    test: Rows

    @property
    def learnt(self) -> Rows:
        """The rows that have a say in the model."""
        return np.append(self.training, self.validation)


def vector_ids(values: Matrix) -> Rows:
    """A number for each row, shared by exactly the rows that equal it."""
    if isinstance(values, Bits):
        return np.unique(fingerprints(values), return_inverse=True)[1]
    rows = np.ascontiguousarray(values)
    as_bytes = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    return np.unique(as_bytes, return_inverse=True)[1]


def distinct_pairs(values: Matrix, labels: Rows) -> tuple[Rows, Rows]:
    """The first row of each pair of a vector and a label, and how many rows are that pair."""
    pairs = vector_ids(values) * (labels.max() + 1) + labels
    return np.unique(pairs, return_index=True, return_counts=True)[1:]


def holdout(labels: Rows, groups: Rows, test_size: float, seed: int) -> Split:
    """One stratified split that keeps each group on one side."""
    random = np.random.default_rng(seed)
    is_test = _deal(labels, groups, [1 - test_size, test_size], random) == 1
    return with_validation(is_test, labels, groups, random)


def folds(labels: Rows, groups: Rows, count: int, seed: int) -> list[Split]:
    """Stratified folds that keep each group together. Every row is a test row once."""
    random = np.random.default_rng(seed)
    fold_of = _deal(labels, groups, [1 / count] * count, random)
    return [with_validation(fold_of == fold, labels, groups, random) for fold in range(count)]


def by_time(
    dates: NDArray[np.datetime64], test_size: float, seed: int, cutoff: np.datetime64 | None = None
) -> Split:
    """Test on the latest dates and validate on those just before. No date is tested and learnt."""
    days, counts = np.unique(dates, return_counts=True)
    if len(days) < 2:
        raise UsageError("--split time needs at least two different dates")
    earlier_rows = np.cumsum(counts)[:-1]
    past = earlier_rows[np.abs(earlier_rows - (1 - test_size) * len(dates)).argmin()]
    if cutoff is not None:
        past = (dates < cutoff).sum()
        if past in (0, len(dates)):
            span = f"the dates run from {days[0]} to {days[-1]}"
            raise UsageError(f"--cutoff {cutoff} leaves no row on one side; {span}")
    # Rows of one date are often sorted by class, so they are shuffled.
    order = np.lexsort((np.random.default_rng(seed).random(len(dates)), dates))
    training = int(past * (1 - VALIDATION_SHARE))
    return Split(*(np.sort(rows) for rows in np.split(order, [training, past])))


def with_validation(
    is_test: NDArray[np.bool_], labels: Rows, groups: Rows, random: np.random.Generator
) -> Split:
    rest = np.flatnonzero(~is_test)
    part = _deal(labels[rest], groups[rest], [1 - VALIDATION_SHARE, VALIDATION_SHARE], random)
    return Split(rest[part == 0], rest[part == 1], np.flatnonzero(is_test))


def _deal(labels: Rows, groups: Rows, shares: Sequence[float], random: np.random.Generator) -> Rows:
    """The part of each row: whole groups, dealt so that each class is divided by `shares`.

    scikit-learn's StratifiedGroupKFold only makes equal parts, and takes minutes on 10^5 groups.
    """
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    # A group of mixed labels counts toward the class of one of its rows, drawn at random.
    drawn = random.permutation(len(labels))
    group_label = labels[drawn[np.unique(group_of[drawn], return_index=True)[1]]]
    part_of = np.zeros(len(sizes), np.intp)
    for label in np.unique(group_label):
        members = random.permutation(np.flatnonzero(group_label == label))
        is_light = sizes[members] <= _HEAVY_SHARE * sizes[members].sum()
        members = members[np.argsort(is_light, kind="stable")]
        part_of[members] = _fill(sizes[members].tolist(), shares)
    return part_of[group_of]


def _fill(sizes: list[int], shares: Sequence[float]) -> list[int]:
    """Put each group in the emptiest part that has room for it, and leave no part empty."""
    total = sum(sizes)
    targets, filled, chosen = [share * total for share in shares], [0] * len(shares), []
    parts = range(len(shares))
    for position, size in enumerate(sizes):
        if len(sizes) - position <= filled.count(0):
            part = filled.index(0)
        elif roomy := [part for part in parts if filled[part] + size <= targets[part]]:
            part = min(roomy, key=lambda part: filled[part] / targets[part])
        else:
            part = max(parts, key=lambda part: targets[part] - filled[part])
        filled[part] += size
        chosen.append(part)
    return chosen
