"""One method's instructions: how control passes between them, and where a register's value goes.

An instruction is named by its address in 16-bit units, and parameter `n` by `~n`. Its operands are
the registers that it reads, in order; a call's first is the object, if it has one.
"""

import struct
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from operator import itemgetter

from apkscan.reading.code import opcodes
from apkscan.reading.code.class_data import Cursor
from apkscan.reading.code.debug_info import positions
from apkscan.reading.code.dex import Dex
from apkscan.reading.code.opcodes import KIND, LENGTH, Op
from apkscan.reading.limits import Budget, Limit

DECODED_UNITS = Limit(16_000_000, "units of code to decode")
#: The JVM's methods end at 65,535 bytes, and so do those that R8 makes of them, near enough.
METHOD_UNITS = Limit(250_000, "units of code in a method whose values matter")
STEPS = Limit(1_000_000, "steps in following values")
HEADER_UNITS = 8
#: For each instruction that can run, those that can run next.
Paths = Mapping[int, Sequence[int]]
#: The id of the type that it catches, or None for any, and its address.
Handler = tuple[int | None, int]

_PACKED_SWITCH, _SPARSE_SWITCH, _ARRAY_DATA = 0x0100, 0x0200, 0x0300
_WIDE_STRING, _SHORT_GOTO, _HIGH_INT, _HIGH_LONG = 0x1B, 0x28, 0x15, 0x19
_LENGTHS = bytes([0, *LENGTH[1:]])
_IFS, _SWITCHES, _GOTOS = map(opcodes.of_kinds, (Op.IF, Op.SWITCH, Op.GOTO))
_START = itemgetter(0)


