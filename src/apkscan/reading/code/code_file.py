"""One DEX file's methods and their instructions, found without disassembling the file.

A vector scan finds the code units that look like a wanted instruction, and the class data says
which method holds each. Only those methods are decoded, which rules out look-alike operands.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from apkscan.reading import limits
from apkscan.reading.code import opcodes
from apkscan.reading.code.body import HEADER_UNITS, Body
from apkscan.reading.code.class_data import defined_methods
from apkscan.reading.code.dex import Dex, Integers
from apkscan.reading.code.opcodes import Op
from apkscan.reading.limits import Budget, Limit

SCANNED_UNITS = Limit(10_000_000_000, "units of code to scan")
_IS_KIND = {kind: np.array([other is kind for other in opcodes.KIND]) for kind in Op}
_TYPE = re.compile(r"\[*(?:L[^;]*;|[A-Z])")
# The kinds that are asked for again and again, with their first and last opcodes.
_INDEXED = {Op.CALL: (0x6E, 0x78), Op.NEW: (0x22, 0x22)}
_HANDLES, _POLYMORPHIC_CALL = ("java.lang.invoke.MethodHandle", "java.lang.invoke.VarHandle"), 0xFA
# Up to this many ids are each compared with the code, which is quicker than a table look-up.
_FEW = 12
_UNDEFINED = -1


class Member(NamedTuple):
    """A method or field as code names it."""

    owner: str
    name: str
    #: A descriptor, such as `(I)V` or `[B`.
    type: str

    def __str__(self) -> str:
        return f"{self.owner}.{self.name}"

    @property
    def parameters(self) -> list[str]:
        return _TYPE.findall(self.type.partition(")")[0])

    @property
    def returns(self) -> str:
        return self.type.rpartition(")")[2]


class Method:
    """One that the app defines."""

    def __init__(self, file: "CodeFile", method_id: int, offset: int) -> None:
        self.file, self.id, self.offset = file, method_id, offset
        self._named: dict[int, Member] = {}

    @cached_property
    def member(self) -> Member:
        return self.file.method_member(self.id)

    @cached_property
    def body(self) -> Body:
        return Body(self.file.dex, self.offset, self.file.budget)

    @cached_property
    def operand_types(self) -> list[str]:
        """The descriptor of each register that it is given."""
        types = _by_register(self.member.parameters)
        return ["L"] * (self.body.parameters - len(types)) + types

    @property
    def is_static(self) -> bool:
        return self.operand_types[:1] != ["L"]

    def named_at(self, at: int) -> Member:
        if not (member := self._named.get(at)):
            is_call, index = self.body.kind(at) is Op.CALL, self.body.index(at)
            member = self.file.method_member(index) if is_call else self.file.field_member(index)
            self._named[at] = member
        return member

    def steps(self, *kinds: Op, caller: "Step | None" = None) -> list["Step"]:
        return [Step(self, at, caller) for at in self.body.of_kind(*kinds)]


class Step(Struct, frozen=True):
    """An instruction or a parameter, with the call that led to its method if that is known."""

    method: Method
    at: int
    caller: "Step | None" = None

    def to(self, at: int) -> "Step":
        return Step(self.method, at, self.caller)

    @property
    def kind(self) -> Op:
        return self.method.body.kind(self.at)

    @property
    def opcode(self) -> int:
        return self.method.body.opcode(self.at)

    @property
    def operands(self) -> range:
        return range(len(self.method.body.operands(self.at)))

    @property
    def member(self) -> Member:
        """What it calls, gets or puts."""
        return self.method.named_at(self.at)

    @property
    def type_name(self) -> str:
        return self.method.file.class_name(self.method.body.index(self.at))

    @property
    def arguments(self) -> list[int]:
        """The operand of each of a call's declared parameters."""
        first = self.opcode not in opcodes.STATIC_CALLS
        return [first + n for n, kind in enumerate(_by_register(self.member.parameters)) if kind]

    @property
    def value_type(self) -> str:
        """How the descriptor of what it gives starts; empty where the instruction does not say."""
        if self.kind is Op.PARAMETER:
            return self.method.operand_types[~self.at]
        if self.kind in (Op.CALL, Op.GET):
            return self.member.returns
        return "L" if self.kind in (Op.NEW, Op.NEW_ARRAY, Op.STRING) else ""

    def sources(self, operand: int) -> list["Step"]:
        """What gives an operand its value within this method."""
        return [self.to(at) for at in self.method.body.definitions(self.at, operand)]

    def is_object(self, operand: int) -> bool:
        return any(source.value_type.startswith(("L", "[")) for source in self.sources(operand))

    def calls(self, *names: str) -> bool:
        return self.kind is Op.CALL and self.member.name in names


