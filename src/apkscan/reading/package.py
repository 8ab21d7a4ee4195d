"""Reads one package file into an `App`."""

import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from io import BufferedReader
from tempfile import SpooledTemporaryFile
from typing import IO

from msgspec import structs

from apkscan.errors import LimitError, PackageError
from apkscan.reading import limits
from apkscan.reading.app import Anomaly, App
from apkscan.reading.archive import Archive, Entry, Region, inflated
from apkscan.reading.container import Module, open_modules, surviving
from apkscan.reading.context import Context, parsing
from apkscan.reading.dex import dex_files
from apkscan.reading.inspection import Inspector, Probe
from apkscan.reading.manifest import merged
from apkscan.reading.packers import find_packer
from apkscan.text import shown_path

_SPOOL_IN_MEMORY = 16 * limits.MIB
# A refusal must be quick, and hashing more than this is not.
_LARGEST_HASHED_REFUSAL = 512 * limits.MIB
# Small enough to stay in the CPU's cache between the read and the hash.
_HASHED_AT_ONCE = 1 << 16
_GAPS_NAMED = 3


def read_app(path: str | os.PathLike[str], probe: Probe | None = None) -> App:
    """Read an APK or a bundle. Whatever is wrong with the file is in `status` and `error`."""
    path = os.fspath(path)
    try:
        with open(path, "rb", opener=_open_without_waiting) as file:
            return _read_file(file, shown_path(path), probe)
    except OSError as error:
        return unread(path, error.strerror or str(error))


def unread(path: str, cause: str) -> App:
    return App(path=shown_path(path), status="error", error=cause)


def read_package(region: Region, path: str, probe: Probe | None = None) -> App:
    """Read a package's bytes; raises `PackageError` where nothing can be said of the app."""
    context = Context()
    archive = Archive(region, context)
    with SpooledTemporaryFile(_SPOOL_IN_MEMORY) as spool:
        modules = open_modules(archive, spool, context)
        manifest = merged([module.manifest for module in modules])
        if manifest.split is not None:
            context.gaps.append(f"a split ({manifest.split}) without its base")
        inspector = Inspector(probe, manifest) if probe else None
        apis = _read_apis(modules, inspector, context)
        if packer := find_packer(modules):
            context.anomalies.add(Anomaly.PACKED)
            context.gaps.append(f"its code is hidden by the {packer} packer")
        # Taken before the inspection, which opens entries that Android does not need.
        anomalies = tuple(sorted(map(str, context.anomalies)))
        inspection = inspector.finish(archive, modules) if inspector else None
    return App(
        path=path,
        status="partial" if context.gaps else "ok",
        error=_summary(context.gaps),
        package=manifest.package,
        version_code=manifest.version_code,
        version_name=manifest.version_name,
        min_sdk=manifest.min_sdk,
        target_sdk=manifest.target_sdk,
        anomalies=anomalies,
        permissions=tuple(sorted(manifest.permissions)),
        intents=tuple(sorted(manifest.intents)),
        apis=apis,
        components=tuple(sorted(manifest.components)),
        debuggable=manifest.debuggable,
        inspection=inspection,
    )


def _open_without_waiting(path: str, flags: int) -> int:
    """A plain open of a named pipe would wait for a writer."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def _read_file(file: BufferedReader, path: str, probe: Probe | None) -> App:
    status = os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        return App(path=path, status="error", error="not a regular file")
    size = status.st_size
    try:
        if not size:
            raise PackageError("the file is empty")
        limits.FILE_BYTES.check(size)
        app = read_package(Region(file, 0, size), path, probe)
    except PackageError as error:
        app = App(path=path, size=size, status="error", error=str(error))
        if isinstance(error, LimitError) and size > _LARGEST_HASHED_REFUSAL:
            return app
    return structs.replace(app, size=size, sha256=_sha256(file))


def _sha256(file: IO[bytes]) -> str:
    file.seek(0)
    digest = hashlib.sha256()
    while piece := file.read(_HASHED_AT_ONCE):
        digest.update(piece)
    return digest.hexdigest()


def _read_apis(
    modules: Sequence[Module], inspector: Inspector | None, context: Context
) -> tuple[str, ...]:
    # A dict, not a set: each DEX file's names come nearly sorted, which makes the sort cheap.
    apis: dict[str, None] = {}
    for label, entry, stored in _distinct_code(modules, context):
        with surviving(context), parsing(label):
            for dex in dex_files(inflated(entry, stored), context):
                method_ids, names = dex.platform_methods()
                apis.update(dict.fromkeys(names))
                if inspector:
                    inspector.visit(dex, method_ids, names)
                # Else the next entry is inflated while this one is still held.
                del dex
    return tuple(sorted(apis))


def _distinct_code(
    modules: Sequence[Module], context: Context
) -> Iterator[tuple[str, Entry, bytes]]:
    """Each DEX entry's stored bytes; once, where the variants in an archive of splits repeat it."""
    for archive in dict.fromkeys(module.archive for module in modules):
        entries = [entry for m in modules if m.archive is archive for entry in m.code]
        limits.DEX_BYTES.check(sum(entry.cost for entry in entries))
        archive.check_apart(entries)
    has_variants = sum(module.manifest.split is None for module in modules) > 1
    seen = set()
    for module in modules:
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
            yield label, entry, stored


def _summary(gaps: list[str]) -> str | None:
    more = [f"and {len(gaps) - _GAPS_NAMED} more"] if len(gaps) > _GAPS_NAMED else []
    return "; ".join(gaps[:_GAPS_NAMED] + more) or None
