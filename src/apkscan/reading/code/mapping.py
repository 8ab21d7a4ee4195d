"""Reads an R8 or ProGuard mapping.txt: what classes and callers were named before it."""

import hashlib
import re
import stat
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import chain
from os import SEEK_END
from pathlib import Path
from typing import NamedTuple

import numpy as np

from apkscan.errors import PackageError, blaming
from apkscan.model.records import Caller
from apkscan.reading.code.dex import Dex
from apkscan.reading.limits import MAPPING_FRAMES, MIB, Budget, Limit
from apkscan.text import decoded

BUNDLE_MAPPING = b"BUNDLE-METADATA/com.android.tools.build.obfuscation/proguard.map"
CLASSES = Limit(500_000, "classes in the mapping")
MEMBER_BYTES = Limit(48 * MIB, "bytes of mapping for the callers' classes")
PARAMETERS = Limit(1_000_000, "parameters in the mapping for the callers' classes")
RESTORED_NAMES = Limit(300_000, "names that the mapping gives to callers")
LINE_LOOK_UPS = Limit(2_000_000, "look-ups of a line in the mapping")
_PLAIN = bytes([*b"\t\r\n", *range(0x20, 0x7F)])
_COST_OF_ESCAPE = 16
_LONGEST_CLASS_LINE = 2 * 1024 + len("\n -> ")
_CLASS_LINE = re.compile(rb"\n([^\s#]\S{0,1023}+) -> (\S{1,1024}):[ \t\r]*+(?=\n)")
_METHOD_LINE = re.compile(
    rb"\n[ \t]{1,16}+(\d++:\d++:)?+([^\s:#]++) ([^\s(]++)\(([^)\n]*+)\)(\S*+) -> (\S+)"
)
_LINE_NUMBER = re.compile(rb"\d{1,10}")
_SOURCE_FILE = re.compile(rb'"id":"sourceFile","fileName":"([^"\n]{1,255})"')
_MAP_ID = re.compile(rb"\n# pg_map_id: (\S+)")
_MAP_ID_IN_CODE = re.compile(rb'"pg-map-id":"([^"\s]{1,255})"')
#: Recent versions of R8 end the header with the hash of all that follows it.
_MAP_HASH = re.compile(rb"\n# pg_map_hash: SHA-256 (\w+)(?=\n)")
_OTHER_HASH = (
    "the mapping is cut off or edited: its pg_map_hash differs. "
    "If it was edited on purpose, delete that line"
)
# The first names that R8 and ProGuard give in a package. `j$` is renamed in a run of its own.
_GIVEN_NAME = re.compile(r"(?!j\$\.)(.*\.)?[a-z]{1,2}")
# Dexing after ProGuard moves a few methods, a base lacks its splits' classes, and R8 does not list
# a class that it leaves as it was.
_LEAST_SHARED = 0.9
_PRIMITIVES = dict(
    zip(b"void boolean byte char short int long float double".split(), "VZBCSIJFD", strict=True)
)


class _Frame(NamedTuple):
    lines: bytes
    renamed: str
    original: Caller
    original_lines: bytes


class Position(NamedTuple):
    """Where an instruction was written. `line` is 0 and `file` empty where they are unknown."""

    method: Caller
    line: int = 0
    file: str = ""


def check_mapping(file: Path) -> None:
    """The wrong file, or a part of the right one, would leave names that pass for real."""
    with blaming(file, PackageError):
        if not stat.S_ISREG(file.stat().st_mode):
            raise ValueError("a mapping is read for each app, so it must be a regular file")
        with file.open("rb") as content:
            # With the rest of its line, so that no piece ends between a CR and its LF.
            pieces = _whole_lines(iter(lambda: content.read(MIB) + content.readline(MIB), b""))
            start = next(pieces)
            if stated := _MAP_HASH.search(start):
                if _hash_of(chain([start[stated.end() :]], pieces)) != decoded(stated[1]):
                    raise ValueError(_OTHER_HASH)
            elif any(class_names([start])):
                content.seek(-1, SEEK_END)
                if content.read(1) not in b"\r\n":
                    raise ValueError("the mapping is cut off: its last line has no end")
            elif start.startswith(b"\n# compiler:"):
                raise ValueError("the mapping is cut off: it names no class")
            else:
                raise ValueError("not an R8 or ProGuard mapping")


