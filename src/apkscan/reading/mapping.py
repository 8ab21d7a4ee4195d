"""Restores callers' names from an R8 or ProGuard mapping.txt."""

import re
import stat
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from apkscan.errors import PackageError, blaming
from apkscan.reading.app import Caller
from apkscan.reading.limits import MAPPING_FRAMES, MIB, Budget
from apkscan.text import decoded

BUNDLE_MAPPING = b"BUNDLE-METADATA/com.android.tools.build.obfuscation/proguard.map"
_CLASS_LINE = re.compile(rb"\n([^\s#]\S{0,1023}) -> (\S{1,1024}):[ \t\r]*(?=\n)")
_METHOD_LINE = re.compile(
    rb"^[ \t]{1,16}(\d+:\d+:)?([^\s:#]+) ([^\s(]+)\(([^)\n]*)\)\S* -> (\S+)", re.MULTILINE
)
_PRIMITIVES = dict(
    zip(b"void boolean byte char short int long float double".split(), "VZBCSIJFD", strict=True)
)


class _Frame(NamedTuple):
    lines: bytes
    renamed: str
    original: Caller


def check_mapping(file: Path) -> None:
    """The wrong file would rename nothing, and the user would take the names as real."""
    with blaming(file):
        if not stat.S_ISREG(file.stat().st_mode):
            raise ValueError("a mapping is read for each app, so it must be a regular file")
        with file.open("rb") as text:
            start = text.read(MIB).removeprefix(BOM_UTF8)
        if not (_CLASS_LINE.search(b"\n%s\n" % start) or start.startswith(b"# compiler:")):
            raise ValueError("not an R8 or ProGuard mapping")


def restore_names(callers: Iterable[Caller], mapping: Iterable[bytes]) -> dict[Caller, set[Caller]]:
    """What each caller was before R8: several methods where the mapping can't tell them apart."""
    by_class = defaultdict[bytes, list[Caller]](list)
    for caller in callers:
        by_class[caller.class_name.encode()].append(caller)
    frames = defaultdict[bytes, list[_Frame]](list)
    originals: dict[bytes, str] = {}
    renamed, budget = b"", Budget()

    def keep(members: bytes) -> None:
        budget.spend(MAPPING_FRAMES, members.count(b"("))
        frames[renamed] += _frames(members, originals[renamed])

    for text in _whole_lines(mapping):
        # Members before the first class line continue the last class of the piece before.
        members, *classes = _CLASS_LINE.split(text)
        if renamed in by_class:
            keep(members)
        for original, renamed, members in zip(*(classes[n::3] for n in range(3)), strict=True):
            if renamed in by_class:
                originals[renamed] = decoded(original)
                keep(members)

    restored = {}
    for renamed, original_class in originals.items():
        methods = _outermost(frames[renamed])
        for caller in by_class[renamed]:
            named = methods.get(caller.method) or {Caller(original_class, caller.method)}
            restored[caller] = {m for m in named if m.shorty == caller.shorty} or named
    return restored


def _whole_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """The text in pieces that start and end with a line break."""
    rest = b"\n"
    for piece in pieces:
        text = rest + piece.removeprefix(BOM_UTF8)
        cut = text.rfind(b"\n")
        rest = text[cut:]
        if len(rest) > MIB:
            raise PackageError("not an R8 mapping: a line is too long")
        yield text[: cut + 1]
    yield rest + b"\n"


def _frames(members: bytes, owner: str) -> Iterator[_Frame]:
    for lines, returns, name, parameters, renamed in _METHOD_LINE.findall(members):
        # A method that R8 moved here carries the name of the class that it came from.
        moved_from, _, method = decoded(name).rpartition(".")
        types = [returns, *filter(None, parameters.split(b","))]
        shorty = "".join(_PRIMITIVES.get(kind, "L") for kind in types)
        yield _Frame(lines, decoded(renamed), Caller(moved_from or owner, method, shorty))


def _outermost(frames: list[_Frame]) -> dict[str, set[Caller]]:
    """Inlined methods share a line range with the method that holds them, which comes last."""
    methods = defaultdict[str, set[Caller]](set)
    for frame, after in zip(frames, [*frames[1:], None], strict=False):
        if not (after and frame.lines and after[:2] == frame[:2]):
            methods[frame.renamed].add(frame.original)
    return methods
