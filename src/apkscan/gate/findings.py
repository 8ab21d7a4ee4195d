"""Applies the rules to an app: its findings, and the capabilities that a baseline compares."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain

from apkscan.gate.result import SEVERITIES, CallerGroup, Finding, Result
from apkscan.gate.rules import Rule
from apkscan.reading.app import App, Caller, Component
from apkscan.reading.inspection import Wanted
from apkscan.reading.manifest import Manifest

#: Each fact that an app has, with what shows it, such as the names of components or entries.
Facts = dict[str, list[str]]

_MANIFEST_KINDS = ("permission:", "intent:", "service:", "receiver:", "priority:")
_CODE_SUFFIXES = (".dex", ".apk", ".jar", ".zip")
_DEBUG_SUBJECT = "Common Name: Android Debug"
_MOST_LISTED = 10


class RuleSet:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = sorted(rules, key=lambda rule: -SEVERITIES.index(rule.severity))
        #: The APIs that some rule names: the sensitive ones.
        self.apis = _names(rules, "api:")
        # For each rule, the groups that the manifest alone decides, and what it asks of the code.
        self._in_code = [
            (
                [
                    group
                    for group in rule.needs
                    if all(f.startswith(_MANIFEST_KINDS) for f in group)
                ],
                Wanted(_names([rule], "api:"), _names([rule], "string:")),
            )
            for rule in rules
        ]

    def wanted(self, manifest: Manifest) -> Wanted:
        """What to look for in the code: only what rules that can still hold ask about."""
        facts = _manifest_facts(manifest.permissions, manifest.intents, manifest.components)
        possible = [
            wanted
            for groups, wanted in self._in_code
            if not any(facts.keys().isdisjoint(group) for group in groups)
        ]
        apis = {api for wanted in possible for api in wanted.apis}
        return Wanted(apis, {text for wanted in possible for text in wanted.strings})

    def examine(self, app: App) -> tuple[tuple[Finding, ...], tuple[str, ...]]:
        """The app's findings, most severe first, and its capabilities."""
        facts = _manifest_facts(app.permissions, app.intents, app.components)
        facts |= {f"api:{api}": [] for api in self.apis.intersection(app.apis)}
        facts |= {f"anomaly:{anomaly}": [] for anomaly in app.anomalies}
        for fact, shown_by in _inspected_facts(app):
            facts.setdefault(fact, []).extend(shown_by)
        callers = app.inspection.callers if app.inspection else {}
        findings = [
            _finding(rule, facts, callers)
            for rule in self.rules
            if not any(facts.keys().isdisjoint(group) for group in rule.needs)
            and facts.keys().isdisjoint(rule.unless)
        ]
        findings.sort(key=lambda finding: -SEVERITIES.index(finding.severity))
        features = [fact for fact in facts if fact.startswith(("permission:", "intent:", "api:"))]
        exported = {f"exported:{c.kind}:{c.name}" for c in app.components if c.exported}
        return tuple(findings), tuple(sorted([*features, *exported]))


def unscored_result(app: App, rules: RuleSet | None) -> Result:
    findings, capabilities = rules.examine(app) if rules and app.status != "error" else ((), None)
    return Result(
        path=app.path,
        sha256=app.sha256,
        status=app.status,
        error=app.error,
        package=app.package,
        version_code=app.version_code,
        version_name=app.version_name,
        findings=findings,
        anomalies=app.anomalies,
        signers=app.inspection.signers if app.inspection else None,
        capabilities=capabilities,
    )


def _names(rules: Iterable[Rule], kind: str) -> frozenset[str]:
    facts = (fact for rule in rules for fact in chain(*rule.needs, rule.unless))
    return frozenset(fact.removeprefix(kind) for fact in facts if fact.startswith(kind))


def _manifest_facts(
    permissions: Iterable[str], intents: Iterable[str], components: Iterable[Component]
) -> Facts:
    facts: Facts = {f"permission:{name}": [] for name in permissions}
    facts |= {f"intent:{name}": [] for name in intents}
    for component in components:
        if component.permission:
            facts.setdefault(f"{component.kind}:{component.permission}", []).append(component.name)
        for action in component.priority_actions:
            facts.setdefault(f"priority:{action}", []).append(component.name)
    return facts


def _inspected_facts(app: App) -> Iterator[tuple[str, list[str]]]:
    if app.debuggable:
        yield "trait:debuggable", []
    if app.inspection:
        for text in app.inspection.strings:
            yield f"string:{text}", []
        for signer in app.inspection.signers:
            if _DEBUG_SUBJECT in signer.subject:
                yield "trait:debug-certificate", []
        for entry in app.inspection.unopened:
            yield "trait:unopened-archive", [entry]
        for entry in app.inspection.payloads:
            named_as_code = entry.lower().endswith(_CODE_SUFFIXES)
            yield "trait:embedded-code" if named_as_code else "trait:disguised-code", [entry]


def _finding(rule: Rule, facts: Facts, callers: dict[str, tuple[Caller, ...]]) -> Finding:
    evidence, groups, classes = [], list[CallerGroup](), list[str]()
    for fact in dict.fromkeys(fact for fact in chain(*rule.needs) if fact in facts):
        shown_by = facts[fact]
        if fact.startswith("api:") and (calling := callers.get(api := fact.removeprefix("api:"))):
            classes += [caller.class_name for caller in calling]
            by_package = _by_package(api, calling)
            groups += by_package
            evidence += [
                f"{fact} called from {g.package}: {_listed(g.methods, g.count)}" for g in by_package
            ]
        else:
            evidence.append(f"{fact}: {_listed(shown_by, len(shown_by))}" if shown_by else fact)
    expected = bool(classes) and all(name.startswith(rule.expected_callers) for name in classes)
    return Finding(
        id=rule.id,
        severity="info" if expected else rule.severity,
        title=rule.title,
        advice=rule.advice,
        attack=rule.attack,
        evidence=tuple(evidence),
        callers=tuple(groups),
    )


def _by_package(api: str, callers: Collection[Caller]) -> list[CallerGroup]:
    methods = defaultdict[str, set[str]](set)
    for caller in callers:
        package, _, name = caller.class_name.rpartition(".")
        methods[package or "(no package)"].add(f"{name}.{caller.method}")
    return [
        CallerGroup(api, package, tuple(sorted(names)[:_MOST_LISTED]), len(names))
        for package, names in sorted(methods.items())
    ]


def _listed(names: Sequence[str], count: int) -> str:
    more = f" and {count - _MOST_LISTED} more" if count > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more
