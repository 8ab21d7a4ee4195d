"""Looks single values up in resources.arsc, for manifest attributes that refer to one."""

import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import count

import numpy as np

from apkscan.errors import PackageError
from apkscan.reading.context import Context
from apkscan.reading.limits import RECORDS, Budget
from apkscan.reading.manifest.chunks import (
    HEADER,
    NO_INDEX,
    STRING_POOL,
    Buffer,
    StringPool,
    Table,
    Value,
    chunks,
)

_TABLE, _PACKAGE, _TYPE = 0x0002, 0x0200, 0x0201
_TYPE_ID_OFFSET_AT = 284
# The fields of a type chunk's `ResTable_config`, all zero in the default one.
_QUALIFIERS_AT, _QUALIFIERS_SIZE = 24, 60
_TYPE_HEADER = struct.Struct("<8xBB2xII")
_SPARSE, _OFFSET16 = 1, 2
_COMPLEX, _COMPACT = 1, 8

#: A chunk's start, end of header and end.
_Place = tuple[int, int, int]


def binary_table(data: Buffer) -> Table:
    """Its type chunks are walked once, and no further than the look-ups so far have needed."""
    budget = Budget()

    def inside(body: int, end: int, *kinds: int) -> Iterator[tuple[int, _Place]]:
        for chunk in chunks(data, body, end, may_overrun=True):
            budget.spend(RECORDS, 1)
            if chunk[0] in kinds:
                yield chunk[0], chunk[1:]

    tables = inside(0, len(data), _TABLE)
    parts = [part for _, table in tables for part in inside(*table[1:], STRING_POOL, _PACKAGE)]
    pool = next((place for kind, place in parts if kind == STRING_POOL), None)
    if pool is None:
        raise PackageError("it has no string pool")
    # Its own context: a long text in the resources is no sign of a tampered manifest.
    strings = StringPool(data, *pool, Context())
    unwalked = (
        (first_key + data[place[0] + HEADER.size], place)
        for kind, (start, body, end) in parts
        if kind == _PACKAGE
        for first_key in [_first_key(data[start:body])]
        for _, place in inside(body, end, _TYPE)
    )
    walked = defaultdict[int, list[_Place]](list)

    def configurations(type_key: int) -> Iterator[_Place]:
        known = walked[type_key]
        for at in count():
            if at == len(known):
                for key, place in unwalked:
                    walked[key].append(place)
                    if key == type_key:
                        break
                else:
                    return
            budget.spend(RECORDS, 1)
            yield known[at]

    def look_up(resource_id: int) -> Iterator[Value]:
        qualified = []
        for start, body, end in configurations(resource_id >> 16):
            at = _entry_offset(data, start, body, end, resource_id & 0xFFFF)
            if at is None:
                continue
            entry_size, flags, compact_value = struct.unpack_from("<HHI", data, at)
            if flags & _COMPACT:
                value = strings.value(flags >> 8, compact_value)
            elif flags & _COMPLEX:
                continue
            else:
                value = strings.value(*struct.unpack_from("<3xBI", data, at + entry_size))
            if any(data[start + _QUALIFIERS_AT : body][:_QUALIFIERS_SIZE]):
                qualified.append(value)
            else:
                yield value
        yield from qualified

    return look_up


def _first_key(package_header: Buffer) -> int:
    """What a type chunk's id is added to, to give the upper half of its resources' ids."""
    type_id_offset = package_header[_TYPE_ID_OFFSET_AT : _TYPE_ID_OFFSET_AT + 4]
    return (package_header[HEADER.size] << 8) + int.from_bytes(type_id_offset, "little")


def _entry_offset(data: Buffer, start: int, body: int, end: int, index: int) -> int | None:
    _, flags, count, entries = _TYPE_HEADER.unpack_from(data, start)
    if flags & _SPARSE:
        pairs = np.frombuffer(data, "<u2", 2 * min(count, (end - body) // 4), body).reshape(-1, 2)
        place = bisect_left(pairs[:, 0], index)
        if place == len(pairs) or pairs[place, 0] != index:
            return None
        offset = 4 * int(pairs[place, 1])
    elif index >= count:
        return None
    elif flags & _OFFSET16:
        (quarter,) = struct.unpack_from("<H", data, body + 2 * index)
        offset = NO_INDEX if quarter == 0xFFFF else 4 * quarter
    else:
        (offset,) = struct.unpack_from("<I", data, body + 4 * index)
    return None if offset == NO_INDEX else int(start + entries + offset)
