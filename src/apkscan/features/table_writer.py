"""Writes apps as rows of a feature table."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from apkscan.features.table_format import FORMAT_KEY, FORMAT_VERSION
from apkscan.features.table_reader import presence_from_lists
from apkscan.features.vocabulary import LIST_COLUMNS, Vocabulary
from apkscan.reading.app import App

_NAMES = pa.list_(pa.string())
#: Every column but the 0/1 ones, which are derived from the lists as a table is written.
FACTS = pa.schema(
    {
        "path": pa.string(),
        "sha256": pa.string(),
        "size": pa.int64(),
        "status": pa.string(),
        "error": pa.string(),
        "package": pa.string(),
        "version_code": pa.int64(),
        "version_name": pa.string(),
        "min_sdk": pa.int64(),
        "target_sdk": pa.int64(),
        "anomalies": _NAMES,
        **dict.fromkeys(LIST_COLUMNS.values(), _NAMES),
        "stamp": pa.int64(),
    }
)
# A row group is held in memory whole, by the writer and by most readers.
_GROUP_BYTES = 24 << 20
_GROUP_ROWS = 8192


def fact_rows(apps: Sequence[App], stamps: Sequence[int]) -> pa.RecordBatch:
    columns = {name: [getattr(app, name) for app in apps] for name in FACTS.names[:-1]}
    for name in LIST_COLUMNS.values():
        columns[name] = [None if app.status == "error" else getattr(app, name) for app in apps]
    return pa.RecordBatch.from_pydict(columns | {"stamp": stamps}, FACTS)


def table_schema(vocabulary: Vocabulary) -> pa.Schema:
    vector = [pa.field(feature, pa.uint8()) for feature in vocabulary.features]
    return pa.schema([*FACTS, *vector], {FORMAT_KEY: str(FORMAT_VERSION)})


def write_table(sink: IO[bytes], batches: Iterable[pa.RecordBatch], vocabulary: Vocabulary) -> None:
    """Write batches of `FACTS` rows as one Parquet file."""
    schema = table_schema(vocabulary)
    with pq.ParquetWriter(sink, schema, compression="zstd", write_statistics=False) as writer:
        for facts in _row_groups(batches):
            presence = presence_from_lists(facts, vocabulary)
            read = facts["apis"].is_valid().to_numpy(zero_copy_only=False)
            validity = None if read.all() else pa.py_buffer(np.packbits(read, bitorder="little"))
            vector = [
                pa.Array.from_buffers(pa.uint8(), len(facts), [validity, pa.py_buffer(column)])
                for column in presence.T
            ]
            writer.write_batch(pa.RecordBatch.from_arrays([*facts.columns, *vector], schema=schema))


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    held, size, rows = [], 0, 0
    for batch in batches:
        held.append(batch)
        size, rows = size + batch.nbytes, rows + len(batch)
        if size >= _GROUP_BYTES or rows >= _GROUP_ROWS:
            yield pa.concat_batches(held)
            held, size, rows = [], 0, 0
    if held:
        yield pa.concat_batches(held) if len(held) > 1 else held[0]
