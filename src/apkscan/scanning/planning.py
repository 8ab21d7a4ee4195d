"""Checks the arguments of a scan and loads all that it needs, so that a mistake shows early."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from apkscan.errors import UsageError
from apkscan.execution.engine import usable_cores
from apkscan.execution.runner import RunOptions
from apkscan.inputs.discovery import Found, StrPath, as_list
from apkscan.inputs.object_store import is_url, locate
from apkscan.model.result import Result, Settings
from apkscan.reading.code.mapping import check_mapping
from apkscan.rules.matching import RuleSet
from apkscan.scanning.assessor import Assessor, scored
from apkscan.scanning.criteria import load_baseline, load_judge
from apkscan.scanning.files import FileScan, scanned_files
from apkscan.scanning.options import Options
from apkscan.scoring.scorer import Scorer
from apkscan.scoring.spec import ModelSpec, load_scoring_specs, vocabulary_of
from apkscan.tables.discovery import Scannable, find_inputs, paths_and_frames
from apkscan.text import shown_path
from apkscan.version import __version__

if TYPE_CHECKING:
    from apkscan.tables.format import Frame
    from apkscan.tables.reader import Part
    from apkscan.tables.rows import TableRows

# The models score about this many rows to give one app its reasons.
_ROWS_FOR_REASONS = 200


class Plan(NamedTuple):
    found: Found
    tables: "Sequence[TableRows]"
    scan: FileScan
    #: None when a table's rows get no findings.
    table_rules: RuleSet | None
    assessor: Assessor
    options: Options
    settings: Settings


def plan_scan(paths: Scannable, options: Options) -> Plan:
    baseline, policy, mapping, model = (
        Path(path) if path else None
        for path in (options.baseline, options.policy, options.mapping, options.model)
    )
    has_baseline = baseline is not None
    judge = load_judge(options.loaded_rules, policy, options.fail_on, has_baseline, options.store)
    rules = judge.rules
    if mapping:
        check_mapping(mapping)

    paths, frames = paths_and_frames(paths)
    found, parts = find_inputs(paths)
    specs = load_scoring_specs(model)
    tables = _open_tables([*parts, *frames], specs)
    table_rows = sum(table.count for table in tables)
    if tables and not table_rows:
        raise UsageError(f"{tables[0].file}: the table has no rows")
    if not tables:
        found.check_not_empty()
    rows = len(found.files) * _ROWS_FOR_REASONS + table_rows
    scorer = Scorer(model, options.device, rows, options.jobs or usable_cores(), specs)
    scan = FileScan(None if options.findings is False else rules, scorer.vocabulary)

    def scan_earlier(builds: Found) -> list[Result]:
        here = RunOptions(options.jobs, timeout=options.timeout)
        with scanned_files(builds, scan, here) as windows:
            return [result for window in windows for result in scored(scorer, window, False)]

    earlier = load_baseline(baseline, found, scan_earlier) if baseline else None
    return Plan(
        found,
        tables,
        # The mapping is of the new build, and not of the baseline.
        replace(scan, mapping=mapping.absolute()) if mapping else scan,
        rules if options.findings or options.needs_findings else None,
        Assessor(scorer, judge, earlier, options.variant_name),
        options,
        Settings(
            apkscan_version=__version__,
            model=_shown(options.model),
            thresholds=scorer.thresholds,
            classes=scorer.classes,
            rules=tuple(map(shown_path, as_list(options.rules))),
            mapping=_shown(options.mapping),
            sources=_shown(options.sources),
            variant=options.variant_name or None,
            inputs=tuple(shown_path(locate(p)[1] if is_url(p) else p) for p in paths),
            store=judge.policy.store,
            policy=_shown(options.policy),
            baseline=_shown(options.baseline),
            baseline_kind=earlier.kind if earlier else None,
        ),
    )


def _open_tables(parts: "Sequence[Part | Frame]", specs: list[ModelSpec]) -> "list[TableRows]":
    if not parts:
        return []
    from apkscan.tables.rows import TableRows

    vocabulary = vocabulary_of(specs)
    return [TableRows(file, vocabulary) for file in parts]


def _shown(path: StrPath | None) -> str | None:
    return shown_path(str(path)) if path else None