def _hash_of(pieces: Iterable[bytes]) -> str:
    """Up to an empty line, after which Gradle appends the mapping of the desugared library."""
    digest = hashlib.sha256()
    for text in pieces:
        end = text.find(b"\n\n")
        digest.update(text[1:] if end < 0 else text[1 : end + 1])
        if end >= 0:
            break
    return digest.hexdigest()


def is_mapping_of(start: bytes, code: Iterable[Dex]) -> bool:
    """Whether the mapping whose first MiB this is belongs to this code.

    R8's id tells, where it comes from the mapping's hash. Else the two must agree on names.
    """
    text = next(_whole_lines([start]))
    ids, defined, given = set[bytes](), set[tuple[str, str]](), set[tuple[str, str]]()
    named = {
        (decoded(renamed), decoded(method))
        for _, renamed, members in _members([text], None, Budget())
        for method in (b"", *(line[-1] for line in _METHOD_LINE.findall(members)))
        if not renamed.startswith(b"R8$$REMOVED")
    }
    for dex in code:
        ids.update(_MAP_ID_IN_CODE.findall(dex.data))
        classes = dex.class_names(dex.defined_types())
        methods = zip(
            dex.class_names(dex.methods["class"]), dex.strings(dex.methods["name"]), strict=True
        )
        defined |= named.intersection([*methods, *((name, "") for name in classes)])
        given.update((name, "") for name in classes if _GIVEN_NAME.fullmatch(name))
    is_complete = len(start) >= MIB or len(given & named) >= _LEAST_SHARED * len(given)
    if ids and (stated := _MAP_ID.search(text)):
        if stated[1] not in ids:
            return False
        if not (hashed := _MAP_HASH.search(text)):
            return is_complete
        # A build may set an id of its own, which other builds can have too.
        if hashed[1].startswith(stated[1]):
            return True
    return is_complete and len(defined) >= _LEAST_SHARED * len(named) > 0


