"""The columns of a feature table, and how an `App` becomes a row and comes back from one."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
import pyarrow as pa

from apkscan.model.app import App, Contents
from apkscan.model.code import Match
from apkscan.model.kinds import KINDS
from apkscan.rules.behaviours import behaviours_of

# Apps share most of their names, so coded lists take a tenth of the memory.
_CODED_NAMES = pa.list_(pa.dictionary(pa.int32(), pa.string()))
_ABOUT = {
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
}
#: Every column but the 0/1 ones, which are derived from the lists as a table is written.
FACTS = pa.schema(
    {
        **_ABOUT,
        **{column: pa.string() if kind.single else _CODED_NAMES for column, kind in KINDS.items()},
        "details": pa.string(),
        # The rules that raise its verdict, for scoring that reads no lists.
        "behaviours": pa.list_(pa.string()),
        # Those looked for, joined by commas. A null list may also be one that could not be read.
        "kinds": pa.string(),
        # The watch list that it was read with, as JSON.
        "watched": pa.string(),
        "stamp": pa.int64(),
    }
)
#: Those of format 1, whose files do not list their own.
FIRST_COLUMNS = [*_ABOUT, "permissions", "intents", "apis", "stamp"]


class _Details(Contents, frozen=True, kw_only=True):
    matches: tuple[Match, ...] | None = None


_IN_DETAILS = [
    name for name in _Details.__struct_fields__ if name not in KINDS or KINDS[name].record
]
# Rows of format 2 were all read with this one.
_FORMAT_2_WATCH_LIST = (
    "api:android.accessibilityservice.AccessibilityService.dispatchGesture",
    "api:android.content.BroadcastReceiver.abortBroadcast",
    "api:android.content.pm.PackageManager.setComponentEnabledSetting",
    "api:android.content.pm.PackageManager.setComponentEnabledSettings",
    "api:android.media.AudioRecord.startRecording",
    "api:android.media.MediaRecorder.setAudioSource",
    *(f"string:{s}" for s in ("/sbin/su", "/system/bin/su", "/system/xbin/su", "su -c", "su -c ")),
)
_decode_details = msgspec.json.Decoder(_Details).decode


def fact_rows(
    apps: Sequence[App], stamps: Sequence[int], kinds: Sequence[str] = ()
) -> pa.RecordBatch:
    columns = {name: [getattr(app, name) for app in apps] for name in _ABOUT}
    for name, kind in KINDS.items():
        values = (getattr(app, name) if kind.single else kind.names(app) for app in apps)
        read = zip(apps, values, strict=True)
        columns[name] = [None if app.status == "error" else value for app, value in read]
    columns["details"] = list(map(_details, apps))
    columns["behaviours"] = list(map(behaviours_of, apps))
    columns["watched"] = [msgspec.json.encode(app.watched).decode() for app in apps]
    return pa.RecordBatch.from_pydict(
        columns | {"kinds": kinds or [",".join(KINDS)] * len(apps), "stamp": stamps}, FACTS
    )


def conformed(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Rows of any release as `FACTS` rows: a kind that they lack was not looked for."""
    given = set(batch.schema.names)
    columns = [
        batch[field.name].cast(field.type)
        if field.name in given
        else pa.nulls(len(batch), field.type)
        for field in FACTS
    ]
    return pa.RecordBatch.from_arrays(columns, schema=FACTS)


def typed(batch: pa.RecordBatch) -> pa.RecordBatch:
    """With the types that an `App` needs: pandas saves whole numbers beside a null as floats."""
    for at, name in enumerate(batch.schema.names):
        if name in _ABOUT:
            batch = batch.set_column(at, name, typed_column(batch[at], name, len(batch)))
    return batch


def typed_column(column: pa.Array | None, name: str, count: int) -> pa.Array:
    """An optional column of another type means something else, and is left out."""
    kind = FACTS.field(name).type
    if column is not None:
        with suppress(pa.ArrowException):
            return column.cast(kind)
    return pa.nulls(count, kind)


def app_of_row(row: dict[str, Any]) -> App:
    """A kind with details is known only if the row has those, and they are of its names."""
    try:
        details = _decode_details(row.get("details") or "{}")
    except (msgspec.DecodeError, TypeError) as error:
        raise ValueError(f"the column details is not what `extract` writes: {error}") from None
    values = {name: getattr(details, name) for name in _IN_DETAILS}
    values |= {name: row[name] for name in _ABOUT if row.get(name) is not None}
    values["anomalies"] = tuple(values.get("anomalies", ()))
    for name, kind in KINDS.items():
        cell = row.get(name)
        if not kind.record:
            values[name] = cell if cell is None or kind.single else tuple(filter(None, cell))
        elif cell is None or set(cell) != set(kind.names(details) or ()):
            values[name] = None
    return App(**values, watched=watched_in(row.get("watched")))


@lru_cache(16)
def watched_in(cell: str | None) -> tuple[str, ...]:
    return msgspec.json.decode(cell, type=tuple[str, ...]) if cell else _FORMAT_2_WATCH_LIST


def _details(app: App) -> str | None:
    known = {name: value for name in _IN_DETAILS if (value := getattr(app, name)) is not None}
    return msgspec.json.encode(known).decode() if known else None
