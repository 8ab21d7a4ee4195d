"""Decodes a method's debug data: which line of the source each address is from."""

from collections.abc import Callable, Iterator

from apkscan.reading.code.class_data import Cursor

_FIRST_SPECIAL = 0x0A
# How many numbers follow each other opcode.
_OPERANDS = {3: 3, 4: 4, 5: 1, 6: 1, 9: 1}


def positions(
    debug: Cursor, parameters: int, units: int, spend: Callable[[int], None]
) -> Iterator[tuple[int, int]]:
    """Each address with its line, for a method with so many parameters and units of code."""
    address, line = 0, debug.number()
    for _ in range(min(debug.number(), parameters)):
        debug.number()
    # R8 lets methods share one long table.
    while address < units and (opcode := debug.byte()):
        spend(4)
        if opcode >= _FIRST_SPECIAL:
            advance, lines = divmod(opcode - _FIRST_SPECIAL, 15)
            address, line = address + advance, line + lines - 4
            yield address, line
        elif opcode == 1:
            address += debug.number()
        elif opcode == 2:
            line += debug.number(signed=True)
        for _ in range(_OPERANDS.get(opcode, 0)):
            debug.number()
