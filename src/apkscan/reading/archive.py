"""A ZIP reader that follows Android's libziparchive, where `zipfile` refuses or misreads."""

import struct
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import deflate
from isal import igzip_lib

from apkscan.errors import PackageError
from apkscan.reading import limits
from apkscan.reading.app import Anomaly
from apkscan.reading.context import Context, parsing
from apkscan.text import decoded

LOCAL_MAGIC = b"PK\3\4"
_CENTRAL_MAGIC = b"PK\1\2"
_END_MAGIC = b"PK\5\6"
_END = struct.Struct("<10xHII2x")
_LOCATOR = struct.Struct("<4s4xQ4x")
_END64 = struct.Struct("<4s28xQQQ")
_CENTRAL_KEY = struct.Struct("<4s4xH18xHHH")
_CENTRAL = struct.Struct("<10xH8xIIHH10xI")
_CENTRAL_SIZE = 46
_LOCAL = struct.Struct("<4s2xHH8xIIHH")
_LONGEST_COMMENT = 0xFFFF
_SEE_ZIP64 = 0xFFFFFFFF
_ENCRYPTED, _SIZES_FOLLOW_DATA = 1, 8
_STORED, _DEFLATED = 0, 8
_DEFLATE_BEST_RATIO = 1032

Bytes = bytes | bytearray


class Region(NamedTuple):
    """A range of an open file, so that a nested archive is read where it lies."""

    file: IO[bytes]
    start: int
    size: int

    def read(self, offset: int, count: int) -> bytes:
        if offset >= 0 and offset + count <= self.size:
            self.file.seek(self.start + offset)
            if len(data := self.file.read(count)) == count:
                return data
        raise PackageError("a ZIP size or offset points outside the file")


class Entry(NamedTuple):
    """An entry as its central record describes it."""

    name: bytes
    method: int
    compressed_size: int
    size: int
    header_offset: int

    @property
    def label(self) -> str:
        return decoded(self.name[: limits.LONGEST_NAME])

    @property
    def deflated(self) -> bool:
        """Android takes any other method as stored."""
        return self.method == _DEFLATED

    @property
    def stored_size(self) -> int:
        return self.compressed_size if self.deflated else self.size

    @property
    def cost(self) -> int:
        return max(self.size, self.stored_size)


