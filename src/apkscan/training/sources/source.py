"""The rows of one published table, under the names that apkscan computes."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from apkscan.errors import UsageError
from apkscan.features.vocabulary import Input


@dataclass(frozen=True)
class Source:
    """Labelled rows with a 0/1 column for each input that the source observes.

    `family` is lower case, and empty for benign rows and where the source names none. `month` is
    NaT where the source gives no date.
    """

    name: str
    inputs: tuple[Input, ...]
    values: NDArray[np.uint8]
    malware: NDArray[np.bool_]
    family: NDArray[np.str_]
    month: NDArray[np.datetime64]

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: NDArray[Any]) -> Self:
        """The rows that an index or a mask selects."""
        return replace(
            self,
            values=self.values[rows],
            malware=self.malware[rows],
            family=self.family[rows],
            month=self.month[rows],
        )


def read_facts(name: str) -> list[dict[str, str]]:
    """The records of a CSV file that lies beside this module."""
    with Path(__file__).with_name(name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def spellings(source: str) -> dict[str, Input]:
    """The source's usable column names, each with the input that means the same."""
    return {
        row[source]: Input(row["name"], tuple(row["any_of"].split()), tuple(row["unless"].split()))
        for row in read_facts("inputs.csv")
        if row[source]
    }


def files_in(folder: Path, pattern: str) -> list[Path]:
    """The files of a source, sorted. There must be one."""
    files = sorted(folder.glob(pattern))
    if not files:
        raise UsageError(f"{folder}: no {pattern} file; docs/models.md shows the layout")
    return files


def require_columns(file: Path, wanted: list[str], present: list[str]) -> None:
    if missing := sorted(set(wanted) - set(present)):
        raise UsageError(f"{file}: no column {missing[0]}")
