"""Reads a tar archive as it streams by. `tarfile` would hold a long name of any stated size."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from apkscan.errors import PackageError
from apkscan.reading.limits import LONGEST_NAME, Budget, Limit
from apkscan.text import decoded

MEMBERS = Limit(50_000, "members of tar archives")
BLOCK = 512
_END = bytes(BLOCK)
_MAGIC, _POSIX_MAGIC, _MAGIC_AT = b"ustar", b"ustar\0", 257
_NAME, _SIZE, _TYPE, _PREFIX = slice(100), slice(124, 136), slice(156, 157), slice(345, 500)
_GNU_LONG_NAME, _PAX_RECORDS = b"L", b"x"
# Links, devices and folders, whatever size they state.
_WITHOUT_DATA = b"123456"


class Member(NamedTuple):
    name: str
    size: int
    #: Its first block.
    head: bytes
    #: Good until the next member is asked for.
    pieces: Iterator[bytes | memoryview]


def is_tar(head: bytes) -> bool:
    return head.startswith(_MAGIC, _MAGIC_AT)


def members(
    pieces: Iterator[bytes], budget: Budget, is_wanted: Callable[[bytes, int], bool]
) -> Iterator[Member]:
    """The files that are wanted by their `head` and size."""
    stream, long_name = _Stream(pieces), b""
    while stream.has_more() and (header := stream.read(BLOCK)) != _END:
        budget.spend(MEMBERS, 1)
        digits, kind = header[_SIZE].strip(b"\0 "), header[_TYPE]
        if digits.strip(b"01234567"):
            raise PackageError("a tar header is damaged")
        size = 0 if kind in _WITHOUT_DATA else int(digits or b"0", 8)
        end = stream.position + size + -size % BLOCK
        if kind in (_GNU_LONG_NAME, _PAX_RECORDS):
            long_name = _long_name(kind, stream.read(min(size, LONGEST_NAME)))
        else:
            head = stream.read(min(size, BLOCK))
            if size and is_wanted(head, size):
                content = chain[bytes | memoryview]([head], stream.take(size - len(head)))
                yield Member(decoded(long_name or _name_in(header)), size, head, content)
            long_name = b""
        stream.skip(end - stream.position)


def _long_name(kind: bytes, content: bytes) -> bytes:
    if kind == _GNU_LONG_NAME:
        return content.rstrip(b"\0")
    return content.partition(b" path=")[2].partition(b"\n")[0]


def _name_in(header: bytes) -> bytes:
    prefix = header[_PREFIX] if header.startswith(_POSIX_MAGIC, _MAGIC_AT) else b""
    parts = (part.partition(b"\0")[0] for part in (prefix, header[_NAME]))
    return b"/".join(filter(None, parts))


class _Stream:
    """Most requests lie within the piece at hand, and then cost one slice."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._piece = pieces, b""
        self.position = self._piece_start = 0

    def has_more(self) -> bool:
        if self.position == self._piece_start + len(self._piece):
            self._piece, self._piece_start = next(self._pieces, b""), self.position
        return bool(self._piece)

    def read(self, count: int) -> bytes:
        at = self.position - self._piece_start
        if at + count > len(self._piece):
            return b"".join(self.take(count))
        self.position += count
        return self._piece[at : at + count]

    def skip(self, count: int) -> None:
        if self.position + count > self._piece_start + len(self._piece):
            deque(self.take(count), 0)
        else:
            self.position += count

    def take(self, count: int) -> Iterator[memoryview]:
        end = self.position + count
        while self.position < end:
            if not self.has_more():
                raise PackageError("the tar archive is cut off")
            start = self._piece_start
            part = memoryview(self._piece)[self.position - start : end - start]
            self.position += len(part)
            yield part
