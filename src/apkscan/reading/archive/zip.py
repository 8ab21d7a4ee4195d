"""A ZIP reader that follows Android's libziparchive, where `zipfile` refuses or misreads."""

import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import deflate
import numpy as np
from isal import igzip_lib
from numpy.typing import NDArray

from apkscan.errors import LimitError, PackageError
from apkscan.model.app import Anomaly
from apkscan.reading import limits
from apkscan.reading.archive.region import Region, as_bytes
from apkscan.reading.archive.streaming import unpacked
from apkscan.reading.context import Context, parsing
from apkscan.text import decoded

APK_MANIFEST = b"AndroidManifest.xml"
LOCAL_MAGIC = b"PK\3\4"
_CENTRAL_MAGIC = b"PK\1\2"
END_MAGIC, _END64_MAGIC = b"PK\5\6", b"PK\6\6"
_END = struct.Struct("<8xHHIIH")
_LOCATOR = struct.Struct("<4s4xQ4x")
_END64 = struct.Struct("<4s28xQQQ")
_CENTRAL_KEY = struct.Struct("<4s4xH18xHHH12x")
_CENTRAL = struct.Struct("<10xH8xIIHH10xI")
_CENTRAL_SIZE = 46
_CENTRAL_COLUMNS = np.dtype(
    {
        "names": ["method", "compressed_size", "size", "header_offset"],
        "formats": ["<u2", "<u4", "<u4", "<u4"],
        "offsets": [10, 20, 24, 42],
    }
)
_TABLE_ROW = np.dtype([(name, np.int64) for name in _CENTRAL_COLUMNS.names or ()])
_LOCAL = struct.Struct("<4s2xHH8xIIHH")
_LONGEST_COMMENT = 0xFFFF
_SEE_ZIP64 = 0xFFFFFFFF
ENCRYPTED, _SIZES_FOLLOW_DATA = 1, 8
STORED, DEFLATED = 0, 8
_DEFLATE_BEST_RATIO = 1032
_OTHER_METHODS = {9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "Zstandard", 95: "xz", 98: "PPMd"}

Bytes = bytes | bytearray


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
        return self.method == DEFLATED

    @property
    def stored_size(self) -> int:
        return self.compressed_size if self.method == DEFLATED else self.size

    @property
    def cost(self) -> int:
        return max(self.size, self.stored_size)


