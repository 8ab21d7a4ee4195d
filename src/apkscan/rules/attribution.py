"""Attributes a finding to the libraries that have it, and words its evidence."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from msgspec import structs

from apkscan.model.app import NOT_LIBRARIES, OWN_CODE, RENAMED_CODE, UNTRACED_CODE
from apkscan.model.code import Site
from apkscan.model.declaration import Severity, rank
from apkscan.model.facts import Fact, names_of
from apkscan.model.kinds import Located
from apkscan.model.records import Component, Library
from apkscan.model.result import CallerGroup, Evidence, Finding, Source
from apkscan.reading.code.search import Sightings
from apkscan.reading.libraries.ownership import Unowned, owner
from apkscan.rules.rules import Rule

#: The places that have each fact, where they are known.
Sites = Mapping[Fact, Sequence[Site]]
_MOST_LISTED, _MOST_SITES = 10, 25
_STAND_INS = {Unowned.APP: OWN_CODE, Unowned.OBFUSCATED: RENAMED_CODE}


class Owners:
    """Says whose each class of one app is."""

    def __init__(self, libraries: Iterable[Library] | None, package: str | None) -> None:
        self._package = package
        self._by_prefix = {p: library for library in libraries or () for p in library.packages}

    def __call__(self, class_name: str) -> str:
        parts = class_name.split(".")
        starts = (".".join(parts[:end]) for end in range(1, len(parts)))
        near = [self._by_prefix[start] for start in starts if start in self._by_prefix]
        found = owner(class_name, near, self._package)
        return _STAND_INS[found] if isinstance(found, Unowned) else found.id

    def grouped(self, classes: Iterable[str]) -> dict[str, set[str]]:
        by_owner = defaultdict[str, set[str]](set)
        for name in classes:
            by_owner[self(name)].add(name)
        return by_owner


def source_of(library: str, severity: Severity, in_code: Collection[str]) -> Source:
    packages = len({name.rpartition(".")[0] for name in in_code})
    classes = len(in_code) if library == RENAMED_CODE else 0
    return Source(library=library, severity=severity, packages=packages, classes=classes)


def finding_of(
    rule: Rule,
    met: Sequence[list[Located]],
    owners: Owners,
    sites: Sites,
    sightings: Sightings | None,
) -> Finding:
    """`met` has what fits each of the rule's groups. A table's row has no `sightings`."""
    shown = list(chain(*met))
    facts = dict(_evidence(shown))
    groups = {
        fact: _by_package(fact.name, sites[fact], owners)
        for fact in facts
        if fact.prefix == "api" and fact in sites
    }
    if rule.each:
        subjects = {one.record.key if one.record else one.fact.name for one in shown}
        sources = [Source(subject=name, severity=rule.severity) for name in sorted(subjects)]
    else:
        sources = list(_sources(rule, met, owners, sites, sightings))
    sources = sources or [Source(severity=rule.severity)]
    placed = _placed(sites, owners, sources)
    lines = (_lines(facts[fact], groups.get(fact), placed) for fact in facts)
    return Finding(
        id=rule.id,
        severity=max((source.severity for source in sources), key=rank),
        title=rule.title,
        advice=rule.advice,
        attack=rule.attack,
        cwe=rule.cwe,
        masvs=rule.masvs,
        evidence=tuple(chain(*lines)),
        facts=tuple(facts.values()),
        callers=tuple(group for listed in groups.values() for group in listed),
        sites=tuple(placed),
        sources=tuple(sources),
    )


def _sources(
    rule: Rule,
    met: Sequence[list[Located]],
    owners: Owners,
    sites: Sites,
    sightings: Sightings | None,
) -> Iterator[Source]:
    shown = list(chain(*met))
    components = {one.record.name for one in shown if isinstance(one.record, Component)}
    facts, every = [one.fact for one in shown], list(chain(*sites.values()))
    is_traced = True
    if sightings and (apis := [fact for fact in facts if fact.prefix == "api"]):
        is_traced = not sightings.callers_incomplete and all(map(sites.get, apis))
    # Callers excuse a finding only if it would not hold without their calls.
    calls = ("api", "call") if rule.cwe else ("api", "call", "code")
    rests_on_calls = any(all(one.fact.prefix in calls for one in group) for group in met)
    unreached = {site.class_name for site in every}
    unreached -= {site.class_name for site in every if site.reach != "unreached"}

    def severity(library: str, classes: set[str]) -> Severity:
        is_expected = rests_on_calls and all(c.startswith(rule.expected_callers) for c in classes)
        is_dormant = rule.cwe and library not in NOT_LIBRARIES and classes <= unreached
        is_excused = is_traced and (is_expected or is_dormant) and not rule.raises_verdict
        return "info" if is_excused else rule.severity

    renamed = {site.class_name: site.renamed for site in every if site.renamed}
    in_code = {*(site.class_name for site in every), *names_of(facts, "class")}
    by_owner = owners.grouped(components | in_code)
    for library, classes in sorted(by_owner.items()):
        source = source_of(library, severity(library, classes), own := classes & in_code)
        unmapped = {owners(renamed.get(name, name)) for name in own} if renamed else {}
        yield structs.replace(
            source, restored=library != RENAMED_CODE and unmapped == {RENAMED_CODE}
        )
    named = {one.record.id for one in shown if isinstance(one.record, Library)}
    for library in sorted(named - by_owner.keys()):
        yield Source(library=library, severity=rule.severity)
    if not is_traced:
        yield Source(library=UNTRACED_CODE, severity=rule.severity)


def _placed(sites: Sites, owners: Owners, sources: Iterable[Source]) -> list[Site]:
    by_library = defaultdict[str, list[Site]](list)
    for fact, listed in sites.items():
        for site in listed:
            library = owners(site.class_name)
            by_library[library].append(structs.replace(site, fact=str(fact), library=library))
    ranks = {source.library: rank(source.severity) for source in sources}
    return [
        site
        for library in sorted(by_library, key=lambda x: (-ranks.get(x, 0), x != OWN_CODE, x))
        for site in sorted(by_library[library], key=lambda s: not s.path)[:_MOST_SITES]
    ]


def _evidence(shown: Iterable[Located]) -> Iterator[tuple[Fact, Evidence]]:
    places: dict[Fact, tuple[str, set[str]]] = {}
    for fact, column, record in shown:
        _, names = places.setdefault(fact, (column, set()))
        if record:
            is_own_name = fact.name == record.key
            names.update(getattr(record, "found_in", ()) if is_own_name else [record.key])
    for fact, (column, names) in places.items():
        yield fact, Evidence(str(fact), column, tuple(sorted(names)[:_MOST_LISTED]), len(names))


def _by_package(api: str, callers: Iterable[Site], owners: Owners) -> list[CallerGroup]:
    methods = defaultdict[tuple[str, str], set[str]](set)
    for caller in callers:
        package, _, name = caller.class_name.rpartition(".")
        methods[package or "(no package)", owners(caller.class_name)].add(f"{name}.{caller.method}")
    return [
        CallerGroup(api, package, tuple(sorted(names)[:_MOST_LISTED]), len(names), library)
        for (package, library), names in sorted(methods.items())
    ]


def _lines(fact: Evidence, groups: list[CallerGroup] | None, sites: list[Site]) -> list[str]:
    if groups:
        return [
            f"{fact.fact} called from {g.package}: {_listed(g.methods, g.count)}" for g in groups
        ]
    if places := [str(site) for site in sites if site.fact == fact.fact]:
        return [f"{fact.fact} in {place}" for place in places]
    return [f"{fact.fact}: {_listed(fact.shown_by, fact.count)}" if fact.count else fact.fact]


def _listed(names: Sequence[str], count: int) -> str:
    return ", ".join(names) + (f" and {count - len(names)} more" if count > len(names) else "")
