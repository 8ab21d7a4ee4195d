"""Reads a feature table, ours or anyone's, in batches."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from apkscan.errors import UsageError, blaming
from apkscan.features.table_format import FORMAT_KEY, FORMAT_VERSION, table_files
from apkscan.features.vocabulary import LIST_COLUMNS, Vocabulary


def table_batches(path: Path, columns: Sequence[str], rows: int = 1024) -> Iterator[pa.RecordBatch]:
    """Those of `columns` that the table (a Parquet file or a folder of parts) has."""
    for file in table_files(path):
        with blaming(file, pa.ArrowException), open_part(file) as part:
            present = set(part.schema_arrow.names)
            yield from part.iter_batches(rows, columns=[c for c in columns if c in present])


def open_part(file: Path) -> pq.ParquetFile:
    """Open one Parquet file, refusing a table format from a later release."""
    part = pq.ParquetFile(file, pre_buffer=False)
    version = int((part.schema_arrow.metadata or {}).get(FORMAT_KEY, FORMAT_VERSION))
    if version > FORMAT_VERSION:
        raise UsageError(f"{file}: table format {version} needs a later apkscan")
    return part


def presence_from_lists(batch: pa.RecordBatch, vocabulary: Vocabulary) -> NDArray[np.uint8]:
    """The 0/1 matrix of a batch that has the three list columns. A null list gives zeros."""
    matrix = np.zeros((len(batch), len(vocabulary)), np.uint8, order="F")
    for kind, list_column in LIST_COLUMNS.items():
        columns = vocabulary.by_kind[kind]
        lists = batch[list_column]
        if not columns or lists.null_count == len(lists):
            continue
        names = pc.list_flatten(lists).cast(pa.large_string())
        found = pc.index_in(names, pa.array(columns, pa.large_string()))
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        hits = pc.indices_nonzero(found.is_valid()).to_numpy()
        rows = np.searchsorted(np.cumsum(lengths), hits, side="right")
        matrix[rows, np.fromiter(columns.values(), int)[found.drop_null().to_numpy()]] = 1
    return matrix
