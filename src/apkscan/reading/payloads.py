"""Finds code that a package carries and Android does not load: DEX files, APKs and JARs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BytesIO

from apkscan.errors import LimitError, PackageError
from apkscan.reading import dex
from apkscan.reading.archive import LOCAL_MAGIC, Archive, Entry
from apkscan.reading.container import APK_MANIFEST, Module, open_nested, reserve_nested
from apkscan.reading.context import Context
from apkscan.reading.limits import MIB

_PEEK_BYTES = 512
# A larger compressed archive is judged by its name: inflating a game's data would take too long.
_LARGEST_INFLATED = 64 * MIB


def find_payloads(modules: Sequence[Module]) -> Iterator[str]:
    loaded = {(module.archive, entry.name) for module in modules for entry in module.code}
    # Its own budget: what lies in the assets must not get the package refused.
    context = Context()
    for archive, label in {module.archive: module.label for module in modules}.items():
        for name in archive.names:
            if (archive, name) not in loaded:
                # A broken entry that Android does not need is junk.
                with suppress(PackageError):
                    if _holds_code(archive, entry := archive.entry(name), context):
                        yield label + entry.label


def _holds_code(archive: Archive, entry: Entry, context: Context) -> bool:
    if entry.size < dex.HEADER_SIZE:
        return False
    start = next(archive.stream(entry, _PEEK_BYTES), b"")
    if not start.startswith(LOCAL_MAGIC):
        return dex.is_dex(start)
    with suppress(LimitError):
        if not entry.deflated or entry.size <= _LARGEST_INFLATED:
            reserve_nested(archive, [entry], context)
            names = open_nested(archive, entry, BytesIO(), context).names
            return APK_MANIFEST in names or b"classes.dex" in names
    return entry.name.lower().endswith((b".apk", b".jar"))
