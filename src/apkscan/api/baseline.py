"""`baseline`: approves builds, by writing what they have into a file that is made for review."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from apkscan.baselines.approval import approvals
from apkscan.baselines.entry import Entry
from apkscan.baselines.file import encode_baseline, fact_lines, read_baseline, read_report
from apkscan.baselines.from_reports import upgraded
from apkscan.baselines.lookup import Baseline
from apkscan.choices import STDOUT
from apkscan.errors import UsageError, blaming
from apkscan.execution.runner import Progress
from apkscan.files import check_replaceable, locked, replacing
from apkscan.inputs.discovery import Paths, StrPath, as_list
from apkscan.model.result import Result
from apkscan.rules.matching import RuleSet
from apkscan.scanning.options import Options
from apkscan.scanning.scan import scan_results
from apkscan.text import shown_path

_LOCK_WAIT = 60


class ApprovedBuild(Struct, frozen=True):
    """`added` and `removed` are lines of the baseline file."""

    result: Result
    variant: str
    is_new: bool
    added: tuple[str, ...]
    removed: tuple[str, ...]


class Approved(Struct, frozen=True):
    """What `baseline` did."""

    output: str
    builds: tuple[ApprovedBuild, ...]
    #: How many entries of other builds the file keeps.
    kept: int
    #: `path: cause` for each input that was not wholly read.
    problems: tuple[str, ...]
    #: The approved apps that also keep an entry of no variant, from release 0.2.0.
    unnamed: tuple[str | None, ...] = ()

    @property
    def exit_code(self) -> int:
        return 3 if self.problems else 0


def baseline(
    paths: Paths,
    output: StrPath,
    *,
    variant: str | None = None,
    rules: Paths = (),
    mapping: StrPath | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Approved:
    """Approve each app in `paths`, by writing its entry into the baseline file `output`.

    A path is a package, a folder, or a JSON report of `classify`. The file's other entries stay.
    An app that can't be read is not approved, and is in `problems`.
    """
    options = Options.among(locals(), reasons=False, findings=True)
    if str(output) in STDOUT:
        raise UsageError("a baseline is written to a file; name one with -o")
    file = Path(output)
    check_replaceable(file)
    _stored(file)
    by_variant = _results_by_variant(as_list(paths), options)
    results = [result for listed in by_variant.values() for result in listed]
    read = [result for result in results if result.observed]
    rule_set = RuleSet(options.loaded_rules)
    real = file.resolve()
    with locked(real.with_name(f".{real.name}.lock"), file, _LOCK_WAIT):
        # Read again, since another run may have written it meanwhile.
        stored = _stored(file)
        if stored and stored.kind == "report":
            _check_none_is_lost(stored, read)
        done = list(approvals(by_variant, stored.entries if stored else (), rule_set))
        replaced = {id(approval.replaced) for approval in done}
        earlier = stored.entries if stored and stored.kind == "file" else ()
        kept = [entry for entry in earlier if id(entry) not in replaced]
        if done:
            with replacing(file) as sink:
                sink.write(encode_baseline([*kept, *(approval.entry for approval in done)]))
    builds = tuple(_described(*approval) for approval in done)
    problems = tuple(
        _problem(result) for result in results if result.status != "ok" or not result.observed
    )
    unnamed = {entry.package for entry in kept if not entry.variant} & {r.package for r in read}
    return Approved(shown_path(str(output)), builds, len(kept), problems, tuple(unnamed))


def _results_by_variant(paths: Sequence[str], options: Options) -> dict[str, list[Result]]:
    """By the variant that the user named, here or for the run that wrote a report."""
    reports = [path for path in paths if _is_report(path)]
    found = defaultdict[str, list[Result]](list)
    for path in reports:
        with blaming(Path(path)), open(path, "rb") as file:
            report = read_report(file)
        found[options.variant_name or report.variant or ""] += map(upgraded, report.results)
    if len(reports) < len(paths) or not paths:
        found[options.variant_name] += scan_results([p for p in paths if p not in reports], options)
    return found


def _is_report(path: str) -> bool:
    return path.lower().endswith(".json") or (Path(path).is_file() and _starts_as_json(Path(path)))


def _starts_as_json(file: Path) -> bool:
    with blaming(file), file.open("rb") as content:
        return content.read(1) == b"{"


def _stored(file: Path) -> Baseline | None:
    with blaming(file):
        if file.exists() and not file.is_file():
            raise ValueError("not a regular file")
        if not (file.exists() and file.stat().st_size):
            return None
        with file.open("rb") as content:
            try:
                return read_baseline(content, shown_path(str(file)))
            except ValueError as error:
                raise ValueError(f"{error}; it is left alone") from None


def _check_none_is_lost(report: Baseline, results: Sequence[Result]) -> None:
    """A report that served as the baseline gives way only if all of its apps are approved anew."""
    lost = Counter(e.package for e in report.entries) - Counter(r.package for r in results)
    if lost:
        raise UsageError(
            f"{report.source}: this report holds other builds too, such as one of "
            f"{next(iter(lost))}; approve those with it, or write another file"
        )


def _described(result: Result, entry: Entry, replaced: Entry | None) -> ApprovedBuild:
    now = fact_lines(entry)
    before = fact_lines(replaced) if replaced else []
    added, removed = sorted({*now} - {*before}), sorted({*before} - {*now})
    return ApprovedBuild(result, entry.variant, replaced is None, tuple(added), tuple(removed))


def _problem(result: Result) -> str:
    what = "only what was read is approved" if result.observed else "not approved"
    return f"{result.path}: {result.error or 'the report lacks its facts'} ({what})"
