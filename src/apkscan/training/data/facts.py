"""What is known of a row beside its features, and the headers that each such fact goes by."""

from collections.abc import Container

import pandas as pd

from apkscan.errors import UsageError
from apkscan.training.data.sheet import Sheet, plain, texts

#: As `plain` writes them, the preferred one first.
HEADERS = {
    "label": ("label", "class"),
    "detections": ("vtdetection", "vtdetections", "detections", "positives", "vtpositives"),
    "sha256": ("sha256", "sha256hash"),
    "sha1": ("sha1", "sha1hash"),
    "md5": ("md5", "md5hash"),
    "hash": ("hash", "filehash"),
    "path": ("path", "file", "filename", "filepath", "apk"),
    "family": ("family",),
    "signer": ("signer",),
    "package": ("package", "packagename", "pkgname"),
    "date": ("date", "firstseen", "added", "dexdate", "timestamp"),
    "status": ("status",),
}
#: Each kind of hash with its number of digits, the strongest first.
HASHES = {"sha256": 64, "sha1": 40, "md5": 32}
HASH = "[0-9a-f]{32,}"
LABELS = ("label", "detections")
KEYS = (*HASHES, "hash", "path")
LABEL_HEADERS = (*HEADERS["label"], *HEADERS["detections"])
KEY_HEADERS = ("sha256", "path", *(header for fact in KEYS for header in HEADERS[fact]))
_FOLDED = (*HASHES, "hash", "family", "signer", "status")


def fact_columns(sheet: Sheet, date_column: str | None = None) -> dict[str, str]:
    """The sheet's column for each fact that it has."""
    headers = HEADERS | ({"date": (plain(date_column),)} if date_column else {})
    found = {fact: sheet.named(names) for fact, names in headers.items()}
    if len(found["label"]) > 1:
        raise UsageError(
            f"{sheet.path}: {' and '.join(found['label'])} could each be the label; keep one"
        )
    return {fact: columns[0] for fact, columns in found.items() if columns}


def judging_fact(described: Container[str], min_detections: int | None) -> str:
    """A label comes before a count of detections, unless the user has set a cut for counts."""
    prefers_count = min_detections and "detections" in described
    return "label" if "label" in described and not prefers_count else "detections"


def facts_of(chunk: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    """Every fact as text, empty where the sheet has none. A `hash` is told by its length."""
    found = {fact: texts(chunk[column]) for fact, column in columns.items()}
    facts = pd.DataFrame(dict.fromkeys(HEADERS, "") | found, index=chunk.index, dtype="str")
    facts = facts.assign(**{fact: facts[fact].str.lower() for fact in _FOLDED})
    unnamed = facts.pop("hash")
    digits = unnamed.str.len()
    digits = digits.where(digits.isin(list(HASHES.values())), HASHES["sha256"])
    for fact, length in HASHES.items():
        facts[fact] = facts[fact].mask((facts[fact] == "") & (digits == length), unnamed)
    return facts


def with_hashes_from_names(facts: pd.DataFrame) -> pd.DataFrame:
    """Corpora name their files by a hash, and often by one that `extract` does not compute."""
    stems = facts["path"].str.lower().str.replace(r"^.*[\\/]|\.[a-z]+$", "", regex=True)
    for fact, length in HASHES.items():
        is_named = (facts[fact] == "") & stems.str.fullmatch(f"[0-9a-f]{{{length}}}")
        facts[fact] = facts[fact].mask(is_named, stems)
    return facts
