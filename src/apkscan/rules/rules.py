"""Capability rules: the shipped ones in rules.toml, and a user's."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, structs

from apkscan.errors import blaming
from apkscan.model.checks import CHECKS
from apkscan.model.declaration import Severity
from apkscan.model.facts import Fact

FORMAT_VERSION = 1
#: The facts that a method can have.
IN_METHODS = ("api", "call", "code", "string")
_SHIPPED = Path(__file__).with_suffix(".toml")


class Rule(Struct, frozen=True, kw_only=True, dict=True):
    """Holds when each group in `needs` has a fact that the app has, and `unless` has none."""

    id: str
    severity: Severity
    title: str
    advice: str
    attack: str | None = None
    #: With a CWE id it is a weakness: only `info` in a library's code that nothing reaches.
    cwe: str | None = None
    masvs: str | None = None
    #: `method`: one method must meet all the groups that are about code.
    scope: Literal["app", "method"] = "app"
    needs: tuple[tuple[str, ...], ...]
    unless: tuple[str, ...] = ()
    #: A library's part is only `info` where all its callers lie under these packages.
    expected_callers: tuple[str, ...] = ()
    #: Whether each thing that it finds, such as a secret, is compared and accepted by itself.
    each: bool = False
    #: Whether it makes the verdict at least `suspicious`.
    raises_verdict: bool = False
    #: More facts whose code `inspect --code` shows.
    see_also: tuple[str, ...] = ()

    @cached_property
    def groups(self) -> list[list[Fact]]:
        return [list(map(Fact.parse, group)) for group in self.needs]

    @cached_property
    def exceptions(self) -> list[Fact]:
        return list(map(Fact.parse, self.unless))

    @cached_property
    def groups_in_code(self) -> list[list[Fact]]:
        return [group for group in self.groups if all(fact.prefix in IN_METHODS for fact in group)]

    def facts(self) -> Iterator[Fact]:
        return chain(*self.groups, self.exceptions)


class _UsersFile(Struct, frozen=True):
    version: int = FORMAT_VERSION
    rule: tuple[Rule, ...] = ()


class _ShippedRule(Rule, frozen=True, kw_only=True):
    edition: int = 1


class _ShippedFile(Struct, frozen=True):
    expected_callers: tuple[str, ...]
    rule: tuple[_ShippedRule, ...]


def load_rules(extra: Iterable[Path] = ()) -> tuple[Rule, ...]:
    """A user's rule with the id of a shipped one takes its place."""
    rules: dict[str, Rule] = {rule.id: rule for rule in _shipped()}
    for file in extra:
        from apkscan.user_toml import load_toml

        added = load_toml(file, _UsersFile, FORMAT_VERSION).rule
        with blaming(file):
            check_rules(added)
        rules |= {rule.id: rule for rule in added}
    return tuple(rules.values())


def is_shipped(rule: Rule) -> bool:
    return isinstance(rule, _ShippedRule)


def always_expected_callers() -> tuple[str, ...]:
    return _shipped_file().expected_callers


def latest_edition() -> int:
    return max(rule.edition for rule in _shipped())


@cache
def ids_of_edition(edition: int) -> frozenset[str]:
    """The shipped rules that a release with this edition of them applied."""
    return frozenset(rule.id for rule in _shipped() if rule.edition <= edition)


def check_rules(rules: tuple[Rule, ...]) -> None:
    """A rule with a typo in it would never hold, and nobody would notice."""
    seen = set(CHECKS)
    for rule in rules:
        if not re.fullmatch(r"[a-z0-9][a-z0-9._-]*", rule.id) or rule.id in seen:
            raise ValueError(f"rule id {rule.id!r} must be unique, in lower case, with no spaces")
        seen.add(rule.id)
        try:
            _check(rule)
        except ValueError as error:
            raise ValueError(f"rule {rule.id}: {error}") from None


def _check(rule: Rule) -> None:
    from apkscan.rules.validation import check_fact

    if not rule.needs or not all(rule.needs):
        raise ValueError("`needs` and each group in it must not be empty")
    for fact in (*rule.facts(), *map(Fact.parse, rule.see_also)):
        check_fact(fact)
    if rule.scope == "method" and not rule.groups_in_code:
        raise ValueError(f"a method's scope needs a group of only {', '.join(IN_METHODS)} facts")
    if rule.cwe and not re.fullmatch(r"CWE-\d+", rule.cwe):
        raise ValueError(f"{rule.cwe!r} is not a CWE id, such as 'CWE-295'")
    if rule.masvs and not re.fullmatch(r"MASVS-[A-Z]+-\d+", rule.masvs):
        raise ValueError(f"{rule.masvs!r} is not a MASVS id, such as 'MASVS-NETWORK-1'")
    if any(all(fact.fits(rule.exceptions) for fact in group) for group in rule.groups):
        raise ValueError("`unless` rules out a whole group of `needs`")
    for prefix in rule.expected_callers:
        if not re.fullmatch(r"[\w$.]+", prefix):
            raise ValueError(f"expected caller {prefix!r} is not the start of a dotted class name")


@cache
def _shipped_file() -> _ShippedFile:
    return msgspec.toml.decode(_SHIPPED.read_bytes(), type=_ShippedFile)


@cache
def _shipped() -> tuple[_ShippedRule, ...]:
    file = _shipped_file()
    # Code can give itself any name, so a name never excuses a high finding.
    return tuple(
        rule
        if rule.severity == "high"
        else structs.replace(rule, expected_callers=file.expected_callers + rule.expected_callers)
        for rule in file.rule
    )