class Archive:
    """A ZIP file's directory. Entries are checked and read only when asked for."""

    def __init__(self, region: Region, context: Context) -> None:
        self.region = region
        self._context = context
        with parsing("ZIP directory"):
            located = _locate_directory(region, context)
        starts_as_zip = region.read(0, min(region.size, 4)) in (LOCAL_MAGIC, END_MAGIC)
        if not located:
            cut_off = "the ZIP directory is missing; the file is probably cut off"
            raise PackageError(cut_off if starts_as_zip else "not a ZIP file")
        if not starts_as_zip:
            raise PackageError("data before the first ZIP entry; Android refuses such a file")
        count, size, self.directory_offset, self.end_offset = located
        self.directory_size = size
        with parsing("ZIP directory"):
            context.spend(limits.ENTRIES, count)
            context.spend(limits.DIRECTORY_BYTES, size)
            self._directory = region.read(self.directory_offset, size)
            #: Each entry's name, with the place of its record in the directory.
            self.names: dict[bytes, int] = {}
            at = self._index(0, count)
            if APK_MANIFEST not in self.names:
                at = self._index_as_java_does(at)
        #: The end of the directory, where the count of entries leaves some of it out.
        self.uncounted = self._directory[at:]

    def _index_as_java_does(self, at: int) -> int:
        """Only an APK is read by its count. Other archives' readers take the whole directory."""
        while self._directory.startswith(_CENTRAL_MAGIC, at):
            self._context.spend(limits.ENTRIES, 1)
            at = self._index(at, 1)
        if APK_MANIFEST in self.names:
            raise PackageError("its count leaves the manifest out; Android refuses such a file")
        # They also take it to end where the end records start, whatever its stated offset.
        end = self.directory_offset + self.directory_size
        is_zip64 = self.region.read(end, len(_END64_MAGIC)) == _END64_MAGIC
        if self.end_offset - end != is_zip64 * (_END64.size + _LOCATOR.size):
            self._context.anomalies.add(Anomaly.ZIP_TWO_DIRECTORIES)
        return at

    def _index(self, at: int, count: int) -> int:
        """Take in the names of `count` records, and give the place of the next."""
        directory, unpack, names = self._directory, _CENTRAL_KEY.unpack_from, self.names
        all_flags = 0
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
        if all_flags & ENCRYPTED:
            self._context.anomalies.add(Anomaly.ZIP_ENCRYPTION_FLAG)
        return at

    def entry(self, name: bytes) -> Entry:
        at = self.names[name]
        method, compressed, size, name_size, extra_size, offset = _CENTRAL.unpack_from(
            self._directory, at
        )
        if _SEE_ZIP64 in (fields := [size, compressed, offset]):
            extra_start = at + _CENTRAL_SIZE + name_size
            with parsing("ZIP directory"):
                extra = self._directory[extra_start : extra_start + extra_size]
                size, compressed, offset = _widened(fields, extra)
        return Entry(name, method, compressed, size, offset)

    def table(self) -> NDArray[Any]:
        """The fields of every `entry` at once, in the order of `names`."""
        directory = self._directory + bytes(_CENTRAL_SIZE)
        records = np.ndarray(len(self._directory), _CENTRAL_COLUMNS, directory, strides=(1,))
        table = records[np.fromiter(self.names.values(), np.intp)].astype(_TABLE_ROW)
        wide = np.flatnonzero((table.view((np.int64, 4)) == _SEE_ZIP64).any(axis=1))
        names = list(self.names) if len(wide) else []
        for at in wide.tolist():
            # Kept small enough to be added up. No file is that large.
            table[at] = tuple(min(field, 1 << 48) for field in self.entry(names[at])[1:])
        return table

    def matching(self, pattern: re.Pattern[bytes]) -> list[bytes]:
        """The names in which `pattern` is found. It sees a zero byte before and after each."""
        listing, found, at = self.listing, [], 0
        while (match := pattern.search(listing, at)) and match.start() + 1 < len(listing):
            start = listing.rfind(0, 0, match.start() + 1) + 1
            at = listing.find(0, start)
            # Android refuses a name that holds a zero byte.
            if (name := listing[start:at]) in self.names:
                found.append(name)
        return found

    @cached_property
    def listing(self) -> bytes:
        """The names, with a zero byte before and after each."""
        return b"\0".join([b"", *self.names, b""])

    def check_apart(self, entries: Iterable[Entry]) -> None:
        """Entries that share their bytes would let a small file be read over and over."""
        if (
            sum(min(entry.stored_size, self.region.size) for entry in entries)
            > 2 * self.region.size
        ):
            raise PackageError("ZIP entries overlap")

    @contextmanager
    def naming_archiver_options(self, names: Iterable[bytes]) -> Iterator[None]:
        """A password or another method is ignored, as on Android, until the reading fails."""
        try:
            yield
        except LimitError:
            raise
        except PackageError:
            for name in names:
                flags, method = struct.unpack_from("<8xHH", self._directory, self.names[name])
                if flags & ENCRYPTED:
                    cause = "protected by a password"
                elif method in _OTHER_METHODS:
                    cause = f"compressed with {_OTHER_METHODS[method]}"
                else:
                    continue
                label = decoded(name[: limits.LONGEST_NAME])
                raise PackageError(f"{label}: it is {cause}; unpack the archive first") from None
            raise

    def stored(self, entry: Entry) -> Region:
        return self.region.part(*self._span(entry))

    def _span(self, entry: Entry) -> tuple[int, int]:
        """Where the entry's bytes lie: after the local header, whatever else that claims."""
        header = self.region.view(entry.header_offset, _LOCAL.size)
        magic, flags, method, compressed, size, name_size, extra_size = _LOCAL.unpack(header)
        if magic != LOCAL_MAGIC:
            raise PackageError("its local ZIP header is missing")
        anomalies = self._context.anomalies
        if flags & ENCRYPTED:
            anomalies.add(Anomaly.ZIP_ENCRYPTION_FLAG)
        if entry.method not in (STORED, DEFLATED):
            anomalies.add(Anomaly.ZIP_UNKNOWN_METHOD)
        sizes_agree = (
            flags & _SIZES_FOLLOW_DATA
            or _SEE_ZIP64 in (compressed, size)
            or (compressed, size) == (entry.compressed_size, entry.size)
        )
        if method != entry.method or name_size != len(entry.name) or not sizes_agree:
            anomalies.add(Anomaly.ZIP_HEADER_MISMATCH)
        start, size = entry.header_offset + _LOCAL.size + name_size + extra_size, entry.stored_size
        if start + size > self.region.size:
            raise PackageError("its data runs past the end of the file")
        return start, size

    def read_stored(self, entry: Entry) -> memoryview:
        limits.ENTRY_BYTES.check(entry.cost)
        return self.region.view(*self._span(entry))

    def read(self, entry: Entry) -> Bytes:
        return inflated(entry, self.read_stored(entry))

    def stream(self, entry: Entry, step: int = limits.MIB) -> Iterator[bytes]:
        """The entry's content in pieces of up to `step` bytes."""
        region = self.stored(entry)
        pieces = (
            region.read(at, min(step, region.size - at)) for at in range(0, region.size, step)
        )
        if not entry.deflated:
            yield from pieces
            return
        left = entry.size
        try:
            for piece in unpacked(pieces, igzip_lib.IgzipDecompressor(), step):
                if (left := left - len(piece)) < 0:
                    break
                yield piece
        except PackageError:
            raise _damaged() from None
        if left:
            raise _damaged()


