"""Words a violation, with the keys that would accept it."""

from collections.abc import Iterator

from msgspec import structs

from apkscan.model.checks import CHECKS
from apkscan.model.kinds import KINDS
from apkscan.model.result import Change, Finding, Result, Violation


def violation(
    check_id: str,
    subject: str | None = None,
    detail: str = "",
    library: str | None = None,
    result: Result | None = None,
) -> Violation:
    """`result` is needed only to name a `library`."""
    check, shown, place = CHECKS[check_id], subject, ""
    if library and result:
        name = result.library_name(library)
        if library != subject:
            place = f", in {name}"
        elif name.lower() != library:
            shown = f"{name} [{library}]"
        else:
            shown = name
    message = check.title + (f": {shown}" if shown else "") + (f" ({detail})" if detail else "")
    keys: dict[str, str]
    if subject and check.kind in ("permissions", "libraries", "hosts"):
        keys = {KINDS[check.kind].prefix: subject}
    else:
        keys = {"check": check_id} | ({"subject": subject} if subject else {})
    return Violation(check_id, message + place, None, check.severity, subject, library, accept=keys)


def of_change(change: Change, result: Result) -> Violation:
    assert change.check
    is_told = change.check == "new-special-access"
    detail = "; ".join(filter(None, [None if is_told else change.component_kind, change.detail]))
    # That a library brought a host or a permission is too uncertain for an accept to go by.
    library = None if change.kind in ("host", "permission") else change.library
    found = violation(change.check, change.subject, detail, library, result)
    return structs.replace(found, severity=change.importance, approvable=True)


def of_finding(finding: Finding, result: Result) -> Iterator[Violation]:
    """One for each of its sources."""
    places = {fact.typed.name: ", ".join(fact.shown_by) for fact in finding.facts}
    for source in finding.sources:
        message = f"{'new ' if source.new else ''}{source.severity} finding".capitalize()
        message += f": {finding.title}"
        keys = {"finding": finding.id}
        if source.library:
            keys["library"] = source.library
            message += f", in {result.library_name(source.library)}"
        if source.subject:
            keys["subject"] = source.subject
            place = places.get(source.subject)
            message += f": {source.subject}" + (f" in {place}" if place else "")
        yield Violation(
            finding.id, message, None, source.severity, source.subject, source.library, accept=keys
        )
