"""Tells APKs, app bundles and sets of splits apart by content, and opens their modules."""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sized
from typing import IO, NamedTuple

from apkscan.errors import LimitError, PackageError
from apkscan.reading import limits
from apkscan.reading.archive.modules import MODULE_MANIFEST, Draft, Module
from apkscan.reading.archive.region import Region
from apkscan.reading.archive.split_lists import listed_splits
from apkscan.reading.archive.zip import APK_MANIFEST, LOCAL_MAGIC, Archive, Entry
from apkscan.reading.context import Context, parsing, surviving
from apkscan.text import decoded

_APK_NAME = re.compile(rb"\.[aA][pP][kK]\0")
_MODULE_ENTRY = re.compile(rb"/(?:manifest/AndroidManifest\.xml|dex/classes\d*\.dex)\0")
_PART_OF_ANOTHER_KIND = re.compile(rb"(?i)\.apk|/manifest/AndroidManifest\.xml")
# In these folders, or deeper than an archive of splits has them, an APK is an app's data.
_APP_DATA = re.compile(rb"(assets|res|lib)/|[^/]+/[^/]+/")
# macOS writes a file's attributes beside it, under its name.
_ARCHIVER_METADATA = re.compile(rb"(?:^|/)(?:__MACOSX/|\._[^/]*$)")
_PEEK_BYTES = 1024


class Layout(NamedTuple):
    #: Bases first.
    modules: list[Module]
    #: The outer archive's entries that were read as splits.
    split_names: frozenset[bytes] = frozenset()


def open_archive(archive: Archive, spool: IO[bytes], context: Context) -> Layout:
    """`spool` takes the splits that must be inflated."""
    apks = {name for name in archive.matching(_APK_NAME) if not _ARCHIVER_METADATA.search(name)}
    # bundletool numbers a module's DEX files anew, so one such as classes1.dex is shipped too.
    bundled = defaultdict[bytes, list[bytes]](list)
    for name in sorted(archive.matching(_MODULE_ENTRY), key=lambda name: (len(name), name)):
        if name.count(b"/") == 2:
            bundled[name[: name.index(b"/") + 1]] += [name] * name.endswith(b".dex")
    is_apk = APK_MANIFEST in archive.names
    is_aab = any(folder + MODULE_MANIFEST in archive.names for folder in bundled)
    # An installer goes by the file's name, and so might take the part that was not read.
    is_set = any(not _APP_DATA.match(name) for name in apks)
    if is_apk + is_aab + is_set > 1 or _PART_OF_ANOTHER_KIND.search(archive.uncounted):
        context.gaps.append("it is laid out as two kinds of package at once, and one was read")
    if is_apk:
        with archive.naming_archiver_options([APK_MANIFEST]):
            return Layout([Draft(archive, context).finish((), ())])
    with archive.naming_archiver_options(archive.names):
        splits = {} if is_aab else _split_drafts(archive, apks, spool, context)
        drafts = _module_drafts(archive, bundled, context) if is_aab else [*splits.values()]
        _check_any(drafts, context)
    return Layout(_finished(drafts, context, bundled), frozenset(splits))


def open_folder(files: Mapping[str, Region], context: Context) -> Layout:
    """A base and its splits, each in a file of its own."""
    drafts = []
    for name, region in files.items():
        with surviving(context), parsing(name):
            drafts.append(_split_draft(Archive(region, context), name, context))
    return Layout(_finished(drafts, context, {}))


