"""Finds code that a package carries and Android does not load: DEX files, APKs and JARs."""

from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from typing import NamedTuple

from apkscan.errors import LimitError, PackageError
from apkscan.reading import dex, limits
from apkscan.reading.archive import LOCAL_MAGIC, Archive, Entry
from apkscan.reading.container import APK_MANIFEST, Module, open_nested
from apkscan.reading.context import Context
from apkscan.reading.limits import Budget

_PEEK_BYTES = 512
_PEEK_STORED_BYTES = 4096
# Of a stored archive only the directory is read, which is seldom larger than this.
_STORED_COST = 8 * limits.MIB


class Payloads(NamedTuple):
    code: list[str]
    #: Entries that may hold code, and would take too long to look into.
    unopened: list[str]


def find_payloads(modules: Sequence[Module]) -> Payloads:
    loaded = {(module.archive, entry.name) for module in modules for entry in module.code}
    # Its own budget: what lies in the assets must not get the package refused.
    found, budget = Payloads([], []), Budget()
    for archive, label in {module.archive: module.label for module in modules}.items():
        for name in archive.names:
            if (archive, name) in loaded:
                continue
            # A broken entry that Android does not need is junk.
            with suppress(PackageError):
                entry = archive.entry(name)
                try:
                    if _holds_code(archive, entry, budget):
                        found.code.append(label + entry.label)
                except LimitError:
                    found.unopened.append(label + entry.label)
    return found


def _holds_code(archive: Archive, entry: Entry, budget: Budget) -> bool:
    if entry.size < dex.HEADER_SIZE:
        return False
    start = _start_of(archive, entry)
    if not start.startswith(LOCAL_MAGIC):
        return dex.is_dex(start)
    cost = entry.cost if entry.deflated else min(entry.cost, _STORED_COST)
    limits.PAYLOAD_BYTES.check(cost)
    budget.spend(limits.ALL_PAYLOAD_BYTES, cost)
    names = open_nested(archive, entry, BytesIO(), Context()).names
    return APK_MANIFEST in names or b"classes.dex" in names


def _start_of(archive: Archive, entry: Entry) -> bytes:
    """Its first bytes. A deflate stream can run on without giving any, so it is cut short."""
    start = b""
    cut = entry._replace(compressed_size=min(entry.compressed_size, _PEEK_STORED_BYTES))
    for piece in archive.stream(cut, _PEEK_BYTES, whole=False):
        if len(start := start + piece) >= dex.MAGIC_SIZE:
            return start
    if cut != entry:
        raise LimitError("it does not begin within the bytes that are looked at")
    return start