def class_names(mapping: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each class's dotted name before and after R8."""
    return ((line[1], line[2]) for _, lines in _class_lines(mapping, Budget()) for line in lines)


class Originals:
    """What some callers were before R8."""

    def __init__(self, callers: Iterable[Caller], mapping: Iterable[bytes]) -> None:
        by_class = defaultdict[bytes, set[Caller]](set)
        for caller in callers:
            by_class[caller.class_name.encode()].add(caller)
        budget = Budget()
        originals: dict[bytes, str] = {}
        frames = defaultdict[bytes, list[_Frame]](list)
        self._files: dict[str, str] = {}
        for original, renamed, members in _members(mapping, by_class, budget) if by_class else ():
            budget.spend(MAPPING_FRAMES, members.count(b"\n"))
            unusual = len(members.translate(None, _PLAIN))
            budget.spend(MEMBER_BYTES, len(members) + _COST_OF_ESCAPE * unusual)
            budget.spend(PARAMETERS, members.count(b","))
            originals[renamed] = decoded(original)
            frames[renamed] += _frames(members, originals[renamed])
            if file := _SOURCE_FILE.search(members):
                self._files[originals[renamed]] = decoded(file[1])

        #: Several methods where the mapping can't tell them apart.
        self.names: dict[Caller, set[Caller]] = {}
        self._frames = defaultdict[tuple[str, str], list[_Frame]](list)
        for renamed, original_class in originals.items():
            methods = _outermost(frames[renamed])
            for frame in frames[renamed]:
                self._frames[decoded(renamed), frame.renamed].append(frame)
            for caller in by_class[renamed]:
                # R8 may have changed the parameters, so the name alone is the second best.
                self.names[caller] = (
                    methods.get((caller.method, caller.shorty))
                    or methods.get((caller.method, None))
                    or {Caller(original_class, caller.method)}
                )
                budget.spend(RESTORED_NAMES, len(self.names[caller]))
        self._budget = budget

    def position(self, caller: Caller, line: int) -> Position | None:
        """Of a line in the DEX file. Of the methods that R8 inlined there, the first holds it."""
        frames = self._frames.get((caller.class_name, caller.method), ())
        self._budget.spend(LINE_LOOK_UPS, len(frames))
        for frame in frames:
            span = [int(number) for number in _LINE_NUMBER.findall(frame.lines)]
            if span and span[0] <= line <= span[-1] and not _is_synthetic(frame.original):
                was = [int(number) for number in _LINE_NUMBER.findall(frame.original_lines)] or span
                original = min(was[0] + line - span[0], was[-1])
                return Position(frame.original, original, self.file_of(frame.original.class_name))
        return None

    def file_of(self, class_name: str) -> str:
        """R8 names the file only for classes that it kept, so it may be a guess."""
        outer = class_name.partition("$")[0]
        stated = self._files.get(class_name) or self._files.get(outer)
        simple = outer.rpartition(".")[2]
        return stated or (f"{simple[:-2]}.kt" if simple.endswith("Kt") else f"{simple}.java")


def _is_synthetic(method: Caller) -> bool:
    return "$$" in method.class_name and "Synthetic" in method.class_name


def _members(
    mapping: Iterable[bytes], wanted: Container[bytes] | None, budget: Budget
) -> Iterator[tuple[bytes, bytes, bytes]]:
    """The two names of each wanted class with its members' lines, which may come in parts."""
    original = renamed = b""
    for text, lines in _class_lines(mapping, budget):
        # Members before the first class line continue the last class of the piece before.
        start = 0
        for line in [*lines, None]:
            if renamed and (wanted is None or renamed in wanted):
                yield original, renamed, text[start : line.start() if line else -1]
            if line:
                (original, renamed), start = line.group(1, 2), line.end()


def _class_lines(
    mapping: Iterable[bytes], budget: Budget
) -> Iterator[tuple[bytes, list[re.Match[bytes]]]]:
    """Pieces of the text with their class lines, which alone end in a colon."""
    for text in _whole_lines(mapping):
        codes = np.frombuffer(text, np.uint8)
        colons = np.flatnonzero((codes[:-1] == ord(":")) & (codes[1:] <= ord(" ")))
        budget.spend(CLASSES, len(colons))
        starts = {text.rfind(b"\n", max(0, at - _LONGEST_CLASS_LINE), at) for at in colons.tolist()}
        lines = (_CLASS_LINE.match(text, start) for start in sorted(starts - {-1}))
        yield text, list(filter(None, lines))


def _whole_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The text in pieces that start and end with a line break."""
    rest = b"\n"
    for piece in pieces:
        text = rest + piece.removeprefix(BOM_UTF8)
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        cut = text.rfind(b"\n")
        rest = text[cut:]
        if len(rest) > MIB:
            raise PackageError("not an R8 mapping: a line is too long")
        yield text[: cut + 1]
    yield rest + b"\n"


def _frames(members: bytes, owner: str) -> Iterator[_Frame]:
    for lines, returns, name, parameters, original_lines, renamed in _METHOD_LINE.findall(members):
        # A method that R8 moved here carries the name of the class that it came from.
        moved_from, _, method = decoded(name).rpartition(".")
        types = [returns, *filter(None, parameters.split(b","))]
        shorty = "".join(_PRIMITIVES.get(kind, "L") for kind in types)
        original = Caller(moved_from or owner, method, shorty)
        yield _Frame(lines, decoded(renamed), original, original_lines)


def _outermost(frames: list[_Frame]) -> dict[tuple[str, str | None], set[Caller]]:
    """The methods by their new name and shorty, and by that name alone.

    Inlined methods share a line range with the method that holds them, which comes last.
    """
    methods = defaultdict[tuple[str, str | None], set[Caller]](set)
    for frame, after in zip(frames, [*frames[1:], None], strict=False):
        if not (after and frame.lines and after[:2] == frame[:2]):
            methods[frame.renamed, frame.original.shorty].add(frame.original)
            methods[frame.renamed, None].add(frame.original)
    return methods
