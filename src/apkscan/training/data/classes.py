"""Turns the labels that people write into class names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from apkscan.errors import UsageError
from apkscan.scoring.spec import BENIGN

MALWARE = "malware"
#: What a cell holds, in lower case, when nobody knew its value.
MISSING = frozenset({"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "unknown"})
MISSING |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}

_WORDS = dict.fromkeys([BENIGN, "goodware", "clean", "legitimate", "normal"], BENIGN)
_WORDS |= dict.fromkeys([MALWARE, "malicious"], MALWARE)
#: These are only clear when there are no other labels: `b` may also be the second of a, b and c.
_CODES = dict.fromkeys(["b", "0", "false", "no", "good"], BENIGN)
_CODES |= dict.fromkeys(["s", "m", "1", "true", "yes", "bad"], MALWARE)
_WHOLE_NUMBER = re.compile(r"-?\d+")
#: As spreadsheets write one, which may be `(1)` or `1-` for -1.
_NUMBER = re.compile(r"([-+\u2212(]?)(\d{1,9}(?:[.,]\d*)?(?:e[-+]?0?\d)?)([-)]?)")
#: The usual cut in work on AndroZoo.
_MIN_DETECTIONS = 4
#: Labels that are all numbers, and reach this, count scanners and do not number classes.
_LEAST_TOP_COUNT = 10


class Labelled(NamedTuple):
    """Each row's class, or else why it has none, and notes on how the labels were read."""

    classes: pd.Series
    reasons: pd.Series
    notes: tuple[str, ...] = ()


def read_labels(
    cells: pd.Series, source: str, is_count: bool, min_detections: int | None, others: set[str]
) -> Labelled:
    """`others` are the labels of the same file that are not among `cells`."""
    own = set(cells.unique())
    spellings = {label: _spelling(label) for label in (own if is_count else own | others)}
    known = set(spellings.values()) - {""}
    numbers = [int(name) for name in known if _WHOLE_NUMBER.fullmatch(name)]
    all_numbers = bool(numbers) and len(numbers) == len(known)
    if is_count or (all_numbers and max(numbers) >= (2 if min_detections else _LEAST_TOP_COUNT)):
        return _from_counts(cells.map(spellings), source, min_detections or _MIN_DETECTIONS)
    if min_detections:
        raise UsageError(f"{source}: --min-detections needs counts, such as a vt_detection column")
    words = sorted(known - {*map(str, numbers), *_WORDS, *_CODES})
    if words and BENIGN not in known and not known.isdisjoint({"0", "1"}):
        raise UsageError(f"{source}: the labels are numbers, but one is {words[0]!r}")
    for label in sorted(own):
        if spellings[label] in words and (meant := _nearly(spellings[label])):
            raise UsageError(
                f"{source}: the label {label!r} is nearly {meant!r}; correct or rename it"
            )
    notes: tuple[str, ...] = ()
    if known == {"-1", "1"}:
        spellings = {label: "0" if name == "-1" else name for label, name in spellings.items()}
        notes = ("The labels are -1 and 1, so -1 is read as benign.",)
    elif all_numbers:
        spellings = {label: "" if name == "-1" else name for label, name in spellings.items()}
    classes = cells.map(spellings).map(class_names(set(spellings.values()))).astype("str")
    reasons = (classes == "").map({True: "the label is missing", False: ""})
    return Labelled(classes, reasons, notes)


def _from_counts(cells: pd.Series, source: str, least: int) -> Labelled:
    verdicts = {"": ("", "the app has no count of detections")}
    few = f"1 to {least - 1} scanners flag the app" if least > 2 else "1 scanner flags the app"
    for name in set(cells.unique()) - {""}:
        if not _WHOLE_NUMBER.fullmatch(name):
            raise UsageError(f"{source}: {name} is not a count of detections")
        count = int(name)
        verdict = (MALWARE, "") if count >= least else ("", few) if count else (BENIGN, "")
        verdicts[name] = verdict if count >= 0 else verdicts[""]
    note = f"Labels are counts of detections: 0 is benign, and {least} or more is malware."
    classes, reasons = (cells.map({k: v[at] for k, v in verdicts.items()}) for at in (0, 1))
    return Labelled(classes.astype("str"), reasons.astype("str"), (note,))


def class_names(labels: Iterable[str]) -> dict[str, str]:
    """The class of each label, in lower case; empty where the label says that there is none."""
    names = {label: _spelling(label) for label in labels}
    known = set(names.values()) - {""}
    if known <= _WORDS.keys() | _CODES.keys():
        meaning = _WORDS | _CODES
    else:
        meaning = {"0": BENIGN} if all(name.isdecimal() for name in known) else _WORDS
    return {label: meaning.get(name, name) for label, name in names.items()}


def check_no_benign_code(classes: Sequence[str], source: str) -> None:
    """Beside `benign`, every other class counts as malware, even one called `0`."""
    codes = [name for name in classes if _CODES.get(name) == BENIGN or name in ("-1", "none")]
    if codes and BENIGN in classes:
        raise UsageError(
            f"{source}: the labels mix codes and names, so {codes[0]!r} may be benign or a kind "
            "of malware; write each class's name"
        )


def in_order(classes: Iterable[str]) -> tuple[str, ...]:
    """`benign` first, so that it is class 0, and the others sorted."""
    return tuple(sorted(set(classes), key=lambda name: (name != BENIGN, name)))


def _nearly(name: str) -> str | None:
    """The word for a class that differs by one letter, or only by what is no letter.

    `benign (checked)` is nearly `benign` too.
    """
    if name.startswith(BENIGN):
        return BENIGN

    def less_a_letter(word: str) -> set[str]:
        return {word[:at] + word[at + 1 :] for at in range(len(word) + 1)}

    typed = less_a_letter(re.sub(r"[\W_]", "", name)[:20])
    return next((word for word in _WORDS if typed & less_a_letter(word)), None)


def _spelling(label: str) -> str:
    visible = "".join(char for char in label if unicodedata.category(char) != "Cf")
    name = " ".join(unicodedata.normalize("NFKC", visible).casefold().split()).rstrip(".")
    if (number := _NUMBER.fullmatch(name)) and (
        size := float(number[2].replace(",", "."))
    ) % 1 == 0:
        return str(int(size) if number[1] + number[3] in ("", "+") else -int(size))
    return "" if name in MISSING else name
