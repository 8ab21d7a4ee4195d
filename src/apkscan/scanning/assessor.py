"""Takes apps that have been read through scoring, the baseline and the policy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct, structs

from apkscan.model.app import STATUSES, TAMPERING, App
from apkscan.model.result import VERDICTS, Result, Summary, Unchecked
from apkscan.policy.judge import Judge
from apkscan.reading.code.search import Sightings
from apkscan.rules.behaviours import behaviours_of
from apkscan.rules.matching import RuleSet, bare_result
from apkscan.scoring.reasons import explain
from apkscan.scoring.scorer import Scorer, Scores
from apkscan.scoring.vocabulary import Vocabulary

if TYPE_CHECKING:
    from apkscan.baselines.lookup import Baseline


class Examined(Struct, frozen=True, array_like=True):
    """What a worker keeps of an app: its unscored result, and the columns that it has."""

    result: Result
    columns: list[int]


def examine(
    app: App, sightings: Sightings | None, rules: RuleSet | None, vocabulary: Vocabulary
) -> Examined:
    """`sightings` is None for a table's row, which has no code to search."""
    columns = np.flatnonzero(vocabulary.presence([app])).tolist()
    if rules and app.status != "error":
        result = rules.examine(app, sightings)
        raising = rules.raising(result)
    else:
        result, raising = bare_result(app), behaviours_of(app)
    return Examined(structs.replace(result, raised_by=raising), columns)


def scored(scorer: Scorer, examined: Sequence[Examined], with_reasons: bool) -> list[Result]:
    presence = np.zeros((len(examined), len(scorer.vocabulary)), np.uint8, order="F")
    for row, item in zip(presence, examined, strict=True):
        row[item.columns] = 1
    results = [item.result for item in examined]
    statuses = np.array([STATUSES.index(result.status) for result in results], np.intp)
    raised = np.array([bool(r.raised_by or TAMPERING.intersection(r.anomalies)) for r in results])
    results = with_scores(scorer, results, scorer.score(presence, statuses, raised.astype(bool)))
    if not with_reasons:
        return results
    explained, empty = zip(results, explain(scorer, presence), strict=True), scorer.empty_score()
    return [structs.replace(result, reasons=own, empty_score=empty) for result, own in explained]


def with_scores(scorer: Scorer, results: Sequence[Result], scores: Scores) -> list[Result]:
    return [
        structs.replace(
            result,
            verdict=VERDICTS[verdict],
            raised_by=() if malware >= scorer.thresholds["suspicious"] else result.raised_by,
            malware_score=None if isnan(malware) else malware,
            type=scorer.types[type_],
            category=scorer.categories[category],
            classes=None if isnan(malware) else dict(zip(scorer.classes, classes, strict=True)),
        )
        for result, malware, verdict, type_, classes, category in zip(
            results, *(column.tolist() for column in scores), strict=True
        )
    ]


@dataclass(frozen=True)
class Assessor:
    scorer: Scorer
    judge: Judge
    baseline: "Baseline | None" = None
    variant: str = ""
    _unchecked: set[Unchecked] = field(default_factory=set)

    def assess(self, examined: Sequence[Examined], with_reasons: bool) -> list[Result]:
        results = list(map(self._judged, scored(self.scorer, examined, with_reasons)))
        self.note(results)
        return results

    def note(self, results: Iterable[Result]) -> None:
        """Remember for the summary what did not run on these."""
        self._unchecked.update(unchecked for result in results for unchecked in result.unchecked)

    def sum_up(self, summary: Summary) -> None:
        causes = sorted({unchecked.cause for unchecked in self._unchecked})
        ids = ({i for u in self._unchecked if u.cause == cause for i in u.ids} for cause in causes)
        summary.unchecked = tuple(map(Unchecked, causes, (tuple(sorted(names)) for names in ids)))
        summary.unused_accepts = self.judge.unused_accepts()

    def _judged(self, result: Result) -> Result:
        if self.baseline:
            from apkscan.baselines.comparison import against

            result = against(self.baseline, result, self.judge.rules, self.variant)
        return self.judge.judged(result)
