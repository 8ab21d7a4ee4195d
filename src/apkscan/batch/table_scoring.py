"""Scores the rows of a feature table: whole columns at a time, unless details are wanted."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from apkscan.errors import UsageError, blaming
from apkscan.features.table_format import FORMAT_KEY, table_files
from apkscan.features.table_reader import (
    coded_batches,
    open_part,
    presence_from_columns,
    presence_from_lists,
    table_batches,
)
from apkscan.features.table_writer import FACTS
from apkscan.features.vocabulary import LIST_COLUMNS, Vocabulary
from apkscan.gate.assessor import Assessor, examine
from apkscan.gate.findings import RuleSet
from apkscan.gate.result import Outcome, Result
from apkscan.reading.app import App
from apkscan.reports.writer import Batch, Listed, is_notable
from apkscan.scoring.scorer import STATUSES, VERDICTS, Scores, Verdict
from apkscan.text import shown_path

_IDENTITY = ("path", "sha256", "status", "error", "package", "version_code", "version_name")
_LISTS = tuple(LIST_COLUMNS.values())
# Not powers of two: columns that far apart would share cache lines when they are turned into rows.
_VECTOR_ROWS, _LIST_ROWS, _DETAILED_ROWS = 16000, 2000, 128


def count_rows(table: Path) -> int:
    """Also checks that every part can be scored, before any report is begun."""
    rows = 0
    for file in table_files(table):
        with blaming(file, pa.ArrowException), open_part(file) as part:
            types = {field.name: field.type for field in part.schema_arrow}
            rows += part.metadata.num_rows
        for name in _LISTS:
            if name not in types:
                raise UsageError(f"{file}: not a feature table; it has no `{name}` column")
            if not _holds_names(types[name]):
                raise UsageError(f"{file}: `{name}` holds {types[name]}, not lists of strings")
    return rows


def score_table(
    table: Path, assessor: Assessor, rules: RuleSet | None, with_reasons: bool
) -> Iterator[Batch]:
    vocabulary = assessor.scorer.vocabulary
    cases = _Cases(assessor)
    for file in table_files(table):
        with blaming(file, pa.ArrowException):
            if rules or with_reasons:
                for facts in _facts(file, [*_LISTS, "anomalies"], _DETAILED_ROWS):
                    rows = facts.to_pylist()
                    apps = [App(**{k: v for k, v in row.items() if v is not None}) for row in rows]
                    yield Listed(assessor.assess(examine(apps, rules, vocabulary), with_reasons))
            else:
                for facts, presence in _vectors(file, vocabulary):
                    yield _ScoredRows(facts, presence, assessor, cases)


def _holds_names(kind: pa.DataType) -> bool:
    if pa.types.is_null(kind):
        return True
    item = getattr(kind, "value_type", None)
    item = getattr(item, "value_type", item) if item and pa.types.is_dictionary(item) else item
    return item in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def _vectors(
    file: Path, vocabulary: Vocabulary
) -> Iterator[tuple[pa.RecordBatch, NDArray[np.uint8]]]:
    with open_part(file) as part:
        types = {field.name: field.type for field in part.schema_arrow}
        # Only as `extract` wrote them, with no Arrow schema: a user may have edited the lists.
        as_written = (part.metadata.metadata or {}).keys() == {FORMAT_KEY}
    if as_written and all(types.get(feature) == pa.uint8() for feature in vocabulary.features):
        for facts in _facts(file, vocabulary.features, _VECTOR_ROWS):
            yield facts, presence_from_columns(facts, vocabulary)
    else:
        for facts in _facts(file, _LISTS, _LIST_ROWS):
            yield facts, presence_from_lists(facts, vocabulary)


def _facts(file: Path, more: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
    """Batches of the identity columns, filled in where the table lacks them, and then `more`."""
    read = coded_batches if _LISTS[0] in more else table_batches
    label, done = shown_path(str(file)), 0
    for batch in read(file, [*_IDENTITY, *more], rows):
        count, names = len(batch), batch.schema.names
        given = dict(zip(names, batch.columns, strict=True))
        columns = {
            name: given.pop(name, pa.nulls(count)).cast(FACTS.field(name).type)
            for name in _IDENTITY
        }
        if columns["path"].null_count:
            numbered = [f"{label}#{done + row}" for row in range(count)]
            columns["path"] = pc.coalesce(columns["path"], pa.array(numbered))
        done += count

        # A table without `status` is taken as read; a word that we don't know is not.
        stated = pc.utf8_lower(columns["status"].fill_null("ok"))
        status = pc.if_else(pc.is_in(stated, pa.array(STATUSES)), stated, "partial")
        for name in _LISTS if _LISTS[0] in more else more[:1]:
            if given[name].null_count:
                status = pc.if_else(given[name].is_null(), "error", status)
        cause = pc.coalesce(columns["error"], "its row in the table lacks features")
        columns["error"] = pc.if_else(pc.equal(status, "ok"), columns["error"], cause)
        yield pa.RecordBatch.from_pydict(columns | {"status": status} | given)


class _Cases(list[Result]):
    """Each pair of status and verdict, judged once: with no findings, nothing else counts."""

    def __init__(self, assessor: Assessor) -> None:
        super().__init__(
            assessor.judged(Result(path="", status=status, verdict=verdict))
            for status in STATUSES
            for verdict in VERDICTS
        )


class _ScoredRows:
    """A batch that becomes objects only for a format that needs them."""

    def __init__(
        self, facts: pa.RecordBatch, presence: NDArray[np.uint8], assessor: Assessor, cases: _Cases
    ) -> None:
        self._identity, self._assessor, self._cases = facts.select(_IDENTITY), assessor, cases
        statuses = pc.index_in(facts["status"], pa.array(STATUSES)).to_numpy().astype(np.intp)
        self._scores = assessor.scorer.score(presence, statuses)
        self._case_of = statuses * len(VERDICTS) + self._scores.verdicts
        self._all: list[Result] | None = None

    def results(self, notable_only: bool = False) -> Sequence[Result]:
        if notable_only:
            return self._results(np.array([*map(is_notable, self._cases)])[self._case_of])
        self._all = self._all or self._results(np.ones(len(self._case_of), bool))
        return self._all

    def _results(self, wanted: NDArray[np.bool_]) -> list[Result]:
        unscored = [Result(**row) for row in self._identity.filter(wanted).to_pylist()]
        scores = Scores._make(column[wanted] for column in self._scores)
        return [self._assessor.judged(r) for r in self._assessor.scored(unscored, scores)]

    def tally(self) -> Counter[tuple[Verdict, Outcome]]:
        tally = Counter[tuple[Verdict, Outcome]]()
        for case, count in zip(self._cases, np.bincount(self._case_of).tolist(), strict=False):
            tally[case.verdict, case.gate] += count
        return +tally

    def columns(self, classes: Sequence[str]) -> dict[str, Any]:
        scores = self._scores
        by_case = {
            name: pa.array(values).take(self._case_of)
            for name, values in Listed(self._cases).columns(classes).items()
        }
        numbers = {"malware_score": scores.malware}
        numbers |= {f"class:{name}": scores.classes[:, at] for at, name in enumerate(classes)}
        return {
            **by_case,
            **dict(zip(_IDENTITY, self._identity.columns, strict=True)),
            **{name: pa.array(values, mask=np.isnan(values)) for name, values in numbers.items()},
            "type": pa.array(self._assessor.scorer.types).take(scores.types),
        }
