"""Joins tables with their labels, and counts every row that has to be left out."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from apkscan.errors import UsageError
from apkscan.scoring.spec import BENIGN, load_scoring_specs, vocabulary_of
from apkscan.scoring.vocabulary import LIST_COLUMNS, Input, Vocabulary, features_of
from apkscan.tables.format import is_frame
from apkscan.tables.reader import InMemory, Part
from apkscan.training.data.classes import (
    MISSING,
    Labelled,
    check_no_benign_code,
    in_order,
    read_labels,
)
from apkscan.training.data.dataset import Dataset
from apkscan.training.data.dates import PLACEHOLDER, real_dates
from apkscan.training.data.facts import (
    HASH,
    HASHES,
    KEY_HEADERS,
    KEYS,
    LABEL_HEADERS,
    LABELS,
    judging_fact,
    with_hashes_from_names,
)
from apkscan.training.data.labels import Labels
from apkscan.training.data.listed import FeatureTable, OpenVocabulary
from apkscan.training.data.published import PublishedTable
from apkscan.training.data.sheet import open_sheet
from apkscan.training.data.stored_split import stored_split
from apkscan.training.data.table import Table, Values
from apkscan.training.data.wide import WideTable
from apkscan.training.matrix import stacked
from apkscan.training.options import Options, Tabular
from apkscan.training.sources.folders import importer_of

Data = Tabular | Iterable[Tabular]

_DEFAULTS = Options()
_MAX_CLASSES = 500
#: A kind that more rows than this lack is left out, and otherwise those rows are.
_LACKING_SHARE = 0.01
#: What apps can share, and a split keeps on one side.
_SHARED = ("family", "signer", "package")


def load_dataset(
    data: Data,
    labels: Tabular | None = None,
    options: Options = _DEFAULTS,
    inputs: Sequence[Input] | None = None,
) -> Dataset:
    """Read a model's `inputs`, or by default whatever the tables offer."""
    is_for_a_model = inputs is not None
    labels_file = None if labels is None else Labels(_part(labels, "labels"), options)
    tables = _open_tables(data, labels_file is None, options, inputs)
    source = str(labels_file.sheet.path) if labels_file else ", ".join(t.path for t in tables)
    dated = [t.described for t in tables] + [labels_file.columns if labels_file else ()]
    if options.date_column and not any("date" in facts for facts in dated):
        raise UsageError(f"{source}: no column {options.date_column}")
    facts, labelled = _labelled_facts(tables, labels_file, options)

    listed = [table for table in tables if isinstance(table, FeatureTable)]
    kinds: list[str] = []
    if inputs is None and len(listed) == len(tables) and options.select != "columns":
        kinds, notes = _common_kinds(listed)
        inputs, parts = [], [Values(np.empty((len(t.facts), 0)), t.gaps(kinds)) for t in listed]
    else:
        inputs, notes = (inputs, []) if inputs else _own_inputs(tables, options.computable)
        parts = [table.values(inputs) for table in tables]
    notes += [*(note for part in parts for note in part.notes), *labelled.notes]
    reasons = [
        facts["fault"],
        pd.concat([p.gaps for p in parts], ignore_index=True),
        labelled.reasons,
    ]

    is_usable = np.logical_and.reduce([reason == "" for reason in reasons])
    dates, undated, date_notes = _dates(facts["date"].where(is_usable, ""), source, options)
    reasons.append(undated)
    about = _about(facts)
    if options.split == "family":
        is_malware = labelled.classes != BENIGN
        is_unknown = (about["family"] == "") & is_malware
        if is_unknown.any() and is_unknown[is_malware & is_usable].all():
            raise UsageError(
                f"{source}: --split family needs a `family` column with the malware's families"
            )
        reasons.append(_where(is_unknown, "the malware's family is missing"))
    if options.split == "signer":
        reasons.append(_where(about["signer"] == "", "no signer is known"))
    if options.cutoff and is_for_a_model:
        reasons.append(_where(dates < np.datetime64(options.cutoff), "the date is before --cutoff"))
    if options.split_from is not None:
        stored = stored_split(_part(options.split_from, "split"), about["id"][is_usable])
        about = about.join(stored.reindex(about.index, fill_value=""))
        reasons.append(_where(about["split"] == "", "--split-from does not list it"))
    kept, dropped = _sift(reasons, source)

    classes = in_order(labelled.classes.iloc[kept].unique())
    if len(classes) > _MAX_CLASSES:
        raise UsageError(f"{source}: {len(classes)} different labels; the limit is {_MAX_CLASSES}")
    check_no_benign_code(classes, source)
    _check_one_label(about["id"].iloc[kept], labelled.classes.iloc[kept], source)
    return Dataset(
        inputs=inputs,
        values=stacked([part.matrix for part in parts])[kept],
        classes=classes,
        labels=pd.Index(classes).get_indexer(labelled.classes.iloc[kept]),
        sources=[_name(table) for table in tables],
        about=about.iloc[kept].reset_index(drop=True),
        dates=None if np.isnat(dates[kept]).all() else dates[kept],
        raised=facts["raised"].eq(True).to_numpy()[kept] if listed else None,
        open_vocabulary=OpenVocabulary(listed, kinds, kept) if kinds else None,
        names_from=_origin(listed) if len(listed) == len(tables) else "columns",
        dropped=dropped,
        notes=list(dict.fromkeys(notes + date_notes)),
    )


