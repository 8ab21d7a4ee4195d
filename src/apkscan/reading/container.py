"""Tells APKs, app bundles and archives of splits apart by content, and opens their modules."""

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count, takewhile
from typing import IO, NamedTuple

from msgspec import structs

from apkscan.errors import LimitError, PackageError
from apkscan.reading import limits
from apkscan.reading.archive import LOCAL_MAGIC, Archive, Bytes, Entry, Region
from apkscan.reading.binary_resources import binary_resolver
from apkscan.reading.binary_xml import decode_binary_xml
from apkscan.reading.chunks import Value
from apkscan.reading.context import Context, parsing
from apkscan.reading.manifest import Manifest, manifest_facts
from apkscan.reading.manifest_tree import Element, Resolver
from apkscan.text import decoded

APK_MANIFEST = b"AndroidManifest.xml"
_MODULE_MANIFEST = b"manifest/AndroidManifest.xml"
_MODULE_ENTRY = re.compile(rb"([^/]+/)(manifest/AndroidManifest\.xml|dex/classes\.dex)")
# Under these folders an APK is an app's data, and not a sign of another kind of file.
_APP_DATA = re.compile(rb"([^/]+/)?(assets|res|lib|root)/")


class Module(NamedTuple):
    """An APK, a split, or a module of an app bundle."""

    archive: Archive
    manifest: Manifest
    #: The DEX entries that Android loads.
    code: list[Entry]
    #: What names its entries in a message: empty, or the split's file name and a separator.
    label: str = ""


def open_modules(archive: Archive, spool: IO[bytes], context: Context) -> list[Module]:
    """The package's modules, bases first. `spool` takes the splits that must be inflated."""
    apks = sorted(name for name in archive.names if name[-4:].lower() == b".apk")
    marks = (name for name in archive.names if name.endswith((_MODULE_MANIFEST, b"/classes.dex")))
    folders = sorted({match[1] for name in marks if (match := _MODULE_ENTRY.fullmatch(name))})
    is_apk = APK_MANIFEST in archive.names
    is_aab = any(folder + _MODULE_MANIFEST in archive.names for folder in folders)
    # An installer goes by the file's name, and so might take the part that was not read.
    if is_apk + is_aab + any(not _APP_DATA.match(name) for name in apks) > 1:
        context.gaps.append("it is laid out as two kinds of package at once, and one was read")
    if is_apk:
        return [_apk_module(archive, context)]
    modules = []
    if is_aab:
        context.spend(limits.SPLITS, len(folders))
        for folder in folders:
            with surviving(context):
                modules.append(_bundle_module(archive, folder, context))
    elif splits := list(map(archive.entry, apks)):
        context.spend(limits.SPLITS, len(splits))
        reserve_nested(archive, splits, context)
        for entry in splits:
            with surviving(context), parsing(entry.label):
                modules.append(_split_module(archive, entry, spool, context))
    else:
        raise PackageError("no AndroidManifest.xml: not an APK, an app bundle or a set of splits")
    if not modules:
        raise PackageError(context.gaps[-1])
    packages = sorted({module.manifest.package for module in modules})
    if len(packages) > 1:
        raise PackageError(f"holds more than one app ({packages[0]}, {packages[1]})")
    return sorted(modules, key=lambda module: module.manifest.split is not None)


@contextmanager
def surviving(context: Context) -> Iterator[None]:
    """A part that can't be read leaves the app partial. A limit refuses it whole."""
    try:
        yield
    except LimitError:
        raise
    except PackageError as error:
        context.gaps.append(str(error))


def reserve_nested(archive: Archive, entries: list[Entry], budget: limits.Budget) -> None:
    """Check the stated sizes of archives inside `archive` before any is inflated."""
    archive.check_apart(entries)
    size = sum(entry.cost for entry in entries)
    budget.spend(limits.NESTED_BYTES, size)
    if size > limits.NESTED_RATIO_FROM_BYTES:
        stored = min(archive.region.size, sum(entry.stored_size for entry in entries))
        limits.NESTED_RATIO.check(size // max(1, stored))


def open_nested(archive: Archive, entry: Entry, spool: IO[bytes], context: Context) -> Archive:
    if not entry.deflated:
        return Archive(archive.stored(entry), context)
    start = spool.seek(0, 2)
    for piece in archive.stream(entry):
        if spool.tell() == start and not piece.startswith(LOCAL_MAGIC[: len(piece)]):
            raise PackageError("not a ZIP file")
        spool.write(piece)
    return Archive(Region(spool, start, entry.size), context)


def _split_module(outer: Archive, entry: Entry, spool: IO[bytes], context: Context) -> Module:
    archive = open_nested(outer, entry, spool, context)
    if APK_MANIFEST not in archive.names:
        raise PackageError("no AndroidManifest.xml; a bundle may hold APKs, not other bundles")
    return _apk_module(archive, context)._replace(label=f"{entry.label}: ")


def _apk_module(archive: Archive, context: Context) -> Module:
    resolver = _lazy_resolver(archive, [b"resources.arsc"], binary_resolver, context)
    manifest = _read_manifest(archive, APK_MANIFEST, decode_binary_xml, resolver, context)
    return Module(archive, manifest, _loaded_code(archive, b""))


def _bundle_module(archive: Archive, folder: bytes, context: Context) -> Module:
    # protobuf takes a while to import, and only app bundles need it.
    from apkscan.reading.protobuf import decode_proto_xml, proto_resolver

    tables = [folder + b"resources.pb", b"base/resources.pb"]
    resolver = _lazy_resolver(archive, tables, proto_resolver, context)
    name = folder + _MODULE_MANIFEST
    if name not in archive.names:
        raise PackageError(f"{decoded(folder)}: this module has code and no manifest")
    manifest = _read_manifest(archive, name, decode_proto_xml, resolver, context)
    if folder != b"base/" and manifest.split is None:
        manifest = structs.replace(manifest, split=decoded(folder[:-1]))
    return Module(archive, manifest, _loaded_code(archive, folder + b"dex/"))


def _read_manifest(
    archive: Archive,
    name: bytes,
    decode: Callable[[Bytes, Resolver, Context], Element],
    resolver: Resolver,
    context: Context,
) -> Manifest:
    entry = archive.entry(name)
    with parsing(entry.label):
        context.spend(limits.MANIFEST_BYTES, entry.cost)
        return manifest_facts(decode(archive.read(entry), resolver, context))


def _lazy_resolver(
    archive: Archive, names: list[bytes], load: Callable[[Bytes], Resolver], context: Context
) -> Resolver:
    """Few manifests refer to a resource where it matters, so a table is read on first use."""

    @cache
    def table(name: bytes) -> Resolver | None:
        entry = archive.entry(name)
        with suppress(PackageError), parsing(entry.label):
            context.spend(limits.RESOURCE_BYTES, entry.cost)
            return load(archive.read(entry))
        return None

    def resolve(resource_id: int) -> Value:
        for name in names:
            if name in archive.names and (look_up := table(name)):
                with suppress(PackageError, struct.error):
                    if (value := look_up(resource_id)) is not None:
                        return value
        return None

    return resolve


def _loaded_code(archive: Archive, folder: bytes) -> list[Entry]:
    """classes.dex, classes2.dex and so on, up to the first gap."""
    names = (b"%sclasses%s.dex" % (folder, b"%d" % n if n > 1 else b"") for n in count(1))
    present = list(takewhile(archive.names.__contains__, names))
    limits.DEX_FILES.check(len(present))
    return [archive.entry(name) for name in present]
