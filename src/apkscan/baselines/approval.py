"""Puts approved builds into a baseline's entries, and leaves the other entries as they are."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from apkscan.baselines.comparison import compared
from apkscan.baselines.entry import (
    COMPARED,
    EARLIER_SIGNER,
    HIDDEN_LIBRARY,
    UNSIGNED,
    Entry,
    entry_of,
)
from apkscan.baselines.lookup import named, own_entry, serving
from apkscan.baselines.novelty import follows_from_permissions
from apkscan.baselines.variants import STAGES, are_releases_of_one, variants_of
from apkscan.errors import UsageError
from apkscan.model.facts import Fact
from apkscan.model.result import Result, Source
from apkscan.rules.matching import RuleSet


class Approval(NamedTuple):
    result: Result
    entry: Entry
    #: The entry whose place it takes.
    replaced: Entry | None


def approvals(
    results: Mapping[str, Sequence[Result]], entries: Sequence[Entry], rules: RuleSet
) -> Iterator[Approval]:
    """`results` are by the variant that the user named for them, if any."""
    builds = defaultdict[str | None, list[tuple[Result, str]]](list)
    earlier = defaultdict[str | None, list[Entry]](list)
    for variant, listed in results.items():
        for result in (result for result in listed if result.observed):
            builds[result.package].append((result, variant))
    for entry in entries:
        earlier[entry.package].append(entry)
    for package, group in builds.items():
        yield from _of_one_app(group, named(earlier[package]), rules)


def _of_one_app(
    group: Sequence[tuple[Result, str]], earlier: Sequence[Entry], rules: RuleSet
) -> Iterator[Approval]:
    results = [result for result, _ in group]
    builds = [structs.replace(entry_of(result), variant=variant) for result, variant in group]
    by_variant = {entry.variant: entry for entry in earlier}
    owned = [own.variant if (own := own_entry(earlier, build)) else "" for build in builds]
    # Of two builds that both fit one entry, neither is known to be its successor.
    claims, fresh = Counter(owned), variants_of(builds, by_variant)
    names = [
        build.variant or (o if o and claims[o] == 1 else f)
        for build, o, f in zip(builds, owned, fresh, strict=True)
    ]
    if len(set(names)) < len(names):
        twins = [r.path for r, name in zip(results, names, strict=True) if names.count(name) > 1]
        raise UsageError(
            f"{twins[0]} and {twins[1]} would be one variant; approve each with its own --variant"
        )
    for result, build, name in zip(results, builds, names, strict=True):
        replaced = by_variant.get(name)
        entry = structs.replace(build, variant=name, sources=_worth_storing(result, rules))
        if old := replaced or serving(earlier, build).entry:
            changes = compared(result, build, old, rules).changes
            assert changes
            inherited = old if replaced else _for_another_variant(old)
            entry = _remembering(entry, inherited.for_comparing(result), changes.hidden_libraries)
        if UNSIGNED in entry.facts and not entry.names("signer"):
            entry = structs.replace(entry, facts=entry.facts | _signers_of_twins(build, builds))
        yield Approval(result, entry, replaced)


def _signers_of_twins(unsigned: Entry, builds: Sequence[Entry]) -> set[Fact]:
    """Gradle leaves `app-release-unsigned.apk` beside the build that is then signed."""
    twins = (build for build in builds if are_releases_of_one(build.path, unsigned.path))
    return {fact for twin in twins for fact in twin.facts if fact.prefix == "signer"}


def _for_another_variant(old: Entry) -> Entry:
    """It inherits no leave to go unsigned, and no key but a release's."""
    stages = STAGES.intersection(re.split("[-/.]", old.variant)) - {"release"}
    is_release = not stages and "debug-certificate" not in old.sources
    dropped = () if is_release else ("signer", EARLIER_SIGNER)
    facts = (fact for fact in old.facts - {UNSIGNED} if fact.prefix not in dropped)
    return structs.replace(old, facts=frozenset(facts))


def _worth_storing(result: Result, rules: RuleSet) -> dict[str, tuple[Source, ...]]:
    """So that a new permission is one new line, and two if it brings a high finding."""
    return {
        finding.id: finding.sources
        for finding in result.findings
        if finding.severity == "high"
        or not ((rule := rules.by_id.get(finding.id)) and follows_from_permissions(rule))
    }


def _remembering(new: Entry, old: Entry, hidden: Sequence[str]) -> Entry:
    """With what the old entry knows and this build can't show."""
    unread = {*old.coverage.kinds} - {*new.coverage.kinds}
    unshown = unread | ({"signers"} if UNSIGNED in new.facts else set())
    facts = {fact for fact in old.facts if COMPARED.get(fact.prefix) in unshown or fact == UNSIGNED}
    facts |= {fact for fact in old.facts if fact.prefix == EARLIER_SIGNER and "signers" in unshown}
    facts |= {Fact(HIDDEN_LIBRARY, name) for name in hidden}
    sources = dict(new.sources)
    for rule in sources.keys() & old.sources.keys():
        # Their packages are now counted among the obfuscated ones.
        kept = (structs.replace(s, packages=0) for s in old.sources[rule] if s.library in hidden)
        sources[rule] += tuple(kept)
    kinds = (*new.coverage.kinds, *sorted(unread.intersection(COMPARED.values())))
    coverage = structs.replace(new.coverage, kinds=kinds)
    return structs.replace(new, facts=new.facts | facts, sources=sources, coverage=coverage)