def _part(given: Tabular, name: str) -> Part:
    if isinstance(given, str | PathLike):
        return Path(given)
    if not is_frame(given):
        raise UsageError(f"{name}: expected a path or a DataFrame, not {type(given).__name__}")
    return InMemory(given, name)


def _name(table: Table) -> str:
    return Path(table.path).resolve().name


def _open_tables(
    data: Data, with_labels: bool, options: Options, inputs: Sequence[Input] | None
) -> list[Table]:
    is_several = isinstance(data, Iterable) and not (isinstance(data, str) or is_frame(data))
    given: list[Any] = list(data) if is_several else [data]  # type: ignore[arg-type]
    if not given:
        raise UsageError("no table given")
    tables: list[Table] = []
    for number, item in enumerate(given, start=1):
        part = _part(item, f"table {number}" if len(given) > 1 else "table")
        if isinstance(part, Path) and (importer := importer_of(part)):
            tables.append(PublishedTable(part, importer(part)))
        elif (sheet := open_sheet(part, LABEL_HEADERS if with_labels else KEY_HEADERS)).has_lists:
            usual = vocabulary_of(load_scoring_specs(None)).features
            spelling = Vocabulary([*usual, *features_of(inputs or ())])
            tables.append(FeatureTable(sheet, spelling, options.date_column))
        else:
            tables.append(WideTable(sheet, options.date_column))
        if with_labels and tables[-1].described.isdisjoint(LABELS):
            raise UsageError(f"{part}: no label or class column; name a labels file with --labels")
        if not with_labels and tables[-1].described.isdisjoint(KEYS):
            raise UsageError(f"{part}: --labels needs a column of hashes or paths to match")
    return tables


def _labelled_facts(
    tables: Sequence[Table], labels: Labels | None, options: Options
) -> tuple[pd.DataFrame, Labelled]:
    placed = [t.facts.assign(place=f"{_name(t)}#" + t.facts["place"]) for t in tables]
    facts = with_hashes_from_names(pd.concat(placed, ignore_index=True))
    if labels:
        return labels.join(facts)
    # One file may hold only some of the labels, and each is read in the light of the others.
    others = {text for table in tables for text in table.facts["label"].unique()}
    parts = []
    for table in tables:
        fact = judging_fact(table.described, options.min_detections)
        cells, is_count = table.facts[fact], fact == "detections"
        parts.append(read_labels(cells, table.path, is_count, options.min_detections, others))
    classes, reasons = (pd.concat([p[at] for p in parts], ignore_index=True) for at in (0, 1))
    return facts, Labelled(classes, reasons, tuple(note for p in parts for note in p.notes))


def _check_one_label(ids: pd.Series, classes: pd.Series, source: str) -> None:
    """Only a hash shows that two rows are one app."""
    apps = pd.DataFrame({"id": ids, "label": classes})[ids.str.fullmatch(HASH)].drop_duplicates()
    if len(torn := apps["id"][apps["id"].duplicated()]):
        first, second, *_ = apps["label"][apps["id"] == torn.iloc[0]]
        raise UsageError(
            f"{source}: {torn.iloc[0]} is labelled both {first} and {second}; give each app one "
            f"label (apps with several: {torn.nunique():,})"
        )


