"""One table of DATA: a feature table with list columns, or a wide table of numbers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from apkscan.errors import UsageError, blaming
from apkscan.features.table_reader import presence_from_lists, table_batches
from apkscan.features.vocabulary import LIST_COLUMNS, Vocabulary, is_feature
from apkscan.training.data.cells import holds_numbers, numbers
from apkscan.training.data.labels import HEADERS, KEY_HEADERS, fact_columns, facts_of
from apkscan.training.data.sheet import open_sheet, plain

#: Numbers that name a row. Tables are often sorted by class, so a model would learn them.
_ROW_NAMES = {"", "id", "index", "row", "no", "unnamed0", "indexlevel0"}
#: What a feature table says about a file, beside its features.
_DESCRIPTIONS = {"size", "error", "package", "versioncode", "versionname", "minsdk", "targetsdk"}


class Table:
    """`facts` has a row for each of the table's rows; `values` reads their features."""

    def __init__(self, path: Path, *, has_labels: bool) -> None:
        self.sheet = open_sheet(path, HEADERS["label"] if has_labels else KEY_HEADERS)
        self.has_lists = not self.sheet.separator and all(
            name in self.sheet.columns for name in LIST_COLUMNS.values()
        )
        described_by = fact_columns(self.sheet)
        if has_labels and "label" not in described_by:
            raise UsageError(f"{path}: no label or class column; name a labels file with --labels")
        if not has_labels and not described_by.keys() & {"sha256", "path"}:
            raise UsageError(f"{path}: --labels needs a sha256 or a path column to match")
        chunks = self.sheet.chunks(list(described_by.values()))
        facts = [facts_of(chunk, described_by) for chunk in chunks]
        if not sum(map(len, facts)):
            raise UsageError(f"{path}: no rows")
        self.facts = pd.concat(facts, ignore_index=True)
        self._others = [name for name in self.sheet.columns if name not in described_by.values()]

    def own_columns(self) -> tuple[list[str], list[str]]:
        """The columns that hold features, and those that a user might have thought did."""
        if self.has_lists:
            return [name for name in self._others if is_feature(name)], []
        reserved = _ROW_NAMES | (_DESCRIPTIONS if any(map(is_feature, self._others)) else set())
        named = [name for name in self._others if name and plain(name) not in reserved]
        sample = next(chunk for chunk in self.sheet.chunks(named) if len(chunk))
        features = dict.fromkeys(name for name in named if holds_numbers(sample[name]))
        return list(features), [name for name in self._others if name and name not in features]

    def values(self, columns: Sequence[str]) -> tuple[NDArray[Any], NDArray[Any]]:
        """A row for each row of the table, and the name of a column where it has a gap or ""."""
        present = set(self.sheet.columns)
        absent = [name for name in columns if name not in present]
        if not absent:
            parts = [numbers(self.sheet, chunk) for chunk in self.sheet.chunks(columns)]
        elif self.has_lists and all(map(is_feature, columns)):
            vocabulary = Vocabulary(columns)
            with blaming(self.sheet.path, pa.ArrowException):
                parts = [
                    (presence_from_lists(batch, vocabulary), _gaps(batch))
                    for batch in self._list_batches()
                ]
        else:
            raise UsageError(f"{self.sheet.path}: no column {absent[0]}")
        return np.concatenate([part[0] for part in parts]), np.concatenate([p[1] for p in parts])

    def count_listed(self, wanted: NDArray[np.bool_]) -> Counter[str]:
        """How many of the wanted rows list each feature."""
        counts: Counter[str] = Counter()
        start = 0
        for batch in self._list_batches():
            rows = batch.filter(wanted[start : start + len(batch)])
            start += len(batch)
            for kind, column in LIST_COLUMNS.items():
                found = pc.value_counts(pc.list_flatten(rows[column]).drop_null())
                names = (f"{kind}:{name}" for name in found.field("values").to_pylist())
                counts.update(dict(zip(names, found.field("counts").to_pylist(), strict=True)))
        return counts

    def _list_batches(self) -> Iterator[pa.RecordBatch]:
        return table_batches(self.sheet.path, list(LIST_COLUMNS.values()))


def _gaps(batch: pa.RecordBatch) -> NDArray[Any]:
    nulls = [column.is_null().to_numpy(zero_copy_only=False) for column in batch.columns]
    return np.asarray(np.select(nulls, batch.schema.names, ""), object)
