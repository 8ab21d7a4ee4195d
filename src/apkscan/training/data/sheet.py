"""Reads a CSV file as spreadsheets save it, or a Parquet table, in chunks of rows."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa

from apkscan.errors import UsageError, blaming
from apkscan.features.table_format import is_parquet, table_files
from apkscan.features.table_reader import open_part, table_batches

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50
_CHUNK_CELLS = 8_000_000
_ENCODING = "utf-8-sig"


def plain(name: str) -> str:
    """A header as it is compared: `SHA-256` and `First Seen` are `sha256` and `firstseen`."""
    return "".join(filter(str.isalnum, name.casefold()))


@dataclass(frozen=True)
class Sheet:
    """A table's header. Without a `separator` it is Parquet."""

    path: Path
    columns: tuple[str, ...]
    separator: str | None = None
    header_line: int = 0

    def named(self, names: Sequence[str]) -> list[str]:
        """The columns that have these `plain` names, in the order of the names."""
        return [column for name in names for column in self.columns if plain(column) == name]

    def place(self, number: int) -> str:
        """Where the row with this index is, for a message."""
        return f"{self.path}, {'line' if self.separator else 'row'} {number}"

    def chunks(self, columns: Sequence[str]) -> Iterator[pd.DataFrame]:
        """These columns, indexed by line or row number. A CSV's cells are categories of text."""
        rows = _CHUNK_CELLS // len(self.columns) + 1
        number = self.header_line + 1
        for chunk in self._csv_chunks(rows) if self.separator else self._parts(columns, rows):
            chunk.index = pd.RangeIndex(number, number + len(chunk))
            number += len(chunk)
            yield (_without_blank_rows(chunk) if self.separator else chunk)[list(columns)]

    def _parts(self, columns: Sequence[str], rows: int) -> Iterator[pd.DataFrame]:
        for batch in table_batches(self.path, columns, rows):
            yield batch.to_pandas(ignore_metadata=True)

    def _csv_chunks(self, rows: int) -> Iterator[pd.DataFrame]:
        with blaming(self.path), self.path.open(encoding=_ENCODING) as file:
            # Starting at the header makes pandas refuse a longer row instead of shifting it.
            chunks = pd.read_csv(
                file,
                sep=self.separator,
                skiprows=self.header_line - 1,
                header=None,
                names=range(len(self.columns)),
                dtype="category",
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=rows,
            )
            for number, chunk in enumerate(chunks):
                yield chunk.iloc[0 if number else 1 :].set_axis(self.columns, axis=1)


def open_sheet(path: Path, wanted: Sequence[str]) -> Sheet:
    """Read the header. In a CSV it is the first line that has a column named in `wanted`."""
    is_table = path.is_dir() or is_parquet(path)
    sheet = Sheet(path, _parquet_columns(path)) if is_table else _csv_header(path, wanted)
    if repeated := [name for name, count in Counter(sheet.columns).items() if name and count > 1]:
        raise UsageError(f"{path}: two columns are named {repeated[0]}")
    return sheet


def texts(cells: pd.Series) -> pd.Series:
    """Cells as trimmed text; a missing one is empty."""
    return cells.astype("str").fillna("").str.strip()


def _parquet_columns(path: Path) -> tuple[str, ...]:
    headers: list[tuple[str, ...]] = []
    for file in table_files(path):
        with blaming(file, pa.ArrowException), open_part(file) as part:
            headers.append(tuple(part.schema_arrow.names))
        if set(headers[-1]) != set(headers[0]):
            raise UsageError(f"{file}: its columns differ from the other parts'")
    if not headers:
        raise UsageError(f"{path}: no Parquet file; to get a table from apps, run apkscan extract")
    return headers[0]


def _csv_header(path: Path, wanted: Sequence[str]) -> Sheet:
    with blaming(path, csv.Error), path.open(encoding=_ENCODING) as file:
        try:
            lines = list(islice(file, _MAX_TITLE_LINES + 1))
        except UnicodeDecodeError as error:
            raise UsageError(f"{path}: neither Parquet nor CSV saved as UTF-8") from error
        for number, line in enumerate(lines, start=1):
            for separator in _SEPARATORS:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                names = tuple(cell.strip() for cell in cells)
                if sum(map(bool, names)) > 1 and any(plain(name) in wanted for name in names):
                    return Sheet(path, names, separator, number)
    raise UsageError(f"{path}: no header with a {wanted[0]} or {wanted[1]} column")


def _without_blank_rows(chunk: pd.DataFrame) -> pd.DataFrame:
    blank = chunk.index
    for _, cells in chunk.items():
        blank = blank[texts(cells[blank]) == ""]
        if blank.empty:
            break
    return chunk.drop(index=blank)
