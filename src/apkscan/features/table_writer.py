"""Writes apps as rows of a feature table."""

from collections.abc import Iterable, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from apkscan.features.table_format import FORMAT_KEY, FORMAT_VERSION
from apkscan.features.table_reader import presence_from_lists, regrouped
from apkscan.features.vocabulary import LIST_COLUMNS, Vocabulary
from apkscan.reading.app import App

# Apps share most of their names, so coded lists take a tenth of the memory.
_CODED_NAMES = pa.list_(pa.dictionary(pa.int32(), pa.string()))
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
        "anomalies": pa.list_(pa.string()),
        **dict.fromkeys(LIST_COLUMNS.values(), _CODED_NAMES),
        "stamp": pa.int64(),
    }
)
# A row group is held in memory whole, but each costs its readers time for every column.
_GROUP_NAMES = 6_000_000
_GROUP_ROWS = 16384
_LARGEST_DICTIONARY = 64 << 20


def fact_rows(apps: Sequence[App], stamps: Sequence[int]) -> pa.RecordBatch:
    columns = {name: [getattr(app, name) for app in apps] for name in FACTS.names[:-1]}
    for name in LIST_COLUMNS.values():
        columns[name] = [None if app.status == "error" else getattr(app, name) for app in apps]
    return pa.RecordBatch.from_pydict(columns | {"stamp": stamps}, FACTS)


def write_table(sink: IO[bytes], batches: Iterable[pa.RecordBatch], vocabulary: Vocabulary) -> None:
    """Write batches of `FACTS` rows as one Parquet file."""
    schema = pa.schema([*FACTS, *(pa.field(name, pa.uint8()) for name in vocabulary.features)])
    with pq.ParquetWriter(
        sink,
        schema,
        # The 0/1 columns take a bit a row as they are, and a codec costs time for each.
        compression={_leaf(field): "zstd" for field in FACTS},
        write_statistics=False,
        dictionary_pagesize_limit=_LARGEST_DICTIONARY,
        # Without Arrow's own schema, readers see lists of plain strings.
        store_schema=False,
    ) as writer:
        writer.add_key_value_metadata({FORMAT_KEY: str(FORMAT_VERSION)})
        pieces = ((batch, presence_from_lists(batch, vocabulary)) for batch in batches)
        for facts, presence in regrouped(pieces, _share_of_group):
            read = facts["apis"].is_valid().to_numpy(zero_copy_only=False)
            validity = None if read.all() else pa.py_buffer(np.packbits(read, bitorder="little"))
            vector = [
                pa.Array.from_buffers(pa.uint8(), len(facts), [validity, pa.py_buffer(column)])
                for column in presence.T
            ]
            writer.write_batch(pa.RecordBatch.from_arrays([*facts.columns, *vector], schema=schema))
            # Else it is held while the next group is gathered.
            del facts


def _leaf(field: pa.Field) -> str:
    return f"{field.name}.list.element" if pa.types.is_list(field.type) else str(field.name)


def _share_of_group(batch: pa.RecordBatch) -> float:
    return max(len(batch["apis"].values) / _GROUP_NAMES, len(batch) / _GROUP_ROWS)
