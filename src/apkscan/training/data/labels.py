"""A labels file, and how its lines find their rows."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from apkscan.errors import UsageError
from apkscan.training.data.classes import class_names
from apkscan.training.data.sheet import Sheet, open_sheet, texts

#: The headers that each fact goes by, as `plain` writes them.
HEADERS = {
    "label": ("label", "class"),
    "sha256": ("sha256", "hash", "sha256hash"),
    "path": ("path", "file", "filename", "filepath", "apk"),
    "family": ("family",),
    "date": ("date", "firstseen", "dexdate"),
    "status": ("status",),
}
KEY_HEADERS = ("sha256", "path", *HEADERS["sha256"], *HEADERS["path"])
UNMATCHED = -1


def fact_columns(sheet: Sheet) -> dict[str, str]:
    """The sheet's column for each fact that it has."""
    found = {fact: sheet.named(names) for fact, names in HEADERS.items()}
    if len(found["label"]) > 1:
        raise UsageError(
            f"{sheet.path}: {' and '.join(found['label'])} could each be the label; keep one"
        )
    return {fact: columns[0] for fact, columns in found.items() if columns}


def facts_of(chunk: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    """Every fact as text, empty where the sheet has none."""
    found = {fact: texts(chunk[column]) for fact, column in columns.items()}
    facts = pd.DataFrame(dict.fromkeys(HEADERS, "") | found, index=chunk.index, dtype="str")
    return facts.assign(sha256=facts["sha256"].str.lower(), family=facts["family"].str.lower())


class Labels:
    """The lines of a labels file. A line with a hash goes by that alone; any other, by its path."""

    def __init__(self, path: Path) -> None:
        self.sheet = open_sheet(path, HEADERS["label"])
        columns = fact_columns(self.sheet)
        if "label" not in columns or not columns.keys() & {"sha256", "path"}:
            raise UsageError(f"{path}: needs a label column, and a sha256 or a path column")
        chunks = [facts_of(chunk, columns) for chunk in self.sheet.chunks(list(columns.values()))]
        if not sum(map(len, chunks)):
            raise UsageError(f"{path}: no line follows the header")
        self.lines = pd.concat(chunks)
        self.lines["label"] = self.lines["label"].map(class_names(self.lines["label"].unique()))

    def match(self, rows: pd.DataFrame) -> NDArray[np.intp]:
        """For each row of facts, the position of its line, or `UNMATCHED`."""
        hashes = self.lines["sha256"] if (rows["sha256"] != "").any() else [""] * len(self.lines)
        by_hash: dict[str, int] = {}
        by_path: dict[str, int] = {}
        labels = self.lines["label"].tolist()
        for line, (sha256, path) in enumerate(zip(hashes, self.lines["path"], strict=True)):
            index, key = (by_hash, sha256) if sha256 else (by_path, _tidy(path))
            if (
                key
                and labels[line]
                and labels[first := index.setdefault(key, line)] != labels[line]
            ):
                place = self.sheet.place(self.lines.index[line])
                raise UsageError(f"{place}: {key} is {labels[line]} here and {labels[first]} above")
        found = np.array([by_hash.get(sha256, UNMATCHED) for sha256 in rows["sha256"]], np.intp)
        if by_path:
            left = found == UNMATCHED
            found[left] = self._match_paths(by_path, [_tidy(path) for path in rows["path"][left]])
        return found

    def _match_paths(self, lines: dict[str, int], paths: list[str]) -> list[int]:
        """Paths match when one ends with the other: each may start from another folder."""
        exact = lines.keys() & set(paths)
        loose = {path: line for path, line in lines.items() if path not in exact}
        longer: dict[str, list[int]] = {}
        for path, line in loose.items():
            for ending in _endings(path):
                longer.setdefault(ending, []).append(line)
        claimed: dict[int, str] = {}

        def line_of(path: str) -> int:
            if path in exact:
                return lines[path]
            fitting = longer.get(path) or [loose[end] for end in _endings(path) if end in loose][:1]
            if not fitting:
                return UNMATCHED
            if len(fitting) > 1 or claimed.setdefault(fitting[0], path) != path:
                place = self.sheet.place(self.lines.index[fitting[0]])
                raise UsageError(
                    f"{place}: {path} is not the only match; give hashes or full paths"
                )
            return fitting[0]

        return [line_of(path) for path in paths]


def _tidy(path: str) -> str:
    return "/".join(part for part in re.split(r"[\\/]", path) if part not in ("", ".", ".."))


def _endings(path: str) -> Iterator[str]:
    """`a/b/c`, `b/c`, `c`."""
    while path:
        yield path
        path = path.partition("/")[2]
