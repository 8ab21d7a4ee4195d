"""A dataset's values: a plain array, or bits where they come from lists and can be very wide."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_BLOCK_CELLS = 8_000_000
_MOST_PLAIN_CELLS = 150_000_000


@dataclass(frozen=True)
class Bits:
    """0/1 rows, eight cells to a byte. Indexing picks rows, and `np.asarray` unpacks them.

    A real app sets a tenth of 20,000 inputs, so lists of indices would take four times the memory.
    """

    packed: NDArray[np.uint8]
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.packed), self.width

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Bits":
        return Bits(self.packed[rows], self.width)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(np.unpackbits(self.packed, axis=1, count=self.width), dtype)

    def compressed(self, by_column: bool = False) -> sparse.csr_matrix | sparse.csc_matrix:
        """As scikit-learn takes it without a copy: float32 cells and 32-bit indices."""
        count = int(np.bitwise_count(self.packed).sum(dtype=np.int64))
        indices, ends = np.empty(count, np.int32), [0]
        for block in self._column_blocks() if by_column else blocks(self):
            for line in block:
                found = np.flatnonzero(line.view(bool))
                indices[ends[-1] : ends[-1] + len(found)] = found
                ends.append(ends[-1] + len(found))
        layout = sparse.csc_matrix if by_column else sparse.csr_matrix
        return layout((np.ones(count, np.float32), indices, ends), self.shape)

    def _column_blocks(self) -> Iterator[NDArray[np.uint8]]:
        step = _BLOCK_CELLS // (8 * len(self)) + 1
        for at in range(0, self.packed.shape[1], step):
            rows = np.ascontiguousarray(self.packed[:, at : at + step].T)
            yield np.unpackbits(rows, axis=0)[: self.width - 8 * at]


Matrix = NDArray[Any] | Bits


def is_large(values: Matrix) -> TypeGuard[Bits]:
    """Whether it is bits, too many to hand to a library, which would copy them as floats."""
    return isinstance(values, Bits) and len(values) * values.shape[1] > _MOST_PLAIN_CELLS


def blocks(values: Matrix) -> Iterator[NDArray[Any]]:
    """The rows in order, as plain arrays of a modest size."""
    step = _BLOCK_CELLS // max(values.shape[1], 1) + 1
    return (np.asarray(values[at : at + step]) for at in range(0, len(values), step))


def column_sums(values: Matrix) -> NDArray[np.float64]:
    sums = (block.sum(axis=0, dtype=np.float64) for block in blocks(values))
    return sum(sums, np.zeros(values.shape[1]))


def take_columns(values: Matrix, columns: NDArray[np.intp]) -> Matrix:
    if not isinstance(values, Bits):
        return values[:, columns]
    packed = [np.packbits(block.take(columns, axis=1), axis=1) for block in blocks(values)]
    return Bits(np.concatenate(packed), len(columns))


def stacked(parts: list[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    if len(bits := [part for part in parts if isinstance(part, Bits)]) == len(parts):
        return Bits(np.concatenate([part.packed for part in bits]), bits[0].width)
    return np.concatenate([np.asarray(part) for part in parts])


def fingerprints(values: Matrix) -> NDArray[np.int64]:
    """A hash of each row, the same however its values are held. Model folders store these."""
    digests = (blake2b(row, digest_size=8).digest() for row in _row_bytes(values))
    return np.frombuffer(b"".join(digests), "<i8")


def _row_bytes(values: Matrix) -> Iterator[bytes]:
    if isinstance(values, Bits):
        yield from map(np.ndarray.tobytes, values.packed)
        return
    for block in blocks(values):
        is_binary = ((block == 0) | (block == 1)).all(axis=1)
        rows = zip(block, np.packbits(block != 0, axis=1), is_binary, strict=True)
        # Adding zero turns -0.0 into 0.0.
        yield from ((bits if fits else row.astype("<f4") + 0).tobytes() for row, bits, fits in rows)
