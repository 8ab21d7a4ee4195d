"""Shows on a terminal the apps that `similar` found."""

from collections.abc import Iterator, Sequence
from typing import IO

from apkscan.reports.layout import Item, Section
from apkscan.reports.screen import Screen, styled
from apkscan.tables.relatives import Relative
from apkscan.tables.similarity import Match

_FACTS_NAMED = 3
_SIGNER = {True: "same signer", False: "another signer", None: ""}


def show_matches(
    path: str,
    matches: Sequence[Match],
    related: Sequence[Relative] | None,
    rows: int,
    copies: int,
    file: IO[str],
) -> None:
    screen = Screen(file)
    aside = f"among {rows:,} rows"
    if copies:
        aside += f", less {copies:,} of this very file"
    items = list(map(_item, matches)) or [Item("", "None shares a fact with it.")]
    lines = [styled(path, "bold"), *screen.section(Section("Nearest apps", items, aside))]
    if related is not None:
        items = [Item("", _name(row), lines=[*_ties(row)]) for row in related] or [
            Item("", "None.")
        ]
        lines += screen.section(Section("Related apps", items, "by a signer, rare host or secret"))
    screen.show(lines)


def _item(match: Match) -> Item:
    aside = _SIGNER[match.same_signer]
    return Item(f"{match.similarity:.2f}", _name(match), aside=aside, lines=[*_lines(match)])


def _name(row: Match | Relative) -> str:
    version = row.version_name or row.version_code
    return " ".join(str(part) for part in (row.package or "An app", version) if part)


def _ties(row: Relative) -> Iterator[str]:
    yield from filter(None, (row.path, row.sha256))
    yield from _named("shares", row.shares, len(row.shares))


def _lines(match: Match) -> Iterator[str]:
    yield from filter(None, (match.path, match.sha256))
    for verb, facts in (("shares", match.shares), ("lacks", match.lacks), ("adds", match.adds)):
        yield from _named(verb, facts.weightiest, facts.count)


def _named(verb: str, facts: Sequence[str], count: int) -> Iterator[str]:
    for at, fact in enumerate(facts[:_FACTS_NAMED]):
        yield f"{'' if at else verb:7}{fact}"
    if count > _FACTS_NAMED:
        yield f"{'':7}and {count - _FACTS_NAMED:,} more"
