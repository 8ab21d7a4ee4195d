"""The report for a terminal."""

from collections.abc import Iterator, Sequence
from io import TextIOWrapper
from typing import IO

from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from apkscan.model.result import Result, Settings, Summary
from apkscan.reports import layout, outline, remediation, urgency, wording
from apkscan.reports.screen import STYLES, Screen, badge, breaks, styled
from apkscan.reports.writer import Batch, Writer
from apkscan.text import for_log

_EXIT_STYLES = {0: "bold green", 1: "bold red", 3: "bold magenta"}
_MOST_IN_DETAIL = 3
_MOST_IN_BRIEF = 20
# A longer run is listed as it goes, this many at a time.
_MOST_SORTED = 2000
_MOST_OF_ONE_CAUSE = 3


class TerminalWriter(Writer):
    """Up to three apps in detail; more get a line each, or if brief, those that need a look."""

    def __init__(self, sink: IO[bytes], settings: Settings) -> None:
        super().__init__(sink, settings)
        self._text = TextIOWrapper(sink, "utf-8", write_through=True)
        self._screen = Screen(self._text)
        self._held: list[Result] = []
        self._seen = 0

    def add(self, batch: Batch) -> None:
        self._seen += batch.tally().total()
        if not self.brief or len(self._held) < _MOST_SORTED:
            self._held += batch.results(notable_only=self.brief and self._seen > _MOST_IN_DETAIL)
        if not self.brief and len(self._held) >= _MOST_SORTED:
            self._list(urgency.by_urgency(self._held))
            self._held = []

    def finish(self, summary: Summary) -> None:
        screen, results, lines = self._screen, urgency.by_urgency(self._held), list[Text]()
        if self._seen <= _MOST_IN_DETAIL:
            lines += (line for result in results for line in self._details(result))
        elif not self.brief:
            self._list(results)
            lines.append(Text())
        elif results := list(filter(urgency.is_notable, results)):
            self._list(results[:_MOST_IN_BRIEF])
            if len(results) > _MOST_IN_BRIEF:
                lines.append(Text("... see the written report for the rest"))
            lines.append(Text())
        if self._seen > _MOST_IN_DETAIL and summary.outcomes.get("failed"):
            lines += screen.wrapped(Text("Scan one file alone for its details and policy lines."))
            if summary.approve:
                lines += screen.paste(remediation.approval(self.settings, None, "these builds"))
            lines.append(Text())
        for caution in wording.cautions(summary, self._seen <= _MOST_IN_DETAIL):
            lines += screen.wrapped(styled(caution, "yellow"), hang=2)
        applied = "; ".join(f"{label}: {value}" for label, value in wording.applied(self.settings))
        if self._seen > _MOST_IN_DETAIL or not all(map(urgency.is_clean, results)):
            lines += screen.wrapped(styled(applied, "dim"), hang=2)
        outcome = (wording.outcome(summary), _EXIT_STYLES[summary.exit_code])
        screen.show([*lines, Text.assemble(outcome, f"  {wording.counts(summary)}")])

    def close(self) -> None:
        self._text.detach()

    def _list(self, results: Sequence[Result]) -> None:
        """In bare segments: layout would take seconds for ten thousand apps."""
        width = self._screen.console.width
        segments = Segments(segment for result in results for segment in _listed(result, width))
        self._screen.console.print(segments, end="", crop=False)

    def _details(self, result: Result) -> Iterator[Text]:
        screen = self._screen
        if urgency.is_clean(result):
            yield Text("  ").join(
                [styled(result.path, "bold"), styled(wording.identity(result), "dim")]
            )
            yield badge(result.gate) + styled(f" Verdict: benign. {wording.unchanged(result)}.")
            return
        yield from screen.wrapped(styled(result.path, "bold"))
        if identity := wording.identity(result):
            yield from screen.wrapped(styled(identity, "dim"))
        yield Text()
        verdict = Text.assemble("Verdict: ", (result.verdict, f"bold {STYLES[result.verdict]}"))
        if result.malware_score is not None:
            marks = ", ".join(f"{name} {at:.2f}+" for name, at in self.settings.thresholds.items())
            verdict += Text.assemble(styled(f", {wording.scoring(result)}"), (f" ({marks})", "dim"))
        yield from screen.wrapped(verdict, badge(result.gate) + Text(" "))
        for section in outline.sections(result, self.settings, layout.SCREEN):
            yield from screen.section(section)
        yield Text()


def _listed(result: Result, width: int) -> Iterator[Segment]:
    yield Segment(f"{result.gate:<11}", Style.parse(STYLES[result.gate]))
    yield Segment(f"{result.verdict:<11}", Style.parse(STYLES[result.verdict]))
    yield Segment(f"{wording.score(result):<5}  {for_log(result.path)}\n")
    for id_, group in layout.grouped(result.violations, lambda violation: violation.id).items():
        for violation in group[:_MOST_OF_ONE_CAUSE]:
            accepted = wording.acceptance(violation.accepted)
            yield from _below(wording.joined(wording.cause(violation), accepted, by=" - "), width)
        if more := len(group[_MOST_OF_ONE_CAUSE:]):
            yield from _below(f"and {more:,} more ({id_})", width)
    if note := urgency.highlights(result):
        yield from _below(note, width, Style.parse("yellow"))


def _below(text: str, width: int, style: Style | None = None) -> Iterator[Segment]:
    text, indent = for_log(text), 4
    starts = [0, *breaks(text, width - indent, width - indent - 2)]
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        yield Segment(" " * (indent + 2 if start else indent) + text[start:end].rstrip(), style)
        yield Segment.line()
