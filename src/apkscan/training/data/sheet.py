"""Reads a CSV file as spreadsheets save it, compressed or not, or a Parquet table."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from io import BufferedReader, TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from stat import S_ISREG

import pandas as pd
import pyarrow as pa

from apkscan.errors import UsageError, blaming
from apkscan.scoring.vocabulary import LIST_COLUMNS
from apkscan.tables.format import is_parquet
from apkscan.tables.reader import Part, is_list, open_part, parts_of, table_batches

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50
_CHUNK_CELLS = 8_000_000
_READ_BYTES = 1 << 20
_RECORD_ROWS = 65536


def plain(name: str) -> str:
    """A header as it is compared: `SHA-256` and `First Seen` are `sha256` and `firstseen`."""
    return "".join(filter(str.isalnum, name.casefold()))


@dataclass(frozen=True)
class Sheet:
    """A table's header. Without a `separator` it is Parquet."""

    path: Part
    columns: tuple[str, ...]
    separator: str | None = None
    header_line: int = 0
    #: Whether it is a feature table.
    has_lists: bool = False
    #: The most cells in a CSV's first lines, which may end in empty ones that the header lacks.
    widest: int = 0

    def named(self, names: Sequence[str]) -> list[str]:
        """The columns that have these `plain` names, in the order of the names."""
        return [column for name in names for column in self.columns if plain(column) == name]

    def place(self, number: int) -> str:
        """Where the row with this index is, for a message."""
        return f"{self.path}, {'line' if self.separator else 'row'} {number}"

    def chunks(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        """These columns, indexed by line or row number. A CSV's cells are categories of text."""
        rows = _CHUNK_CELLS // max(len(self.columns), self.widest) + 1
        number = self.header_line + 1
        for chunk in self._csv_chunks(rows) if self.separator else self._parts(columns, rows):
            chunk.index = pd.RangeIndex(number, number + len(chunk))
            number += len(chunk)
            chunk = self._filled(chunk) if self.separator else chunk
            yield chunk.reindex(columns=columns)

    def records(
        self, columns: Sequence[str], is_needless: Callable[[str], bool] | None = None
    ) -> Iterator[tuple[int, list[str] | None]]:
        """Each row's number and these cells, trimmed, in constant memory.

        A line of a CSV that `is_needless` is not parsed, and gives None. A line with more cells
        than the header has them added at its end.
        """
        if not self.separator:
            chunks = self._parts(columns, _RECORD_ROWS)
            rows = (row for chunk in chunks for row in chunk.apply(texts).to_numpy().tolist())
            yield from enumerate(rows, start=1)
            return
        places, width = [self.columns.index(name) for name in columns], len(self.columns)
        with blaming(str(self.path), csv.Error), _open_text(self.path, "surrogateescape") as file:
            lines = enumerate(islice(file, self.header_line, None), self.header_line + 1)
            rest = (line for _, line in lines)
            for number, line in lines:
                if is_needless and is_needless(line):
                    yield number, None
                    continue
                # A quoted cell may go on in the next lines.
                source = chain([line], rest)
                cells = next(csv.reader(source, delimiter=self.separator, skipinitialspace=True))
                if "".join(cells).strip():
                    cells += [""] * (width - len(cells))
                    extra = list(filter(str.strip, cells[width:]))
                    yield number, [cells[at].strip() for at in places] + extra

    def _parts(self, columns: Sequence[str], rows: int) -> Iterator[pd.DataFrame]:
        for batch in table_batches(self.path, columns, rows):
            # As floats, whole numbers beside a null would lose digits.
            yield batch.to_pandas(
                ignore_metadata=True, types_mapper={pa.int64(): pd.Int64Dtype()}.get
            )

    def _csv_chunks(self, rows: int) -> Iterator[pd.DataFrame]:
        with blaming(str(self.path)), _open_text(self.path) as file:
            # Starting at the header makes pandas refuse a longer row instead of shifting it.
            chunks = pd.read_csv(
                file,
                sep=self.separator,
                skiprows=self.header_line - 1,
                header=None,
                names=range(self.widest),
                dtype="category",
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=rows,
            )
            for number, chunk in enumerate(chunks):
                yield chunk.iloc[0 if number else 1 :]

    def _filled(self, chunk: pd.DataFrame) -> pd.DataFrame:
        """Less blank rows, and the columns that have no name."""
        width = len(self.columns)
        if len(longer := _without_blank_rows(chunk.iloc[:, width:])):
            raise UsageError(f"{self.place(longer.index[0])}: more cells than the header has")
        cells = _without_blank_rows(chunk.iloc[:, :width]).set_axis(self.columns, axis=1)
        return cells.loc[:, cells.columns != ""]


def open_sheet(path: Part, wanted: Sequence[str]) -> Sheet:
    """Read the header. In a CSV it is the first line that has a column named in `wanted`."""
    is_csv = isinstance(path, Path) and not (path.is_dir() or is_parquet(path))
    sheet = _csv_header(path, wanted) if is_csv else _parquet_header(path)
    if repeated := [name for name, count in Counter(sheet.columns).items() if name and count > 1]:
        raise UsageError(f"{path}: two columns are named {repeated[0]}")
    return sheet


def texts(cells: pd.Series) -> pd.Series:
    """Cells as trimmed text; a missing one is empty."""
    return cells.astype("str").fillna("").str.strip()


def _open_text(path: Part, errors: str = "strict") -> TextIOWrapper:
    assert isinstance(path, Path)
    if not S_ISREG(path.stat().st_mode):
        raise UsageError(f"{path}: it is read twice, so it must be a file; it may be a .gz")
    # Arrow inflates .gz, .bz2 and .zst by the name.
    return TextIOWrapper(BufferedReader(pa.input_stream(path), _READ_BYTES), "utf-8-sig", errors)


def _parquet_header(path: Part) -> Sheet:
    schemas: list[dict[str, pa.DataType]] = []
    # As text, these would be passed over, and the table's few numbers taken for its features.
    core = {LIST_COLUMNS[kind] for kind in ("permission", "intent", "api")}
    for file in parts_of(path):
        with blaming(str(file), pa.ArrowException), open_part(file) as part:
            names = tuple(part.schema_arrow.names)
            schemas.append(dict(zip(names, part.schema_arrow.types, strict=True)))
    if not schemas:
        raise UsageError(f"{path}: no Parquet file; to get a table from apps, run apkscan extract")
    has_lists = any(
        is_list(kind) if name not in core else not pa.types.is_primitive(kind)
        for name, kind in schemas[0].items()
        if name in LIST_COLUMNS.values()
    )
    # A feature table's parts may be from two releases.
    if not has_lists and any(schema.keys() != set(names) for schema in schemas):
        raise UsageError(f"{path}: its parts differ in their columns")
    return Sheet(path, names, has_lists=has_lists)


def _csv_header(path: Part, wanted: Sequence[str]) -> Sheet:
    with blaming(str(path), csv.Error), _open_text(path) as file:
        try:
            lines = list(islice(file, _MAX_TITLE_LINES + 1))
        except UnicodeDecodeError as error:
            raise UsageError(f"{path}: neither Parquet nor CSV saved as UTF-8") from error
        for number, line in enumerate(lines, start=1):
            for separator in _SEPARATORS:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                names = tuple(cell.strip() for cell in cells)
                if sum(map(bool, names)) > 1 and any(plain(name) in wanted for name in names):
                    widest = 1 + max(text.count(separator) for text in lines[number - 1 :])
                    return Sheet(path, names, separator, number, widest=widest)
    raise UsageError(f"{path}: no header with a {wanted[0]} or {wanted[1]} column")


def _without_blank_rows(chunk: pd.DataFrame) -> pd.DataFrame:
    blank = chunk.index
    for _, cells in chunk.items():
        blank = blank[texts(cells[blank]) == ""]
        if blank.empty:
            break
    return chunk.drop(index=blank)