class CodeFile:
    def __init__(self, label: str, dex: Dex, budget: Budget) -> None:
        self.label, self.dex, self.budget = label, dex, budget
        self._methods: dict[int, Method] = {}
        self._method_members: dict[int, Member] = {}
        self._field_members: dict[int, Member] = {}
        self._indexes: dict[Op, tuple[Integers, NDArray[np.uint16]]] = {}
        self._string_ids: dict[str, int | None] = {}
        self._class_names: dict[int, str] = {}
        self._type_ids: dict[str, int | None] = {}

    def class_name(self, type_id: int) -> str:
        if (name := self._class_names.get(type_id)) is None:
            descriptor = self.dex.descriptor(type_id)
            name = descriptor.removeprefix("L").removesuffix(";").replace("/", ".")
            self._class_names[type_id] = name
        return name

    def type_id(self, name: str) -> int | None:
        if name not in self._type_ids:
            self.budget.spend(limits.CLASS_LOOK_UPS, 1)
            self._type_ids[name] = self.dex.type_id(name)
        return self._type_ids[name]

    def string_id(self, text: str) -> int | None:
        if text not in self._string_ids:
            self._string_ids[text] = self.dex.string_id(text)
        return self._string_ids[text]

    def method_member(self, method_id: int) -> Member:
        if not (member := self._method_members.get(method_id)):
            owner, proto, name = self.dex.methods.item(method_id)
            member = Member(self.class_name(owner), self.dex.text(name), self.dex.prototype(proto))
            self.budget.spend(limits.NAME_BYTES, sum(map(len, member)))
            self._method_members[method_id] = member
        return member

    def field_member(self, field_id: int) -> Member:
        if not (member := self._field_members.get(field_id)):
            owner, kind, name = self.dex.fields.item(field_id)
            member = Member(self.class_name(owner), self.dex.text(name), self.dex.descriptor(kind))
            self._field_members[field_id] = member
        return member

    def ids_of_class(self, owner: str, fields: bool = False) -> range:
        """The ids of a class's methods or fields, which lie together."""
        if (type_id := self.type_id(owner)) is None:
            return range(0)
        owners = (self.dex.fields if fields else self.dex.methods)["class"].data
        return range(bisect_left(owners, type_id), bisect_right(owners, type_id))

    def ids_of(self, owner: str, name: str, fields: bool = False) -> range:
        """Within a class they are sorted by name."""
        if not (ids := self.ids_of_class(owner, fields)):
            return ids
        names = (self.dex.fields if fields else self.dex.methods)["name"].data
        if (name_id := self.string_id(name)) is None:
            return range(0)
        bounds = ids.start, ids.stop
        return range(bisect_left(names, name_id, *bounds), bisect_right(names, name_id, *bounds))

    def id_of(self, member: Member) -> int | None:
        is_field = not member.type.startswith("(")
        named = self.field_member if is_field else self.method_member
        ids = self.ids_of(member.owner, member.name, is_field)
        self.budget.spend(limits.CLASS_LOOK_UPS, len(ids))
        return next((at for at in ids if named(at) == member), None)

    def ids_named(self, name: str) -> Integers:
        """The methods of any class that have this name."""
        name_id = self.string_id(name)
        return np.empty(0, np.intp) if name_id is None else (self._names == name_id).nonzero()[0]

    @cached_property
    def _names(self) -> Integers:
        return np.ascontiguousarray(self.dex.methods["name"])

    def method(self, method_id: int) -> Method | None:
        """None unless this file has code for it."""
        if method_id not in self._methods:
            if (offset := self._offsets.item(method_id)) <= 0:
                return None
            self._methods[method_id] = Method(self, method_id, offset)
        return self._methods[method_id]

    def forget_methods(self) -> None:
        self._methods.clear()

    def declares(self, ids: int | Integers) -> NDArray[np.bool_]:
        """Whether one of this file's classes has that method, with or without code."""
        declared: NDArray[np.bool_] = self._offsets[ids] != _UNDEFINED
        return declared

    @cached_property
    def _offsets(self) -> Integers:
        ids, offsets = defined_methods(self.dex)
        by_id = np.full(len(self.dex.methods), _UNDEFINED, np.int32)
        by_id[ids] = offsets
        return by_id

    @cached_property
    def _code_starts(self) -> Integers:
        return np.sort(self._offsets[self._offsets > 0])

    @cached_property
    def _units(self) -> NDArray[np.uint16]:
        """All from the first method's code to the end of the last one's."""
        if not len(starts := self._code_starts):
            return np.empty(0, np.uint16)
        first, last = int(starts[0]) // 2, int(starts[-1]) // 2
        units = np.frombuffer(self.dex.data, "<u2", len(self.dex.data) // 2)
        return units[
            first : last + HEADER_UNITS + (int(units[last + 6]) | int(units[last + 7]) << 16)
        ]

    def _places(self, kind: Op, ids: Collection[int]) -> Integers:
        """Where a unit that is one of the ids follows one that may be of this kind."""
        if kind not in _INDEXED:
            self.budget.spend(SCANNED_UNITS, len(self._units))
            return _among(self._units[1:], ids)
        if kind not in self._indexes:
            (first, last), low = _INDEXED[kind], self._units[:-1].astype(np.uint8)
            is_one = low - np.uint8(first) <= last - first
            if kind is Op.CALL and any(map(self.type_id, _HANDLES)):
                is_one |= low & 0xFE == _POLYMORPHIC_CALL
            found = is_one.nonzero()[0]
            self._indexes[kind] = found, self._units[1:].take(found)
        places, named = self._indexes[kind]
        self.budget.spend(SCANNED_UNITS, len(named))
        return places[_among(named, ids)]

    def steps(self, kind: Op, ids: Collection[int]) -> Iterator[Step]:
        """The instructions of a kind that name one of these strings, types, fields or methods."""
        if not ids:
            return
        places = self._places(kind, ids)
        places = places[_IS_KIND[kind][self._units[places] & 0xFF]]
        self.budget.spend(limits.CALL_SITES, len(places))
        starts, wanted = self._code_starts, set(ids)
        for place in places.tolist():
            offset = starts.item(0) // 2 * 2 + 2 * place
            start = starts.item(bisect_right(starts.data, offset) - 1)
            at = (offset - start) // 2 - HEADER_UNITS
            holders = self._holders(start)
            self.budget.spend(limits.CALL_SITES, len(holders) - 1)
            if at in holders[0].body and holders[0].body.index(at) in wanted:
                yield from (Step(method, at) for method in holders)

    def _holders(self, offset: int) -> Sequence[Method]:
        """R8 lets methods with equal code share it."""
        return [
            m for at in (self._offsets == offset).nonzero()[0].tolist() if (m := self.method(at))
        ]


def _among(units: NDArray[np.uint16], ids: Collection[int]) -> Integers:
    """The places of the units that are the low half of one of the ids."""
    first, *others = halves = {one & 0xFFFF for one in ids}
    if len(halves) > _FEW:
        wanted = np.zeros(1 << 16, bool)
        wanted[list(halves)] = True
        return wanted[units].nonzero()[0]
    found = units == first
    for other in others:
        found |= units == other
    places: Integers = found.nonzero()[0]
    return places


def _by_register(types: list[str]) -> list[str]:
    """With an empty one for the second half of a long or a double."""
    return [half for kind in types for half in ([kind, ""] if kind in "JD" else [kind])]
