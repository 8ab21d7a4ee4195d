"""Refuses a name in a rule, a policy or a vocabulary that no app could have."""

import re
from collections.abc import Collection

from apkscan.android import spelling
from apkscan.model.app import DOTTED, Anomaly
from apkscan.model.coverage import watched_code
from apkscan.model.facts import Fact, matcher, names_of
from apkscan.model.kinds import BY_PREFIX, ORIGINS
from apkscan.reading.code.call_patterns import call_pattern
from apkscan.reading.contents.tokens import formats
from apkscan.reading.libraries.catalogue import CATEGORIES
from apkscan.reading.libraries.ownership import why_never
from apkscan.reading.manifest.tree import COMPONENT_TAGS
from apkscan.user_toml import unknown

_NETWORK_SETTINGS = ("cleartext", "user-authorities", "own-authorities")
_SETTINGS = ("debuggable", "test-only", "backup", *_NETWORK_SETTINGS)
_PREFIXES = {"call", "class", "anomaly", *(origin.prefix for origin, _ in ORIGINS)}
_SPELLED_AS = {
    **{prefix: prefix for prefix in spelling.PREFIXES},
    **dict.fromkeys(("requested", "service", "receiver"), "permission"),
    "priority": "intent",
}
_FORMS = {"class": DOTTED} | {prefix: kind.form for prefix, kind in BY_PREFIX.items()}
_CHOICES: dict[str, Collection[str]] = {
    **{prefix: kind.choices for prefix, kind in BY_PREFIX.items()},
    "anomaly": list(map(str, Anomaly)),
    "code": list(watched_code()),
    "category": CATEGORIES,
    "trait": names_of((origin for origin, _ in ORIGINS), "trait"),
    "unguarded": COMPONENT_TAGS,
}


def check_fact(fact: Fact, by_word: bool = False) -> None:
    """Raises `ValueError`. A policy names permissions `by_word`, and all else in lower case too."""
    prefix, name = fact
    if prefix not in _PREFIXES:
        raise unknown("kind of fact", prefix, _PREFIXES)
    if not name:
        raise ValueError(f"the name of a {prefix} is empty")
    if prefix in _SPELLED_AS:
        if cause := spelling.objection(Fact(_SPELLED_AS[prefix], name), by_word):
            raise ValueError(cause)
    elif prefix == "call":
        check_fact(Fact("api", call_pattern(name).api))
    elif prefix == "library":
        _check_library(name)
    elif prefix == "setting":
        setting, domain = fact.halves
        _check_among(prefix, setting, _NETWORK_SETTINGS if domain else _SETTINGS)
        if domain:
            check_fact(Fact("host", domain if "." in domain else f"{domain}*"))
    elif prefix == "secret":
        known = {"private-key", "key-store", "env-file", *(token.kind for token in formats())}
        _check_among("kind of secret", fact.halves[0], known)
        if ":" not in name and "*" not in name:
            raise ValueError(f"a secret is named by its id; for any, write 'secret:{name}:*'")
    elif choices := _CHOICES.get(prefix):
        _check_among(prefix, name, choices)
    elif not re.fullmatch(_FORMS[prefix][0], name, re.DOTALL):
        raise ValueError(f"{name!r} is not {_FORMS[prefix][1]}")


def _check_among(what: str, name: str, known: Collection[str]) -> None:
    if not any(map(matcher(frozenset([name])), known)):
        raise unknown(what, name, known)


def _check_library(name: str) -> None:
    """A pattern is matched against ids, and most ids are not their packages."""
    start = name.rstrip(".*")
    if "*" in start or ("*" in name and "." not in start):
        return
    if cause := why_never(start) or (name.endswith(".*") and f"write it as '{start}'"):
        raise ValueError(f"no app has the library {name!r}: {cause}")
