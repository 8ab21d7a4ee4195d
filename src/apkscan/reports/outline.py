"""What every format for people says of one app, in the order in which it needs action."""

from collections.abc import Callable, Iterator, Sequence

from apkscan.model.app import Contents
from apkscan.model.checks import CHECKS
from apkscan.model.facts import Fact
from apkscan.model.kinds import Kind
from apkscan.model.result import OUTDATED, Finding, Result, Settings, StoreNotes, Violation
from apkscan.reports import change_list, inventory, wording
from apkscan.reports.layout import Item, Room, Section, grouped
from apkscan.reports.remediation import approval, remediations
from apkscan.reports.sites import site_lines
from apkscan.reports.urgency import open_violations

_PRESSING = ("high", "medium")


def sections(result: Result, settings: Settings, room: Room) -> list[Section]:
    """Against a baseline, a summary has only what needs action and what changed."""
    stopping = open_violations(result)
    accepted = [violation for violation in result.violations if violation.accepted]
    is_whole = room.thorough or not result.changes
    # A finding that could not be compared may be new.
    ids = {*(violation.id for violation in stopping), *_outdated_ids(result)}
    pressing = [f for f in result.findings if f.id in ids or (f.new and f.severity in _PRESSING)]
    kinds = [
        kind
        for kind in inventory.RESULT_KINDS
        if (result.observed or kind.names(result) is not None)
        and (room.thorough or kind.shown == "summary")
    ]
    every = [
        _outdated(result, settings),
        Section(
            "Why the gate failed" if result.gate == "failed" else "Why it could not pass",
            list(_causes(result, stopping, room)),
            pastes=list(remediations(result, settings, stopping, room.accepts)),
        ),
        Section("Accepted by the policy", list(_causes(result, accepted, room))),
        change_list.section(result, room),
        findings(result.findings if is_whole else pressing, result.library_name, room),
        _store(result, room),
    ]
    if is_whole:
        every.append(contents(result, kinds, room))
    if is_whole or result.verdict != "benign":
        every.append(_reasons(result))
    return [section for section in every if section.items]


def _outdated_ids(result: Result) -> list[str]:
    return [id_ for skipped in result.unchecked if skipped.cause == OUTDATED for id_ in skipped.ids]


def _outdated(result: Result, settings: Settings) -> Section:
    ids = _outdated_ids(result)
    items = [Item("", f"Not checked: {', '.join(ids)}", "notable")] if ids else []
    is_told = any(violation.approvable for violation in open_violations(result))
    fix = approval(settings, result, "this build, and get them from then on")
    aside = "approving the build, as below, ends that" if is_told else ""
    return Section(
        "The baseline is too old for some checks", items, aside, [] if is_told else [fix]
    )


def _store(result: Result, room: Room) -> Section:
    notes = result.store or StoreNotes("")
    items = [
        Item(
            "declare",
            form.name,
            lines=[
                wording.listed([wording.short_name(*Fact.parse(f)) for f in form.facts], room.names)
            ],
        )
        for form in notes.declarations
    ]
    if sdks := sorted(map(result.library_name, notes.data_safety)):
        items.append(Item("data safety", wording.listed(sdks, 4 * room.names)))
    return Section("For the Play Console's forms", items)


def _causes(result: Result, violations: Sequence[Violation], room: Room) -> Iterator[Item]:
    """A finding's evidence and advice are left to its own item, below."""
    for id_, group in grouped(violations, lambda violation: violation.id).items():
        shown = group[: 4 * room.names]
        items = [
            Item("ok", v.message, "accepted", lines=[wording.acceptance(v.accepted)])
            if v.accepted
            else Item(v.severity, v.message, v.severity)
            for v in shown
        ]
        items[0] = items[0]._replace(aside=id_)
        if more := len(group) - len(shown):
            items.append(Item("", f"and {more:,} more"))
        if id_ in CHECKS and not group[0].accepted:
            items[-1] = items[-1]._replace(advice=CHECKS[id_].advice)
        yield from items


def findings(found: Sequence[Finding], library_name: Callable[[str], str], room: Room) -> Section:
    items = []
    for finding in found:
        pressing = not finding.accepted and (finding.new or finding.severity in _PRESSING)
        lines = evidence(finding, library_name, room) if pressing or room.thorough else []
        advised = not finding.accepted and (finding.severity == "high" or room.thorough)
        items.append(
            Item(
                finding.severity,
                finding.title,
                "accepted" if finding.accepted else finding.severity,
                wording.joined(finding.id, finding.attack, finding.cwe, finding.masvs),
                [*filter(None, [wording.acceptance(finding.accepted)]), *lines],
                finding.advice if advised else "",
                finding.new,
            )
        )
    return Section("Findings", items)


