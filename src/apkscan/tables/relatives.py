"""Finds the rows of a table that share a signer, a rare host or a secret with an app."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from apkscan.model.app import App
from apkscan.model.facts import Fact
from apkscan.model.kinds import KINDS
from apkscan.model.records import aosp_certificates
from apkscan.tables.reader import CodedLists, RowGroup
from apkscan.tables.similarity import holding, rows_at, shown_app

#: The strongest tie first.
_COLUMNS = ("secrets", "signers", "hosts")
# A host is rare if no more rows of other packages name it than this many, or this share.
_RARE_ROWS, _RARE_SHARE = 10, 1e-4
#: A row group's number, and a place in it.
_Row = tuple[int, int]


class Relative(Struct, frozen=True):
    """A row of the table, with the facts that tie it to the app."""

    path: str | None
    sha256: str | None
    package: str | None
    version_code: int | None
    version_name: str | None
    shares: tuple[str, ...]


def relatives(app: App, groups: Sequence[RowGroup], rows: int, top: int) -> Iterator[Relative]:
    """Other packages come first, and among them those with the strongest ties."""
    ties, own_package = _ties(app, groups, max(_RARE_ROWS, int(rows * _RARE_SHARE)))

    def rank(row: _Row) -> tuple[int, ...]:
        counts = Counter(fact.prefix for fact in ties[row])
        return row in own_package, *(-counts[KINDS[column].prefix] for column in _COLUMNS), *row

    chosen, found = sorted(ties, key=rank)[:top], {}
    for number in {number for number, _ in chosen}:
        places = sorted(place for at, place in chosen if at == number)
        for place, cells in zip(places, rows_at(groups[number], places, ()), strict=True):
            found[number, place] = shown_app(cells)
    for row in chosen:
        other = found[row]
        about = other.sha256, other.package, other.version_code, other.version_name
        yield Relative(other.path or None, *about, tuple(map(str, ties[row])))


def _ties(
    app: App, groups: Sequence[RowGroup], rare: int
) -> tuple[dict[_Row, list[Fact]], set[_Row]]:
    """Each row's shared facts, and which of those rows have the app's package name."""
    wanted = {column: _telling(app, column) for column in _COLUMNS}
    having = {Fact(KINDS[c].prefix, name): list[_Row]() for c in _COLUMNS for name in wanted[c]}
    others, own_package = Counter[Fact](), set[_Row]()
    for number, group in enumerate(groups):
        start = 0
        for batch in group([*_COLUMNS, "sha256", "package"]):
            is_copy, is_own = (holding(batch, c, getattr(app, c)) for c in ("sha256", "package"))
            for column in wanted.keys() & batch.schema.names:
                for at, name in _hits(CodedLists(batch[column]), wanted[column]):
                    fact, row = Fact(KINDS[column].prefix, name), (number, start + at)
                    if not is_copy[at]:
                        having[fact].append(row)
                    own_package.update([row] * bool(is_own[at]))
                    others[fact] += not is_own[at]
            start += len(batch)
            # Most rows name a common host, so it is dropped as soon as that shows.
            wanted["hosts"] = [h for h in wanted["hosts"] if others[Fact("host", h)] <= rare]
    ties = defaultdict[_Row, list[Fact]](list)
    for fact, rows in having.items():
        for row in rows if fact.prefix != "host" or others[fact] <= rare else ():
            ties[row].append(fact)
    return ties, own_package


def _telling(app: App, column: str) -> list[str]:
    """Anyone can sign with a test key, and a `.env` setting is known by its name alone."""
    names = KINDS[column].names(app) or ()
    return [n for n in names if n not in aosp_certificates() and not n.startswith("env-file:")]


def _hits(lists: CodedLists, wanted: list[str]) -> Iterator[tuple[int, str]]:
    is_wanted = pc.is_in(lists.names.cast(pa.string()), pa.array(wanted, pa.string()))
    rows, codes = lists.find(np.asarray(is_wanted))
    return zip(rows.tolist(), lists.names.take(codes).to_pylist(), strict=True)
