"""Turns the labels that people write into class names."""

import re
import unicodedata
from collections.abc import Iterable

from apkscan.scoring.spec import BENIGN

MALWARE = "malware"
#: What a cell holds, in lower case, when nobody knew its value.
MISSING = frozenset({"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "unknown"})

_WORDS = dict.fromkeys([BENIGN, "goodware", "clean", "legitimate", "normal"], BENIGN)
_WORDS |= dict.fromkeys([MALWARE, "malicious"], MALWARE)
#: These are only clear when there are no other labels: `b` may also be the second of a, b and c.
_CODES = dict.fromkeys(["b", "0", "false", "no", "good"], BENIGN)
_CODES |= dict.fromkeys(["s", "m", "1", "true", "yes", "bad"], MALWARE)
_WHOLE_NUMBER = re.compile(r"(\d+)(?:[.,]0*)?")


def class_names(labels: Iterable[str]) -> dict[str, str]:
    """The class of each label, in lower case; empty where the label says that there is none."""
    names = {label: _spelling(label) for label in labels}
    known = set(names.values()) - {""}
    if known <= _WORDS.keys() | _CODES.keys():
        meaning = _WORDS | _CODES
    else:
        meaning = {"0": BENIGN} if all(name.isdecimal() for name in known) else _WORDS
    return {label: meaning.get(name, name) for label, name in names.items()}


def in_order(classes: Iterable[str]) -> tuple[str, ...]:
    """`benign` first, so that it is class 0, and the others sorted."""
    return tuple(sorted(set(classes), key=lambda name: (name != BENIGN, name)))


def _spelling(label: str) -> str:
    name = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
    if number := _WHOLE_NUMBER.fullmatch(name):
        return number[1]
    return "" if name in MISSING else name
