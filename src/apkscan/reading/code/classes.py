"""The app's classes across its DEX files, with what they extend and what extends them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from apkscan.android.classes import is_known_class, is_platform, platform_lineage
from apkscan.reading import limits
from apkscan.reading.code.code_file import CodeFile, Member, Method
from apkscan.reading.code.dex import Integers, ranges

_NO_INDEX = 0xFFFFFFFF
_MOST_INTERFACES = 255
_OBJECT = "java.lang.Object"
_OBJECTS_METHODS = (
    *("clone", "equals", "finalize", "getClass", "hashCode"),
    *("notify", "notifyAll", "toString", "wait"),
)


class Class(NamedTuple):
    name: str
    file: CodeFile
    place: int
    superclass: str | None

    @property
    def interfaces(self) -> list[str]:
        listed = self.file.dex.type_list(self.file.dex.classes["interfaces"].item(self.place))
        return list(map(self.file.class_name, listed))

    @property
    def source_file(self) -> str | None:
        name = self.file.dex.classes["source_file"].item(self.place)
        return None if name == _NO_INDEX else self.file.dex.text(name)

    @property
    def methods(self) -> list[Method]:
        return list(filter(None, map(self.file.method, self.file.ids_of_class(self.name))))

    def declared(self, member: Member) -> int | None:
        """The id of its own method of that name and type."""
        found = self.file.id_of(Member(self.name, member.name, member.type))
        return found if found is not None and self.file.declares(found) else None


class Classes:
    def __init__(self, files: Sequence[CodeFile]) -> None:
        self._files = files
        self._found: dict[str, Class | None] = {}
        self._children: dict[str, list[str]] = {}
        self._supertypes: dict[str, list[str]] = {}
        self._pairs: dict[CodeFile, tuple[Integers, Integers]] = {}

    def find(self, name: str) -> Class | None:
        """The first definition counts, and the device's own comes before any."""
        if name not in self._found:
            self._found[name] = None if is_known_class(name) else next(self._defined(name), None)
        return self._found[name]

    def _defined(self, name: str) -> Iterator[Class]:
        for file in self._files:
            if (place := file.dex.place_of(file.type_id(name))) is not None:
                parent = file.dex.classes["superclass"].item(place)
                yield Class(
                    name, file, place, None if parent == _NO_INDEX else file.class_name(parent)
                )

    def lineage(self, name: str) -> list[str]:
        """A class and its superclasses, as far as the first that the app does not define."""
        names = {name: None}
        while (found := self.find(name)) and found.superclass and found.superclass not in names:
            names[name := found.superclass] = None
            limits.CLASS_DEPTH.check(len(names) - 1)
        self._files[0].budget.spend(limits.CLASS_LOOK_UPS, len(names))
        return list(names)

    def supertypes(self, name: str) -> list[str]:
        """Its lineage, and then the interfaces of those classes at any depth."""
        if name not in self._supertypes:
            names = self._supertypes[name] = self.lineage(name)
            seen = set(names)
            for found in filter(None, map(self.find, names)):
                added = [interface for interface in found.interfaces if interface not in seen]
                found.file.budget.spend(limits.CLASS_LOOK_UPS, len(added))
                seen.update(added)
                names += added
        return self._supertypes[name]

    def subtypes(self, name: str) -> Iterator[str]:
        """The class, and all of the app's that extend or implement it, the nearest first."""
        names, seen = [name], {name}
        for parent in names:
            yield parent
            if parent not in self._children:
                self._children[parent] = [
                    c for f in self._files for c in self._extending(f, parent)
                ]
            added = [child for child in self._children[parent] if child not in seen]
            self._files[0].budget.spend(limits.CLASS_LOOK_UPS, len(added))
            seen.update(added)
            names += added

    def _extending(self, file: CodeFile, parent: str) -> Iterator[str]:
        if (type_id := file.type_id(parent)) is not None:
            if file not in self._pairs:
                self._pairs[file] = _parents_and_children(file)
            parents, children = self._pairs[file]
            yield from map(file.class_name, children[parents == type_id].tolist())

    def apis_of(self, member: Member) -> Iterator[str]:
        """The platform methods that a call may stand for, as compilers name them by a subclass.

        An app can name a class `android.…`, and only the device knows if it has one of that name.
        """
        if member.name.startswith("<"):
            yield from [str(member)] * is_platform(member.owner)
            return
        for name in self.lineage(member.owner):
            if is_platform(name) and (name != _OBJECT or member.name in _OBJECTS_METHODS):
                yield from (f"{owner}.{member.name}" for owner in platform_lineage(name))
            if (found := self.find(name)) and found.declared(member) is not None:
                return


def _parents_and_children(file: CodeFile) -> tuple[Integers, Integers]:
    """A pair of type ids for each superclass and each interface of each class."""
    classes = file.dex.classes
    units = np.frombuffer(file.dex.data, "<u2", len(file.dex.data) // 2)
    lists = classes["interfaces"].astype(np.int64) // 2
    sizes = np.where(lists > 0, np.minimum(units[lists], _MOST_INTERFACES), 0).astype(np.int64)
    file.budget.spend(limits.METHOD_IDS, int(sizes.sum()))
    return (
        np.concatenate([classes["superclass"], units[ranges(lists + 2, sizes)]]),
        np.concatenate([classes["type"], classes["type"].repeat(sizes)]),
    )
