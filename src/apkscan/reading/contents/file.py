"""A file inside a package, at any depth, read only as far as it is needed."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from isal import igzip_lib

from apkscan.reading.archive.region import Region
from apkscan.reading.archive.streaming import unpacked
from apkscan.reading.archive.zip import Archive, Bytes, Entry, inflated
from apkscan.reading.limits import ENTRY_BYTES, GIB, MIB, Budget, Limit

Spend = Callable[[int], None]
TEXT_BYTES = Limit(2 * GIB, "bytes of text, resource tables and other runtimes' code")
_LEAST_READ = 4096


class File(NamedTuple):
    #: Its path, after those of the archives that it lies in.
    name: str
    #: Where its bytes lie, still compressed if it is `deflated`.
    region: Region
    size: int
    deflated: bool = False
    #: Its first few bytes, once they have been looked at.
    start: bytes = b""

    @property
    def cost(self) -> int:
        return max(self.size, self.region.size)

    def pieces(self, step: int = MIB, spend: Spend = lambda _: None) -> Iterator[bytes]:
        """`spend` is told the size of each piece, both as it lies and inflated."""
        region, read = self.region, max(step, _LEAST_READ)
        starts = range(0, region.size, read)
        stored = counted((region.read(at, min(read, region.size - at)) for at in starts), spend)
        if not self.deflated:
            return stored
        return counted(unpacked(stored, igzip_lib.IgzipDecompressor(), step), spend)

    def charge(self, budget: Budget) -> None:
        ENTRY_BYTES.check(self.cost)
        budget.spend(TEXT_BYTES, self.cost)

    def read(self, budget: Budget) -> Bytes:
        self.charge(budget)
        if not self.deflated:
            return self.region.read(0, self.size)
        entry = Entry(b"", zlib.DEFLATED, self.region.size, self.size, 0)
        return inflated(entry, self.region.view(0, self.region.size))


def entry_file(archive: Archive, name: bytes, label: str) -> File:
    entry = archive.entry(name)
    return File(label + entry.label, archive.stored(entry), entry.size, entry.deflated)


def first(pieces: Iterable[bytes | memoryview], count: int) -> bytes:
    taken, left = [], count
    for piece in pieces:
        taken.append(piece[:left])
        if (left := left - len(piece)) <= 0:
            break
    return b"".join(taken)


def counted(pieces: Iterable[bytes], spend: Spend) -> Iterator[bytes]:
    for piece in pieces:
        spend(len(piece))
        yield piece
