"""The section on what changed: a line for each kind of change, and for each new library."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import structs

from apkscan.model.declaration import rank
from apkscan.model.result import Change, Result
from apkscan.reports import differences, wording
from apkscan.reports.inventory import OF_ATTRIBUTES
from apkscan.reports.layout import Item, Room, Section, grouped

_LEAST_SCORE_CHANGE = 0.0005


def section(result: Result, room: Room) -> Section:
    if not (changes := result.changes):
        return Section("Changes", ())
    items = sorted(_items(changes.items, result, room), key=lambda item: -rank(item.tag))  # type: ignore[arg-type]
    if room.thorough and abs(changes.score_change or 0) >= _LEAST_SCORE_CHANGE:
        items.append(Item("info", f"~ score {changes.score_change:+.3f}", "info"))
    items = items or [Item("", "none")]
    if hidden := changes.hidden_libraries:
        text = "Obfuscation may hide these libraries, so they stay approved"
        items.append(Item("info", f"{text}: {wording.listed(hidden, room.names // 2)}", "info"))
    return Section(
        "Changes", items, wording.joined(f"since {changes.baseline}", changes.note, by=": ")
    )


def _items(changes: Sequence[Change], result: Result, room: Room) -> Iterator[Item]:
    new = {c.name for c in changes if c.kind == "library" and c.action == "added"}
    brought = defaultdict[str | None, list[Change]](list)
    listed, gone = list[Change](), list[Change]()
    for change in changes:
        if change.kind != "library" and change.library in new:
            brought[change.library].append(structs.replace(change, library=None))
        elif change.action == "removed" and not room.thorough:
            gone.append(change)
        else:
            listed.append(change)

    def line_of(change: Change) -> tuple[str, ...]:
        noun = differences.noun(change)
        has_own_line = change.name in brought and noun != differences.ANDROIDX_NOUN
        return change.importance, change.action, noun, change.name if has_own_line else ""

    for alike in grouped(listed, line_of).values():
        under = [b for c in alike if c.kind == "library" for b in brought.get(c.name, ())]
        yield _item(alike, under, result, room)
    for line in _lines_by_kind(gone, result, room.names // 4):
        yield Item("info", line, "info")


def _item(alike: Sequence[Change], brought: Sequence[Change], result: Result, room: Room) -> Item:
    importance = max((change.importance for change in (*alike, *brought)), key=rank)
    if alike[0].kind in OF_ATTRIBUTES:
        lines = wording.capped([differences.name(c, result) for c in alike], room.lines)
        return Item(importance, _head(alike), importance, lines=lines)
    few = room.names // 2
    is_minor = importance == "info" or differences.noun(alike[0]) == differences.ANDROIDX_NOUN
    text = _line(alike, result, few if is_minor else room.names * 2)
    return Item(importance, text, importance, lines=_lines_by_kind(brought, result, few))


def _lines_by_kind(changes: Sequence[Change], result: Result, most: int) -> list[str]:
    kinds = grouped(changes, differences.broad_kind).values()
    return [_line(alike, result, most) for alike in kinds]


def _head(alike: Sequence[Change]) -> str:
    nouns = set(map(differences.noun, alike))
    noun = "component" if len(nouns) > 1 and alike[0].component_kind else differences.noun(alike[0])
    noun = "library" if len(nouns) > 1 and alike[0].kind == "library" else noun
    counted = wording.counted(len(alike), noun) if alike[1:] else noun
    return f"{differences.SIGNS[alike[0].action]} {counted}"


def _line(alike: Sequence[Change], result: Result, most: int) -> str:
    names = [differences.name(change, result) for change in alike]
    return f"{_head(alike)}: {wording.listed(names, most)}"
