"""Follows a value back to where it was made: through branches, fields, returns and callers."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import Literal, TypeAlias

from apkscan.android.classes import is_platform
from apkscan.reading.code.body import STEPS, Paths
from apkscan.reading.code.branches import Branches
from apkscan.reading.code.code_file import Member, Method, Step
from apkscan.reading.code.opcodes import DISPATCHED, Op
from apkscan.reading.code.program import Program

#: A constant, the instruction or parameter that gives the value, or None if that is unknown.
Origin: TypeAlias = int | str | Step | None
#: An instruction, and which of its operands.
Use: TypeAlias = tuple[Step, int]
#: How many fields, returns and callers a value is followed through.
HOPS = 8
#: And through how many in all, over every way that it may come.
MOST_HOPS = 40
SDK_INT = Member("android.os.Build$VERSION", "SDK_INT", "I")
CONSTRUCTORS = ("<init>", "<clinit>")
_ARITHMETIC_DEPTH, _MOST_NUMBERS = 4, 16
#: What a hop costs, in steps through one method.
HOP_COST = 10

# By opcode: with two registers, with two addresses, and with a long or a short literal.
_OPERATIONS: dict[int, Callable[[int, int], int]] = {
    first + place: operation
    for place, operation in (
        (0, operator.add),
        (5, operator.and_),
        (6, operator.or_),
        (7, operator.xor),
    )
    for first in (0x90, 0xB0, 0xD0, 0xD8)
}
_PASSING_ON = {
    "java.util.Objects.requireNonNull",
    "java.lang.Boolean.valueOf",
    "java.lang.Boolean.booleanValue",
    "java.lang.Integer.intValue",
    "java.lang.Integer.valueOf",
    "java.lang.String.intern",
    "java.lang.String.toString",
}
_BUILDERS = (
    "android.content.Intent",
    "java.nio.ByteBuffer",
    "java.lang.StringBuilder",
    "java.lang.StringBuffer",
)
_FUNCTIONAL = ("java.util.function.", "java.util.concurrent.Callable")
_OBJECT = "Ljava/lang/Object;"
_BOXED = {"java.lang.Boolean.TRUE": 1, "java.lang.Boolean.FALSE": 0}
_CHAIN_LENGTHS = {1, 2, 3}


def returns_its_first(call: Step) -> bool:
    """Whether a call to the platform gives back the value that it was given first."""
    owner, name, _ = member = call.member
    is_chained = owner in _BUILDERS and name.startswith(("set", "put", "add", "append"))
    return is_chained or str(member) in _PASSING_ON


class Unset(int):
    """The zero that a field holds until code sets it."""


class CallerNeededError(Exception):
    """The answer depends on which of these calls led to the method."""

    def __init__(self, callers: list[Step]) -> None:
        self.callers = callers


class Flow:
    """`assumed` fixes some fields' values. What `root` is given is not followed to its callers.

    Its `role` says why: they are still to be tried one by one, or not at all, or it is a callback
    of Android's, which gives it no null.
    """

    def __init__(
        self,
        program: Program,
        root: Method | None = None,
        assumed: Mapping[Member, int] = {},
        role: Literal["open", "last", "callback"] = "last",
    ) -> None:
        self.program = program
        self._root, self._assumed, self._role = root, assumed, role
        self._branches = Branches(assumed, root if role == "callback" else None)

    def origins(self, step: Step, operand: int, hops: int = HOPS) -> list[Origin]:
        """In an order that is the same in every run, since a search may stop after some."""
        return list(dict.fromkeys(self.each_origin(step, operand, hops)))

    def objects(self, step: Step, operand: int, hops: int = HOPS) -> list[Origin]:
        """Its origins but for null."""
        return [origin for origin in self.origins(step, operand, hops) if origin != 0]

    def each_origin(self, step: Step, operand: int, hops: int = HOPS) -> Iterator[Origin]:
        """The nearest first, for a question that the first few may settle."""
        pending, seen = [(step, operand, hops)], set[Step]()
        for step, operand, hops in pending:
            self.program.budget.spend(STEPS, HOP_COST)
            body = step.method.body
            definitions = body.definitions(step.at, operand)
            if not definitions or len(seen) > MOST_HOPS:
                yield None
                continue
            if len(definitions) > 1:
                definitions = body.definitions(step.at, operand, self.paths(step))
            for source in map(step.to, sorted(definitions)):
                is_free = source.at < 0 and source.caller is not None
                for earlier in self._behind(source, hops) if source not in seen else ():
                    if isinstance(earlier, tuple):
                        pending.append((*earlier, hops - (not is_free)))
                    else:
                        yield earlier
                seen.add(source)

    def _behind(self, source: Step, hops: int) -> Sequence[Origin | Use]:
        """What an instruction's value is, or the operands that it comes from."""
        kind, method = source.kind, source.method
        if kind is Op.NUMBER:
            return [method.body.literal(source.at)]
        if kind is Op.STRING:
            return [method.file.dex.text(method.body.index(source.at))]
        if kind is Op.PARAMETER:
            return self._given(source, hops)
        if kind is Op.GET:
            return self._held(source, hops)
        if kind is Op.CALL and returns_its_first(source):
            return [(source, 0)]
        if kind is Op.CALL and hops > 0 and (targets := self._targets(source, hops)):
            return [(exit_, 0) for target in targets for exit_ in self._returns(target, source)]
        return [source]

    def _targets(self, call: Step, hops: int) -> list[Method]:
        """Where that depends on the object, by the classes that it may be made as."""
        targets, member = self.program.targets(call), call.member
        is_functional = member.owner.startswith(_FUNCTIONAL)
        is_open = len(targets) != 1 and (is_functional or not is_platform(member.owner))
        if is_open and call.opcode in DISPATCHED:
            objects = self.objects(call, 0, hops // 2)
            made = [o.type_name for o in objects if isinstance(o, Step) and o.kind is Op.NEW]
            found = {self.program.implementation(name, member) for name in made}
            if made and len(made) == len(objects) and None not in found:
                return sorted(filter(None, found), key=lambda method: method.member)
        return targets

    def _given(self, parameter: Step, hops: int) -> Sequence[Origin | Use]:
        method, operand, caller = parameter.method, ~parameter.at, parameter.caller
        is_this = operand == 0 and not method.is_static
        if caller:
            is_maker = caller.calls("<init>") and method.member.name != "<init>"
            return [(caller, operand)] if is_this or not is_maker else [parameter]
        if method is self._root:
            # A branch is worth its callers only if a flag decides it.
            if self._role == "open" and (hops > 0 or method.operand_types[operand] == "Z"):
                # A callback has no callers, but its object comes from a constructor's.
                callers = self.program.callers(method) or (self._makers(method) if is_this else [])
                if callers:
                    raise CallerNeededError(callers)
            return [parameter]
        if hops <= 0 or is_this:
            return [parameter]
        given = [(call, operand) for call in self.program.few_callers(method) or ()]
        # Android calls these too.
        return [*given, parameter] if not given or method.member.name.startswith("on") else given

    def _makers(self, method: Method) -> list[Step]:
        owner = self.program.classes.find(method.member.owner)
        constructors = (m for m in owner.methods if m.member.name == "<init>") if owner else ()
        return [call for m in constructors for call in self.program.few_callers(m) or ()]

    def _held(self, get: Step, hops: int) -> Sequence[Origin | Use]:
        field = get.member
        if field in self._assumed:
            return [self._assumed[field]]
        # Whatever it is in this build, it is another in the next.
        if hops <= 0 or is_platform(field.owner) or str(field).endswith("BuildConfig.DEBUG"):
            return [_BOXED.get(str(field), get)]
        if (puts := self.program.accesses(Op.PUT, field)) is None:
            return [get]
        first = [put for put in puts if put.method.member.name in CONSTRUCTORS]
        later = [(put, 0) for put in puts if put not in first]
        if first:
            own = self._of_its_object(get, first, hops) if get.operands else []
            # R8 puts the values of unrelated classes into one such field.
            if field.type == _OBJECT and not own and self._has_several_makers(first):
                return [get]
            return [(put, 0) for put in own or first] + later
        # With no code that sets it, a field of an object is filled by reflection.
        initial = (0 if puts else None) if get.operands else self.program.initial_value(field)
        return [Unset() if initial == 0 and later else initial, *later]

    def _has_several_makers(self, puts: list[Step]) -> bool:
        return not len(puts) == len(self.program.few_callers(puts[0].method) or ()) == 1

    def _of_its_object(self, get: Step, puts: list[Step], hops: int) -> list[Step]:
        """Those of the constructors' `puts` that set up the very object, if it is known."""
        if not self._has_several_makers(puts):
            return []
        own = []
        for made in self.objects(get, 0, hops // 2):
            call = constructor_call(made)
            targets = self.program.targets(call) if call else []
            if not (found := [Step(p.method, p.at, call) for p in puts if p.method in targets]):
                return []
            own += found
        return own

    def _returns(self, method: Method, caller: Step | None) -> list[Step]:
        exits = method.steps(Op.RETURN, caller=caller)
        return [step for step in exits if self.can_run(step)] if exits[1:] else exits

    def numbers(
        self, step: Step, operand: int, hops: int = HOPS, depth: int = _ARITHMETIC_DEPTH
    ) -> set[int | None]:
        """The numbers that it may be, with None for any other."""
        found = set[int | None]()
        for origin in self.origins(step, operand, hops):
            if not isinstance(origin, Step):
                found.add(origin if isinstance(origin, int) else None)
            elif origin.kind is Op.ARITHMETIC and depth and origin.opcode in _OPERATIONS:
                sides = [self.numbers(origin, n, hops, depth - 1) for n in origin.operands]
                if len(sides) == 1:
                    sides.append({origin.method.body.literal(origin.at)})
                found.update(_applied(_OPERATIONS[origin.opcode], *sides))
            elif origin.kind is Op.LENGTH and self._branches.is_given(self, origin):
                found |= _CHAIN_LENGTHS
            else:
                # Compilers write `flag ? 1 : 0` as the flag itself.
                found |= {0, 1, None} if origin.value_type == "Z" else {None}
        return found if len(found) <= _MOST_NUMBERS else {None}

    def is_always(self, step: Step, operand: int, number: int, once_set: bool = False) -> bool:
        every = self.each_origin(step, operand)
        origins = (origin for origin in every if not (once_set and isinstance(origin, Unset)))
        return next(origins, None) == number and all(origin == number for origin in origins)

    def paths(self, within: Step) -> Paths | None:
        """The ways through a step's method that known values leave open. None stands for all."""
        return self._branches.paths(self, within)

    def can_run(self, step: Step) -> bool:
        paths = self.paths(step)
        return paths is None or step.at in paths

    def ways(self, branch: Step) -> Sequence[int]:
        return self._branches.ways(self, branch, HOPS)


def constructor_call(made: Origin) -> Step | None:
    """The call that sets up a new object."""
    if not isinstance(made, Step) or made.kind is not Op.NEW:
        return None
    uses = (made.to(at) for at, operand in made.method.body.uses(made.at) if operand == 0)
    return next((use for use in uses if use.calls("<init>")), None)


def _applied(
    operation: Callable[[int, int], int], left: set[int | None], right: set[int | None]
) -> Iterator[int | None]:
    for a, b in product(left, right):
        yield None if a is None or b is None else operation(a, b)
        # Flags that are added to unknown ones are still there.
        if operation is operator.or_ and (a is None or b is None):
            yield a or b
