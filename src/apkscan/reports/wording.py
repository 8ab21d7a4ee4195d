"""Phrases that the formats for people share. They are plain text; each format escapes them."""

import re
from collections.abc import Iterable, Iterator

from apkscan.gate.result import Acceptance, Changes, Finding, Result, Settings, Summary, Violation
from apkscan.scoring.scorer import VERDICTS

SIGNERS_CAVEAT = "read from the package, not verified"
WEIGHT_UNIT = "log-odds that each feature adds to the score"
_PLATFORM_PREFIX = re.compile(r"^api:([a-z0-9]+\.)+|(?<=:)android\.permission\.")


def identity(result: Result) -> str:
    code = f"({result.version_code})" if result.version_code is not None else None
    return " ".join(filter(None, [result.package, result.version_name, code]))


def score(result: Result) -> str:
    return "" if result.malware_score is None else f"{result.malware_score:.3f}"


def resemblance(result: Result) -> str:
    if result.type == "other":
        return "of no known type"
    return f"resembles {result.type.capitalize()}" if result.type else ""


def verdict_line(result: Result) -> str:
    details = ", ".join(
        filter(None, [score(result) and f"score {score(result)}", resemblance(result)])
    )
    return f"{result.verdict} ({details})" if details else result.verdict


def acceptance(accepted: Acceptance | None) -> str:
    if not accepted:
        return ""
    return (
        f"accepted{f' through {accepted.expires}' if accepted.expires else ''}: {accepted.reason}"
    )


def violation_line(violation: Violation) -> str:
    return " - ".join(filter(None, [violation.message, acceptance(violation.accepted)]))


def references(finding: Finding) -> str:
    return ", ".join(filter(None, [finding.id, finding.attack]))


def short_evidence(finding: Finding) -> list[str]:
    """Without the platform's package names, and without what only repeats the title."""
    lines = (line for line in finding.evidence if not re.fullmatch(r"trait:\S+", line))
    return [_PLATFORM_PREFIX.sub("", line) for line in lines]


def change_lines(changes: Changes) -> Iterator[tuple[str, str]]:
    """Each change as its sign and its text."""
    if changes.score_change and abs(changes.score_change) >= 0.0005:
        yield "~", f"score {changes.score_change:+.3f}"
    if changes.signer_changed:
        yield "~", "the signer changed"
    yield from (("+", entry) for entry in changes.added)
    yield from (("-", entry) for entry in changes.removed)


def by_urgency(results: Iterable[Result]) -> list[Result]:
    order = {"failed": 0, "incomplete": 1, "passed": 2}
    return sorted(results, key=lambda r: (order[r.gate], -(r.malware_score or 0)))


def outcome(summary: Summary) -> str:
    return {0: "Gate passed", 1: "Gate failed", 3: "Not all was read"}[summary.exit_code]


def counts(summary: Summary) -> str:
    verdicts = [f"{summary.verdicts[v]:,} {v}" for v in VERDICTS if summary.verdicts.get(v)]
    skipped = f"; {counted(summary.skipped, 'other file')} skipped" if summary.skipped else ""
    return f"{counted(summary.apps, 'app')}: {', '.join(verdicts)}{skipped}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def applied(settings: Settings) -> Iterator[tuple[str, str]]:
    """What the run was judged by, as labels and values."""
    yield "Policy", settings.policy or "default"
    if settings.baseline:
        yield "Baseline", settings.baseline
    if settings.model:
        yield "Model", settings.model
