"""The Dalvik bytecode table: each opcode's kind, its length, and the registers that it uses."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cache


class Op(Enum):
    OTHER = auto()
    MOVE = auto()
    RESULT = auto()
    CAUGHT = auto()
    RETURN = auto()
    THROW = auto()
    NUMBER = auto()
    STRING = auto()
    CLASS = auto()
    CAST = auto()
    NEW = auto()
    NEW_ARRAY = auto()
    ARRAY_OF = auto()
    FILL_ARRAY = auto()
    LENGTH = auto()
    GET_ITEM = auto()
    PUT_ITEM = auto()
    GET = auto()
    PUT = auto()
    CALL = auto()
    GOTO = auto()
    SWITCH = auto()
    IF = auto()
    ARITHMETIC = auto()
    #: Not an instruction: what a method is given.
    PARAMETER = auto()


#: Where a register's number lies: in which unit of the instruction, its shift and its mask.
Field = tuple[int, int, int]
_FIELDS: dict[str, Field] = {
    "a": (0, 8, 0xF),
    "b": (0, 12, 0xF),
    "A": (0, 8, 0xFF),
    "B": (1, 0, 0xFF),
    "C": (1, 8, 0xFF),
    "X": (1, 0, 0xFFFF),
    "Y": (2, 0, 0xFFFF),
}
# Opcodes, kind, length in 16-bit units, the register written, and those read. Calls list theirs.
_TABLE = (
    ("01 04 07", Op.MOVE, 1, "a", "b"),
    ("02 05 08", Op.MOVE, 2, "A", "X"),
    ("03 06 09", Op.MOVE, 3, "X", "Y"),
    ("0a-0c", Op.RESULT, 1, "A", ""),
    ("0d", Op.CAUGHT, 1, "A", ""),
    ("0e", Op.RETURN, 1, "", ""),
    ("0f-11", Op.RETURN, 1, "", "A"),
    ("12", Op.NUMBER, 1, "a", ""),
    ("13 15 16 19", Op.NUMBER, 2, "A", ""),
    ("14 17", Op.NUMBER, 3, "A", ""),
    ("18", Op.NUMBER, 5, "A", ""),
    ("1a", Op.STRING, 2, "A", ""),
    ("1b", Op.STRING, 3, "A", ""),
    ("1c", Op.CLASS, 2, "A", ""),
    ("1f", Op.CAST, 2, "", "A"),
    ("20", Op.OTHER, 2, "a", "b"),
    ("21", Op.LENGTH, 1, "a", "b"),
    ("22", Op.NEW, 2, "A", ""),
    ("23", Op.NEW_ARRAY, 2, "a", "b"),
    ("24 25", Op.ARRAY_OF, 3, "", ""),
    ("26", Op.FILL_ARRAY, 3, "", "A"),
    ("27", Op.THROW, 1, "", "A"),
    ("28", Op.GOTO, 1, "", ""),
    ("29", Op.GOTO, 2, "", ""),
    ("2a", Op.GOTO, 3, "", ""),
    ("2b 2c", Op.SWITCH, 3, "", "A"),
    ("2d-31 90-af", Op.ARITHMETIC, 2, "A", "BC"),
    ("32-37", Op.IF, 2, "", "ab"),
    ("38-3d", Op.IF, 2, "", "A"),
    ("44-4a", Op.GET_ITEM, 2, "A", "BC"),
    ("4b-51", Op.PUT_ITEM, 2, "", "ABC"),
    ("52-58", Op.GET, 2, "a", "b"),
    ("59-5f", Op.PUT, 2, "", "ab"),
    ("60-66", Op.GET, 2, "A", ""),
    ("67-6d", Op.PUT, 2, "", "A"),
    ("6e-72 74-78", Op.CALL, 3, "", ""),
    ("7b-8f", Op.ARITHMETIC, 1, "a", "b"),
    ("b0-cf", Op.ARITHMETIC, 1, "a", "ab"),
    ("d0-d7", Op.ARITHMETIC, 2, "a", "b"),
    ("d8-e2", Op.ARITHMETIC, 2, "A", "B"),
    ("fa fb", Op.CALL, 4, "", ""),
    ("fc fd", Op.OTHER, 3, "", ""),
    ("fe ff", Op.OTHER, 2, "A", ""),
)


def _opcodes(spans: str) -> Iterator[int]:
    for span in spans.split():
        yield from range(int(span[:2], 16), int(span[-2:], 16) + 1)


_ROWS = {opcode: row for spans, *row in _TABLE for opcode in _opcodes(spans)}
KIND: tuple[Op, ...]
LENGTH: tuple[int, ...]
KIND, LENGTH, _written, _read = zip(
    *(_ROWS.get(opcode, (Op.OTHER, 1, "", "")) for opcode in range(256)), strict=True
)
WRITTEN = [_FIELDS.get(letter) for letter in _written]
READ = [[_FIELDS[letter] for letter in letters] for letters in _read]

#: Those that write a pair of registers.
WIDE = frozenset(
    _opcodes("04-06 0b 16-19 45 53 61 7d 7e 80 81 83 86 88 89 8b 9b-a5 ab-af bb-c5 cb-cf")
)
REGISTER_LISTS = frozenset(_opcodes("24 6e-72 fa fc"))
REGISTER_RANGES = frozenset(_opcodes("25 74-78 fb fd"))
#: The calls whose target depends on the object's class.
DISPATCHED = frozenset(_opcodes("6e 72 74 78"))
STATIC_CALLS = frozenset(_opcodes("71 77"))
#: Those after which the next instruction may not be the one that runs.
BRANCHES = frozenset(_opcodes("0e-11 27-2c 32-3d"))
THROWING = frozenset(_opcodes("1a-27 44-78 fa-ff"))


@cache
def of_kinds(*kinds: Op) -> frozenset[int]:
    return frozenset(opcode for opcode, kind in enumerate(KIND) if kind in kinds)