def inflated(entry: Entry, stored: memoryview) -> Bytes:
    if not entry.deflated or not entry.size:
        return as_bytes(stored[: entry.size])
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


def _locate_directory(region: Region, context: Context) -> tuple[int, int, int, int] | None:
    """The directory's entry count, size and offset, and the offset of the last end record."""
    # Nearly every file has no comment, so a short look comes first.
    for comment in (0, _LONGEST_COMMENT):
        tail_size = min(region.size, _LOCATOR.size + _END.size + comment)
        tail = region.read(region.size - tail_size, tail_size)
        at = tail.rfind(END_MAGIC, 0, max(0, tail_size - _END.size + len(END_MAGIC)))
        if at >= 0:
            break
    else:
        return None
    end_offset = region.size - tail_size + at
    count_on_disk, count, size, offset, comment_size = _END.unpack_from(tail, at)
    directory = count, size, offset
    if 0xFFFF in (count_on_disk, count, comment_size) or _SEE_ZIP64 in (size, offset):
        locator = region.read(end_offset - _LOCATOR.size, _LOCATOR.size)
        magic, end64_offset = _LOCATOR.unpack(locator)
        if magic == b"PK\6\7":
            magic, *wide = _END64.unpack(region.read(end64_offset, _END64.size))
            if magic != _END64_MAGIC:
                raise PackageError("its zip64 end record is damaged")
            stated = zip(directory, wide, (0xFFFF, _SEE_ZIP64, _SEE_ZIP64), strict=True)
            if any(short not in (long, see_zip64) for short, long, see_zip64 in stated):
                context.anomalies.add(Anomaly.ZIP_TWO_DIRECTORIES)
            directory = wide[0], wide[1], wide[2]
    return *directory, end_offset


def _widened(fields: list[int], extra: bytes) -> list[int]:
    """An entry's size, compressed size and offset, with those of its zip64 extra field."""
    at = 0
    while at + 4 <= len(extra):
        tag, size = struct.unpack_from("<HH", extra, at)
        if tag == 1:
            wide = list(struct.unpack_from(f"<{size // 8}Q", extra, at + 4))
            # Go writes all three even if one is needed, and Android then takes all three.
            if size in (24, 28):
                return wide
            return [wide.pop(0) if field == _SEE_ZIP64 and wide else field for field in fields]
        at += 4 + size
    return fields
