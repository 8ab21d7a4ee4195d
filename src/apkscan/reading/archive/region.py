"""A range of an open file, read from memory or from disk."""

import os
from io import BufferedReader, FileIO
from typing import IO, NamedTuple

from apkscan.errors import PackageError

_HAS_PREAD = hasattr(os, "pread")


class Region(NamedTuple):
    """A range of an open file, so that a nested archive is read where it lies."""

    file: IO[bytes]
    start: int
    size: int
    #: The range's bytes, where the file is held in memory.
    memory: memoryview | None = None

    @property
    def is_shareable(self) -> bool:
        """Whether several threads can read it at once, as they can't with one file position."""
        file = self.file
        is_on_disk = type(file) is BufferedReader and type(file.raw) is FileIO
        return self.memory is not None or (is_on_disk and _HAS_PREAD)

    def read(self, offset: int, count: int) -> bytes:
        return as_bytes(self.view(offset, count))

    def view(self, offset: int, count: int) -> memoryview:
        if offset >= 0 and count >= 0 and offset + count <= self.size:
            if self.memory is not None:
                return self.memory[offset : offset + count]
            if self.is_shareable:
                data = os.pread(self.file.fileno(), count, self.start + offset)
            else:
                self.file.seek(self.start + offset)
                data = self.file.read(count)
            if len(data) == count:
                return memoryview(data)
        raise PackageError("a ZIP size or offset points outside the file")

    def part(self, offset: int, size: int) -> "Region":
        memory = None if self.memory is None else self.memory[offset : offset + size]
        return Region(self.file, self.start + offset, size, memory)


def as_bytes(view: memoryview) -> bytes:
    whole = view.obj
    return whole if isinstance(whole, bytes) and len(whole) == len(view) else bytes(view)