class Archive:
    """A ZIP file's directory. Entries are checked and read only when asked for."""

    def __init__(self, region: Region, context: Context) -> None:
        self.region = region
        self._context = context
        with parsing("ZIP directory"):
            located = _locate_directory(region)
        starts_as_zip = region.read(0, min(region.size, 4)) in (LOCAL_MAGIC, _END_MAGIC)
        if not located:
            cut_off = "the ZIP directory is missing; the file is probably cut off"
            raise PackageError(cut_off if starts_as_zip else "not a ZIP file")
        if not starts_as_zip:
            raise PackageError("data before the first ZIP entry; Android refuses such a file")
        count, size, self.directory_offset = located
        with parsing("ZIP directory"):
            context.spend(limits.ENTRIES, count)
            context.spend(limits.DIRECTORY_BYTES, size)
            self._directory = region.read(self.directory_offset, size)
            #: Each entry's name, with the place of its record in the directory.
            self.names = self._index(count)

    def _index(self, count: int) -> dict[bytes, int]:
        directory, unpack = self._directory, _CENTRAL_KEY.unpack_from
        names: dict[bytes, int] = {}
        at = all_flags = 0
        for _ in range(count):
            magic, flags, name_size, extra_size, comment_size = unpack(directory, at)
            if magic != _CENTRAL_MAGIC:
                raise PackageError("a record is damaged")
            name_end = at + _CENTRAL_SIZE + name_size
            name = directory[at + _CENTRAL_SIZE : name_end]
            if names.setdefault(name, at) != at:
                twice = decoded(name[: limits.LONGEST_NAME])
                raise PackageError(f"duplicate entries named {twice}; Android refuses such a file")
            all_flags |= flags
            at = name_end + extra_size + comment_size
        if all_flags & _ENCRYPTED:
            self._context.anomalies.add(Anomaly.ZIP_ENCRYPTION_FLAG)
        return names

    def entry(self, name: bytes) -> Entry:
        at = self.names[name]
        with parsing("ZIP directory"):
            method, compressed, size, name_size, extra_size, offset = _CENTRAL.unpack_from(
                self._directory, at
            )
            fields = [size, compressed, offset]
            if _SEE_ZIP64 in fields:
                extra_start = at + _CENTRAL_SIZE + name_size
                wide = _zip64_values(self._directory[extra_start : extra_start + extra_size])
                size, compressed, offset = (next(wide, f) if f == _SEE_ZIP64 else f for f in fields)
        return Entry(name, method, compressed, size, offset)

    def check_apart(self, entries: Iterable[Entry]) -> None:
        """Entries that share their bytes would let a small file be read over and over."""
        if (
            sum(min(entry.stored_size, self.region.size) for entry in entries)
            > 2 * self.region.size
        ):
            raise PackageError("ZIP entries overlap")

    def stored(self, entry: Entry) -> Region:
        """Where the entry's bytes lie: after the local header, whatever else that claims."""
        header = self.region.read(entry.header_offset, _LOCAL.size)
        magic, flags, method, compressed, size, name_size, extra_size = _LOCAL.unpack(header)
        if magic != LOCAL_MAGIC:
            raise PackageError("its local ZIP header is missing")
        anomalies = self._context.anomalies
        if flags & _ENCRYPTED:
            anomalies.add(Anomaly.ZIP_ENCRYPTION_FLAG)
        if entry.method not in (_STORED, _DEFLATED):
            anomalies.add(Anomaly.ZIP_UNKNOWN_METHOD)
        sizes_agree = (
            flags & _SIZES_FOLLOW_DATA
            or _SEE_ZIP64 in (compressed, size)
            or (compressed, size) == (entry.compressed_size, entry.size)
        )
        if method != entry.method or name_size != len(entry.name) or not sizes_agree:
            anomalies.add(Anomaly.ZIP_HEADER_MISMATCH)
        start = entry.header_offset + _LOCAL.size + name_size + extra_size
        if start + entry.stored_size > self.region.size:
            raise PackageError("its data runs past the end of the file")
        return Region(self.region.file, self.region.start + start, entry.stored_size)

    def read_stored(self, entry: Entry) -> bytes:
        limits.ENTRY_BYTES.check(entry.cost)
        return self.stored(entry).read(0, entry.stored_size)

    def read(self, entry: Entry) -> Bytes:
        return inflated(entry, self.read_stored(entry))

    def stream(self, entry: Entry, step: int = limits.MIB, whole: bool = True) -> Iterator[bytes]:
        """The entry's content in pieces of up to `step` bytes. If `whole`, an early end fails."""
        region = self.stored(entry)
        pieces = (
            region.read(at, min(step, region.size - at)) for at in range(0, region.size, step)
        )
        if not entry.deflated:
            yield from pieces
            return
        inflater, left = igzip_lib.IgzipDecompressor(), entry.size
        while not inflater.eof:
            starved = inflater.needs_input
            source = next(pieces, b"") if starved else b""
            try:
                piece = inflater.decompress(source, step)
            except igzip_lib.IsalError:  # type: ignore[misc]
                raise _damaged() from None
            left -= len(piece)
            if left < 0:
                raise _damaged()
            if not (source or piece or inflater.needs_input > starved):
                break
            if piece:
                yield piece
        if whole and (left or not inflater.eof):
            raise _damaged()


def inflated(entry: Entry, stored: bytes) -> Bytes:
    if not entry.deflated or not entry.size:
        return stored[: entry.size]
    if entry.size > len(stored) * _DEFLATE_BEST_RATIO:
        raise _damaged()
    try:
        data: bytearray = deflate.deflate_decompress(stored, entry.size)
    except deflate.DeflateError:
        raise _damaged() from None
    if len(data) != entry.size:
        raise _damaged()
    return data


def _damaged() -> PackageError:
    return PackageError("its compressed data is damaged, or not of its stated size")


def _locate_directory(region: Region) -> tuple[int, int, int] | None:
    """The directory's entry count, size and offset, from the last end record."""
    # Nearly every file has no comment, so a short look comes first.
    for comment in (0, _LONGEST_COMMENT):
        tail_size = min(region.size, _LOCATOR.size + _END.size + comment)
        tail = region.read(region.size - tail_size, tail_size)
        at = tail.rfind(_END_MAGIC, 0, max(0, tail_size - _END.size + len(_END_MAGIC)))
        if at >= 0:
            break
    else:
        return None
    count, size, offset = _END.unpack_from(tail, at)
    if count == 0xFFFF or _SEE_ZIP64 in (size, offset):
        locator_offset = region.size - tail_size + at - _LOCATOR.size
        magic, end64_offset = _LOCATOR.unpack(region.read(locator_offset, _LOCATOR.size))
        if magic == b"PK\6\7":
            magic, count, size, offset = _END64.unpack(region.read(end64_offset, _END64.size))
            if magic != b"PK\6\6":
                raise PackageError("its zip64 end record is damaged")
    return count, size, offset


def _zip64_values(extra: bytes) -> Iterator[int]:
    at = 0
    while at + 4 <= len(extra):
        tag, size = struct.unpack_from("<HH", extra, at)
        if tag == 1:
            yield from struct.unpack_from(f"<{size // 8}Q", extra, at + 4)
            return
        at += 4 + size
