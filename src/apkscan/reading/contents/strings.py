"""Takes the strings that hold an anchor out of DEX files, resources and text files."""

import struct
from bisect import bisect_left
from collections.abc import Iterator
from itertools import takewhile

import numpy as np

from apkscan.errors import PackageError
from apkscan.reading.archive.zip import Bytes
from apkscan.reading.code.dex import Dex
from apkscan.reading.contents import anchors
from apkscan.reading.contents.anchors import Excerpt, narrowed
from apkscan.reading.contents.file import File
from apkscan.reading.contents.wire import Schema, fields
from apkscan.reading.limits import Budget
from apkscan.reading.manifest.chunks import HEADER, STRING_POOL, UTF8_FLAG, Buffer

_POOL = struct.Struct("<2xHIIIIII")
# Tools write the pool first. Android takes it from anywhere.
_CHUNKS_BEFORE_POOL = 1024
_SNIFFED = 64 << 10
_FEW, _SHORT = 16, 64
_LENGTH_GOES_ON = bytes(range(0x80, 0x100))

# The ways to a string in aapt2's Resources.proto. Comments and source paths are not shipped.
_TEXT: Schema = {1: None}
# A styled string has the address of a link in the tag of a span.
_ITEM: Schema = {2: _TEXT, 3: _TEXT, 4: {1: None, 2: _TEXT}}
_STYLE_OR_PLURAL: Schema = {1: {4: _ITEM}}
_VALUE: Schema = {4: _ITEM, 5: {2: _STYLE_OR_PLURAL, 4: {1: {3: _ITEM}}, 5: _STYLE_OR_PLURAL}}
PROTO_TABLE: Schema = {2: {3: {3: {6: {2: _VALUE}}}}}
PROTO_XML: Schema = {2: None}
PROTO_XML[1] = {4: {3: None}, 5: PROTO_XML}


def dex_strings(dex: Dex, budget: Budget) -> Iterator[Buffer]:
    """For a container, those of all its members."""
    data = dex.data
    first, last = dex.string_span if dex.size == len(data) else (0, len(data))
    end = first
    for place in anchors.places(memoryview(data)[first:last], budget):
        if (place := first + place) >= end:
            start = max(first, data.rfind(0, end, place) + 1)
            end = found if (found := data.find(0, place)) >= 0 else last
            yield dex_text(data[start:end])


def dex_text(stored: Bytes) -> bytes:
    """A string without the length before it, or anything after it."""
    return bytes(stored).lstrip(_LENGTH_GOES_ON)[1:].partition(b"\0")[0]


def dex_strings_from(dex: Dex, start: bytes) -> Iterator[bytes]:
    """The first few strings that begin so, cut short. A DEX file has its strings in order."""

    def text_at(at: int) -> bytes:
        return dex_text(dex.data[at : at + _SHORT])

    offsets = dex.string_offsets.data
    first = bisect_left(offsets, start, key=text_at)
    following = map(text_at, offsets[first : first + _FEW])
    return takewhile(lambda text: text.startswith(start), following)


def pool_strings(file: File, budget: Budget) -> Iterator[Buffer]:
    """Those of the string pool of resources.arsc or of binary XML."""
    pool = _pool_of(file, budget)
    header_size, _, count, styles, flags, start, styles_start = _POOL.unpack_from(pool)
    text: Buffer = pool[start : styles_start if styles else len(pool)]
    width = 1 if flags & UTF8_FLAG else 2
    if width == 2:
        text = narrowed(text)
    if not (places := anchors.places(text, budget)):
        return
    table = pool[header_size : header_size + 4 * count]
    offsets = np.sort(np.frombuffer(table, "<u4", len(table) // 4)) // width
    bounds = np.concatenate([offsets, [len(text)]])
    for index in dict.fromkeys(np.searchsorted(offsets, places, "right").tolist()):
        at, end = int(bounds[index - 1]), int(bounds[index])
        if width == 1 and at + 4 < end:
            # Its length in characters and in bytes, each in one byte or two.
            at += 1 + (text[at] >> 7)
            at += 1 + (text[at] >> 7)
        else:
            at += 1
        yield text[at:end]


def _pool_of(file: File, budget: Budget) -> memoryview:
    region = file.region
    if file.deflated:
        content = file.read(budget)
        region = region._replace(size=len(content), memory=memoryview(content))
    else:
        file.charge(budget)
    view = region.view
    _, at, _ = HEADER.unpack(view(0, HEADER.size))
    for _ in range(_CHUNKS_BEFORE_POOL):
        kind, _, size = HEADER.unpack(view(at, HEADER.size))
        if kind == STRING_POOL:
            return view(at, min(size, region.size - at))
        at += size
    raise PackageError("it has no string pool")


def proto_strings(data: Bytes, schema: Schema, budget: Budget) -> Iterator[Buffer]:
    places = [*anchors.places(data, budget), len(data)]
    pending = [(schema, 0, len(data))] if len(places) > 1 else []
    while pending:
        message, first, last = pending.pop()
        for number, start, end in fields(data, first, last, budget):
            if number in message and places[bisect_left(places, start)] < end:
                if (inner := message[number]) is None:
                    yield data[start:end]
                else:
                    pending.append((inner, start, end))


def text_excerpt(name: str, content: Buffer, budget: Budget) -> Excerpt:
    parts = (part for text in readings(content) for part in anchors.surroundings(text, budget))
    return anchors.excerpt(name, parts, budget, is_source=True)


def readings(content: Buffer) -> Iterator[Buffer]:
    """ASCII is the same in every code page. Beside zero bytes, it may be UTF-16 of either order."""
    yield content
    if b"\0" in bytes(content[:_SNIFFED]):
        yield from (narrowed(content, order).removeprefix(b"\xff") for order in "<>")