class Body:
    def __init__(self, dex: Dex, offset: int, budget: Budget) -> None:
        registers, self.parameters, self._try_count, self._debug, size = struct.unpack_from(
            "<HH2xHII", dex.data, offset
        )
        budget.spend(DECODED_UNITS, size)
        self._dex, self._budget, self._start = dex, budget, offset + 2 * HEADER_UNITS
        self._first_parameter = registers - self.parameters
        self._code: tuple[int, ...] = struct.unpack_from(f"<{size}H", dex.data, self._start)
        #: The low byte of every unit, which is the opcode where an instruction starts.
        self._opcodes = dex.data[self._start : self._start + 2 * size : 2]
        self._definitions: dict[tuple[int, int], set[int]] = {}
        #: For each handler that no search has come to, the ranges that it covers.
        self._covered: dict[int, list[tuple[int, int]]] = {}
        self.addresses: list[int] = []
        at, add, lengths = 0, self.addresses.append, self._opcodes.translate(_LENGTHS)
        while at < size:
            if length := lengths[at]:
                add(at)
            elif not (length := self._table_length(at)):
                add(at)
                length = 1
            at += length

    def _table_length(self, at: int) -> int:
        """Of the data that a switch or an array refers to; 0 for the `nop` that it looks like."""
        code = self._code
        if code[at] == _PACKED_SWITCH:
            return 4 + 2 * code[at + 1]
        if code[at] == _SPARSE_SWITCH:
            return 2 + 4 * code[at + 1]
        if code[at] == _ARRAY_DATA:
            return 4 + (code[at + 1] * (code[at + 2] | code[at + 3] << 16) + 1) // 2
        return 0

    def __contains__(self, at: int) -> bool:
        place = bisect_left(self.addresses, at)
        return place < len(self.addresses) and self.addresses[place] == at

    def opcode(self, at: int) -> int:
        return self._opcodes[at]

    def kind(self, at: int) -> Op:
        return Op.PARAMETER if at < 0 else KIND[self._opcodes[at]]

    def of_kind(self, *kinds: Op) -> list[int]:
        self._budget.spend(STEPS, len(self.addresses) // 8)
        return self._with_opcode(opcodes.of_kinds(*kinds), self.addresses)

    def _with_opcode(self, wanted: frozenset[int], addresses: list[int]) -> list[int]:
        codes = self._opcodes
        return [at for at in addresses if codes[at] in wanted]

    def index(self, at: int) -> int:
        """The id of the string, type, field or method that it names."""
        high = self._code[at + 2] if self.opcode(at) == _WIDE_STRING else 0
        return self._code[at + 1] | high << 16

    def literal(self, at: int) -> int:
        """The number that a constant, a jump or a step of arithmetic has in it."""
        opcode, start = self._opcodes[at], self._start + 2 * at
        if LENGTH[opcode] == 1:
            return ((self._code[at] ^ 0x8000) - 0x8000) >> (8 if opcode == _SHORT_GOTO else 12)
        if KIND[opcode] is Op.ARITHMETIC and opcode >= 0xD8:
            return self._signed(start + 3, 1)
        shift = {_HIGH_INT: 16, _HIGH_LONG: 48}.get(opcode, 0)
        return self._signed(start + 2, 2 * LENGTH[opcode] - 2) << shift

    def _signed(self, offset: int, size: int) -> int:
        return int.from_bytes(self._dex.data[offset : offset + size], "little", signed=True)

    def operands(self, at: int) -> Sequence[int]:
        code = self._code
        opcode = code[at] & 0xFF
        if opcode in opcodes.REGISTER_LISTS:
            listed = code[at + 2] | (code[at] & 0xF00) << 8
            return [listed >> shift & 0xF for shift in range(0, 4 * (code[at] >> 12), 4)]
        if opcode in opcodes.REGISTER_RANGES:
            return range(code[at + 2], code[at + 2] + (code[at] >> 8))
        return [code[at + unit] >> shift & mask for unit, shift, mask in opcodes.READ[opcode]]

    def _written(self, at: int) -> tuple[int, ...]:
        opcode = self._opcodes[at]
        if not (field := opcodes.WRITTEN[opcode]):
            return ()
        register = self._code[at + field[0]] >> field[1] & field[2]
        return (register, register + 1) if opcode in opcodes.WIDE else (register,)

    def after(self, at: int) -> int:
        return at + LENGTH[self._opcodes[at]]

    def cases(self, at: int) -> dict[int, int]:
        """Where a switch goes for each value."""
        table = at + self.literal(at)
        count, start = self._code[table + 1], self._start + 2 * (table + 2)
        self._budget.spend(STEPS, count)
        is_packed = self._code[table] == _PACKED_SWITCH
        numbers = struct.unpack_from(
            f"<{count + (1 if is_packed else count)}i", self._dex.data, start
        )
        keys = range(numbers[0], numbers[0] + count) if is_packed else numbers[:count]
        return {key: at + jump for key, jump in zip(keys, numbers[-count:], strict=False)}

    def successors(self, at: int) -> Sequence[int]:
        """Without exceptions. An `if` lists where it jumps to last."""
        if (jumps := self._jumps.get(at)) is not None:
            return jumps
        return (self.after(at),) if at < self.addresses[-1] else ()

    @cached_property
    def _jumps(self) -> dict[int, list[int]]:
        METHOD_UNITS.check(len(self._code))
        self._budget.spend(STEPS, len(self.addresses) // 4)
        code, jumps = self._code, {}
        for at in self._with_opcode(opcodes.BRANCHES, self.addresses):
            if (opcode := code[at] & 0xFF) in _IFS:
                jumps[at] = [at + 2, at + (code[at + 1] ^ 0x8000) - 0x8000]
            elif opcode in _SWITCHES:
                jumps[at] = [self.after(at), *dict.fromkeys(self.cases(at).values())]
            else:
                jumps[at] = [at + self.literal(at)] if opcode in _GOTOS else []
        return jumps

    def handlers(self, at: int) -> Sequence[Handler]:
        """Those that an exception of this instruction may reach."""
        if not self._try_count or self._opcodes[at] not in opcodes.THROWING:
            return ()
        place = bisect_right(self._tries, at, key=_START) - 1
        return self._tries[place][2] if place >= 0 and at < self._tries[place][1] else ()

    @cached_property
    def _tries(self) -> list[tuple[int, int, list[Handler]]]:
        data, tries = self._dex.data, []
        first = self._start + 2 * (len(self._code) + len(self._code) % 2)
        lists = first + 8 * self._try_count
        for start, size, offset in struct.iter_unpack("<IHH", data[first:lists]):
            listed = Cursor(data, lists + offset)
            count = listed.number(signed=True)
            self._budget.spend(STEPS, 1 + abs(count))
            handlers: list[Handler] = [
                (listed.number(), listed.number()) for _ in range(abs(count))
            ]
            handlers += [(None, listed.number())] if count <= 0 else []
            tries.append((start, start + size, handlers))
        return tries

    @cached_property
    def _arrivals(self) -> dict[int, list[tuple[int, bool]]]:
        """For each target of a jump: where from, and whether that is by an exception.

        A handler's are filled in by `predecessors`, since few searches come to one.
        """
        arrivals = defaultdict[int, list[tuple[int, bool]]](list)
        for at, targets in self._jumps.items():
            for target in targets:
                arrivals[target].append((at, False))
        for start, end, handlers in self._tries if self._try_count else ():
            for _, target in handlers:
                arrivals.setdefault(target, [])
                self._covered.setdefault(target, []).append((start, end))
        return arrivals

    def predecessors(self, at: int) -> list[tuple[int, bool]]:
        addresses, found = self.addresses, self._arrivals.get(at, [])
        for start, end in self._covered.pop(at, ()):
            inside = addresses[bisect_left(addresses, start) : bisect_left(addresses, end)]
            self._budget.spend(STEPS, len(inside) // 4)
            found += [(thrower, True) for thrower in self._with_opcode(opcodes.THROWING, inside)]
        before = addresses[bisect_left(addresses, at) - 1]
        falls_through = before < at and before not in self._jumps
        return [(before, False), *found] if falls_through else found

    def definitions(self, at: int, operand: int, paths: Paths | None = None) -> set[int]:
        """The instructions and parameters whose value an operand may have, through any copies."""
        if paths is None and (at, operand) in self._definitions:
            return self._definitions[at, operand]
        found, seen = set[int](), set[tuple[int, int]]()
        pending = [(at, register) for register in self.operands(at)[operand : operand + 1]]
        steps = 0
        while pending:
            if (state := pending.pop()) in seen:
                continue
            seen.add(state)
            here, register = state
            if paths is None:
                here = self._back_along_block(here, register)
            steps += 1 + (state[0] - here) // 2
            if here == 0 and register >= self._first_parameter:
                found.add(~(register - self._first_parameter))
            for before, is_thrown in self.predecessors(here):
                if paths is not None and here not in paths.get(before, ()):
                    continue
                if is_thrown or register not in (written := self._written(before)):
                    pending.append((before, register))
                elif (kind := self.kind(before)) is Op.MOVE:
                    pending.append((before, self.operands(before)[0] + written.index(register)))
                else:
                    found.add(self._producer(before) if kind is Op.RESULT else before)
        self._budget.spend(STEPS, steps)
        if paths is None:
            self._definitions[at, operand] = found
        return found

    def _back_along_block(self, at: int, register: int) -> int:
        """Past the instructions before `at` that neither branch nor write the register."""
        addresses, arrivals, jumps = self.addresses, self._arrivals, self._jumps
        place = bisect_left(addresses, at)
        while place and at not in arrivals:
            before = addresses[place - 1]
            if before in jumps or register in self._written(before):
                break
            at, place = before, place - 1
        return at

    def _producer(self, result: int) -> int:
        return self.addresses[bisect_left(self.addresses, result) - 1]

    def uses(self, definition: int) -> list[tuple[int, int]]:
        """Each instruction that may read the value, and as which operand."""
        if definition < 0:
            pending = [(0, self._first_parameter + ~definition)]
        else:
            after = self.after(definition)
            has_result = after in self and self.kind(after) is Op.RESULT
            writer = after if has_result else definition
            pending = [(self.after(writer), register) for register in self._written(writer)[:1]]
        found, seen = [], set[tuple[int, int]]()
        while pending:
            if (state := pending.pop()) in seen:
                continue
            seen.add(state)
            at, register = state
            written, onward = self._written(at), self.successors(at)
            if register in (operands := self.operands(at)):
                if self.kind(at) is Op.MOVE:
                    pending += [(target, written[0]) for target in onward]
                else:
                    found += [(at, n) for n, operand in enumerate(operands) if operand == register]
            for target in () if register in written else onward:
                pending.append((target, register))
            for _, target in self.handlers(at):
                pending.append((target, register))
        self._budget.spend(STEPS, len(seen))
        return sorted(found)

    def paths(self, narrowed: Paths) -> Paths | None:
        """From the start, with only these ways at some branches. None if that rules nothing out."""
        if all(len({*ways}) == len({*self.successors(at)}) for at, ways in narrowed.items()):
            return None
        paths, pending = dict[int, list[int]](), [0]
        while pending:
            if (at := pending.pop()) not in paths:
                caught = (address for _, address in self.handlers(at))
                paths[at] = [*(narrowed.get(at) or self.successors(at)), *caught]
                pending += paths[at]
        self._budget.spend(STEPS, len(paths))
        return paths

    def leading_to(self, at: int, avoiding: int | None = None) -> set[int]:
        """The instructions from which it can be reached, itself among them."""
        found, pending = {at}, [at]
        while pending:
            earlier = {
                before for before, _ in self.predecessors(pending.pop()) if before != avoiding
            }
            pending += earlier - found
            found |= earlier
        self._budget.spend(STEPS, len(found))
        return found

    def comes_before(self, first: int, second: int) -> bool:
        """Whether every way to the second instruction passes the first."""
        return 0 not in self.leading_to(second, first)

    def line(self, at: int) -> int | None:
        """Of the source, by the debug data."""
        place = bisect_right(self._lines, at, key=_START)
        return self._lines[max(0, place - 1)][1] if self._lines else None

    @cached_property
    def _lines(self) -> list[tuple[int, int]]:
        if not self._debug:
            return []
        spend = partial(self._budget.spend, DECODED_UNITS)
        debug = Cursor(self._dex.data, self._debug)
        return list(positions(debug, self.parameters, len(self._code), spend))
