"""Applies the rules to an app."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, compress

from msgspec import structs

from apkscan.android.permissions import implied_by
from apkscan.model.app import App
from apkscan.model.code import Match, Site
from apkscan.model.coverage import IN_CODE, Coverage
from apkscan.model.declaration import Severity, rank
from apkscan.model.facts import Fact, names_of
from apkscan.model.kinds import Located
from apkscan.model.result import Finding, Result
from apkscan.reading.code.search import Query, Sightings
from apkscan.rules.attribution import Owners, Sites, finding_of
from apkscan.rules.facts import Facts
from apkscan.rules.rules import Rule, always_expected_callers

_SEARCHED = ("api", "string", "class", "call")
_SHARED_FIELDS = [name for name in App.__struct_fields__ if name in Result.__struct_fields__]


class RuleSet:
    def __init__(self, rules: Sequence[Rule], severities: Mapping[str, Severity] = {}) -> None:
        """`severities` are a policy's, by id."""
        self.rules = [structs.replace(r, severity=severities.get(r.id, r.severity)) for r in rules]
        self.by_id = {rule.id: rule for rule in self.rules}
        #: The rules whose severity the policy sets.
        self.rated = frozenset(severities)
        #: The APIs that some rule names: the sensitive ones.
        self.apis = named_by(self.rules, "api")

    def query(self, app: App) -> Query:
        """What to look for in the code: only what rules that can still hold ask about."""
        facts = Facts(app, frozenset())
        possible = [
            rule
            for rule in self.rules
            if all(
                any(fact.prefix in _SEARCHED for fact in group) or facts.fitting(group)
                for group in rule.groups
            )
        ]
        pressing = [rule for rule in possible if rank(rule.severity) >= rank("medium")]
        return Query(
            apis=named_by(possible, "api"),
            strings=named_by(possible, "string"),
            classes=named_by(possible, "class"),
            calls=named_by(possible, "call"),
            matches=frozenset(match.name for match in app.matches or ()),
            located=named_by((rule for rule in possible if rule.scope == "method"), "string"),
            traced=named_by(pressing, "api"),
            # Most apps have calls there that they never use, and to prove that takes the longest.
            untraced=always_expected_callers(),
        )

    def examine(self, app: App, sightings: Sightings | None) -> Result:
        """`sightings` is None for a table's row, which has no code to search."""
        if app.implied_permissions is None and app.permissions is not None and app.target_sdk:
            implied = tuple(sorted(implied_by(app.permissions, app.target_sdk)))
            app = structs.replace(app, implied_permissions=implied)
        facts, coverage = Facts(app, self.apis), Coverage.of(app)
        apis = [one.fact.name for one in facts.fitting([Fact("api", "*")]) if one.column == "apis"]
        if sightings:
            facts.add_sightings(sightings)
            whole = IN_CODE if app.matches is None else (*IN_CODE, "code:*")
            searched = coverage.facts if sightings.facts_incomplete else whole
            coverage = structs.replace(coverage, callers=True, facts=searched)
            if sightings.facts_incomplete and app.status == "ok":
                app = structs.replace(app, status="partial", error=sightings.facts_incomplete)

        owners = Owners(app.libraries, app.package)
        findings, decided = list[Finding](), list[str]()
        for rule in self.rules:
            met = [facts.fitting(group) for group in rule.groups]
            unmet = (group for group, found in zip(rule.groups, met, strict=True) if not found)
            if facts.fitting(rule.exceptions) or any(all(map(coverage.includes, g)) for g in unmet):
                decided.append(rule.id)
            elif all(met) and all(map(coverage.includes, rule.exceptions)):
                sites = _sites(met, sightings)
                if rule.scope == "method":
                    if not sightings or sightings.callers_incomplete:
                        continue
                    met, sites = _within_methods(rule, met, sites)
                decided.append(rule.id)
                findings += [finding_of(rule, met, owners, sites, sightings)] if all(met) else []
        capabilities = {
            *(f"permission:{name}" for name in app.permissions or ()),
            *(f"intent:{name}" for name in app.intents or ()),
            *(f"api:{name}" for name in apis),
            *(f"exported:{c.kind}:{c.name}" for c in app.components or () if c.exported),
        }
        return structs.replace(
            bare_result(app),
            findings=tuple(sorted(findings, key=lambda finding: -rank(finding.severity))),
            sensitive_apis=None if app.apis is None else tuple(apis),
            capabilities=tuple(sorted(capabilities)),
            observed=structs.replace(coverage, rules=tuple(decided)),
        )

    def raising(self, result: Result) -> tuple[str, ...]:
        """The ids of its findings that raise the verdict."""
        return tuple(f.id for f in result.findings if self.by_id[f.id].raises_verdict)


def _sites(met: list[list[Located]], sightings: Sightings | None) -> Sites:
    searched, sites = sightings.sites if sightings else {}, dict[Fact, Sequence[Site]]()
    for fact, _, record in chain(*met):
        if fact in searched:
            sites[fact] = searched[fact]
        elif isinstance(record, Match):
            sites[fact] = record.sites
    return sites


def _within_methods(
    rule: Rule, met: list[list[Located]], sites: Sites
) -> tuple[list[list[Located]], Sites]:
    """Only the facts and sites of the methods that meet each group about code."""
    in_code = [group in rule.groups_in_code for group in rule.groups]
    methods = (
        {(site.class_name, site.method) for one in found for site in sites.get(one.fact, ())}
        for found in compress(met, in_code)
    )
    shared = set.intersection(*methods)
    sites = {f: [s for s in sites[f] if (s.class_name, s.method) in shared] for f in sites}
    return [
        [one for one in found if sites.get(one.fact) or not is_code]
        for found, is_code in zip(met, in_code, strict=True)
    ], sites


def bare_result(app: App) -> Result:
    """What was read, before any rule or model."""
    return Result(**{name: getattr(app, name) for name in _SHARED_FIELDS})


def named_by(rules: Iterable[Rule], prefix: str) -> frozenset[str]:
    return frozenset(name for rule in rules for name in names_of(rule.facts(), prefix))
