"""`inspect` on a terminal."""

from collections.abc import Iterator
from typing import IO

from rich.text import Text

from apkscan.android.permissions import is_special_access, protection_level
from apkscan.model.kinds import KINDS, Kind
from apkscan.reports import inventory, layout, outline, wording
from apkscan.reports.code_text import code_lines
from apkscan.reports.inspected import Inspection
from apkscan.reports.layout import Item, Room, Section
from apkscan.reports.screen import STYLES, Screen, styled

_ROOM = Room(names=8, lines=8, accepts=0, thorough=False)
_MOST_IN_GROUP = 40
_MOST_DULL = 6
_LEVELS = ("dangerous", "special access", "signature", "normal", "not Android's")


def show_inspection(inspection: Inspection, file: IO[str]) -> None:
    screen = Screen(file)
    code = inspection.code
    body = code_lines(inspection, code, screen) if code else _glance(inspection, screen)
    screen.show([*_head(inspection, screen), *body])


def _head(app: Inspection, screen: Screen) -> Iterator[Text]:
    yield from screen.wrapped(styled(app.path, "bold"))
    if app.app_label:
        yield from screen.wrapped(Text.assemble("Label: ", styled(app.app_label, "bold")))
    size = app.size and (f"{app.size / 1e6:.1f} MB" if app.size >= 1e5 else f"{app.size:,} bytes")
    about = wording.joined(wording.identity(app), app.min_sdk and f"min SDK {app.min_sdk}", size)
    for line in filter(None, [about, app.sha256 and f"SHA-256 {app.sha256}"]):
        yield from screen.wrapped(styled(line, "dim"))
    verdict = (app.verdict, f"bold {STYLES[app.verdict]}")
    scoring = wording.scoring(app)
    yield from screen.wrapped(
        Text.assemble("Verdict: ", verdict, styled(scoring and f", {scoring}"))
    )
    if app.error:
        yield from screen.wrapped(styled(f"Not wholly read: {app.error}", "magenta"))
    if app.anomalies:
        yield from screen.wrapped(styled(f"Anomalies: {', '.join(app.anomalies)}", "yellow"))


def _glance(app: Inspection, screen: Screen) -> Iterator[Text]:
    if app.status == "error":
        return
    findings = outline.findings(app.findings, app.library_name, _ROOM)
    sections = [
        findings._replace(aside="--code ID shows the methods behind one"),
        _permissions(app),
    ]
    brief = []
    for kind in KINDS.values():
        entries = inventory.entries(kind, app)
        if entries and (kind.record or kind.column in inventory.OF_ATTRIBUTES):
            sections.append(_listing(kind, entries))
        elif kind.column not in ("permissions", "apis", "app_label") and kind.module != "watched":
            brief.append(kind)
    rest = outline.contents(app, brief, _ROOM._replace(names=_MOST_IN_GROUP))
    apis = Item("APIs", f"{len(app.apis or ()):,} of the platform's, which --format json lists")
    sections.append(Section("Also", [*rest.items[:-1], apis, *rest.items[-1:]]))
    for section in sections:
        yield from screen.section(section) if section.items else ()


def _permissions(app: Inspection) -> Section:
    by_level = layout.grouped(app.permissions or (), _level)
    items = [
        Item(
            level,
            ", ".join(wording.short_name("permission", name) for name in by_level[level]),
            "notable" if level in _LEVELS[:2] else "",
        )
        for level in _LEVELS
        if level in by_level
    ]
    return Section("Permissions", items or [Item("", "none")], _count(app.permissions or ()))


def _level(permission: str) -> str:
    level = protection_level(permission) or "not Android's"
    return "special access" if is_special_access(permission) else level


def _listing(kind: Kind, entries: list[inventory.Entry]) -> Section:
    """Entries with details get a line each; the others run on."""
    items, title = [], inventory.title(kind)
    for name, group in layout.grouped(entries, lambda entry: entry.group).items():
        tone = inventory.tone(group)
        if not group[0].detail:
            most = _MOST_DULL if group[0].interest == inventory.DULL else _MOST_IN_GROUP
            items.append(Item(name, wording.listed([entry.name for entry in group], most), tone))
            continue
        for at, entry in enumerate(group[:_MOST_IN_GROUP]):
            items.append(Item("" if at else name, entry.name, tone, entry.detail, entry.lines))
        if more := len(group[_MOST_IN_GROUP:]):
            items.append(Item("", f"and {more:,} more, which --format json lists"))
    return Section(title[0].upper() + title[1:], items, _count(entries))


def _count(things: tuple[str, ...] | list[inventory.Entry]) -> str:
    return f"{len(things):,}" if len(things) > 1 else ""
