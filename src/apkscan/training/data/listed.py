"""A feature table, read by the same reader as for scoring, and every name in its lists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from apkscan.errors import UsageError
from apkscan.scoring.vocabulary import LIST_COLUMNS, Input, Vocabulary, features_of, is_feature
from apkscan.tables.reader import CodedLists, coded_batches, parts_of, presence_from_lists
from apkscan.tables.rows import MISSPELLED, TableRows, is_raised
from apkscan.training.data.facts import fact_columns
from apkscan.training.data.sheet import Sheet
from apkscan.training.data.table import Values, sheet_facts, status_faults
from apkscan.training.matrix import Bits, Matrix, stacked
from apkscan.training.splits import Rows

_BATCH_ROWS = 2000
#: Counts are merged whenever so many have gathered.
_LOOSE_COUNTS = 3_000_000


class FeatureTable:
    """`spelling` holds the features against which someone else's lists are checked."""

    def __init__(self, sheet: Sheet, spelling: Vocabulary, date_column: str | None) -> None:
        self.sheet, self.path = sheet, str(sheet.path)
        self._parts = [TableRows(part, spelling, needed=False) for part in parts_of(sheet.path)]
        columns = fact_columns(sheet, date_column)
        self.described, self.facts = set(columns), sheet_facts(sheet, columns)
        batches = (b for part in self._parts for b in part.with_lists(list(LIST_COLUMNS.values())))
        survey = pd.concat(map(_survey, batches), ignore_index=True)
        #: For each row and kind, whether it was looked for.
        self.looked_for = survey[list(LIST_COLUMNS)]
        status = survey["status"].where(self.looked_for.any(axis=1), "error")
        self.facts["status"], self.facts["fault"] = status, status_faults(status)
        self.facts["raised"] = survey["raised"]
        if (misspelled := survey["error"].str.startswith(MISSPELLED, na=False)).any():
            example = survey["error"][misspelled].iloc[0].removeprefix(MISSPELLED)
            self.facts.loc[misspelled, "fault"] = f"a name is misspelled (first: {example})"
        if "signer" not in columns:
            self.facts["signer"] = survey["signers"]

    def own_inputs(self, computable: bool) -> tuple[list[Input], list[str]]:
        """Its 0/1 columns."""
        if not (inputs := [Input(name) for name in self.sheet.columns if is_feature(name)]):
            raise UsageError(f"{self.path}: it has lists, but no 0/1 columns")
        return inputs, []

    def values(self, inputs: Sequence[Input]) -> Values:
        vocabulary = Vocabulary(features_of(inputs))
        if foreign := [name for name in vocabulary.features if not is_feature(name)]:
            raise UsageError(f"{self.path}: no column {foreign[0]}")
        if is_plain := not any(item.any_of or item.unless for item in inputs):
            vocabulary = Vocabulary(item.name for item in inputs)
        kinds = [kind for kind, names in vocabulary.by_kind.items() if names]
        packed, start = np.empty((len(self.facts), -(-len(inputs) // 8)), np.uint8), 0
        for batch in self.lists(kinds):
            presence = presence_from_lists(batch, vocabulary, "C" if is_plain else "F")
            values = presence if is_plain else vocabulary.derive(presence, inputs)
            packed[start : start + len(batch)] = np.packbits(values, axis=1)
            start += len(batch)
        return Values(Bits(packed, len(inputs)), self.gaps(kinds))

    def gaps(self, kinds: Sequence[str]) -> pd.Series:
        reasons = [f"the app's {LIST_COLUMNS[kind]} were not looked for" for kind in kinds]
        return pd.Series(np.select([~self.looked_for[k] for k in kinds], reasons, ""), dtype="str")

    def lists(self, kinds: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """These kinds' columns again, now that they have been checked."""
        columns = [LIST_COLUMNS[kind] for kind in kinds]
        for part in self._parts:
            yield from coded_batches(part.file, columns, _BATCH_ROWS)


def _lists_of(batch: pa.RecordBatch, kind: str) -> pa.Array:
    column = LIST_COLUMNS[kind]
    return batch[column] if column in batch.schema.names else pa.nulls(len(batch))


def _survey(batch: pa.RecordBatch) -> pd.DataFrame:
    lists = {kind: _lists_of(batch, kind) for kind in LIST_COLUMNS}
    signers = [" ".join(filter(None, keys or ())) for keys in lists["signer"].to_pylist()]
    known = {kind: names.is_valid() for kind, names in lists.items()}
    about = {"status": batch["status"], "error": batch["error"], "signers": signers}
    return pa.table(known | about | {"raised": is_raised(batch)}).to_pandas()


class Counts(NamedTuple):
    """How many rows of a class list a feature: one entry for each pair that occurs."""

    features: pa.Array
    #: Places in `features`.
    feature: NDArray[np.int32]
    label: NDArray[np.int32]
    apps: NDArray[np.int64]


@dataclass(frozen=True)
class OpenVocabulary:
    """The lists behind some rows. They can outgrow memory, so each use reads them again."""

    tables: Sequence[FeatureTable]
    kinds: Sequence[str]
    #: Each row's position in the tables, laid end to end.
    positions: Rows

    def count(self, rows: Rows, labels: Rows) -> Counts:
        ends = np.cumsum([len(table.facts) for table in self.tables])
        label_of = np.full(ends[-1], -1)
        label_of[self.positions[rows]] = labels
        gathered, limit, start = [_counted("", pa.nulls(0), label_of[:0])], _LOOSE_COUNTS, 0
        for table in self.tables:
            for batch in table.lists(self.kinds):
                theirs, start = label_of[start : start + len(batch)], start + len(batch)
                gathered += (_counted(k, _lists_of(batch, k), theirs) for k in self.kinds)
                if sum(map(len, gathered)) > limit:
                    gathered = [_merged(gathered)]
                    limit = max(limit, 2 * len(gathered[0]))
        merged = _merged(gathered)
        coded = pc.dictionary_encode(merged["feature"].combine_chunks())
        numbers = (coded.indices, merged["label"], merged["count"])
        return Counts(coded.dictionary, *(column.to_numpy() for column in numbers))

    def values(self, inputs: Sequence[Input]) -> Matrix:
        return stacked([table.values(inputs).matrix for table in self.tables])[self.positions]


def _counted(kind: str, lists: pa.Array, labels: Rows) -> pa.Table:
    """Rows with a label below zero are left out."""
    order = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
    coded = CodedLists(lists.take(order))
    classes, first = np.unique(labels[order], return_index=True)
    by_class = np.split(coded.codes, np.append(0, np.cumsum(coded.lengths))[first])[1:]
    size, entries = len(coded.names), [np.empty((3, 0), np.int64)]
    for label, codes in zip(classes, by_class, strict=True):
        counts = np.bincount(codes, minlength=size)[:size]
        found = np.flatnonzero(counts)
        entries.append(np.stack([found, np.full(len(found), label), counts[found]]))
    places, label, count = np.concatenate(entries, axis=1)
    names = coded.names.cast(pa.string()).take(places)
    features = pc.binary_join_element_wise(kind, names, ":").cast(pa.large_string())
    return pa.table({"feature": features, "label": label.astype(np.int32), "count": count})


def _merged(tables: list[pa.Table]) -> pa.Table:
    groups = pa.concat_tables(tables).group_by(["feature", "label"], use_threads=False)
    return groups.aggregate([("count", "sum")]).rename_columns({"count_sum": "count"})