def evidence(finding: Finding, library_name: Callable[[str], str], room: Room) -> list[str]:
    """A line for each fact, and for each library that calls an API: new libraries first."""
    lines, called = [], {group.api for group in finding.callers}
    for fact in finding.facts:
        prefix, name = fact.typed
        shown_by = wording.listed([s for s in fact.shown_by if s != name], room.names, fact.count)
        if fact.shown_by and fact.shown_by != (name,):
            lines.append(f"{_fact(prefix, name, fact.kind)}: {shown_by}")
        elif not (prefix in ("trait", "code") or (prefix == "api" and name in called)):
            lines.append(_fact(prefix, name, fact.kind))
    sources = {source.library: source for source in finding.sources}
    by_library = grouped(finding.callers, lambda group: (group.library, group.api))
    ranked = []
    for (library, api), groups in by_library.items():
        source = sources.get(library)
        new, accepted = bool(source and source.new), bool(source and source.accepted)
        who = library_name(library) if library else groups[0].package
        methods = [f"{group.package}.{method}" for group in groups for method in group.methods]
        count = sum(group.count for group in groups)
        state = " (accepted)" if accepted else " (new)" if new and len(sources) > 1 else ""
        where = wording.listed(methods, max(1, room.names // 4), count)
        line = f"{wording.short_name('api', api)} called by {who}{state}: {where}"
        ranked.append((accepted, not new, who, line))
    lines += [*(line for *_, line in sorted(ranked)), *site_lines(finding, library_name)]
    return wording.capped(lines, room.lines)


def _fact(prefix: str, name: str, column: str) -> str:
    label = "implied permission" if column == "implied_permissions" else prefix
    return wording.joined(prefix != "trait" and label, wording.short_name(prefix, name), by=" ")


def contents(holder: Contents, kinds: Sequence[Kind], room: Room) -> Section:
    """A line for each kind; those with nothing to list share one."""
    items, empty, unknown = list[Item](), list[str](), list[str]()
    for kind in sorted(kinds, key=lambda kind: not kind.single):
        entries = inventory.entries(kind, holder)
        if entries:
            items += _kind_items(kind, entries, room)
        else:
            (unknown if entries is None else empty).append(inventory.title(kind))
    is_whole = not any(runtime.not_searched for runtime in holder.runtimes or ())
    none = "none found" if is_whole else "none in what was searched"
    for tag, titles in ((none, empty), (wording.NOT_LOOKED_FOR, unknown)):
        items += [Item(tag, ", ".join(titles), "info")] if titles else []
    return Section("Contents", items if len(unknown) < len(kinds) else ())


def _kind_items(kind: Kind, entries: list[inventory.Entry], room: Room) -> Iterator[Item]:
    tag = inventory.title(kind)
    groups = grouped(entries, lambda entry: entry.group)
    if room.thorough:
        for name, group in groups.items():
            names = [f"{e.name} ({e.detail})" if e.detail else e.name for e in group]
            text = wording.joined(name, wording.listed(names, room.names), by=": ")
            lines = [line for entry in group for line in entry.lines]
            yield Item(tag, text, inventory.tone(group), lines=lines[: room.lines])
            tag = ""
    elif kind.column == "components":
        counts = ", ".join(f"{len(group)} {name}" for name, group in groups.items())
        yield Item(tag, counts, inventory.tone(entries))
    else:
        names = [
            f"{e.name} ({e.group or e.detail})"
            if e.interest == inventory.NOTABLE and (e.group or e.detail)
            else e.name
            for e in entries
        ]
        yield Item(tag, wording.listed(names, room.names), inventory.tone(entries))


def _reasons(result: Result) -> Section:
    largest = max((abs(reason.weight) for reason in result.reasons), default=0) or 1
    items = [
        Item(
            f"{reason.weight:+.2f}",
            reason.description,
            "up" if reason.weight > 0 else "down",
            bar=abs(reason.weight) / largest,
        )
        for reason in result.reasons
    ]
    note = f"log-odds added to an empty app's score of {result.empty_score or 0:.2f}"
    return Section("The model's reasons", items, note)
