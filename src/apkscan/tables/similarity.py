"""Finds the rows of a table that are most like an app.

Two apps are as alike as the weight of the facts that they share, over the weight of all that either
has. A fact weighs more the rarer it is in the table. APIs are most of a table's bytes, so one pass
over the other lists makes a shortlist, and only its rows are compared in full.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from math import log
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from numpy.typing import NDArray

from apkscan.model.app import App
from apkscan.model.kinds import KINDS
from apkscan.model.records import Library
from apkscan.reading.libraries.catalogue import UNKNOWN
from apkscan.reading.libraries.ownership import owner
from apkscan.scoring.vocabulary import LIST_COLUMNS
from apkscan.tables.columns import app_of_row, typed
from apkscan.tables.reader import CodedLists, RowGroup

_COLUMNS = tuple(LIST_COLUMNS.values())
_SHORT_COLUMNS = tuple(column for column in _COLUMNS if column != "apis")
_SHOWN = ("path", "sha256", "package", "version_code", "version_name", "details")
# An app has thousands of APIs and tens of other facts, and most APIs come with its libraries.
_API_SHARE = 0.03
_LIBRARY_SHARE = 0.2
# The same package name closes this much of the gap to 1. Another name costs a copy nothing.
_PACKAGE_SHARE = 0.25
_SAMPLED_GROUPS = 4
_SHORTLISTED_ROWS, _SHORTLISTED_GROUPS = 100, 10
_MOST_NAMED = 20


class Facts(Struct, frozen=True):
    """How many facts there are, and the weightiest of them."""

    count: int
    weightiest: tuple[str, ...]


class Match(Struct, frozen=True):
    """A row of the table. `similarity` is from 0 to 1."""

    path: str | None
    sha256: str | None
    package: str | None
    version_code: int | None
    version_name: str | None
    similarity: float
    #: None where either's signers are not known.
    same_signer: bool | None
    shares: Facts
    #: What the app has and this one does not.
    lacks: Facts
    #: What this one has and the app does not.
    adds: Facts


class _Weights:
    """How much each fact tells, by how many of a sample of the rows have it."""

    def __init__(self, groups: Sequence[RowGroup]) -> None:
        self._rows = 0
        self._having = defaultdict[str, Counter[str]](Counter)
        for group in groups[:: max(1, len(groups) // _SAMPLED_GROUPS)]:
            for batch in islice(group(_COLUMNS), 1):
                self._rows += len(batch)
                for column in batch.schema.names:
                    lists = CodedLists(batch[column])
                    counts = zip(
                        lists.names.to_pylist(), np.bincount(lists.codes).tolist(), strict=False
                    )
                    self._having[column].update(dict(counts))

    def of_app(self, lists: Mapping[str, Sequence[str]], app: App) -> dict[str, dict[str, float]]:
        catalogued = [lib for lib in app.libraries or () if lib.category != UNKNOWN]
        weights = {c: {name: self._of(c, name) for name in names} for c, names in lists.items()}
        for name in weights.get("components", ()):
            if isinstance(owner(name, catalogued, app.package), Library):
                weights["components"][name] *= _LIBRARY_SHARE
        for name in weights.get("libraries", {}).keys() & (lib.id for lib in catalogued):
            weights["libraries"][name] *= _LIBRARY_SHARE
        return weights

    def usual(self, column: str) -> float:
        """The mean weight of a fact in that column."""
        having = self._having[column]
        return sum(n * self._of(column, name) for name, n in having.items()) / (having.total() or 1)

    def _of(self, column: str, name: str) -> float:
        rarity = log((self._rows + 2) / (self._having[column][name] + 1))
        return rarity * _API_SHARE if column == "apis" else rarity


def nearest(app: App, groups: Sequence[RowGroup], top: int) -> tuple[list[Match], int]:
    """The nearest rows, less those with the app's own hash, and how many of those there are."""
    weights = _Weights(groups)
    lists = {c: names for c in _COLUMNS if (names := KINDS[c].names(app)) is not None}
    own = weights.of_app(lists, app)
    short = {c: _Wanted.of(own[c], weights.usual(c)) for c in _SHORT_COLUMNS if c in own}
    scores = [_rough_scores(group, short, app) for group in groups]
    found: dict[str | int, Match] = {}
    for number, places in _shortlist(scores, top).items():
        for row in rows_at(groups[number], places):
            match = _match(app, own, row, weights)
            found.setdefault(match.sha256 or len(found), match)
    matches = sorted(found.values(), key=lambda match: (-match.similarity, match.path or ""))
    copies = sum(int(np.isnan(rough).sum()) for rough in scores)
    return [match for match in matches[:top] if match.similarity], copies


class _Wanted(NamedTuple):
    names: pa.Array
    #: Of each name, then 0 for any other.
    weights: NDArray[np.float32]
    usual: float

    @classmethod
    def of(cls, weights: dict[str, float], usual: float) -> "_Wanted":
        names = pa.array(weights, pa.string())
        return cls(names, np.array([*weights.values(), 0], np.float32), usual)


