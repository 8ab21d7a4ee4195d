"""A DEX file's id tables as numpy views, and the platform APIs that they name."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from apkscan.android.classes import BUNDLED, PLATFORM
from apkscan.errors import PackageError
from apkscan.reading import limits
from apkscan.reading.archive.zip import Bytes
from apkscan.reading.limits import Budget
from apkscan.text import printable

Integers = NDArray[np.integer[Any]]

# In byte order a namespace is the range from `Lname/` up to `Lname0`. The bundled ranges lie
# inside a platform one, so a platform class is one that follows an odd number of bounds.
_PREFIX = np.dtype("S24")
_BOUNDS = np.sort(
    np.array(
        [f"L{name[:-1].replace('.', '/')}{end}" for name in PLATFORM + BUNDLED for end in "/0"],
        _PREFIX,
    )
)
_HEADER = struct.Struct("<8s24xI4xI12x12I")
HEADER_SIZE, MAGIC_SIZE = 0x70, 8
_LITTLE_ENDIAN = 0x12345678
_FIRST_CONTAINER_VERSION = b"041"
_METHOD_ID = np.dtype([("class", "<u2"), ("proto", "<u2"), ("name", "<u4")])
_FIELD_ID = np.dtype([("class", "<u2"), ("type", "<u2"), ("name", "<u4")])
_CLASS_DEF = np.dtype(
    {
        "names": ["type", "superclass", "interfaces", "source_file", "data", "static_values"],
        "formats": ["<u4"] * 6,
        "offsets": [0, 8, 12, 16, 24, 28],
        "itemsize": 32,
    }
)
_TYPE_IDS = 1 << 16
_LONGEST_TYPE_LIST = 255
_DOTTED = bytes.maketrans(b"/;", b"..")
_PLAIN = bytes([0, *range(0x20, 0x7F)])
# Gathering takes 16 bytes of indexes for each byte of text.
_STRINGS_AT_ONCE = 2048


def is_dex(start: Bytes) -> bool:
    return start[:4] == b"dex\n" and start[4:7].isdigit() and start[7:8] == b"\0"


def dex_files(data: Bytes, budget: Budget) -> Iterator["Dex"]:
    """The DEX files of one entry: several from version 041, where it is a container."""
    start = 0
    while True:
        dex = Dex(data, start, budget)
        yield dex
        start += dex.size
        if data[4:7] < _FIRST_CONTAINER_VERSION or start >= len(data):
            return


class Dex:
    """Offsets count from the start of `data`, in a container too."""

    def __init__(self, data: Bytes, start: int, budget: Budget) -> None:
        if not is_dex(data[start : start + MAGIC_SIZE]):
            raise PackageError("not a DEX file")
        _, self.size, endian, *tables = _HEADER.unpack_from(data, start)
        if endian != _LITTLE_ENDIAN:
            raise PackageError("its byte order mark is wrong")
        if not HEADER_SIZE <= self.size <= len(data) - start:
            raise PackageError("cut off, or its header gives a false size")
        self.data, self.budget = data, budget
        self.bytes = np.frombuffer(data, np.uint8)
        self._tables = tables
        self._string_offsets = self._table(0, np.dtype("<u4"))
        self._type_strings = self._table(1, np.dtype("<u4"))
        self.methods = self._table(4, _METHOD_ID)
        self.classes = self._table(5, _CLASS_DEF)
        budget.spend(limits.DEX_FILES, 1)
        budget.spend(limits.METHOD_IDS, len(self.methods))

    def _table(self, index: int, item: np.dtype[Any]) -> NDArray[Any]:
        count, offset = self._tables[2 * index : 2 * index + 2]
        if count and offset + count * item.itemsize > len(self.data):
            raise PackageError("an id table runs past its end")
        if count and offset % 4:
            raise PackageError("an id table is not aligned; Android refuses such a file")
        return np.frombuffer(self.data, item, count, offset if count else 0)

    @property
    def string_offsets(self) -> Integers:
        return self._string_offsets

    def table_offset(self, index: int) -> int:
        """Where the ids of strings (0), types, prototypes, fields or methods (4) start."""
        return int(self._tables[2 * index + 1])

    @cached_property
    def fields(self) -> NDArray[Any]:
        return self._table(3, _FIELD_ID)

    def prototype(self, proto_id: int) -> str:
        """Such as `(Ljava/lang/String;I)V`."""
        returns, at = struct.unpack_from("<4xII", self.data, self.table_offset(2) + 12 * proto_id)
        return f"({''.join(map(self.descriptor, self.type_list(at)))}){self.descriptor(returns)}"

    def type_list(self, at: int) -> tuple[int, ...]:
        count = min(_LONGEST_TYPE_LIST, struct.unpack_from("<I", self.data, at)[0]) if at else 0
        return struct.unpack_from(f"<{count}H", self.data, at + 4)

    def descriptor(self, type_id: int) -> str:
        return self.text(self._type_strings.item(type_id))

    def text(self, string_id: int) -> str:
        """One string as `string_id` takes it back. `shown` makes it fit for a report."""
        start = self._text_start(self._string_offsets.item(string_id))
        end = self.data.find(0, start, start + limits.LONGEST_NAME)
        raw = self.data[start : start + limits.LONGEST_NAME if end < 0 else end]
        return raw.decode(errors="surrogateescape")

    def defined_types(self) -> Integers:
        return self.classes["type"]

    def type_text_starts(self, type_ids: Integers) -> Integers:
        return self._text_starts(self._type_strings[type_ids])

    @cached_property
    def string_span(self) -> tuple[int, int]:
        """Where the string data starts and ends."""
        if not len(self._string_offsets):
            return 0, 0
        last = int(self._text_starts(self._string_offsets.argmax(0, keepdims=True))[0])
        end = self.data.find(0, last)
        return int(self._string_offsets.min()), len(self.data) if end < 0 else end

    def all_strings(self) -> Iterator[str]:
        """Every string, whole however long."""
        for start in self._text_starts(np.arange(len(self._string_offsets))).tolist():
            end = self.data.find(0, start)
            self.budget.spend(limits.DEX_BYTES, (len(self.data) if end < 0 else end) - start)
            yield self.data[start:end].decode(errors="replace")

    def platform_apis(self) -> list[str]:
        """The name of each method whose class is in a platform namespace; overloads count once."""
        # Methods are listed by class, so each run of them is looked at once.
        classes = np.ascontiguousarray(self.methods["class"])
        firsts, counts = _runs(classes[1:] != classes[:-1], len(classes))
        type_names = self._type_strings.take(classes.take(firsts))
        platform = self._in_platform(type_names).nonzero()[0]
        firsts, counts = firsts.take(platform), counts.take(platform)
        self.budget.spend(limits.API_REFERENCES, int(counts.sum()))
        names = self.methods["name"][ranges(firsts, counts)]
        owner_of = np.arange(len(counts)).repeat(counts)
        kept, _ = _runs((names[1:] != names[:-1]) | (owner_of[1:] != owner_of[:-1]), len(names))
        owner_of = owner_of.take(kept)
        starts, sizes = self._spans(type_names.take(platform))
        self.budget.spend(limits.NAME_BYTES, int(sizes.take(owner_of).sum()))
        owners = np.array(self._texts(starts + 1, sizes - 1, _DOTTED), object)
        return list(map(add, owners.take(owner_of).tolist(), self.strings(names.take(kept))))

    def _in_platform(self, descriptors: Integers) -> NDArray[np.bool_]:
        rows = self.windows(self._text_starts(descriptors), _PREFIX.itemsize)
        prefixes = rows.view(_PREFIX).ravel()
        # A prefix is three 64-bit words, which compare faster than text does.
        words = prefixes.view(np.uint64)
        differs = words[3:] != words[:-3]
        firsts, counts = _runs(differs[::3] | differs[1::3] | differs[2::3], len(prefixes))
        return (_BOUNDS.searchsorted(prefixes[firsts], "right") & 1).astype(bool).repeat(counts)

    def class_names(self, type_ids: Integers) -> list[str]:
        starts, sizes = self._spans(self._type_strings[type_ids])
        return self._texts(starts + 1, np.maximum(sizes - 2, 0), _DOTTED)

    def strings(self, string_ids: Integers) -> list[str]:
        return self._texts(*self._spans(string_ids))

    def _spans(self, string_ids: Integers) -> tuple[Integers, Integers]:
        """Where each string's text starts, and its size in bytes."""
        starts, longest = self._text_starts(string_ids), limits.LONGEST_NAME
        # A short ASCII string's size is the length before it. Others are searched for their end.
        sizes = self.bytes.take(starts - 1).astype(np.int64)
        is_other = (self.bytes.take(starts - 2) >= 0x80) | (
            self.bytes.take(starts + sizes, mode="clip") > 0
        )
        for at in np.flatnonzero(is_other).tolist():
            start = int(starts[at])
            end = self.data.find(0, start, start + longest)
            sizes[at] = longest if end < 0 else end - start
        return starts, sizes

    def _texts(self, starts: Integers, sizes: Integers, table: bytes | None = None) -> list[str]:
        """All gathered in one pass with a zero byte after each, decoded once and split."""
        sizes = sizes + 1
        self.budget.spend(limits.NAME_BYTES, int(sizes.sum()))
        texts = []
        for at in range(0, len(starts), _STRINGS_AT_ONCE):
            some = slice(at, at + _STRINGS_AT_ONCE)
            joined = self._gather(starts[some], sizes[some])
            texts += self._decoded(joined.translate(table) if table else joined)
        if len(texts) != len(starts):
            raise PackageError("a string has a false length")
        return texts

    def _gather(self, starts: Integers, sizes: Integers) -> bytes:
        gathered = self.bytes.take(ranges(starts, sizes))
        gathered[sizes.cumsum() - 1] = 0
        return gathered[:-1].tobytes()

    def _decoded(self, joined: bytes) -> list[str]:
        if joined.translate(None, _PLAIN):
            # Escapes are slower to make, and up to four times as long.
            self.budget.spend(limits.NAME_BYTES, 7 * len(joined))
            return [_from_mutf8(raw) for raw in joined.split(b"\0")]
        return joined.decode().split("\0")

    def string_id(self, text: str) -> int | None:
        """Strings are sorted, so this reads a few of them."""
        wanted: Bytes = text.encode(errors="surrogateescape") + b"\0"
        data, size = self.data, len(wanted)

        def text_at(at: int) -> Bytes:
            at = at + 1 if data[at] < 0x80 else self._text_start(at)
            return data[at : at + size]

        offsets = self._string_offsets.data
        place = bisect_left(offsets, wanted, key=text_at)
        return place if place < len(offsets) and text_at(offsets[place]) == wanted else None

    def strings_holding(self, part: bytes) -> Iterator[int]:
        """The ids of the strings that have `part` in them."""
        at, end = self.string_span
        while (at := self.data.find(part, at, end)) >= 0:
            self.budget.spend(limits.CLASS_LOOK_UPS, 1)
            order, offsets = self.strings_by_offset
            yield order.item(bisect_right(offsets.data, at) - 1)
            at = self.data.find(0, at) % (len(self.data) + 1)

    @cached_property
    def strings_by_offset(self) -> tuple[Integers, Integers]:
        """The strings' ids in the order in which they lie, and where each does."""
        order = np.argsort(self._string_offsets, kind="stable")
        return order, self._string_offsets[order]

    def type_id(self, name: str) -> int | None:
        """Of the class with this dotted name, if this file names it."""
        string_id = self.string_id(f"L{name.replace('.', '/')};")
        if string_id is None:
            return None
        types = self._type_strings.data
        type_id = bisect_left(types, string_id)
        return (
            type_id
            if type_id < min(len(types), _TYPE_IDS) and types[type_id] == string_id
            else None
        )

    def class_index(self, name: str) -> int | None:
        """The place in `classes` of the class with this dotted name, if this file defines it."""
        return self.place_of(self.type_id(name))

    def place_of(self, type_id: int | None) -> int | None:
        place = -1 if type_id is None else self._class_of_type.item(type_id)
        return None if place < 0 else place

    @cached_property
    def _class_of_type(self) -> Integers:
        types = self.defined_types()[:_TYPE_IDS]
        places = np.full(min(len(self._type_strings), _TYPE_IDS), -1, np.int32)
        # Backwards, so that the first of two definitions stays.
        places[types[::-1]] = np.arange(len(types))[::-1]
        return places

    def _text_start(self, at: int) -> int:
        last = at + 4
        while self.data[at] >= 0x80 and at < last:
            at += 1
        return at + 1

    def _text_starts(self, string_ids: Integers) -> Integers:
        """Where each string's text starts: after its length, a ULEB128 of up to five bytes."""
        starts = self._string_offsets.take(string_ids).astype(np.int64) + 1
        for _ in range(4):
            longer = self.bytes.take(starts - 1) >= 0x80
            if not longer.any():
                break
            starts += longer
        return starts

    def windows(self, starts: Integers, width: int) -> NDArray[np.uint8]:
        """`width` bytes from each start, as rows; zeros past the end of the file."""
        last = len(self.data) - width
        windows = np.ndarray(last + 1, f"V{width}", self.data, strides=(1,))
        rows: NDArray[np.uint8] = (
            windows[np.minimum(starts, last)].view(np.uint8).reshape(-1, width)
        )
        if len(late := (starts > last).nonzero()[0]):
            tail = np.concatenate([self.bytes[last:], np.zeros(width, np.uint8)])
            rows[late] = tail.take((starts[late] - last)[:, None] + np.arange(width), mode="clip")
        return rows


def ranges(starts: Integers, sizes: Integers) -> Integers:
    """The numbers of each range, one range after another."""
    places: Integers = (starts + sizes - sizes.cumsum()).repeat(sizes)
    places += np.arange(len(places))
    return places


def _runs(differs: NDArray[np.bool_], count: int) -> tuple[Integers, Integers]:
    """Where each run of equal items starts, and its length, from which differ from the last."""
    bounds = np.ones(count + 1, bool)
    bounds[1:-1] = differs
    places = bounds.nonzero()[0]
    return places[:-1], places[1:] - places[:-1]


def shown(text: str) -> str:
    return _from_mutf8(text.encode(errors="surrogateescape"))


def _from_mutf8(raw: bytes) -> str:
    """MUTF-8 writes each half of a surrogate pair by itself; a pass through UTF-16 joins them."""
    try:
        halves = raw.replace(b"\xc0\x80", b"\0").decode(errors="surrogatepass")
    except UnicodeDecodeError:
        halves = raw.decode(errors="backslashreplace")
    return printable(halves.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass"))
