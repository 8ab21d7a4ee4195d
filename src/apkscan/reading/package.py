"""An open package: what the extractors and the search for callers read from."""

import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import IO, Any, TypeVar

from apkscan.model.kinds import KINDS
from apkscan.reading import limits
from apkscan.reading.archive.container import Layout, reserve_nested
from apkscan.reading.archive.zip import Archive, Bytes, Entry, inflated
from apkscan.reading.code.dex import Dex, dex_files
from apkscan.reading.code.mapping import BUNDLE_MAPPING, is_mapping_of
from apkscan.reading.context import Context, parsing, surviving
from apkscan.reading.limits import Budget
from apkscan.reading.manifest.declarations import class_name as class_name
from apkscan.reading.manifest.declarations import merged
from apkscan.reading.manifest.tree import Element
from apkscan.reading.threads import may_start, started
from apkscan.text import shown_path

Found = TypeVar("Found")
# With the file itself, where that is in memory. Code past this is inflated for each reader.
_HELD_BYTES = 144 * limits.MIB


class Package:
    def __init__(
        self,
        archive: Archive | None,
        layout: Layout,
        new_spool: Callable[[], IO[bytes]],
        context: Context,
        mapping: Path | None,
    ) -> None:
        #: The outer archive; None for a folder of splits.
        self.archive = archive
        self.modules, self.split_names = layout
        #: Gives a scratch file for nested archives, which lasts as long as the package is open.
        self.new_spool = new_spool
        self.context = context
        #: Each APK, or the one archive of an app bundle, with the label of its entries.
        self.archives = {module.archive: module.label for module in self.modules}
        self.is_bundle = bool(self.modules[0].folder)
        #: Whether it is a set of splits, of which some could not be opened.
        self.lacks_splits = bool(self.modules[0].label and context.gaps)
        self.manifest = merged([module.manifest for module in self.modules])
        self._mapping = mapping
        self._done: dict[Callable[[Package], Any], Any] = {}
        self._begun: dict[Callable[[Package], Any], Callable[[], Any]] = {}
        self._code: list[tuple[str, Archive, Entry, list[Dex] | None]] = []
        self._load_code()
        if mapping and not is_mapping_of(
            next(self.mapping_text()), (d for _, d in self.dex_files())
        ):
            self._mapping = None
            context.gaps.append(f"{shown_path(mapping.name)} is the mapping of another build")

    def once(self, work: Callable[["Package"], Found]) -> Found:
        """`work(self)`, done the first time that it is asked for."""
        if work not in self._done:
            self._done[work] = self._begun.pop(work)() if work in self._begun else work(self)
        found: Found = self._done[work]
        return found

    def begin(self, work: Callable[["Package"], object]) -> None:
        """Start on another thread, if there is one, work that `once` will be asked for."""
        if may_start(*(regions := [archive.region for archive in self.archives])):
            self._begun[work] = started(partial(work, self), *regions)

    def facts(self, column: str) -> Any:
        """What the extractor of that kind gives."""
        module = import_module(f"apkscan.reading.extractors.{KINDS[column].module}")
        return self.once(getattr(module, column))

    def classes_in(self, tag: str, key: str) -> Iterator[tuple[str, Element]]:
        """The manifests' elements with this tag, each after the class that its attribute names."""
        for module in self.modules:
            read, root = module.values(Context()), module.manifest.tree
            for parent in (root, *root.tagged("application")):
                for element in parent.tagged(tag):
                    name = read.text(element, key) or ""
                    yield class_name(name, module.manifest.package), element

    def aliases(self) -> Iterator[tuple[str, str]]:
        """Each activity alias with its target."""
        names = (self.classes_in("activity-alias", key) for key in ("name", "targetActivity"))
        return ((alias, target) for (alias, _), (target, _) in zip(*names, strict=True))

    def dex_files(self) -> Iterator[tuple[str, Dex]]:
        """The code that Android loads, in its order, with each entry's name."""
        for label, archive, entry, held in self._code:
            for dex in dex_files(archive.read(entry), Budget()) if held is None else held:
                dex.budget = self.context
                yield label, dex

    def held_code(self, archive: Archive) -> dict[Entry, Bytes]:
        """The content of those DEX entries of `archive` that need no second inflating."""
        return {e: held[0].data for _, within, e, held in self._code if held and within is archive}

    def mapping_text(self) -> Iterator[bytes]:
        """R8's mapping in pieces: the one given, else an app bundle's own."""
        if self._mapping:
            with self._mapping.open("rb") as file:
                yield from iter(lambda: file.read(limits.MIB), b"")
        elif self.archive and BUNDLE_MAPPING in self.archive.names:
            entry = self.archive.entry(BUNDLE_MAPPING)
            limits.MAPPING_BYTES.check(entry.cost)
            reserve_nested(self.archive, [entry], Budget())
            yield from self.archive.stream(entry)

    def _load_code(self) -> None:
        regions = [self.archive.region] if self.archive else [a.region for a in self.archives]
        room = _HELD_BYTES - sum(region.size for region in regions if region.memory is not None)
        ahead = self._inflating(room)
        for label, archive, entry, stored in self._distinct_code():
            content = ahead.pop((archive, entry), partial(inflated, entry, stored))
            with surviving(self.context), parsing(label):
                held = list(dex_files(content(), self.context))
                room -= entry.size
                self._code.append((label, archive, entry, held if room >= 0 else None))
                # Else the next entry is inflated while this one is still there.
                del held

    def _inflating(self, room: int) -> dict[tuple[Archive, Entry], Callable[[], Bytes]]:
        """The DEX entries that other threads can inflate meanwhile, as far as there is `room`."""
        code = ((m.archive, e) for m in self.modules if may_start(m.archive.region) for e in m.code)
        return {
            (archive, entry): started(partial(archive.read, entry), archive.region)
            for archive, entry in code
            if (room := room - entry.cost) >= 0
        }

    def _distinct_code(self) -> Iterator[tuple[str, Archive, Entry, memoryview]]:
        """Each DEX entry's stored bytes; once, where variants in an archive of splits repeat it."""
        entries: dict[Archive, list[Entry]] = {archive: [] for archive in self.archives}
        for module in self.modules:
            entries[module.archive] += module.code
        for archive, code in entries.items():
            limits.DEX_BYTES.check(sum(entry.cost for entry in code))
            archive.check_apart(code)
        has_variants = sum(module.manifest.split is None for module in self.modules) > 1
        context, seen = self.context, set()
        for module in self.modules:
            if module.manifest.has_code and not module.code:
                context.gaps.append(f"{module.label}no classes.dex, though the app declares code")
            for entry in module.code:
                label, stored = module.label + entry.label, None
                with surviving(context), parsing(label):
                    stored = module.archive.read_stored(entry)
                if stored is None:
                    continue
                if has_variants:
                    key = (entry.deflated, entry.size, hashlib.sha256(stored).digest())
                    if key in seen:
                        continue
                    seen.add(key)
                context.spend(limits.DEX_BYTES, entry.cost)
                yield label, module.archive, entry, stored
