"""Markdown for a job summary. Whatever could start markup, a link or a mention is set as code."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from apkscan.model.result import Result, Summary
from apkscan.reports import layout, outline, remediation, urgency, wording
from apkscan.reports.recognition import COMMENT
from apkscan.reports.writer import WholeWriter
from apkscan.text import for_log

# GitHub drops a job summary above 1 MiB. Together these leave room for the few fixed lines.
_BYTES_FOR_RUN, _BYTES_FOR_TABLE, _BYTES_FOR_APPS = 40_000, 300_000, 650_000
_LONGEST_TEXT = 2000
_MOST_IN_TABLE = 500
_MOST_IN_DETAIL = 20
_PLAIN_WORD = re.compile(r"\(?([A-Za-z0-9][A-Za-z0-9'/%-]*|[+-]?[\d.,]*\d|[+~-])\)?[.,;:]?")


class MarkdownWriter(WholeWriter):
    def finish(self, summary: Summary) -> None:
        results = urgency.by_urgency(self.results)
        if len(results) == 1 and urgency.is_clean(results[0]) and not summary.unused_accepts:
            self._write(self._clean(results[0], summary))
            return
        blocks = [f"## apkscan: {wording.outcome(summary)}\n\n{wording.counts(summary)}.\n"]
        blocks += _within(_BYTES_FOR_RUN, self._of_run(summary))
        if len(results) > 1:
            blocks.append("\n| Gate | Verdict | App | Needs a look |\n| --- | --- | --- | --- |\n")
            blocks += _within(_BYTES_FOR_TABLE, map(_row, results[:_MOST_IN_TABLE]))
            if more := len(results[_MOST_IN_TABLE:]):
                blocks.append(f"\nAnd {more:,} more, which the CSV and JSON reports list.\n")
        telling = [r for r in results if not urgency.is_clean(r)][:_MOST_IN_DETAIL]
        details = (block for result in telling for block in self._details(result))
        blocks += _within(_BYTES_FOR_APPS, details)
        applied = "; ".join(f"{k}: {_code(v)}" for k, v in wording.applied(self.settings))
        blocks.append(f"\n---\napkscan {self.settings.apkscan_version}. {applied}\n")
        self._write([*blocks, "\n"])

    def _write(self, blocks: Iterable[str]) -> None:
        self.sink.write("".join([COMMENT, *blocks, COMMENT]).encode())

    def _clean(self, result: Result, summary: Summary) -> Iterator[str]:
        yield f"## apkscan: {wording.outcome(summary)}\n"
        yield f"{_code(result.path)} ({_code(wording.identity(result))}) is **benign**.\n"
        yield f"{_prose(wording.unchanged(result))}.\n"

    def _of_run(self, summary: Summary) -> Iterator[str]:
        if summary.approve and summary.apps > 1 and summary.outcomes.get("failed"):
            yield _paste(remediation.approval(self.settings, None, "these builds"))
        yield from (
            f"\n> {_prose(caution)}\n" for caution in wording.cautions(summary, summary.apps == 1)
        )

    def _details(self, result: Result) -> Iterator[str]:
        yield f"\n### {_code(result.path)}\n\n"
        verdict = wording.joined(f"**{result.verdict}**", _prose(wording.scoring(result)))
        identity = wording.identity(result)
        yield f"Gate: **{result.gate}**. Verdict: {verdict}. {identity and _code(identity)}\n"
        for section in outline.sections(result, self.settings, layout.SUMMARY):
            aside = f" ({_prose(section.aside)})" if section.aside else ""
            yield f"\n#### {section.title}{aside}\n\n"
            yield from map(_item, section.items)
            yield from map(_paste, section.pastes)


def _within(size: int, blocks: Iterable[str]) -> Iterator[str]:
    for block in blocks:
        size -= len(block.encode())
        if size < 0:
            yield "\nCut short here; the HTML and JSON reports have the rest.\n"
            return
        yield block


def _row(result: Result) -> str:
    notes = wording.joined(
        ", ".join(urgency.cause_ids(result)), urgency.highlights(result), by="; "
    )
    verdict = f"{result.verdict} {wording.score(result)}"
    cells = (result.gate, verdict, _code(result.path), _prose(notes))
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def _item(item: layout.Item) -> str:
    tag = wording.joined(item.new and "new", item.tag)
    aside = item.aside and f"({_code(item.aside)})"
    head = wording.joined(tag and f"**{tag}**", _prose(item.text), aside, by=" ")
    below = filter(None, [*map(_code, item.lines), item.advice and f"*{_prose(item.advice)}*"])
    return "\n  - ".join([f"- {head}", *below]) + "\n"


def _paste(paste: remediation.Paste) -> str:
    """Its lines are quoted so that they hold no backtick."""
    lines = ["", _prose(paste.caption), "", f"```{paste.language}", *paste.lines, "```", ""]
    return "\n".join(lines)


def _clipped(text: str) -> str:
    text = for_log(text)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


def _code(text: str) -> str:
    text = _clipped(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"


def _prose(text: str) -> str:
    def is_plain(word: str) -> bool:
        return not word or _PLAIN_WORD.fullmatch(word) is not None

    runs = ((plain, " ".join(run)) for plain, run in groupby(_clipped(text).split(" "), is_plain))
    return " ".join(run if plain else _code_before_stop(run) for plain, run in runs)


def _code_before_stop(words: str) -> str:
    return _code(words[:-1]) + words[-1] if re.search(r"[^.:/][.,;:]\Z", words) else _code(words)
