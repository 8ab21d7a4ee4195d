"""Applies a policy to a result: its violations, what is accepted, and the outcome."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from msgspec import structs

from apkscan.baselines.entry import entry_of
from apkscan.model.checks import CHECKS
from apkscan.model.declaration import Severity, rank
from apkscan.model.result import Change, Finding, Outcome, Result, Unchecked, Violation
from apkscan.policy import constraints, store
from apkscan.policy.accepts import Settler, with_acceptances, with_findings
from apkscan.policy.file import Accept, Level, Policy
from apkscan.policy.violations import of_change, of_finding, violation
from apkscan.rules.matching import RuleSet
from apkscan.rules.rules import is_shipped

_ORDER = {check: place for place, check in enumerate(CHECKS)}
# Findings follow the checks that always run.
_PLACE_OF_FINDINGS = _ORDER["invalid-signature"]
_NO_RULES = Unchecked("findings are off, so only the verdict and signature count", ("rules",))
_NOT_RECORDED = "this input does not record what they need"


@dataclass(frozen=True)
class Judge:
    policy: Policy
    rules: RuleSet
    #: False for `--fail-on never`, under which only what was not read stops an app.
    is_on: bool = True
    today: date = field(default_factory=date.today)
    #: The accepts that have named something so far.
    used: set[Accept] = field(default_factory=set)

    def judged(self, result: Result) -> Result:
        if changes := result.changes:
            items = tuple(sorted(map(self._rated, changes.items), key=_urgency))
            result = structs.replace(result, changes=structs.replace(changes, items=items))
        settle = Settler(self.policy.accept, result.package, self.today, self.used)
        findings, violations = [], list[Violation]()
        for finding in result.findings:
            of_sources = list(map(settle, of_finding(finding, result)))
            findings.append(with_acceptances(finding, of_sources))
            violations += self._failing(finding, of_sources, result)
        if self.is_on:
            violations += with_findings(map(settle, self._breaches(result)), findings)
        listed = {(found.id, found.subject) for found in violations}
        for found in self._named_by_accepts(result, settle) if self.policy.accept else ():
            if (found.id, found.subject) not in listed:
                listed.add((found.id, found.subject))
                violations.append(found)
        violations += map(settle, _gaps(result))
        violations.sort(key=lambda found: _ORDER.get(found.id, _PLACE_OF_FINDINGS))
        return structs.replace(
            result,
            findings=tuple(findings),
            violations=tuple(violations),
            unchecked=tuple(self._unchecked(result)),
            gate=_outcome(violations, result),
            store=store.notes(result, name)
            if result.observed and (name := self.policy.store)
            else None,
        )

    def unused_accepts(self) -> tuple[dict[str, str], ...]:
        return tuple(e.narrowing_keys() for e in self.policy.accept if e not in self.used)

    def _rated(self, change: Change) -> Change:
        if not (check := CHECKS.get(change.check or "")):
            return change
        return structs.replace(
            change, importance=self.policy.severity.get(check.id, check.severity)
        )

    def _failing(
        self, finding: Finding, of_sources: list[Violation], result: Result
    ) -> Iterator[Violation]:
        for source, found in zip(finding.sources, of_sources, strict=True) if self.is_on else ():
            is_new = source.new or result.changes is None
            if found.expired or _reaches(source.severity, self.policy.fail_on_findings):
                yield found
            elif is_new and _reaches(source.severity, self.policy.fail_on_new_findings):
                yield structs.replace(found, approvable=True)

    def _breaches(self, result: Result) -> Iterator[Violation]:
        policy = self.policy
        if policy.fail_on != "never" and result.verdict in ("malicious", policy.fail_on):
            yield _of_verdict(result)
        if result.signature == "invalid":
            yield violation("invalid-signature", None, result.signature_problem or "")
        if result.status == "error":
            return
        yield from constraints.breaches(result, policy)
        if policy.store:
            yield from store.refusals(result, self.today)
        for change in result.changes.items if result.changes else ():
            if self._fails(change, result):
                yield of_change(change, result)
        for rule in self._undecided(result):
            if rule in policy.severity or not is_shipped(self.rules.by_id[rule]):
                yield constraints.not_run(rule, "this input does not record what it needs")
        if policy.fail_on_signer_change and (cause := _why_signers_were_not_compared(result)):
            yield constraints.not_run("fail_on_signer_change", cause)

    def _fails(self, change: Change, result: Result) -> bool:
        policy = self.policy
        if change.kind == "signer" and policy.fail_on_signer_change is not None:
            return policy.fail_on_signer_change
        return (
            change.check in CHECKS
            and _reaches(change.importance, policy.fail_on_changes)
            and not constraints.is_allowed(policy, change.kind, change.name, result)
        )

    def _named_by_accepts(self, result: Result, settle: Settler) -> Iterator[Violation]:
        """What may stop nothing by itself, but shows as accepted, or fails once that has lapsed."""
        items = result.changes.items if result.changes else ()
        shown = [of_change(change, result) for change in items if change.check in CHECKS]
        shown += [_of_verdict(result)] if result.verdict in ("suspicious", "malicious") else []
        yield from (found for found in map(settle, shown) if found.accepted)
        for found in map(settle, (*shown, *_as_changes(result))):
            if found.expired and self.is_on:
                yield found

    def _undecided(self, result: Result) -> list[str]:
        """The rules that could fail the gate, and could not be applied."""
        decided = set(result.observed.rules) if result.observed else self.rules.by_id
        return [rule for rule in self.rules.by_id if rule not in decided and self._can_fail(rule)]

    def _can_fail(self, name: str) -> bool:
        policy = self.policy
        if check := CHECKS.get(name):
            return _reaches(policy.severity.get(name, check.severity), policy.fail_on_changes)
        levels = (policy.fail_on_findings, policy.fail_on_new_findings)
        return any(_reaches(self.rules.by_id[name].severity, level) for level in levels)

    @cached_property
    def _raised_changes(self) -> list[str]:
        """The kinds of change that fail only since the policy says so."""
        lesser = (c.id for c in CHECKS.values() if c.when == "change" and c.severity != "high")
        return list(filter(self._can_fail, lesser))

    def _unchecked(self, result: Result) -> Iterator[Unchecked]:
        if not self.is_on or result.status == "error":
            return
        if not result.observed:
            yield _NO_RULES
        unverified = ["invalid-signature"] if result.signature is None else []
        if ids := unverified + self._undecided(result):
            yield Unchecked(_NOT_RECORDED, tuple(ids))
        if result.changes is None and (ids := self._raised_changes):
            yield Unchecked("there is no baseline", tuple(ids))
        for cause, names in map(structs.astuple, result.unchecked):
            if ids := list(filter(self._can_fail, names)):
                yield Unchecked(cause, tuple(ids))


def _urgency(change: Change) -> tuple[int, bool, int]:
    return -rank(change.importance), not change.check, _ORDER.get(change.check or "", -1)


def _as_changes(result: Result) -> Iterator[Violation]:
    """Each fact, as the change that it would be to an empty baseline."""
    from apkscan.baselines.changes import Difference

    if result.observed:
        entry = entry_of(result)
        empty = structs.replace(entry, facts=frozenset(), target_sdk=None)
        yield from (of_change(c, result) for c in Difference(empty, entry, result).changes())


def _of_verdict(result: Result) -> Violation:
    check = CHECKS[f"{result.verdict}-verdict"]
    message, keys = f"The verdict is {result.verdict}", {"verdict": str(result.verdict)}
    return Violation(check.id, message, severity=check.severity, accept=keys)


def _gaps(result: Result) -> Iterator[Violation]:
    if result.status == "error":
        yield Violation("not-fully-read", f"Not read: {result.error}")
    elif result.status == "partial" or result.verdict == "unknown":
        message = f"Not wholly judged: {result.error or 'the model gave no score'}"
        yield Violation("not-fully-read", message, accept={"verdict": "unknown"})


def _why_signers_were_not_compared(result: Result) -> str | None:
    if result.signature == "invalid" or (result.changes and result.changes.signer_changed):
        return None
    if any("signer-changed" in unchecked.ids for unchecked in result.unchecked):
        return "the baseline, or this input, does not record signers"
    return None if result.signers else "this build is not signed"


def _reaches(severity: Severity, level: Level) -> bool:
    return level != "never" and rank(severity) >= rank(level)


def _outcome(violations: list[Violation], result: Result) -> Outcome:
    standing = [CHECKS.get(found.id) for found in violations if not found.accepted]
    if any(check is None or check.when != "gap" for check in standing):
        return "failed"
    return "incomplete" if standing else "passed" if result.observed else "skipped"
