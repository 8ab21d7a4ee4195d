"""What every table of DATA gives, whatever its form."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import pandas as pd

from apkscan.errors import UsageError
from apkscan.scoring.vocabulary import Input
from apkscan.training.data.facts import facts_of
from apkscan.training.data.sheet import Sheet
from apkscan.training.matrix import Matrix


class Values(NamedTuple):
    """A row for each of a table's rows, and for each why it can't be used, or ""."""

    matrix: Matrix
    gaps: pd.Series
    notes: Sequence[str] = ()


class Table(Protocol):
    #: For messages.
    path: str
    #: A row of `facts_of` for each row, with `fault` (why it can't be used) and `place`.
    #: A feature table adds `raised`.
    facts: pd.DataFrame
    #: The facts that it has a column for.
    described: set[str]

    def own_inputs(self, computable: bool) -> tuple[list[Input], list[str]]:
        """What its columns offer a model, and notes on those that are left out."""

    def values(self, inputs: Sequence[Input]) -> Values: ...


def sheet_facts(sheet: Sheet, columns: dict[str, str]) -> pd.DataFrame:
    # With no column at all, a Parquet file would give no rows.
    wanted = list(columns.values()) or sheet.columns[:1]
    chunks = [facts_of(chunk, columns) for chunk in sheet.chunks(wanted)]
    if not sum(map(len, chunks)):
        raise UsageError(f"{sheet.path}: no rows")
    facts = pd.concat(chunks, ignore_index=True)
    return facts.assign(fault=status_faults(facts["status"]), place=facts.index.astype("str"))


def status_faults(statuses: pd.Series) -> pd.Series:
    faults = {"error": "the app could not be read", "partial": "the app was only partly read"}
    return statuses.map(faults).fillna("").astype("str")
