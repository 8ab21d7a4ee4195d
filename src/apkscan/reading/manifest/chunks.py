"""The chunks and string pools that binary XML and resources.arsc are made of (ResourceTypes.h)."""

import struct
from codecs import utf_16_le_decode
from collections.abc import Callable, Iterator
from typing import NamedTuple

from apkscan.errors import PackageError
from apkscan.model.app import Anomaly
from apkscan.reading.context import Context
from apkscan.reading.limits import LONGEST_NAME, NAME_BYTES
from apkscan.text import decoded, printable

HEADER = struct.Struct("<HHI")
STRING_POOL = 0x0001
NO_INDEX = 0xFFFFFFFF
UTF8_FLAG = 0x100
_REFERENCE_TYPES = (0x01, 0x07)
_STRING_TYPE = 0x03
_INTEGER_TYPES = range(0x10, 0x20)


class Reference(NamedTuple):
    resource_id: int


Buffer = bytes | bytearray | memoryview
Value = str | int | Reference | None
#: Gives a resource's value in each configuration that has one, the default first.
Table = Callable[[int], Iterator[Value]]
#: The same from all of a module's tables; if given True, the default alone.
Resolver = Callable[[int, bool], list[Value]]


def chunks(
    data: Buffer, start: int, end: int, *, may_overrun: bool = False
) -> Iterator[tuple[int, int, int, int]]:
    """Each chunk between two offsets, as its type, start, end of header and end.

    With `may_overrun`, one after the first that runs past `end` just ends them, as Android's
    `VerifyNextChunkNonFatal` has it in a resource table.
    """
    unpack, first = HEADER.unpack_from, start
    while start + HEADER.size <= end:
        kind, header_size, size = unpack(data, start)
        if not HEADER.size <= header_size <= size <= end - start:
            if may_overrun and start > first and size > end - start:
                return
            raise PackageError(f"the chunk at byte {start} has a false size")
        yield kind, start, start + header_size, start + size
        start += size


class StringPool(dict[int, str | None]):
    """Strings by index, decoded on demand as Android does, so a bad one loses only itself."""

    def __init__(self, data: Buffer, start: int, body: int, end: int, context: Context) -> None:
        count, _, flags, strings = struct.unpack_from("<IIII", data, start + HEADER.size)
        self._data, self._offsets, self._strings, self._end = data, body, start + strings, end
        self._count = min(count, (end - body) // 4)
        self._is_utf8 = flags & UTF8_FLAG
        self._context = context
        self[NO_INDEX] = None
        if count and body + 4 * count > self._strings:
            context.anomalies.add(Anomaly.XML_BAD_STRING)

    def __missing__(self, index: int) -> str | None:
        text = None
        if index < self._count:
            at = self._strings + struct.unpack_from("<I", self._data, self._offsets + 4 * index)[0]
            # Two length fields and a terminator take at least this much.
            if at + 3 <= self._end:
                text = self._utf8(at) if self._is_utf8 else self._utf16(at)
        if text is None:
            self._context.anomalies.add(Anomaly.XML_BAD_STRING)
        self._context.spend(NAME_BYTES, len(text or ""))
        self[index] = text
        return text

    def _utf8(self, at: int) -> str | None:
        data = self._data
        at += 2 if data[at] & 0x80 else 1
        size = data[at]
        at += 1
        if size & 0x80 and at < self._end:
            size = (size & 0x7F) << 8 | data[at]
            at += 1
        if size > LONGEST_NAME or at + size >= self._end:
            return None
        return decoded(bytes(data[at : at + size]))

    def _utf16(self, at: int) -> str | None:
        data = self._data
        length = data[at] | data[at + 1] << 8
        at += 2
        if length & 0x8000:
            length = (length & 0x7FFF) << 16 | int.from_bytes(data[at : at + 2], "little")
            at += 2
        if length > LONGEST_NAME or at + 2 * length >= self._end:
            return None
        return printable(utf_16_le_decode(data[at : at + 2 * length], "surrogatepass", True)[0])

    def value(self, kind: int, data: int) -> Value:
        """A `Res_value`. Booleans are integers."""
        if kind == _STRING_TYPE:
            return self[data]
        if kind in _REFERENCE_TYPES:
            return Reference(data) if data else None
        return data if kind in _INTEGER_TYPES else None