def _finished(
    drafts: list[Draft], context: Context, bundled: Mapping[bytes, list[bytes]]
) -> list[Module]:
    bases, modules = [draft for draft in drafts if draft.is_base], []
    for draft in drafts:
        with surviving(context):
            modules.append(draft.finish(bases, bundled.get(draft.folder, ())))
    _check_any(modules, context)
    packages = sorted({module.manifest.package for module in modules})
    if len(packages) > 1:
        raise PackageError(f"holds more than one app ({packages[0]}, {packages[1]})")
    # An installer would take one of them, and a report on their union would be of neither.
    manifests = [module.manifest for module in modules if not module.folder]
    codes = sorted({m.version_code for m in manifests if m.version_code is not None})
    if len(codes) > 1:
        raise PackageError(f"holds more than one version (codes {codes[0]} and {codes[1]})")
    if len({(m.version_name, m.debuggable) for m in manifests if m.split is None}) > 1:
        raise PackageError("holds more than one build of the app; scan each by itself")
    return sorted(modules, key=lambda module: module.manifest.split is not None)


def _check_any(read: Sized, context: Context) -> None:
    if not read:
        nothing = "no AndroidManifest.xml: not an APK, an app bundle or a set of splits"
        raise PackageError(context.gaps[-1] if context.gaps else nothing)


def _module_drafts(archive: Archive, folders: Collection[bytes], context: Context) -> list[Draft]:
    context.spend(limits.SPLITS, len(folders))
    drafts = []
    for folder in sorted(folders):
        with surviving(context):
            if folder + MODULE_MANIFEST not in archive.names:
                raise PackageError(f"{decoded(folder)}: this module has code and no manifest")
            drafts.append(Draft(archive, context, folder=folder))
    return drafts


def _split_drafts(
    outer: Archive, named: set[bytes], spool: IO[bytes], context: Context
) -> dict[bytes, Draft]:
    """The APKs that are named or listed as such, and any other of the same app."""
    listed = listed_splits(outer, context)
    for name in sorted(listed - outer.names.keys()):
        context.gaps.append(f"{decoded(name)}: the bundle lists this split, and lacks it")
    certain = sorted(named | listed & outer.names.keys())
    entries = list(map(outer.entry, certain))
    # An expansion file is large, and never installed. The search for payloads looks into it.
    others = sorted(n for n in outer.names.keys() - certain if n[-4:].lower() != b".obb")
    # The oddities of what is not installed are not the app's.
    earlier = set(context.anomalies)
    zips = [e for e in map(outer.entry, others if entries else ()) if _starts_as_zip(outer, e)]
    context.anomalies &= earlier
    context.spend(limits.SPLITS, len(entries + zips))
    reserve_nested(outer, entries + zips, context)
    drafts = {}
    for entry in entries:
        with surviving(context), outer.naming_archiver_options([entry.name]), parsing(entry.label):
            drafts[entry.name] = _nested_draft(outer, entry, spool, context)
    packages = {draft.package for draft in drafts.values()}
    for entry in zips if drafts else ():
        earlier = set(context.anomalies)
        if (draft := _draft_if_apk(outer, entry, spool, context)) and draft.package in packages:
            drafts[entry.name] = draft
        else:
            context.anomalies &= earlier
    return drafts


def _nested_draft(outer: Archive, entry: Entry, spool: IO[bytes], context: Context) -> Draft:
    return _split_draft(open_nested(outer, entry, spool, context), entry.label, context)


def _starts_as_zip(outer: Archive, entry: Entry) -> bool:
    try:
        stored = outer.stored(entry)
        start = stored.read(0, min(stored.size, _PEEK_BYTES))
        if entry.deflated:
            start = zlib.decompressobj(-15).decompress(start, len(LOCAL_MAGIC))
    except (PackageError, zlib.error):
        return False
    return start.startswith(LOCAL_MAGIC)


def _draft_if_apk(outer: Archive, entry: Entry, spool: IO[bytes], context: Context) -> Draft | None:
    try:
        with parsing(entry.label):
            return _nested_draft(outer, entry, spool, context)
    except LimitError:
        raise
    except PackageError:
        return None


def _split_draft(archive: Archive, name: str, context: Context) -> Draft:
    if APK_MANIFEST not in archive.names:
        raise PackageError("no AndroidManifest.xml; a bundle may hold APKs, not other bundles")
    return Draft(archive, context, f"{name}: ")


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
