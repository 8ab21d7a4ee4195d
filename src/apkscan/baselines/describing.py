"""Makes a `Change`, and words the difference between two sets of attributes."""

from collections.abc import Mapping

from apkscan.baselines.entry import REACH
from apkscan.model.facts import Fact
from apkscan.model.result import Action, Change

_MOST_WORDS = 8


def change_of(action: Action, fact: Fact, check: str | None = None, detail: str = "") -> Change:
    kind, subject = fact.halves if fact.prefix in REACH else (None, fact.name)
    return Change(
        action=action,
        kind=fact.prefix,
        name=fact.name,
        check=check,
        detail=detail,
        subject=subject,
        component_kind=kind,
    )


def difference_in_words(before: Mapping[str, set[str]], now: Mapping[str, set[str]]) -> str:
    """Such as `adds host:a.example; drops guard=signature`. Empty if they are equal."""
    had, has = _words(before), _words(now)
    said = [
        f"{verb} {', '.join(words[:_MOST_WORDS])}{', ...' if words[_MOST_WORDS:] else ''}"
        for verb, words in (("adds", sorted(has - had)), ("drops", sorted(had - has)))
        if words
    ]
    return "; ".join(said) or ("" if before == now else "regroups its filters")


def _words(attributes: Mapping[str, set[str]]) -> set[str]:
    return {
        word if key == "intent-filter" else f"{key}={word}"
        for key, values in attributes.items()
        for value in values
        for word in value.split() or [""]
    }