def _origin(tables: Sequence[FeatureTable]) -> str:
    return "extract" if all("stamp" in table.sheet.columns for table in tables) else "lists"


def _common_kinds(tables: Sequence[FeatureTable]) -> tuple[list[str], list[str]]:
    """The kinds that the rows have looked for, and a note on those that only some have."""
    usable = pd.concat([table.looked_for[table.facts["fault"] == ""] for table in tables])
    # A signer tells who made an app, not what it does, and malware gets a new key for free.
    share = usable.drop(columns="signer").mean().fillna(1)
    kinds = list(share.index[share >= 1 - _LACKING_SHARE]) or [share.idxmax()]
    if not (partial := [LIST_COLUMNS[k] for k in share.index[share > 0] if k not in kinds]):
        return kinds, []
    return kinds, [f"Not used, since only some rows looked for them: {', '.join(partial)}."]


def _own_inputs(tables: Sequence[Table], computable: bool) -> tuple[list[Input], list[str]]:
    """Lists can give any feature, so other tables decide. A published one limits the choice."""
    deciding = [table for table in tables if not isinstance(table, FeatureTable)] or tables
    found = [table.own_inputs(computable) for table in deciding]
    offered = inputs = list(dict.fromkeys(item for items, _ in found for item in items))
    notes = [note for _, theirs in found for note in theirs]
    for table in tables:
        if isinstance(table, PublishedTable):
            inputs = [i for i, seen in zip(inputs, table.observes(inputs), strict=True) if seen]
            if not inputs:
                raise UsageError(f"{table.path}: has no feature in common with the other tables")
    if left := len(offered) - len(inputs):
        notes.append(f"Features left out because only some of the tables record them: {left:,}.")
    return inputs, notes


def _dates(
    cells: pd.Series, source: str, options: Options
) -> tuple[NDArray[np.datetime64], pd.Series, list[str]]:
    """Each row's day, why that rules the row out, and notes. Only a split by time needs dates."""
    is_needed = options.split == "time" or bool(options.period or options.date_column)
    try:
        days, is_placeholder = real_dates(cells, source)
    except UsageError as error:
        if is_needed:
            raise
        days, is_placeholder = real_dates(cells.str[:0], source)
        return days, cells.str[:0], [f"No figures over time: {error}."]
    if is_needed and np.isnat(days).all() and not is_placeholder.any():
        raise UsageError(f"{source}: no labelled row has a date")
    if options.split == "time":
        reasons = _where(np.isnat(days), "the date is missing")
        return days, reasons.mask(is_placeholder, f"the date is {PLACEHOLDER}"), []
    note = f"Rows with no figures over time, since the date is {PLACEHOLDER}: "
    count = int(is_placeholder.sum())
    return days, cells.str[:0], [f"{note}{count:,}."] if count else []


def _about(facts: pd.DataFrame) -> pd.DataFrame:
    ids = facts["place"]
    for fact in ("path", *reversed(HASHES)):
        ids = facts[fact].where(facts[fact] != "", ids)
    known = {fact: facts[fact].mask(facts[fact].isin(MISSING), "") for fact in _SHARED}
    return pd.DataFrame({"id": ids, "path": facts["path"], **known})


def _where(applies: pd.Series | NDArray[np.bool_], reason: str) -> pd.Series:
    return pd.Series(np.array(["", reason], object)[np.asarray(applies, np.intp)], dtype="str")


def _sift(reasons: Sequence[pd.Series], source: str) -> tuple[NDArray[np.intp], dict[str, int]]:
    """The rows that no reason applies to, and how many each reason was the first to drop."""
    is_kept = np.ones(len(reasons[0]), bool)
    dropped: dict[str, int] = {}
    for reason in reasons:
        applies = is_kept & (reason != "").to_numpy(bool)
        dropped |= reason[applies].value_counts().sort_index().to_dict()
        is_kept &= ~applies
    if not is_kept.any():
        why = "; ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
        raise UsageError(f"{source}: no row is left ({why})")
    return np.flatnonzero(is_kept), dropped
