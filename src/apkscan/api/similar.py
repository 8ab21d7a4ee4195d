"""`similar`: the rows of a feature table that are most like one app."""

import os
from typing import TYPE_CHECKING

import msgspec
import pyarrow as pa
from msgspec import Struct

from apkscan.errors import UsageError, blaming
from apkscan.execution.deadline import within
from apkscan.execution.runner import RunOptions, not_read
from apkscan.inputs.discovery import StrPath, discover
from apkscan.inputs.opening import open_assigned
from apkscan.model.app import App, Status, short_repr
from apkscan.scoring.vocabulary import Vocabulary
from apkscan.tables.discovery import find_inputs
from apkscan.tables.format import Frame, is_frame
from apkscan.tables.reader import InMemory, Part, coded_groups
from apkscan.tables.relatives import Relative, relatives
from apkscan.tables.rows import TableRows
from apkscan.tables.similarity import Match, nearest
from apkscan.text import indented_json

if TYPE_CHECKING:
    import pandas

MOST_MATCHES = 1000
_BATCH_ROWS = 4096


class Similar(Struct, frozen=True, kw_only=True):
    """An app, and its nearest rows, the nearest first."""

    schema_version: int = 1
    path: str
    sha256: str | None
    package: str | None
    status: Status
    error: str | None
    #: The rows of the table, and how many of them are this very file.
    rows: int
    copies: int
    matches: tuple[Match, ...]
    #: The rows that share a signer, a rare host or a secret with it; None if not asked for.
    related: tuple[Relative, ...] | None = None

    @property
    def exit_code(self) -> int:
        return 0 if self.status == "ok" else 3

    def to_json(self) -> str:
        return indented_json(self)

    def to_arrow(self) -> pa.Table:
        """A row for each match."""
        rows = msgspec.to_builtins(self.matches)
        return pa.table({name: [row[name] for row in rows] for name in Match.__struct_fields__})

    def to_pandas(self) -> "pandas.DataFrame":
        """`to_arrow()` as a DataFrame. It needs pandas."""
        return self.to_arrow().to_pandas()

    def __repr__(self) -> str:
        return short_repr(self, "path", "rows", "copies", "matches")


def similar(
    app: StrPath, table: StrPath | Frame, *, top: int = 10, related: bool = False
) -> Similar:
    """Find other versions and repackaged copies of `app` among the rows of a feature table.

    `related` also lists up to `top` rows that share a signer, a rare host or a secret with it.
    An app that can't be read gives its `error` and no match; wrong arguments raise `UsageError`.
    """
    if not 1 <= top <= MOST_MATCHES:
        raise UsageError(f"top must be from 1 to {MOST_MATCHES:,}")
    parts = _parts(table)
    rows = 0
    for part in parts:
        checked = TableRows(part, Vocabulary(()), needed=False)
        checked.check_lists()
        rows += checked.count
    read = _read(os.fspath(app))
    is_known = read.status != "error"
    groups = coded_groups(parts, _BATCH_ROWS)
    with blaming("table" if is_frame(table) else str(table)):
        matches, copies = nearest(read, groups, top) if is_known else ([], 0)
        others = tuple(relatives(read, groups, rows, top)) if related and is_known else None
    return Similar(
        path=read.path,
        sha256=read.sha256,
        package=read.package,
        status=read.status,
        error=read.error,
        rows=rows,
        copies=copies,
        matches=tuple(matches),
        related=others,
    )


def _parts(table: StrPath | Frame) -> list[Part]:
    if is_frame(table):
        return [InMemory(table)]
    name = os.fspath(table)  # type: ignore[arg-type]
    if not (parts := find_inputs([name])[1]):
        raise UsageError(f"{name}: not a feature table; make one with `apkscan extract`")
    return parts


def _read(path: str) -> App:
    assignment = discover([path]).only_assignment(path)

    def read() -> App:
        with open_assigned(assignment, None) as opened:
            return opened.app

    try:
        return within(RunOptions().time_limit, read)
    except Exception as error:
        return not_read(assignment, error).app
