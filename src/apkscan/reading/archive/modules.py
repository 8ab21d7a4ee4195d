"""Reads the manifests of a package's APKs or bundle modules, and lists their code."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count, islice, takewhile
from typing import NamedTuple

from msgspec import structs

from apkscan.errors import PackageError
from apkscan.reading import limits
from apkscan.reading.archive.zip import APK_MANIFEST, Archive, Entry
from apkscan.reading.context import Context, parsing
from apkscan.reading.manifest.binary_resources import binary_table
from apkscan.reading.manifest.binary_xml import binary_xml_events
from apkscan.reading.manifest.chunks import Buffer, Resolver, Table, Value
from apkscan.reading.manifest.declarations import Manifest, Values, manifest_facts
from apkscan.reading.manifest.tree import manifest_tree
from apkscan.reading.manifest.xml_events import Event
from apkscan.text import decoded

MODULE_MANIFEST = b"manifest/AndroidManifest.xml"


class Module(NamedTuple):
    """An APK, a split, or a module of an app bundle."""

    archive: Archive
    manifest: Manifest
    #: The DEX entries that Android loads.
    code: list[Entry]
    #: What names its entries in a message: empty, or the split's file name and a separator.
    label: str
    #: What its entries' names start with: empty, or in an app bundle such as `base/`.
    folder: bytes
    resolver: Resolver

    def values(self, context: Context) -> Values:
        return Values(self.resolver, context)

    def files(self, reference: Value, context: Context) -> list[Entry]:
        """The file that a resource is on each kind of device; none if one is missing."""
        paths = self.values(context).resolved(reference)
        entries = self.entries(paths)
        return entries if len(entries) == len(paths) else []

    def entries(self, paths: Sequence[Value]) -> list[Entry]:
        """Those of these resources' files that it holds itself."""
        names = (self.folder + str(path).encode() for path in paths)
        return [self.archive.entry(name) for name in names if name in self.archive.names]

    def xml(self, entry: Entry, context: Context) -> Iterator[Event]:
        context.spend(limits.MANIFEST_BYTES, entry.cost)
        return xml_events(self.archive.read(entry), bool(self.folder), context)


class Draft:
    """A module whose manifest is decoded, but may still refer to its base's resources."""

    def __init__(
        self, archive: Archive, context: Context, label: str = "", folder: bytes = b""
    ) -> None:
        self._archive, self._context, self._label = archive, context, label
        self._manifest = archive.entry(folder + MODULE_MANIFEST if folder else APK_MANIFEST)
        with parsing(self._manifest.label):
            context.spend(limits.MANIFEST_BYTES, self._manifest.cost)
            events = xml_events(archive.read(self._manifest), bool(folder), context)
            self._tree = manifest_tree(events, context)
        self.folder, self.package = folder, self._tree.values.get("package")
        self.is_base = not self._tree.values.get("split") and folder in (b"", b"base/")
        self._table_name = folder + b"resources.pb" if folder else b"resources.arsc"
        self._found: dict[tuple[int, bool], list[Value]] = {}

    def finish(self, bases: Sequence["Draft"], bundled_code: Sequence[bytes]) -> Module:
        """`bundled_code` names its DEX entries, if it is a module of an app bundle."""
        drafts = [self] if self.is_base else [self, *bases[:1]]

        def resolve(resource_id: int, only_default: bool) -> list[Value]:
            values = (v for draft in drafts for v in draft._look_up(resource_id, only_default))
            return list(islice(values, 1 if only_default else None))

        with parsing(self._label + self._manifest.label):
            manifest = manifest_facts(self._tree, resolve, self._context)
        if not self.is_base and manifest.split is None:
            manifest = structs.replace(manifest, split=decoded(self.folder[:-1]))
        names = bundled_code if self.folder else self._loaded_code()
        limits.DEX_FILES.check(len(names))
        code = list(map(self._archive.entry, names))
        return Module(self._archive, manifest, code, self._label, self.folder, resolve)

    def _loaded_code(self) -> list[bytes]:
        """classes.dex, classes2.dex and so on, up to the first gap."""
        numbered = (b"classes%s.dex" % (b"%d" % n if n > 1 else b"") for n in count(1))
        return list(takewhile(self._archive.names.__contains__, numbered))

    def _look_up(self, resource_id: int, only_default: bool) -> list[Value]:
        if (key := (resource_id, only_default)) not in self._found:
            values = self._found[key] = []
            if table := self._table:
                with self._reading_table():
                    values += islice(table(resource_id), 1 if only_default else None)
        return self._found[key]

    @cached_property
    def _table(self) -> Table | None:
        """Few manifests refer to a resource where it matters, so it is read on first use."""
        if self._table_name in self._archive.names:
            with self._reading_table():
                archive, entry = self._archive, self._archive.entry(self._table_name)
                self._context.spend(limits.RESOURCE_BYTES, entry.cost)
                data = archive.read(entry) if entry.deflated else archive.read_stored(entry)
                if not self.folder:
                    return binary_table(data)
                from apkscan.reading.manifest.protobuf import proto_table

                return proto_table(data)
        return None

    @contextmanager
    def _reading_table(self) -> Iterator[None]:
        """A table that is damaged, or past a limit, leaves the app partial."""
        try:
            with parsing(self._label + decoded(self._table_name)):
                yield
        except PackageError as error:
            self._context.gaps.append(str(error))


def xml_events(data: Buffer, in_bundle: bool, context: Context) -> Iterator[Event]:
    if not in_bundle:
        return binary_xml_events(data, context)
    # protobuf takes a while to import, and only app bundles need it.
    from apkscan.reading.manifest.protobuf import proto_xml_events

    return proto_xml_events(data, context)
