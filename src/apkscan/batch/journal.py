"""The parts that a run has finished, kept so that the same command can carry on."""

import os
import time
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol, Self, TypeVar

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from apkscan.errors import UsageError, blaming
from apkscan.files import replacing

WORK_SUFFIX = ".apkscan-work"
_LOCK = "lock"
# The workers of a killed run hold its lock for a moment longer.
_LOCK_WAIT = 2


class _Sliceable(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> Self: ...


Rows = TypeVar("Rows", bound=_Sliceable)


class Journal:
    def __init__(self, folder: Path, suffix: str) -> None:
        self.folder, self._suffix = folder, suffix

    def parts(self) -> list[Path]:
        return sorted(self.folder.glob(f"part-*{self._suffix}"))

    def commit(self, content: bytes) -> Path:
        # Named by time, so that a folder of parts lists them in the order they were read.
        part = self.folder / f"part-{time.time_ns():016x}{os.urandom(4).hex()}{self._suffix}"
        with replacing(part) as file:
            file.write(content)
        return part


def work_folder(output: Path) -> Path:
    """Where the journal of a one-file output lies: beside the file, also behind a link."""
    real = Path(os.path.realpath(output))
    return real.with_name(f".{real.name}{WORK_SUFFIX}")


@contextmanager
def open_journal(folder: Path, suffix: str, output: Path) -> Iterator[Journal]:
    """Lock `folder` for one run. It is removed when the run ends well, or has done nothing."""
    journal = Journal(folder, suffix)
    with blaming(output):
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / _LOCK)
        try:
            lock.acquire(_LOCK_WAIT)
        except Timeout:
            raise UsageError(f"{output}: another run is writing it") from None
    finished = False
    try:
        for draft in folder.glob(".*.draft"):
            draft.unlink()
        yield journal
        finished = True
    finally:
        spent = finished or not journal.parts()
        for part in journal.parts() if spent else ():
            part.unlink()
        if spent:
            with suppress(OSError):
                # While it is held, so that a run that waits for it takes a new one.
                (folder / _LOCK).unlink()
        lock.release()
        if spent:
            with suppress(OSError):
                folder.rmdir()


class Placement:
    """Which stored row stands for each input. Rows of changed or removed files stand for none."""

    def __init__(self, stamps: Sequence[int]) -> None:
        wanted = np.asarray(stamps, np.int64)
        self._order = np.argsort(wanted)
        self._sorted = wanted[self._order]
        self._part_of = np.full(len(wanted), -1, np.int32)
        #: For each part, which of its rows are in use.
        self.kept: dict[Path, NDArray[np.bool_]] = {}

    def add(
        self, part: Path, stamps: NDArray[np.int64], usable: NDArray[np.bool_] | bool = True
    ) -> None:
        places = np.searchsorted(self._sorted, stamps).clip(max=len(self._sorted) - 1)
        positions = self._order[places]
        kept = usable & (self._sorted[places] == stamps) & (self._part_of[positions] < 0)
        # `replay` needs a part's rows in input order. Rows that someone moved are read again.
        kept[kept] = np.diff(np.maximum.accumulate(positions[kept]), prepend=-1) > 0
        self._part_of[positions[kept]] = len(self.kept)
        self.kept[part] = kept

    def missing(self) -> Sequence[int]:
        return array("q", np.flatnonzero(self._part_of < 0).astype(np.int64).tobytes())

    def replay(self, read_kept: Callable[[Path], Iterable[Rows]]) -> Iterator[Rows]:
        """Every input's row in input order, as slices of what `read_kept` gives for each part."""
        parts = list(self.kept)
        left = np.bincount(self._part_of)
        starts = np.flatnonzero(np.diff(self._part_of, prepend=-1))
        cursors: dict[int, tuple[Iterator[Rows], Rows | None]] = {}
        for start, end in zip(starts, [*starts[1:], len(self._part_of)], strict=True):
            part, count = int(self._part_of[start]), int(end - start)
            batches, rows = cursors.pop(part, None) or (iter(read_kept(parts[part])), None)
            left[part] -= count
            while count:
                if rows is None or not len(rows):
                    rows = next(batches)
                taken, rows = rows[:count], rows[count:]
                count -= len(taken)
                yield taken
            if left[part]:
                cursors[part] = batches, rows
