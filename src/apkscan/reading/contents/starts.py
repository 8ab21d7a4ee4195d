"""The first bytes of every entry of an archive, taken in one pass and held as arrays."""

import zlib
from collections.abc import Container, Iterable, Iterator
from typing import Any

import deflate
import numpy as np
from numpy.typing import NDArray

from apkscan.reading.archive.region import Region
from apkscan.reading.archive.zip import DEFLATED, ENCRYPTED, END_MAGIC, LOCAL_MAGIC, STORED, Archive
from apkscan.reading.contents.anchors import with_anchors
from apkscan.reading.contents.file import File
from apkscan.reading.contents.packing import END_RECORD
from apkscan.reading.limits import LONGEST_NAME, MIB
from apkscan.text import decoded

Mask = NDArray[np.bool_]
Offsets = NDArray[np.int64]
Bounds = NDArray[np.uint64]

START_SIZE = 16
BINARY_XML = b"\3\0\x08\0"
_LOCAL = np.dtype(
    {
        "names": ["magic", "flags", "name_size", "extra_size"],
        "formats": ["S4", "<u2", "<u2", "<u2"],
        "offsets": [0, 6, 26, 28],
    }
)
# What may follow an entry's data: its checksum and sizes, short or long, with or without a magic.
_DESCRIPTOR_SIZES = (0, 12, 16, 20, 24)
# No code, archive, key or token is shorter than this. Most `.version` files are.
_SMALLEST = 10
# The longest header of a deflate block, and the codes of a start, take 320 bytes.
_PEEKED = 320
# Starting a stream costs more than inflating this much, so such an entry is taken whole.
_SMALL, _ALL_SMALL = 8 << 10, 16 * MIB
# Random bytes of this size have about 7.95 bits each.
_LEAST_DENSE = 4096
# Most entries are these, and hold no text of the app's.
_GRAPHICS = (b"res/anim", b"res/colo", b"res/draw", b"res/inte", b"res/layo", b"res/mipm")
_GRAPHIC_NUMBERS = np.frombuffer(b"".join(_GRAPHICS), np.uint64)[:, None]
# In any code page.
_TEXT = bytes([*b"\t\n\f\r", *range(0x20, 0x7F), *range(0x80, 0x100)])
_IS_TEXT = np.array([byte in _TEXT for byte in range(256)])
_PAST_END = np.arange(START_SIZE) >= np.arange(START_SIZE + 1)[:, None]
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
# Which of 16 bytes are zero in ASCII as UTF-16, and which are not.
_ODD, _EVEN = 0x0100010001000100, 0x0001000100010001


