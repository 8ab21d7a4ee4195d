"""The one reader of a feature table's rows, for scoring and training, whoever wrote them."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs
from numpy.typing import NDArray

from apkscan.errors import UsageError, blaming
from apkscan.model.app import STATUSES, TAMPERING, Anomaly, App
from apkscan.model.kinds import KINDS
from apkscan.scoring.vocabulary import LIST_COLUMNS, Vocabulary
from apkscan.tables.columns import app_of_row, typed, typed_column
from apkscan.tables.format import COLUMNS_KEY, FORMAT_KEY, Frame, is_frame
from apkscan.tables.proofreading import Proofreader
from apkscan.tables.reader import (
    InMemory,
    Part,
    Vectors,
    coded_batches,
    is_list,
    open_part,
    presence_from_columns,
    presence_from_lists,
    regrouped,
    table_batches,
)
from apkscan.text import shown_path

IDENTITY = ("path", "sha256", "status", "error", "package", "version_code", "version_name")
#: How the `error` of such a row starts.
MISSPELLED = "a name is misspelled: "
_ABOUT = (*IDENTITY, "anomalies", "signature", "behaviours")
# Not powers of two: columns that far apart would share cache lines when they are turned into rows.
_VECTOR_ROWS, _LIST_ROWS, _APP_ROWS = 16000, 2000, 128
_VECTOR_CELLS = 32_000_000


class TableRows:
    """One Parquet file or frame, checked for what `vocabulary` needs before any report is begun.

    With `needed=False`, the vocabulary only says how names are spelled, and no kind is required.
    """

    def __init__(self, table: Part | Frame, vocabulary: Vocabulary, needed: bool = True) -> None:
        self.file: Part = InMemory(table) if is_frame(table) else table  # type: ignore[assignment]
        self._vocabulary = vocabulary
        with blaming(str(self.file), pa.ArrowException), open_part(self.file) as part:
            self._types = types = {field.name: field.type for field in part.schema_arrow}
            if twice := Counter(part.schema_arrow.names) - Counter(types.keys()):
                raise ValueError(f"two columns are named {min(twice)}")
            self.count: int = part.metadata.num_rows
            keys = (part.metadata.metadata or {}).keys()
        # Arrow adds its schema when a user saves the table again, perhaps with edited lists.
        self._as_extracted = keys - {COLUMNS_KEY} == {FORMAT_KEY}
        kinds = [kind for kind, columns in vocabulary.by_kind.items() if columns and needed]
        #: For each list column that is needed, a 0/1 column that is null where it is.
        self._needed = {LIST_COLUMNS[k]: f"{k}:{min(vocabulary.by_kind[k])}" for k in kinds}
        self._bits = Vocabulary(f for f in vocabulary.features if f in types)
        self._check_columns(list(self._needed))

    def vectors(self) -> Iterator[Vectors]:
        """Batches that hold the `IDENTITY` columns, each with its presence matrix."""
        features = self._vocabulary.features
        rows = min(_VECTOR_ROWS, _VECTOR_CELLS // len(features))
        if self._as_extracted and all(self._types.get(name) == pa.uint8() for name in features):
            batches = table_batches(self.file, [*_ABOUT, *features], rows)
            for batch in self._uniform(batches, self._needed):
                yield batch, presence_from_columns(batch, self._vocabulary)
        else:
            # Lists are read a few rows at a time, and scored many at a time.
            pieces = (
                (batch.select(_ABOUT), presence_from_lists(batch, self._vocabulary))
                for batch in self.with_lists(list(self._needed))
            )
            yield from regrouped(pieces, lambda batch: len(batch) / rows)

    def apps(self) -> Iterator[list[App]]:
        for batch in self.with_lists(
            [*KINDS, "min_sdk", "target_sdk", "details", "watched"], _APP_ROWS
        ):
            with blaming(str(self.file), TypeError):
                apps = list(map(app_of_row, typed(batch).to_pylist()))
            yield list(map(self._with_needed_kinds, apps))

    def with_lists(
        self, columns: Sequence[str], rows: int = _LIST_ROWS
    ) -> Iterator[pa.RecordBatch]:
        """Batches of the `IDENTITY` columns, and of those of `columns` that the table has."""
        self._check_columns([name for name in columns if name in self._types])
        columns = list(dict.fromkeys([*_ABOUT, *columns]))
        needed = {name: name for name in self._needed}
        if self._as_extracted:
            return self._uniform(coded_batches(self.file, columns, rows), needed)
        return self._uniform(self._proofread(columns, rows), needed)

    def check_lists(self) -> None:
        """For a reader that takes whichever kinds the table has."""
        present = [name for name in LIST_COLUMNS.values() if name in self._types]
        self._check_columns(present or ["permissions"])

    def _check_columns(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self._types:
                is_table = self._types.keys() & LIST_COLUMNS.values()
                why = (
                    "the model needs a kind that is not there"
                    if is_table
                    else "not a feature table"
                )
                raise UsageError(f"{self.file}: {why}; it has no `{name}` column")
            if name in KINDS and not KINDS[name].single and not _holds_names(self._types[name]):
                kind = self._types[name]
                raise UsageError(f"{self.file}: `{name}` holds {kind}, not lists of strings")
        # Left out, they could no longer say that an app is packed.
        if _is_text(self._types.get("anomalies")):
            raise UsageError(f"{self.file}: `anomalies` holds text, not lists of strings")

    def _proofread(self, columns: Sequence[str], rows: int) -> Iterator[pa.RecordBatch]:
        """With a column `complaint`, set in each row that has a misspelled name."""
        proofreader = Proofreader(self._vocabulary.features)
        witnesses = self._bits.features if "stamp" in self._types else ()
        for batch in coded_batches(self.file, [*columns, *witnesses], rows):
            complaints = proofreader.complaints(batch)
            if complaints and witnesses:
                is_unedited = self._agrees_with_bits(batch)
                complaints = {row: text for row, text in complaints.items() if not is_unedited[row]}
            if len(complaints) == self.count:
                raise UsageError(f"{self.file}: {complaints[0]}")
            causes = np.full(len(batch), None)
            causes[list(complaints)] = [MISSPELLED + text for text in complaints.values()]
            lists = batch.select(range(batch.num_columns - len(witnesses)))
            yield lists.append_column("complaint", pa.array(causes, pa.string()))

    def _agrees_with_bits(self, batch: pa.RecordBatch) -> NDArray[np.bool_]:
        """Real apps do ask for odd names. They are real where `extract`'s 0/1 columns still fit."""
        # pandas saves a column that has nulls as floats.
        bits = [batch[name].to_numpy(zero_copy_only=False) for name in self._bits.features]
        listed = presence_from_lists(batch, self._bits)
        return np.asarray((listed == np.column_stack(bits)).all(axis=1))

    def _uniform(
        self, batches: Iterator[pa.RecordBatch], needed: dict[str, str]
    ) -> Iterator[pa.RecordBatch]:
        """With every optional column, and a status that is `ok` only for a wholly read app."""
        label, done = shown_path(str(self.file)), 0
        for batch in batches:
            given = dict(zip(batch.schema.names, batch.columns, strict=True))
            stated = "status" in given
            columns = {
                name: typed_column(given.pop(name, None), name, len(batch)) for name in _ABOUT
            }
            if columns["path"].null_count:
                numbered = [f"{label}#{done + row}" for row in range(len(batch))]
                columns["path"] = pc.coalesce(columns["path"], pa.array(numbered))
            done += len(batch)

            status = pc.utf8_lower(columns["status"].fill_null("" if stated else "ok"))
            cause = pc.if_else(pc.equal(columns["error"], ""), None, columns["error"])
            if "complaint" in given:
                cause = pc.coalesce(cause, given.pop("complaint"))
            doubted = pc.or_(cause.is_valid(), _has_any(columns["anomalies"], [Anomaly.PACKED]))
            known = pc.is_in(status, pa.array(STATUSES))
            as_stated = pc.and_not(known, pc.and_(doubted, pc.equal(status, "ok")))
            status = pc.if_else(as_stated, status, "partial")
            for kind, name in needed.items():
                if given[name].null_count:
                    lacking = pc.and_(given[name].is_null(), pc.not_equal(status, "error"))
                    cause = pc.if_else(lacking, pc.coalesce(cause, _not_looked_for(kind)), cause)
                    status = pc.if_else(lacking, "error", status)
            silent = pc.and_(pc.not_equal(status, "ok"), cause.is_null())
            columns["error"] = pc.if_else(silent, "its row is not a wholly read app", cause)
            yield pa.RecordBatch.from_pydict(columns | {"status": status} | given)

    def _with_needed_kinds(self, app: App) -> App:
        """An `App` has a kind with records only where the row has their details."""
        lacking = [name for name in self._needed if getattr(app, name) is None]
        if app.status == "error" or not lacking:
            return app
        cause = f"its row has no `details` for its {lacking[0]}, which reasons and findings need"
        return structs.replace(app, status="error", error=cause)


def is_raised(batch: pa.RecordBatch) -> NDArray[np.bool_]:
    """Whether a behaviour or tampering makes each row suspicious, whatever its score."""
    behaviours = pc.list_value_length(batch["behaviours"]).fill_null(0).to_numpy()
    return np.asarray((behaviours > 0) | _has_any(batch["anomalies"], TAMPERING))


def _not_looked_for(kind: str) -> str:
    return f"not looked for: {kind}, which the model reads"


def _holds_names(kind: pa.DataType) -> bool:
    if not is_list(kind):
        return bool(pa.types.is_null(kind))
    return _is_text(kind.value_type) or bool(pa.types.is_null(kind.value_type))


def _is_text(kind: pa.DataType | None) -> bool:
    item = kind.value_type if isinstance(kind, pa.DictionaryType) else kind
    return item in (pa.string(), pa.large_string(), pa.string_view())


def _has_any(lists: pa.Array, names: Collection[str]) -> NDArray[np.bool_]:
    found = np.zeros(len(lists), bool)
    named = pc.is_in(pc.list_flatten(lists), pa.array(names))
    found[pc.list_parent_indices(lists).filter(named).to_numpy()] = True
    return found
