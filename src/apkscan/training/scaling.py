"""Column scaling, fitted on training rows and carried inside the exported graph."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_BLOCK_ROWS = 8192


class Scaling(NamedTuple):
    """Maps a row to `(row - offset) * factor`."""

    offset: NDArray[np.float32]
    factor: NDArray[np.float32]

    def apply(self, rows: NDArray[Any]) -> NDArray[np.float32]:
        scaled: NDArray[np.float32] = rows - self.offset
        scaled *= self.factor
        return scaled


def min_max(rows: NDArray[Any]) -> Scaling:
    """Scale each column to [0, 1]."""
    low = rows.min(axis=0).astype(np.float64)
    return _scaling(low, rows.max(axis=0) - low)


def standard(rows: NDArray[Any]) -> Scaling:
    """Scale each column to mean 0 and variance 1."""
    mean = rows.mean(axis=0, dtype=np.float64)
    # In blocks, because `std` would hold all the bytes as doubles at once.
    blocks = np.array_split(rows, len(rows) // _BLOCK_ROWS + 1)
    squares = np.sum([np.square(block - mean).sum(axis=0) for block in blocks], axis=0)
    return _scaling(mean, np.sqrt(squares / len(rows)))


def _scaling(offset: NDArray[np.float64], spread: NDArray[np.float64]) -> Scaling:
    # Training says nothing about a constant column, so it must not move a score later.
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    return Scaling(offset.astype(np.float32), factor.astype(np.float32))