class Starts:
    """Each array has a row for each entry, in the order of the archive's names."""

    def __init__(self, archive: Archive, folder: bytes = b"") -> None:
        """`folder` is where `res/` lies, if not at the top."""
        self._region = region = archive.region
        self._names = list(archive.names)
        table = archive.table()
        offsets, compressed = table["header_offset"], table["compressed_size"]
        self._header_offsets = offsets
        self.sizes: Offsets = table["size"]
        self._deflated = deflated = table["method"] == DEFLATED
        self._stored_sizes = stored_sizes = np.where(deflated, compressed, self.sizes)
        local = _gathered(region, offsets, _LOCAL.itemsize).view(_LOCAL)[:, 0]
        self._offsets = offsets + _LOCAL.itemsize + local["name_size"] + local["extra_size"]
        # Java's ZIP readers inflate past a stated size, so that alone rules nothing out.
        matters = np.maximum(self.sizes, compressed) >= _SMALLEST
        is_sound = (local["magic"] == LOCAL_MAGIC) & (self._offsets + stored_sizes <= region.size)
        self._readable: Mask = matters & is_sound
        is_plain = deflated | ((table["method"] == STORED) & (compressed == self.sizes))
        #: Entries that other readers take otherwise than Android's own does: encrypted, say.
        self.foreign: Mask = matters & ((local["flags"] & ENCRYPTED > 0) | ~is_plain)
        self.broken: Mask = matters & ~is_sound
        self._bytes = np.zeros((len(table), START_SIZE), np.uint8)
        self._stored = stored = np.flatnonzero(self._readable & ~deflated)
        self._bytes[stored] = _gathered(region, self._offsets[stored], START_SIZE)
        self._lengths = np.where(deflated, 0, np.minimum(self.sizes, START_SIZE))
        #: Entries whose deflate stream gave too little, because of empty blocks or damage.
        self.late: Mask = np.zeros(len(table), bool)
        names = np.array(self._names, "S16").view(np.uint8).reshape(-1, 16)
        prefixes = names[:, len(folder) :][:, :8].copy().view(np.uint64)[:, 0]
        #: Layouts, drawables and the like, where their folders have kept their names.
        self.graphic: Mask = (prefixes == _GRAPHIC_NUMBERS).any(axis=0)
        self._contents: dict[int, bytes] = {}
        self._peek(np.flatnonzero(self._readable & deflated))

    def _peek(self, rows: NDArray[np.intp]) -> None:
        """The one step that is taken entry by entry."""
        costs = np.maximum(self.sizes[rows], self._stored_sizes[rows])
        is_small = (costs <= _SMALL) & ~self.graphic[rows]
        is_small &= np.cumsum(costs * is_small) <= _ALL_SMALL
        small = rows[is_small]
        streams = _slices(self._region, self._offsets[small], self._stored_sizes[small])
        contents = list(map(_inflated, streams, self.sizes[small].tolist()))
        self._contents = dict(zip(small.tolist(), contents, strict=True))
        starts = [content[:START_SIZE] for content in contents if content]
        # One that is longer than it says, or damaged further on, still has a start.
        is_small[is_small] = list(map(bool, contents))
        small, large = rows[is_small], rows[~is_small]
        sizes = np.minimum(self._stored_sizes[large], _PEEKED)
        starts += map(_inflated_start, _slices(self._region, self._offsets[large], sizes))
        rows = np.concatenate([small, large])
        self._bytes[rows] = (
            np.array(starts, f"S{START_SIZE}").view(np.uint8).reshape(-1, START_SIZE)
        )
        self._lengths[rows] = lengths = np.fromiter(map(len, starts), np.int64, len(starts))
        is_cut = (self._stored_sizes[rows] > _PEEKED) | (lengths < self.sizes[rows])
        self.late[rows] = is_cut & (lengths < START_SIZE)

    def named(self, names: Container[bytes]) -> Mask:
        return np.fromiter(map(names.__contains__, self._names), bool, len(self._names))

    def beginning_with(self, magics: Bounds) -> Mask:
        numbers = self._bytes.view(">u8")[:, 0].astype(np.uint64)
        has_magic: Mask = np.searchsorted(magics, numbers, "right") & 1 == 1
        return self._readable & has_magic

    def hides_entries(self) -> bool:
        """Whether a reader that streams would meet an entry that the directory does not list."""
        ends = self._offsets + self._stored_sizes
        places = np.concatenate([[0], *(ends + size for size in _DESCRIPTOR_SIZES)])
        is_entry = _gathered(self._region, places, 4).view("S4")[:, 0] == LOCAL_MAGIC
        return not np.isin(places[is_entry], self._header_offsets).all()

    def textual(self) -> Mask:
        is_past_end = _PAST_END.take(self._lengths, axis=0)
        halves = (_IS_TEXT.take(self._bytes) | is_past_end).view("<u8")
        is_all_text: Mask = halves[:, 0] & halves[:, 1] == 0x0101010101010101
        zeros = (self._bytes == 0).view("<u8")
        is_utf16: Mask = (zeros[:, 0] == zeros[:, 1]) & (
            (zeros[:, 0] == _ODD) | (zeros[:, 0] == _EVEN)
        )
        return self._readable & (is_all_text | is_utf16 | self.beginning_with(_MARK_BOUNDS))

    def without_dull(self, wanted: Mask) -> Mask:
        """Less the small entries that hold no anchor, and are not named as `.env` files are."""
        stored = np.flatnonzero(wanted & ~self._deflated & (self.sizes <= _SMALL))
        stored = stored[np.cumsum(self.sizes[stored]) <= _ALL_SMALL]
        as_they_lie = map(bytes, _slices(self._region, self._offsets[stored], self.sizes[stored]))
        contents = self._contents | dict(zip(stored.tolist(), as_they_lie, strict=True))
        rows = [row for row in np.flatnonzero(wanted).tolist() if contents.get(row)]
        kept = wanted.copy()
        kept[rows] = [b"env" in self._names[row].lower() for row in rows]
        kept[[rows[at] for at in with_anchors([contents[row] for row in rows])]] = True
        return kept

    def dense(self) -> Mask:
        """Large enough for their entropy to tell, and not compressed to less than half."""
        is_dense: Mask = (self.sizes >= _LEAST_DENSE) & (2 * self._stored_sizes >= self.sizes)
        return is_dense

    def ending_as_zip(self) -> Mask:
        """Stored entries only, which is how build tools leave images and sounds."""
        rows = self._stored
        ends = self._offsets[rows] + self.sizes[rows] - END_RECORD.size
        found = np.zeros(len(self._names), bool)
        found[rows] = _gathered(self._region, ends, 4).view("S4")[:, 0] == END_MAGIC
        return found & (self.sizes > END_RECORD.size)

    def files(self, wanted: Mask, label: str) -> Iterator[tuple[int, File]]:
        """The row and file of each wanted entry that has any bytes to read."""
        rows = np.flatnonzero(wanted & self._readable)
        columns = (self._offsets, self._stored_sizes, self.sizes, self._deflated, self._lengths)
        for row, offset, stored_size, size, deflated, length in zip(
            rows.tolist(), *(column[rows].tolist() for column in columns), strict=True
        ):
            name, start = self._names[row], self._bytes[row, :length].tobytes()
            shown, region = decoded(name[:LONGEST_NAME]), self._region.part(offset, stored_size)
            yield row, File(label + shown, region, size, deflated, start)


