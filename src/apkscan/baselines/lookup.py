"""Finds the entry of a baseline that a build is compared with."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import dropwhile
from typing import NamedTuple

from msgspec import structs

from apkscan.baselines.entry import Entry
from apkscan.baselines.variants import (
    STAGES,
    are_releases_of_one,
    closeness,
    closeness_but_for_numbers,
    names_for,
    plain_variant,
    variant_of,
    variants_of,
)
from apkscan.errors import UsageError
from apkscan.model.result import BaselineKind, Result


class Match(NamedTuple):
    """The entry that serves a build; or none, and what the baseline has of that app."""

    entry: Entry | None
    note: str = ""
    rivals: Sequence[str] = ()


class Baseline:
    def __init__(
        self,
        source: str,
        kind: BaselineKind,
        entries: Sequence[Entry],
        unread: Iterable[Result] = (),
        is_folder: bool = False,
    ) -> None:
        """`unread` are the builds that it lists and could not read."""
        self._unread, self._is_folder = list(unread), is_folder
        if not entries and kind != "file":
            causes = (result.error for result in self._unread if result.error)
            cause = next(causes, "it lists no app with its findings")
            raise UsageError(f"{source}: not usable as a baseline: {cause}")
        self.source, self.kind, self.entries = source, kind, entries
        self._by_package = defaultdict[str | None, list[Entry]](list)
        self._by_stem = defaultdict[tuple[str, ...], list[str]](list)
        self._by_parent = defaultdict[str, list[str]](list)
        for entry in entries:
            self._by_package[entry.package].append(entry)
        for package in filter(None, self._by_package):
            self._by_stem[_stem(package)].append(package)
            for parent in _parents(package):
                self._by_parent[parent].append(package)

    def match(self, build: Entry) -> Match:
        """`build.variant` is what the user named, if anything."""
        entries = self._by_package.get(build.package) or self._of_relatives(build)
        copies = [entry for entry in entries if entry.is_file_of(build)]
        others = [entry for entry in entries if not entry.is_file_of(build)]
        if not self._is_folder:
            if copies and not _likely_entry(named(entries), build):
                return Match(copies[0])
            others = entries
        # A folder of releases may hold a copy of the new one already. Then the one before counts.
        elif copies and not _has_another_release(copies[0], entries, build):
            return Match(copies[0], "the very same file")
        else:
            earlier = [entry for entry in others if not _is_later(entry, build)]
            find = own_entry if own_entry(named(others), build) else _likely_entry
            others = earlier if find(named(earlier), build) else others
        match = serving(named(others), build)
        stands_in = match.entry and match.entry.variant and match.note
        if build.variant and stands_in and self.kind == "file":
            return Match(None, rivals=[entry.variant for entry in others])
        if match.entry and (unread := self._unread_rivals(match.entry, build)):
            return Match(None, rivals=[match.entry.variant, *unread])
        is_named_by_user = self.kind == "package" and not self._is_folder
        return Match(match.entry) if match.entry and is_named_by_user else match

    def _unread_rivals(self, entry: Entry, build: Entry) -> list[str]:
        def likeness(path: str) -> int:
            return len({*names_for(path)} & {*names_for(build.path)})

        rivals = (r.path for r in self._unread if likeness(r.path) >= likeness(entry.path))
        return [f"{path}, which was not read" for path in rivals]

    def _of_relatives(self, build: Entry) -> list[Entry]:
        """The entries of the same app under another suffix; of several, the one that it extends."""
        package = build.package or ""
        stages = self._by_stem.get(_stem(package), ())
        entries = [entry for other in stages for entry in self._by_package[other]]
        # Any other suffix counts only between apps that share classes of their own.
        entries = entries or [
            entry
            for other in (*_parents(package), *self._by_parent.get(package, ()))
            for entry in self._by_package.get(other, ())
            if _own_classes(build, shorter := min(package, other, key=len))
            & _own_classes(entry, shorter)
        ]
        extended = ([e for e in entries if e.package == parent] for parent in _parents(package))
        return next(filter(None, extended), entries)


def named(entries: Sequence[Entry]) -> list[Entry]:
    """With a variant for each that has only its path."""
    builds = [entry for entry in entries if entry.path and not entry.variant]
    pairs = zip(builds, variants_of(builds), strict=True)
    kept = [entry for entry in entries if entry.variant or not entry.path]
    return [*kept, *(structs.replace(entry, variant=variant) for entry, variant in pairs)]


def own_entry(entries: Sequence[Entry], build: Entry) -> Entry | None:
    if build.variant:
        return _best(entries, lambda entry: (entry.variant == build.variant,))
    return _best(entries, lambda entry: (closeness(entry.variant, build),))


def _likely_entry(entries: Sequence[Entry], build: Entry) -> Entry | None:
    return own_entry(entries, build) or _differing_in_numbers(entries, build)


def _differing_in_numbers(entries: Sequence[Entry], build: Entry) -> Entry | None:
    """The latest such entry, since the numbers may count builds. A named variant has none."""

    def rank(entry: Entry) -> tuple[int, ...]:
        fit = closeness_but_for_numbers(entry.variant, build.path)
        # A `*` is from format 1, where it fitted any number in just that place.
        return (
            fit,
            entry.version_code or 0,
            not _may_be_earlier_release(entry),
            "*" in entry.variant,
        )

    return None if build.variant else _best(entries, rank)


def _best(entries: Sequence[Entry], rank: Callable[[Entry], tuple[int, ...]]) -> Entry | None:
    """The one entry that ranks highest. One whose rank starts with 0 does not fit at all."""
    ranks = list(map(rank, entries))
    best = max(ranks, default=(0,))
    return entries[ranks.index(best)] if best[0] and ranks.count(best) == 1 else None


def _may_be_earlier_release(entry: Entry) -> bool:
    """Earlier releases of a variant go by their whole file names."""
    return "." in entry.variant


def serving(entries: Sequence[Entry], build: Entry) -> Match:
    """The build's own entry; else one that serves any build."""
    if own := own_entry(entries, build):
        return Match(own)
    wanted = build.variant or plain_variant(build)
    if likely := _differing_in_numbers(entries, build):
        which = f"the variant {likely.variant}, which differs in a number"
        return Match(likely, f"{which}, as there is no entry for {wanted}")
    variants = {entry.variant for entry in entries}
    latest = [
        entry
        for entry in entries
        if "/" in entry.variant
        or not _may_be_earlier_release(entry)
        or variant_of(entry.variant) not in variants - {entry.variant}
    ]
    general = [entry for entry in entries if not entry.variant] or latest
    if len(general) != 1:
        return Match(None, rivals=[entry.variant or entry.package or "" for entry in entries])
    (entry,) = general
    which = (
        f"the app's only variant, {entry.variant}" if entry.variant else "an entry of no variant"
    )
    return Match(entry, f"{which}, as there is no entry for {wanted}")


def _is_later(entry: Entry, other: Entry) -> bool:
    return (entry.version_code or 0) > (other.version_code or 0)


def _has_another_release(copy: Entry, entries: Sequence[Entry], build: Entry) -> bool:
    others = [entry for entry in entries if not entry.is_file_of(copy)]
    own = _likely_entry(named(entries), build)
    return bool(own and not own.is_file_of(copy)) or any(
        are_releases_of_one(entry.path, copy.path) for entry in others
    )


def _stem(package: str) -> tuple[str, ...]:
    return tuple(dropwhile(STAGES.__contains__, reversed(package.split("."))))


def _parents(package: str) -> list[str]:
    """The names that it extends, the longest first."""
    return [package[: dot.start()] for dot in re.finditer(r"\.", package)][::-1]


def _own_classes(entry: Entry, package: str) -> set[str]:
    classes = (fact.halves[1] for fact in entry.facts if fact.prefix in ("component", "exported"))
    return {name for name in classes if name.startswith(f"{package}.")}
