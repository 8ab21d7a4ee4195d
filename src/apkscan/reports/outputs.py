"""Which formats go where, and writing them all from one pass over the results."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, NamedTuple

from apkscan.choices import STDOUT, Format
from apkscan.errors import UsageError, blaming
from apkscan.files import replacing
from apkscan.model.result import OUTDATED, Settings, Summary
from apkscan.reports.recognition import MARKER, is_report
from apkscan.reports.remediation import approve_command
from apkscan.reports.streams import Forgiving
from apkscan.reports.urgency import open_violations
from apkscan.reports.writer import Batch, Listed, Writer

_PROBLEMS_KEPT = 100
# Each format's file suffixes and writer, which is imported only when it is used.
FORMATS: dict[Format, tuple[tuple[str, ...], str, str]] = {
    "text": ((".txt",), "terminal", "TerminalWriter"),
    "sarif": ((".sarif", ".sarif.json"), "sarif", "SarifWriter"),
    "cyclonedx": ((".cdx.json",), "cyclonedx", "CycloneDxWriter"),
    "json": ((".json",), "json_report", "JsonWriter"),
    "junit": ((".xml",), "junit", "JunitWriter"),
    "markdown": ((".md",), "markdown", "MarkdownWriter"),
    "html": ((".html", ".htm"), "html", "HtmlWriter"),
    "csv": ((".csv",), "csv_report", "CsvWriter"),
    "parquet": ((".parquet",), "parquet_report", "ParquetWriter"),
}


class Output(NamedTuple):
    format: Format
    #: None is standard output.
    path: Path | None

    @property
    def is_file(self) -> bool:
        """Not so for a device or a pipe, which are written in place."""
        return self.path is not None and (self.path.is_file() or not self.path.exists())


def plan_outputs(targets: Sequence[str], formats: Sequence[str]) -> list[Output]:
    """Pair formats with targets in order; with no formats, each file's suffix names its own."""
    if formats and not targets:
        targets = STDOUT[:1]
    if formats and len(formats) != len(targets):
        raise UsageError(
            "give one --format for each -o, or none and let each file's suffix name it"
        )
    outputs = []
    for target, name in zip(targets, formats or map(_format_of, targets), strict=True):
        if name not in FORMATS:
            raise UsageError(f"unknown format {name!r}; expected one of {', '.join(FORMATS)}")
        outputs.append(Output(name, None if target in STDOUT else Path(target)))
    if len({output.path and os.path.realpath(output.path) for output in outputs}) < len(outputs):
        raise UsageError("two reports can't go to one place")
    for output in outputs:
        _check_writable(output)
    return outputs


def _format_of(target: str) -> Format:
    for name, (suffixes, _, _) in FORMATS.items():
        if target in STDOUT or target.lower().endswith(suffixes):
            return name
    raise UsageError(f"{target}: its suffix names no format; add --format")


def _writer_class(name: Format) -> type[Writer]:
    _, module, writer = FORMATS[name]
    return getattr(import_module(f"apkscan.reports.{module}"), writer)  # type: ignore[no-any-return]


def _check_writable(output: Output) -> None:
    path = output.path
    if path is None:
        if output.format == "parquet" and Forgiving(sys.stdout).isatty():
            raise UsageError("Parquet is not for a terminal; add -o FILE")
        return
    with blaming(path):
        if path.is_dir():
            raise ValueError("is a folder")
        if path.is_file() and path.stat().st_size and not is_report(path):
            raise ValueError("not a report that apkscan wrote, so it is left alone")


def write_reports(
    batches: Iterable[Batch], outputs: Sequence[Output], settings: Settings, summary: Summary
) -> None:
    """Write every output, and count the results into `summary`."""
    with ExitStack() as stack:
        writers = []
        for output in outputs:
            writer = _writer_class(output.format)(stack.enter_context(_sink(output)), settings)
            stack.callback(writer.close)
            writer.brief = output.path is None and len(outputs) > 1
            writers.append(writer)
        for batch in batches:
            _count(batch, settings, summary)
            for writer in writers:
                writer.add(batch)
        for writer in writers:
            writer.finish(summary)


def _count(batch: Batch, settings: Settings, summary: Summary) -> None:
    tally = batch.tally()
    for (verdict, outcome), count in tally.items():
        summary.verdicts[verdict] += count
        summary.outcomes[outcome] += count
    if len(summary.problems) < _PROBLEMS_KEPT and any(gate == "incomplete" for _, gate in tally):
        unread = (r for r in batch.results(notable_only=True) if r.gate == "incomplete")
        lines = (
            *summary.problems,
            *(f"{r.path}: {r.error or open_violations(r)[0].message}" for r in unread),
        )
        summary.problems = lines[:_PROBLEMS_KEPT]
    if not summary.approve and isinstance(batch, Listed):
        stopping = (
            violation for result in batch.results() for violation in open_violations(result)
        )
        causes = (skipped.cause for result in batch.results() for skipped in result.unchecked)
        if any(violation.approvable for violation in stopping) or OUTDATED in causes:
            summary.approve = approve_command(settings)


@contextmanager
def _sink(output: Output) -> Iterator[IO[bytes]]:
    if output.path is None:
        with io.BufferedWriter(Forgiving(sys.stdout)) as stream:
            yield stream
    elif output.is_file:
        with blaming(output.path):
            output.path.parent.mkdir(parents=True, exist_ok=True)
        # Only here, since a terminal has no use for it.
        marker = f"[{MARKER}]\n".encode() if output.format == "text" else b""
        with replacing(output.path) as file:
            file.write(marker)
            yield file
            file.write(marker)
    else:
        with blaming(output.path), output.path.open("wb") as file:
            yield file