def _rough_scores(group: RowGroup, wanted: dict[str, _Wanted], app: App) -> NDArray[np.float32]:
    """With the usual weight for each fact that only the row has. NaN for the app itself."""
    pieces = [np.empty(0, np.float32)]
    for batch in group([*wanted, "sha256", "package"]):
        shared, either = np.zeros((2, len(batch)), np.float32)
        for column in wanted.keys() & batch.schema.names:
            own, lists = wanted[column], CodedLists(batch[column])
            places = pc.index_in(lists.names.cast(pa.string()), own.names).fill_null(-1).to_numpy()
            weights = np.append(
                own.weights[np.append(places, np.int32(-1))].take(lists.codes), np.float32(0)
            )
            sizes = lists.lengths
            starts, has_any = np.cumsum(sizes) - sizes, sizes > 0
            shared += np.add.reduceat(weights, starts) * has_any
            others = sizes - np.add.reduceat(weights > 0, starts, dtype=np.int32) * has_any
            known = batch[column].is_valid().to_numpy(zero_copy_only=False)
            either += known * (own.weights.sum() + others * own.usual)
        # A row of which nothing is known is like no app.
        alike = np.divide(shared, either, out=np.full_like(shared, -1), where=either > 0)
        alike += (1 - alike) * _PACKAGE_SHARE * holding(batch, "package", app.package)
        alike[holding(batch, "sha256", app.sha256)] = np.nan
        pieces.append(alike)
    return np.concatenate(pieces)


def holding(batch: pa.RecordBatch, column: str, text: str | None) -> NDArray[np.bool_]:
    if not text or column not in batch.schema.names:
        return np.zeros(len(batch), bool)
    same = pc.equal(pc.ascii_lower(batch[column].cast(pa.string())), text.lower())
    return np.asarray(same.fill_null(False))


def _shortlist(scores: Sequence[NDArray[np.float32]], top: int) -> dict[int, list[int]]:
    """The best rows' places, by row group. Each group that is named must be read whole."""
    ends = np.cumsum([len(rough) for rough in scores])
    every = np.concatenate([np.empty(0, np.float32), *scores])
    best = np.argsort(-every, kind="stable")[: max(_SHORTLISTED_ROWS, 2 * top)]
    places = defaultdict[int, list[int]](list)
    for rank, row in enumerate(best[every[best] >= 0].tolist()):
        number = int(np.searchsorted(ends, row, "right"))
        if rank < top or number in places or len(places) < _SHORTLISTED_GROUPS:
            places[number].append(row - int(ends[number]) + len(scores[number]))
    return dict(sorted(places.items()))


def rows_at(
    group: RowGroup, places: list[int], lists: Sequence[str] = _COLUMNS
) -> Iterator[dict[str, object]]:
    left = np.sort(places)
    for batch in group([*_SHOWN, *lists]):
        for place in left[left < len(batch)].tolist():
            row = typed(batch[place : place + 1])
            yield {
                name: _names(cell) if name in lists else cell[0].as_py()
                for name, cell in zip(row.schema.names, row.columns, strict=True)
            }
        left = left[left >= len(batch)] - len(batch)
        if not len(left):
            return


def shown_app(row: dict[str, object]) -> App:
    """Of a row from `rows_at`, which has no status and may have no path."""
    return app_of_row(row | {"path": row.get("path") or "", "status": "ok"})


def _names(cell: pa.Array) -> list[str] | None:
    return None if cell.null_count else cell.flatten().cast(pa.string()).drop_null().to_pylist()


def _match(
    app: App, own: dict[str, dict[str, float]], row: dict[str, object], weights: _Weights
) -> Match:
    other = shown_app(row)
    lists = {c: names for c in own if isinstance(names := row.get(c), list)}
    mine = _by_fact({column: own[column] for column in lists}, app.package)
    theirs = _by_fact(weights.of_app(lists, other), other.package)
    shares = {fact: min(mine[fact], theirs[fact]) for fact in mine.keys() & theirs.keys()}
    lacks = {fact: mine[fact] for fact in mine.keys() - shares.keys()}
    adds = {fact: theirs[fact] for fact in theirs.keys() - shares.keys()}
    shared, either = sum(shares.values()), sum(sum(f.values()) for f in (shares, lacks, adds))
    alike = shared / either if either else 0
    signers = own.get("signers"), lists.get("signers")
    return Match(
        other.path or None,
        other.sha256,
        other.package,
        other.version_code,
        other.version_name,
        round(alike + (1 - alike) * _PACKAGE_SHARE * (other.package == app.package), 4),
        set(signers[0]) == set(signers[1]) if signers[0] and signers[1] else None,
        *(_facts(part) for part in (shares, lacks, adds)),
    )


def _by_fact(weights: dict[str, dict[str, float]], package: str | None) -> dict[str, float]:
    """Names under the app's own package go without it, since a repackaged copy renames that."""
    own = f"{package}."
    return {
        f"{KINDS[column].prefix}:{name[len(own) - 1 :] if name.startswith(own) else name}": weight
        for column, names in weights.items()
        for name, weight in names.items()
    }


def _facts(weights: dict[str, float]) -> Facts:
    ranked = sorted(weights, key=lambda fact: (-weights[fact], fact))
    return Facts(len(weights), tuple(ranked[:_MOST_NAMED]))
