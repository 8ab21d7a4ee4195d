"""Phrases that the formats for people share. They are plain text; each format escapes them."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

from apkscan.model.app import Build
from apkscan.model.result import (
    OUTDATED,
    VERDICTS,
    Acceptance,
    Result,
    Settings,
    Summary,
    Unchecked,
    Violation,
)

_STOPPED = ("failed", "incomplete")
NOT_LOOKED_FOR = "not looked for"
_PLATFORM_PREFIX = re.compile(r"^android\.(permission|intent\.action)\.(?=[A-Z_0-9]+$)")
_API_PACKAGE = re.compile(r"^([a-z0-9]+\.)+(?=[A-Z])")


if TYPE_CHECKING:
    from apkscan.reports.inspected import Inspection

_Scored: TypeAlias = "Result | Inspection"


def identity(app: Build) -> str:
    code = f"({app.version_code})" if app.version_code is not None else None
    name = " ".join(filter(None, [app.package, app.version_name, code]))
    return joined(name, app.target_sdk and f"target SDK {app.target_sdk}")


def score(app: _Scored) -> str:
    return "" if app.malware_score is None else f"{app.malware_score:.3f}"


def resemblance(app: _Scored) -> str:
    if app.type and app.type != "other":
        return f"resembles {app.type.capitalize()}" + (f" ({app.category})" if app.category else "")
    return f"resembles {app.category}" if app.category else "of no known type" if app.type else ""


def scoring(app: _Scored) -> str:
    raised = app.raised_by and f"raised by {' and '.join(app.raised_by)}"
    return joined(raised, score(app) and f"score {score(app)}", not raised and resemblance(app))


def acceptance(accepted: Acceptance | None) -> str:
    if not accepted:
        return ""
    return (
        f"accepted{f' through {accepted.expires}' if accepted.expires else ''}: {accepted.reason}"
    )


def cause(violation: Violation) -> str:
    return f"{violation.message} ({violation.id})"


def unchecked(skipped: Unchecked) -> str:
    return f"Not checked: {', '.join(skipped.ids)}: {skipped.cause}"


def unchanged(result: Result) -> str:
    return f"No changes since {result.changes.baseline}" if result.changes else ""


def cautions(summary: Summary, in_detail: bool = False) -> Iterator[str]:
    """What to know about a run, even one that passed. `in_detail` is true if every app was."""
    for skipped in summary.unchecked:
        if skipped.cause != OUTDATED:
            yield unchecked(skipped)
        elif not in_detail:
            yield f"{unchecked(skipped)}. To end that, run: {summary.approve}"
    for keys in summary.unused_accepts:
        named = ", ".join(f"{key} {value}" for key, value in keys.items())
        yield f"Unused accept, which the policy can drop: {named}"


def short_name(prefix: str, name: str) -> str:
    """A fact's name without the platform's package."""
    return (_API_PACKAGE if prefix == "api" else _PLATFORM_PREFIX).sub("", name)


def outcome(summary: Summary) -> str:
    if not summary.exit_code and summary.outcomes.get("skipped"):
        to_all = summary.outcomes["skipped"] == summary.apps
        return f"No gate was applied{'' if to_all else ' to some'} (it needs --findings)"
    return {0: "Gate passed", 1: "Gate failed", 3: "Not all was read"}[summary.exit_code]


def counts(summary: Summary) -> str:
    verdicts = [f"{summary.verdicts[v]:,} {v}" for v in VERDICTS if summary.verdicts.get(v)]
    stopped = [f"{n:,} {gate}" for gate, n in sorted(summary.outcomes.items()) if gate in _STOPPED]
    return joined(
        f"{counted(summary.apps, 'app')}: {', '.join(verdicts)}",
        summary.apps > 1 and ", ".join(stopped),
        summary.skipped and f"{counted(summary.skipped, 'other file')} skipped",
        by="; ",
    )


def applied(settings: Settings) -> Iterator[tuple[str, str]]:
    """What the run was judged by, as labels and values."""
    yield "Policy", settings.policy or "default"
    if settings.baseline:
        yield "Baseline", settings.baseline
    if settings.store:
        yield "Store", settings.store
    if settings.model:
        yield "Model", settings.model


def counted(number: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else noun + ("es" if noun[-1] == "s" else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def joined(*parts: object, by: str = ", ") -> str:
    """Those of the parts that are not empty, zero or None."""
    return by.join(str(part) for part in parts if part)


def listed(names: Sequence[str], most: int, count: int = 0) -> str:
    """`count` is how many there are, where `names` are only the first."""
    more = max(count, len(names)) - len(names[:most])
    return ", ".join(names[:most]) + (f" and {more:,} more" if more else "")


def capped(lines: Sequence[str], most: int) -> list[str]:
    more = len(lines) - most
    return [*lines[:most], f"and {more:,} more"] if more > 1 else list(lines)
