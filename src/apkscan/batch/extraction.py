"""`extract`: packages to a feature table, in a run that can stop at any moment and carry on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from apkscan.batch.discovery import Paths, StrPath, as_list, discover, nothing_found, stamp_files
from apkscan.batch.engines import EngineName
from apkscan.batch.journal import WORK_SUFFIX, Journal, Placement, open_journal, work_folder
from apkscan.batch.runner import Inputs, Job, Progress, RunOptions, run
from apkscan.errors import UsageError, blaming
from apkscan.features.table_format import FORMAT_KEY, UNFINISHED_MARK, is_parquet
from apkscan.features.table_reader import open_part, table_batches
from apkscan.features.table_writer import FACTS, fact_rows, table_schema, write_table
from apkscan.features.vocabulary import Vocabulary, features_of, is_feature
from apkscan.features.vocabulary_file import read_feature_list
from apkscan.files import replacing
from apkscan.reading.app import App
from apkscan.scoring.spec import SHIPPED_MALWARE, SHIPPED_TYPE, load_spec

_PROBLEMS_KEPT = 1000
_COPY_ROWS = 128


@dataclass(frozen=True)
class Extraction:
    """What `extract` did. `ok`, `partial` and `errors` count the rows of the finished table."""

    output: Path
    ok: int
    partial: int
    errors: int
    #: Rows that an earlier run had already made.
    reused: int
    #: Files in the folders that are not packages by their name.
    skipped: int
    #: `path: cause` for the first 1,000 rows that are not `ok`, and for link loops.
    problems: tuple[str, ...]

    @property
    def exit_code(self) -> int:
        return 3 if self.partial or self.errors else 0


def extract(
    paths: Paths,
    output: StrPath,
    *,
    jobs: int | None = None,
    vocabulary: StrPath | None = None,
    engine: EngineName = "local",
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Extraction:
    """Write one row for each package under `paths`.

    `output` is one file if it ends in `.parquet`, else a folder of parts. Rows that it already
    holds for unchanged files are kept, and the rest replaced. A file that can't be read gives an
    `error` row; wrong arguments raise `UsageError`.
    """
    options = RunOptions(jobs, engine, timeout, progress)
    columns = _vocabulary(Path(vocabulary) if vocabulary else None)
    paths, out = as_list(paths), Path(output)
    found = discover(paths)
    if not found.files:
        raise nothing_found(paths, found)
    inputs = Inputs(found.files, *stamp_files(found.files))
    one_file = out.suffix.lower() == ".parquet"
    # Once before anything is made in a stranger's folder, and again under the lock.
    _published_parts(out, one_file)
    folder = work_folder(out) if one_file else out / WORK_SUFFIX
    with open_journal(folder, ".parquet", out) as journal:
        table = _Table(Placement(inputs.stamps), columns)
        for part in journal.parts():
            table.add(part)
        for part in _published_parts(out, one_file):
            table.add(part, retry=True)
        todo = table.placement.missing()
        for content in run(Job(partial(_encode, columns)), inputs, todo, options):
            table.add(journal.commit(content))
        with blaming(out, pa.ArrowException):
            (table.publish_file if one_file else table.publish_folder)(out, journal)
    statuses, problems = table.statuses, (*found.notes, *sorted(table.problems))
    counts = (statuses["ok"], statuses["partial"], statuses["error"])
    return Extraction(out, *counts, len(found.files) - len(todo), found.skipped, problems)


def _vocabulary(path: Path | None) -> Vocabulary:
    if path and not path.is_dir() and path.name != "model.json":
        return Vocabulary(read_feature_list(path))
    models = [SHIPPED_MALWARE, SHIPPED_TYPE]
    if path:
        models = [path if path.is_dir() else path.parent]
    inputs = [item for folder in models for item in load_spec(folder).vocabulary]
    return Vocabulary(filter(is_feature, features_of(inputs)))


def _encode(vocabulary: Vocabulary, apps: Sequence[App], stamps: Sequence[int]) -> bytes:
    sink = BytesIO()
    write_table(sink, [fact_rows(apps, stamps)], vocabulary)
    return sink.getvalue()


def _published_parts(out: Path, one_file: bool) -> list[Path]:
    """The files of the table that is there now. Anything else there is not ours to replace."""
    with blaming(out):
        if not out.exists() or (one_file and out.is_file() and not out.stat().st_size):
            return []
        ours = (WORK_SUFFIX, UNFINISHED_MARK, ".DS_Store")
        in_folder = out.is_dir() and not one_file
        parts = sorted(p for p in out.iterdir() if p.name not in ours) if in_folder else [out]
    for part in parts:
        named_as_ours = one_file or (in_folder and part.match("part-*.parquet"))
        if not (named_as_ours and is_parquet(part) and _is_ours(part)):
            cause = "is not a table as apkscan wrote it" if part == out else f"holds {part.name}"
            raise UsageError(f"{out}: {cause}, so it is left alone; choose another output")
    return parts


def _is_ours(part: Path) -> bool:
    """Not once someone has added a column, such as labels, which a rewrite would lose."""
    with blaming(part, pa.ArrowException), open_part(part) as file:
        schema = file.schema_arrow
    others = [name for name in schema.names if not is_feature(name)]
    return FORMAT_KEY in (schema.metadata or {}) and others == FACTS.names


class _Table:
    """The stored parts that together hold the table, and how they become the output."""

    def __init__(self, placement: Placement, vocabulary: Vocabulary) -> None:
        self.placement, self._vocabulary = placement, vocabulary
        self._columns = table_schema(vocabulary).names
        #: Parts that can stand in the output as they are.
        self._whole: set[Path] = set()
        self.statuses = Counter[str]()
        self.problems: list[str] = []

    def add(self, part: Path, retry: bool = False) -> None:
        """With `retry`, files that failed before they were hashed get another try."""
        with blaming(part, pa.ArrowException), open_part(part) as file:
            rows = file.read(["stamp", "sha256", "status", "path", "error"], use_threads=False)
            same_columns = file.schema_arrow.names == self._columns
        usable = rows["sha256"].is_valid().to_numpy() if retry else True
        self.placement.add(part, rows["stamp"].to_numpy(), usable)
        kept = self.placement.kept[part]
        if same_columns and kept.all():
            self._whole.add(part)
        rows = rows.filter(kept)
        self.statuses.update(rows["status"].to_pylist())
        failed = rows.filter(pc.is_valid(rows["error"]))[: _PROBLEMS_KEPT - len(self.problems)]
        self.problems += [f"{row['path']}: {row['error']}" for row in failed.to_pylist()]

    def publish_file(self, out: Path, journal: Journal) -> None:
        in_use = [part for part, kept in self.placement.kept.items() if kept.any()]
        if len(in_use) == 1 and in_use[0] in self._whole:
            in_use[0].resolve().replace(out.resolve())
            return
        with replacing(out, journal.folder) as file:
            write_table(file, self.placement.replay(self._kept_rows), self._vocabulary)

    def publish_folder(self, out: Path, journal: Journal) -> None:
        """Parts are rewritten in the journal first, so the folder changes by renames alone."""
        for part, kept in self.placement.kept.items():
            if kept.any() and part not in self._whole:
                with replacing(journal.folder / part.name) as file:
                    write_table(file, self._kept_rows(part), self._vocabulary)
        (out / UNFINISHED_MARK).touch()
        for part, kept in self.placement.kept.items():
            if not kept.any():
                part.unlink()
        for part in journal.parts():
            part.replace(out / part.name)
        (out / UNFINISHED_MARK).unlink()

    def _kept_rows(self, part: Path) -> Iterator[pa.RecordBatch]:
        kept = self.placement.kept[part]
        for batch in table_batches(part, FACTS.names, _COPY_ROWS):
            wanted, kept = kept[: len(batch)], kept[len(batch) :]
            yield (batch if wanted.all() else batch.filter(wanted)).cast(FACTS)
