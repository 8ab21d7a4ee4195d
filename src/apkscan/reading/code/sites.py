"""Turns instructions into what a report shows: the method, its line of source, and a path to it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby

from apkscan.model.code import Site
from apkscan.model.records import Caller
from apkscan.reading.code.code_file import CodeFile, Method, Step
from apkscan.reading.code.dex import shown
from apkscan.reading.code.mapping import Originals, Position
from apkscan.reading.code.opcodes import Op
from apkscan.reading.code.program import Program
from apkscan.reading.package import Package

#: For the methods that were searched for: as `Reach.path` gives it.
Paths = Mapping[Method, Sequence[Method] | None]
_SOURCES = (".java", ".kt")


def caller_of(method: Method) -> Caller:
    owner, name, _ = member = method.member
    kinds = (kind[0].replace("[", "L") for kind in (member.returns, *member.parameters) if kind)
    return Caller(shown(owner), shown(name), shown("".join(kinds)))


class Sites:
    def __init__(
        self, package: Package, steps: Iterable[Step], paths: Paths, mapped: bool = True
    ) -> None:
        """All steps are given at once, so that the mapping is read once."""
        methods = {step.method for step in steps}.union(*filter(None, paths.values()))
        self._callers = {method: caller_of(method) for method in methods}
        self._originals = Originals(
            self._callers.values(), package.mapping_text() if mapped else ()
        )
        self._classes, self._paths = package.once(Program).classes, paths
        self._is_from_r8 = cache(_is_from_r8)

    def holding(self, steps: Iterable[Step]) -> tuple[Site, ...]:
        """Each named for the method that holds it now: several, if a mapping can't tell which."""
        placed = ((step, self._position(step)) for step in steps)
        return _sorted(
            self._site(s, name, at) for s, at in placed for name in self._names(s.method)
        )

    def written(self, steps: Iterable[Step]) -> tuple[Site, ...]:
        """Each named for the method in which it was written, though R8 inlined that."""
        placed = ((step, self._position(step)) for step in steps)
        return _sorted(self._site(step, position.method, position) for step, position in placed)

    def _names(self, method: Method) -> list[Caller]:
        caller = self._callers[method]
        return sorted(self._originals.names.get(caller, [caller]))

    def _position(self, step: Step) -> Position:
        caller, line = self._callers[step.method], step.method.body.line(step.at)
        if caller in self._originals.names:
            # Without debug data, R8 maps addresses.
            found = self._originals.position(caller, step.at if line is None else line)
            original = self._names(step.method)[0]
            return found or Position(original, 0, self._originals.file_of(original.class_name))
        defined = self._classes.find(step.method.member.owner)
        file = shown((defined and defined.source_file) or "")
        if not file.endswith(_SOURCES):
            return Position(caller)
        # R8 numbers the lines anew.
        return Position(caller, 0 if self._is_from_r8(step.method.file) else line or 0, file)

    def _site(self, step: Step, name: Caller, position: Position) -> Site:
        path = self._paths.get(step.method)
        names = [_short(self._names(method)[0]) for method in path or ()]
        if names:
            names.append(_short(position.method))
        # Overloads and bridges call each other.
        names = [name for name, _ in groupby(names)]
        if names and step.kind is Op.CALL:
            owner, called, _ = step.member
            names.append(shown(f"new {owner.rpartition('.')[2]}" if called == "<init>" else called))
        folders = position.method.class_name.split(".")[:-1]
        in_code = self._callers[step.method].class_name
        return Site(
            class_name=name.class_name,
            method=name.method,
            renamed=in_code if in_code != name.class_name else "",
            file="/".join([*folders, position.file]) if position.file else "",
            line=max(0, position.line),
            reach="unknown" if path is None else "reached" if path else "unreached",
            path=tuple(names),
        )


def _sorted(sites: Iterable[Site]) -> tuple[Site, ...]:
    return tuple(sorted(set(sites)))


def _short(method: Caller) -> str:
    return f"{method.class_name.rpartition('.')[2]}.{method.method}"


def _is_from_r8(file: CodeFile) -> bool:
    # Its mark is a string that sorts near the end.
    end = file.dex.string_span[1]
    return file.dex.data.rfind(b"~~R8{", max(0, end - (1 << 20)), end) >= 0
