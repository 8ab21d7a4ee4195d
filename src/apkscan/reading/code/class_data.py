"""Decodes what a DEX file says of its classes' members: where code lies, and initial values."""

from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from apkscan.errors import PackageError
from apkscan.reading import limits
from apkscan.reading.archive.zip import Bytes
from apkscan.reading.code.dex import Dex, Integers

_INTEGERS, _STRING, _NULL, _BOOLEAN = (0x00, 0x02, 0x03, 0x04, 0x06), 0x17, 0x1E, 0x1F
_NESTED = (0x1C, 0x1D)


class Cursor:
    """Reads bytes and LEB128 numbers one after another."""

    def __init__(self, data: Bytes, at: int) -> None:
        self._data, self.at = data, at

    def byte(self) -> int:
        self.at += 1
        return self._data[self.at - 1]

    def number(self, signed: bool = False) -> int:
        value = 0
        for shift in range(0, 35, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return value - (0x80 << shift) if signed and byte & 0x40 else value


def defined_methods(dex: Dex) -> tuple[Integers, Integers]:
    """The ids of the methods that the file defines, and each one's code offset; 0 for none."""
    offsets = dex.classes["data"]
    dex.budget.spend(limits.METHOD_IDS, len(offsets))
    offsets = np.sort(offsets[offsets > 0]).astype(np.int64)
    if not len(offsets):
        return offsets, offsets
    # The last class ends within five bytes for each of its numbers.
    last = Cursor(dex.data, int(offsets[-1]))
    end = last.at + 5 * (4 + sum(size * last.number() for size in (2, 2, 3, 3)))
    raw = dex.bytes[offsets[0] : end]
    limits.CLASS_DATA_BYTES.check(len(raw))
    dex.budget.spend(limits.ALL_CLASS_DATA_BYTES, len(raw))
    padded = np.concatenate([np.zeros(1, np.uint8), raw, np.zeros(4, np.uint8)])
    # All the data is one run of ULEB128 numbers, each of which ends with a byte below 0x80.
    starts = np.flatnonzero(padded[:-4] < 0x80)
    words = np.ndarray(len(raw) + 1, "<u4", padded, 1, (1,))

    def numbers(at: Integers) -> Integers:
        """Four bytes of each, which hold any offset in an entry."""
        x = words[at]
        lasts = ~x & 0x80808080
        x &= lasts ^ (lasts - 1)
        joined: Integers = x & 0x7F | x >> 1 & 0x3F80 | x >> 2 & 0x1FC000 | x >> 3 & 0xFE00000
        return joined

    # A class is four counts, two numbers a field, then three a method: id step, flags and code.
    heads = np.searchsorted(starts, offsets - offsets[0])
    counts = numbers(starts.take(heads + np.arange(4)[:, None]))
    statics, others, direct, virtual = counts.astype(np.int64)
    first_direct = heads + 4 + 2 * (statics + others)
    list_starts = np.concatenate([first_direct, first_direct + 3 * direct])
    sizes = np.concatenate([direct, virtual])
    if 3 * (count := int(sizes.sum())) > len(starts):
        raise PackageError("its class data has false counts")
    firsts = np.cumsum(sizes) - sizes
    places = (list_starts - 3 * firsts).repeat(sizes) + np.arange(0, 3 * count, 3)
    # Most steps from one id to the next take one byte.
    step_starts = starts.take(places)
    steps = raw.take(step_starts).astype(np.int64)
    longer = (steps >= 0x80).nonzero()[0]
    steps[longer] = numbers(step_starts.take(longer))
    totals = np.concatenate([[0], steps.cumsum()])
    return totals[1:] - totals.take(firsts).repeat(sizes), numbers(starts[2:].take(places))


def static_values(dex: Dex, place: int) -> dict[int, int | str | None]:
    """By field id, what a class's static fields hold before any code runs. None is unknown."""
    definition = dex.classes[place]
    if not definition["data"]:
        return {}
    members = Cursor(dex.data, int(definition["data"]))
    count, *_ = (members.number() for _ in range(4))
    dex.budget.spend(limits.CLASS_LOOK_UPS, count)
    ids = accumulate((members.number(), members.number())[0] for _ in range(count))
    return dict(zip(ids, _encoded_values(dex, int(definition["static_values"])), strict=False))


def _encoded_values(dex: Dex, offset: int) -> Iterator[int | str | None]:
    """Without end, since the fields that the array leaves out are zero."""
    values = Cursor(dex.data, offset)
    for _ in range(values.number() if offset else 0):
        argument, kind = divmod(values.byte(), 32)
        if kind in _NESTED:
            return
        if kind in (_NULL, _BOOLEAN):
            yield argument
            continue
        raw = bytes(values.byte() for _ in range(argument + 1))
        number = int.from_bytes(raw, "little", signed=kind != _STRING)
        yield dex.text(number) if kind == _STRING else number if kind in _INTEGERS else None
    while True:
        yield 0