def bounds_of(magics: Iterable[bytes]) -> Bounds:
    """Eight bytes, as a number, start with a magic if they follow an odd count of these."""
    ranges = ((magic.ljust(8, b"\0"), magic.ljust(8, b"\xff")) for magic in set(magics))
    numbers = [(int.from_bytes(low), int.from_bytes(high) + 1) for low, high in ranges]
    return np.sort(np.array(numbers, np.uint64), axis=None)


_MARK_BOUNDS = bounds_of(_UTF16_MARKS)


def is_wide(start: bytes) -> bool:
    """Whether it starts as UTF-16 does."""
    even, odd = start[::2], start[1::2]
    is_ascii = (not any(odd) and is_text(even)) or (not any(even) and is_text(odd))
    return is_ascii or start.startswith(_UTF16_MARKS)


def is_text(start: bytes) -> bool:
    return not start.translate(None, _TEXT)


def _inflated(stored: bytes | memoryview, size: int) -> bytes:
    try:
        return bytes(deflate.deflate_decompress(stored, size))
    except (deflate.DeflateError, ValueError):
        return b""


def _inflated_start(stored: bytes | memoryview) -> bytes:
    """zlib is quicker to start a stream than isal is, and libdeflate gives all or nothing."""
    try:
        # The smallest window holds all that a start can refer back to.
        return zlib.decompressobj(-9).decompress(stored, START_SIZE)
    except zlib.error:
        return b""


def _gathered(region: Region, offsets: Offsets, width: int) -> NDArray[np.uint8]:
    """A row of `width` bytes from each offset; zeros where that is outside the region."""
    inside = (offsets >= 0) & (offsets <= region.size - width)
    item, taken = np.dtype(f"V{width}"), offsets[inside]
    rows: NDArray[Any] = np.zeros(len(offsets), item)
    if len(taken) and region.memory is not None:
        rows[inside] = np.ndarray(region.size - width + 1, item, region.memory, strides=(1,))[taken]
    elif len(taken):
        rows[inside] = np.frombuffer(
            b"".join(region.read(at, width) for at in taken.tolist()), item
        )
    return rows.view(np.uint8).reshape(-1, width)


def _slices(region: Region, offsets: Offsets, sizes: Offsets) -> Iterator[bytes | memoryview]:
    if (memory := region.memory) is None:
        return map(region.read, offsets.tolist(), sizes.tolist())
    places = map(slice, offsets.tolist(), (offsets + sizes).tolist())
    return map(memory.__getitem__, places)
