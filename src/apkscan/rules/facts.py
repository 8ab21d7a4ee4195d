"""An app's facts, indexed for the patterns that rules name."""

import tomllib
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from apkscan.model.app import App
from apkscan.model.facts import Fact, matcher
from apkscan.model.kinds import KINDS, Kind, Located
from apkscan.reading.code.search import Sightings

# Cyrillic and Greek letters that pass for Latin ones.
_LOOK_ALIKES = str.maketrans("асеһіморѕтухοε", "acehimopstyxoe")


class Facts:
    def __init__(self, app: App, wanted_apis: frozenset[str]) -> None:
        """Of an app's thousands of APIs, only those that fit `wanted_apis` are kept."""
        self._app, self._wanted_apis = app, wanted_apis
        self._by_prefix: dict[str, dict[str, list[Located]]] = {}

    def add_sightings(self, sightings: Sightings) -> None:
        for fact in sorted(sightings.sites):
            column = "inherited_apis" if fact.prefix == "api" else f"{fact.prefix}s"
            self._named(fact.prefix).setdefault(fact.name, [Located(fact, column)])
        for prefix, column, names in (
            ("string", "strings", sightings.strings),
            ("class", "code", sightings.classes),
        ):
            for name in sorted(names):
                self._named(prefix).setdefault(name, [Located(Fact(prefix, name), column)])

    def fitting(self, patterns: Iterable[Fact]) -> list[Located]:
        found: list[Located] = []
        for prefix, pattern in patterns:
            named, is_wild = self._named(prefix), "*" in pattern and prefix != "call"
            for name in filter(matcher(frozenset([pattern])), named) if is_wild else [pattern]:
                found += named.get(name, ())
        return found

    def _named(self, prefix: str) -> dict[str, list[Located]]:
        if prefix not in self._by_prefix:
            named = self._by_prefix[prefix] = {}
            for found in _facts_of(self._app, prefix, self._wanted_apis):
                if found.fact.prefix == prefix:
                    named.setdefault(found.fact.name, []).append(found)
        return self._by_prefix[prefix]


def _facts_of(app: App, prefix: str, wanted_apis: frozenset[str]) -> Iterator[Located]:
    """At least those with this prefix."""
    if prefix == "api" and wanted_apis:
        apis = filter(matcher(wanted_apis), app.apis or ())
        yield from (Located(Fact("api", api), "apis") for api in apis)
    for kind in _kinds_giving(prefix):
        yield from kind.facts(app)
    if prefix == "anomaly":
        yield from (Located(Fact(prefix, anomaly), "anomalies") for anomaly in app.anomalies)
    elif prefix == "requested":
        yield from (Located(Fact(prefix, name), "permissions") for name in app.permissions or ())
    elif prefix == "trait":
        if "debuggable" in (app.settings or ()):
            yield Located(Fact(prefix, "debuggable"), "settings")
        if _borrows_name(app):
            yield Located(Fact(prefix, "borrowed-name"), "app_label")


@cache
def _kinds_giving(prefix: str) -> list[Kind]:
    def gives(kind: Kind) -> bool:
        implied = kind.record.IMPLIES if kind.record else ()
        return kind.prefix == prefix or any(fact.startswith(f"{prefix}:") for fact in implied)

    return [kind for kind in KINDS.values() if kind.column != "apis" and gives(kind)]


def _borrows_name(app: App) -> bool:
    plain = unicodedata.normalize("NFKD", app.app_label or "").casefold().translate(_LOOK_ALIKES)
    owners = _owners_by_name().get("".join(filter(str.isalpha, plain)))
    return owners is not None and app.package not in owners


@cache
def _owners_by_name() -> dict[str, list[str]]:
    apps = tomllib.loads(Path(__file__).with_name("borrowed_names.toml").read_text("utf-8"))
    return {name: app["packages"] for app in apps.values() for name in app["names"]}
