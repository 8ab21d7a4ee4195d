"""Scores the rows of a feature table: whole columns at a time, unless details are wanted."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs
from numpy.typing import NDArray

from apkscan.model.app import STATUSES, Contents, Signature
from apkscan.model.result import VERDICTS, Outcome, Result, Settings, Verdict
from apkscan.reports.urgency import is_notable
from apkscan.reports.writer import Batch, Listed
from apkscan.rules.matching import RuleSet
from apkscan.scanning.assessor import Assessor, examine, with_scores
from apkscan.scoring.scorer import Scores
from apkscan.tables.rows import IDENTITY, TableRows, is_raised

# Without findings a row's contents stay in its table, as they do when whole columns are scored.
_NO_CONTENTS = dict.fromkeys({*Contents.__struct_fields__} - {"signature"})
_SIGNATURES = (*get_args(Signature), None)


def score_table(
    table: TableRows, assessor: Assessor, rules: RuleSet | None, with_reasons: bool
) -> Iterator[Batch]:
    if rules or with_reasons:
        for apps in table.apps():
            examined = [examine(app, None, rules, assessor.scorer.vocabulary) for app in apps]
            results = assessor.assess(examined, with_reasons)
            yield Listed(
                results if rules else [structs.replace(r, **_NO_CONTENTS) for r in results]
            )
    else:
        cases = _Cases(assessor)
        for facts, presence in table.vectors():
            yield _ScoredRows(facts, presence, assessor, cases)


class _Cases(list[Result]):
    """Each signature, status and verdict, judged once: with no findings, nothing else counts."""

    def __init__(self, assessor: Assessor) -> None:
        super().__init__(
            assessor.judge.judged(
                Result(path="", signature=signature, status=status, verdict=verdict)
            )
            for signature in _SIGNATURES
            for status in STATUSES
            for verdict in VERDICTS
        )


def _signatures(facts: pa.RecordBatch) -> NDArray[np.intp]:
    unknown = _SIGNATURES.index(None)
    if "signature" not in facts.schema.names:
        return np.full(len(facts), unknown, np.intp)
    places = pc.index_in(facts["signature"], pa.array(_SIGNATURES)).fill_null(unknown)
    return np.asarray(places, np.intp)


class _ScoredRows:
    """A batch that becomes objects only for a format that needs them."""

    def __init__(
        self, facts: pa.RecordBatch, presence: NDArray[np.uint8], assessor: Assessor, cases: _Cases
    ) -> None:
        self._identity, self._assessor, self._cases = facts.select(IDENTITY), assessor, cases
        statuses = pc.index_in(facts["status"], pa.array(STATUSES)).to_numpy().astype(np.intp)
        self._behaviours = facts["behaviours"]
        self._scores = assessor.scorer.score(presence, statuses, is_raised(facts))
        states = _signatures(facts) * len(STATUSES) + statuses
        self._case_of = states * len(VERDICTS) + self._scores.verdicts
        assessor.note(cases[at] for at in np.flatnonzero(np.bincount(self._case_of)))
        self._all: list[Result] | None = None

    def results(self, notable_only: bool = False) -> Sequence[Result]:
        if notable_only:
            return self._results(np.array([*map(is_notable, self._cases)])[self._case_of])
        self._all = self._all or self._results(np.ones(len(self._case_of), bool))
        return self._all

    def _results(self, wanted: NDArray[np.bool_]) -> list[Result]:
        judged = (
            structs.replace(self._cases[case], **row, raised_by=tuple(behaviours or ()))
            for row, behaviours, case in zip(
                self._identity.filter(wanted).to_pylist(),
                self._behaviours.filter(wanted).to_pylist(),
                self._case_of[wanted],
                strict=True,
            )
        )
        # The cause of a gap is in its message, so those rows are judged one by one.
        judge = self._assessor.judge
        results = [
            result if result.status == "ok" else judge.judged(structs.replace(result, unchecked=()))
            for result in judged
        ]
        scores = Scores._make(column[wanted] for column in self._scores)
        return with_scores(self._assessor.scorer, results, scores)

    def tally(self) -> Counter[tuple[Verdict, Outcome]]:
        tally = Counter[tuple[Verdict, Outcome]]()
        for case, count in zip(self._cases, np.bincount(self._case_of).tolist(), strict=False):
            tally[case.verdict, case.gate] += count
        return +tally

    def columns(self, settings: Settings) -> dict[str, Any]:
        scores, scorer = self._scores, self._assessor.scorer
        by_case = {
            name: pa.array(values).take(self._case_of)
            for name, values in Listed(self._cases).columns(settings).items()
        }
        classes = settings.classes
        numbers = {"malware_score": scores.malware}
        numbers |= {f"class:{name}": scores.classes[:, at] for at, name in enumerate(classes)}
        return {
            **by_case,
            **dict(zip(IDENTITY, self._identity.columns, strict=True)),
            **{name: pa.array(values, mask=np.isnan(values)) for name, values in numbers.items()},
            "type": pa.array(scorer.types).take(scores.types),
            "category": pa.array(scorer.categories, pa.string()).take(scores.categories),
        }
