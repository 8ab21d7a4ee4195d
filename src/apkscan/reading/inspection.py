"""Gathers what `classify` reads beyond the features, while the package is open."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from apkscan.errors import PackageError
from apkscan.reading import limits
from apkscan.reading.app import Caller, Inspection
from apkscan.reading.archive import Archive
from apkscan.reading.call_sites import call_sites
from apkscan.reading.container import Module, reserve_nested
from apkscan.reading.context import parsing
from apkscan.reading.dex import Dex, Integers
from apkscan.reading.limits import Budget
from apkscan.reading.manifest import Manifest
from apkscan.reading.mapping import BUNDLE_MAPPING, restore_names
from apkscan.reading.payloads import find_payloads
from apkscan.reading.signers import read_signers


class Wanted(NamedTuple):
    """The APIs whose callers to find, and the strings to look for."""

    apis: Collection[str]
    strings: Collection[str]


class Probe(NamedTuple):
    """Asks for an inspection. What is worth finding in the code depends on the manifest.

    With no `wanted`, only the signers are read.
    """

    wanted: Callable[[Manifest], Wanted] | None
    mapping: Path | None = None


class Inspector:
    """Nothing here changes an app's status, so a file and its table row get the same verdict."""

    def __init__(self, probe: Probe, manifest: Manifest) -> None:
        self._probe = probe
        self._wanted = probe.wanted(manifest) if probe.wanted else Wanted((), ())
        self._budget = Budget()
        self._callers = defaultdict[str, set[Caller]](set)
        self._strings: set[str] = set()

    def visit(self, dex: Dex, method_ids: Integers, apis: list[str]) -> None:
        wanted = self._wanted.apis
        targets = {int(method_ids[at]): api for at, api in enumerate(apis) if api in wanted}
        dex.budget = self._budget
        with suppress(PackageError), parsing("DEX"):
            self._strings.update(filter(dex.has_string, self._wanted.strings))
            for target, caller in call_sites(dex, list(targets)) if targets else ():
                self._callers[targets[target]].add(caller)

    def finish(self, archive: Archive, modules: Sequence[Module]) -> Inspection:
        restored = {}
        if self._callers:
            with suppress(PackageError):
                callers = set[Caller]().union(*self._callers.values())
                restored = restore_names(callers, self._mapping_text(archive))
        payloads = find_payloads(modules if self._probe.wanted else [])
        return Inspection(
            signers=read_signers(modules[0].archive),
            payloads=tuple(sorted(payloads.code)),
            unopened=tuple(sorted(payloads.unopened)),
            callers={
                api: tuple(sorted({name for c in callers for name in restored.get(c, [c])}))
                for api, callers in self._callers.items()
            },
            strings=tuple(sorted(self._strings)),
        )

    def _mapping_text(self, archive: Archive) -> Iterator[bytes]:
        if self._probe.mapping:
            with self._probe.mapping.open("rb") as file:
                yield from iter(lambda: file.read(limits.MIB), b"")
        elif BUNDLE_MAPPING in archive.names:
            entry = archive.entry(BUNDLE_MAPPING)
            limits.MAPPING_BYTES.check(entry.cost)
            reserve_nested(archive, [entry], self._budget)
            yield from archive.stream(entry)
