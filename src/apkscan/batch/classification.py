"""`classify`: packages or feature tables to verdicts, findings and reports."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec import structs

from apkscan.batch.discovery import Found, Paths, StrPath, as_list, discover, nothing_found
from apkscan.batch.engines import usable_cores
from apkscan.batch.file_scanning import FileScan, scan_files
from apkscan.batch.runner import Progress, RunOptions
from apkscan.choices import Device, EngineName, FailOn, Format
from apkscan.errors import UsageError, blaming, check_choice
from apkscan.features.table_format import is_parquet, table_files
from apkscan.gate.assessor import Assessor
from apkscan.gate.baseline import Baseline, stored_results
from apkscan.gate.findings import RuleSet
from apkscan.gate.policy import Policy, load_policy
from apkscan.gate.result import Report, Result, Settings, Summary
from apkscan.gate.rules import load_rules
from apkscan.reading.mapping import check_mapping
from apkscan.reports.outputs import plan_outputs, write_reports
from apkscan.reports.writer import Batch, Listed
from apkscan.scoring.scorer import Scorer
from apkscan.scoring.spec import load_scoring_specs, vocabulary_of
from apkscan.text import shown_path
from apkscan.version import __version__

# The models score about this many rows to give one app its reasons.
_ROWS_FOR_REASONS = 200


def classify(
    paths: Paths,
    *,
    output: Paths = (),
    format: Format | Iterable[Format] = (),
    baseline: StrPath | None = None,
    policy: StrPath | None = None,
    fail_on: FailOn | None = None,
    rules: Paths = (),
    mapping: StrPath | None = None,
    model: StrPath | None = None,
    device: Device = "auto",
    reasons: bool | None = None,
    findings: bool | None = None,
    jobs: int | None = None,
    engine: EngineName = "local",
    timeout: float | None = None,
    progress: Progress | None = None,
    keep_results: bool = True,
) -> Report:
    """Judge each package file, each package in each folder, and each row of each feature table.

    The arguments are those of the command. `reasons` and `findings` default to on for packages and
    off for tables. With `keep_results=False` the results go to `output` alone, in bounded memory.
    A file that can't be read gives an `error` result; wrong arguments raise `UsageError`.
    """
    options = RunOptions(jobs, engine, timeout, progress)
    check_choice("device", device, Device)
    check_choice("fail_on", fail_on or "never", FailOn)
    outputs = plan_outputs(as_list(output), [format] if isinstance(format, str) else list(format))
    if baseline and Path(baseline).resolve() in [out.path.resolve() for out in outputs if out.path]:
        raise UsageError(f"{baseline}: writing over the baseline would make a rerun pass the gate")
    rule_files = [Path(file) for file in as_list(rules)]
    needs_findings = bool(baseline or policy or rule_files or mapping)
    if needs_findings and findings is False:
        raise UsageError("a baseline, a policy, rules and a mapping all need findings")
    rule_set = RuleSet(load_rules(rule_files))
    gate = load_policy(Path(policy), [r.id for r in rule_set.rules]) if policy else Policy()
    if mapping:
        check_mapping(Path(mapping))

    paths = as_list(paths)
    found, parts = _find_inputs(paths)
    model_folder, tables = Path(model) if model else None, []
    if parts:
        from apkscan.batch.table_scoring import score_table
        from apkscan.features.table_rows import TableRows

        vocabulary = vocabulary_of(load_scoring_specs(model_folder))
        tables = [TableRows(file, vocabulary) for file in parts]
    table_rows = sum(table.count for table in tables)
    if not (total := len(found.files) + table_rows):
        raise nothing_found(paths, found)
    rows = len(found.files) * _ROWS_FOR_REASONS + table_rows
    scorer = Scorer(model_folder, device, rows, jobs or usable_cores())
    scan = FileScan(None if findings is False else rule_set, scorer.vocabulary)
    assessor = Assessor(scorer, gate.with_fail_on(fail_on))
    if baseline:
        assessor = replace(assessor, baseline=_load_baseline(Path(baseline), scan, assessor))
    scan = scan._replace(mapping=Path(mapping).absolute() if mapping else None)

    settings = Settings(
        apkscan_version=__version__,
        model=_shown(model),
        thresholds=scorer.thresholds,
        classes=scorer.classes,
        policy=_shown(policy),
        baseline=_shown(baseline),
    )
    summary = Summary(skipped=found.skipped, problems=tuple(map(shown_path, found.notes)))
    kept: list[Result] = []

    def batches() -> Iterator[Batch]:
        yield from (Listed(assessor.assess(window, reasons is not False)) for window in windows)
        table_rules = rule_set if findings or needs_findings else None
        done = len(found.files)
        for table in tables:
            for batch in score_table(table, assessor, table_rules, bool(reasons)):
                yield batch
                if progress:
                    progress(done := done + batch.tally().total(), total)

    def keeping(batch: Batch) -> Batch:
        kept.extend(batch.results() if keep_results else ())
        return batch

    with ExitStack() as stack:
        first_file = next((out.path for out in outputs if out.is_file), None)
        windows = scan_files(found.files, scan, options, first_file, stack) if found.files else ()
        write_reports(map(keeping, batches()), outputs, settings, summary)
    passed = summary.exit_code == 0
    return Report(**structs.asdict(settings), results=tuple(kept), summary=summary, passed=passed)


def _find_inputs(paths: list[str]) -> tuple[Found, list[Path]]:
    """A folder is a table when it holds Parquet files and no package."""
    tables = [Path(path) for path in dict.fromkeys(paths) if is_parquet(Path(path))]
    found = discover(path for path in paths if Path(path) not in tables)
    for folder in filter(os.path.isdir, dict.fromkeys(paths)):
        inside = os.path.join(folder, "")
        if not any(file.startswith(inside) for file in found.files):
            parts = table_files(Path(folder))
            tables += parts
            found.skipped -= len(parts)
    return found, list(dict.fromkeys(tables))


def _load_baseline(file: Path, scan: FileScan, assessor: Assessor) -> Baseline:
    # Opened once, since it may be a pipe, as from `<(git show main:baseline.json)`.
    with blaming(file, msgspec.MsgspecError), file.open("rb") as content:
        if not content.peek(2).startswith(b"PK"):
            return Baseline(shown_path(str(file)), stored_results(content))
    return Baseline(shown_path(str(file)), assessor.assess(scan.here(str(file)), False))


def _shown(path: StrPath | None) -> str | None:
    return shown_path(str(path)) if path else None
