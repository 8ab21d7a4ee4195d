"""The kinds of fact that `App` declares, as a list that tables, rules and reports go through."""

from collections.abc import Iterator
from typing import Any, NamedTuple, get_args, get_origin

from msgspec import Struct

from apkscan.model.app import App, Contents
from apkscan.model.declaration import Check
from apkscan.model.facts import Fact
from apkscan.model.records import Record

#: Raise it when a file gives other facts than before. `extract` then reads stored rows again.
EXTRACTOR_VERSION = 3


class Located(NamedTuple):
    """A fact, with the column that has it and the record that shows it, if one does."""

    fact: Fact
    column: str
    record: Record | None = None


class Kind(Struct, frozen=True, kw_only=True):
    """A `Declared` field, with what its name and type say."""

    column: str
    prefix: str
    module: str
    noun: str
    check: Check | None
    for_models: bool
    form: tuple[str, str]
    shown: str
    compared: bool
    #: The type of its items, where they are more than names.
    record: type[Record] | None
    #: Whether it is one name and not a list, and then the words that it can be, if they are few.
    single: bool
    choices: tuple[str, ...]

    def names(self, holder: Contents) -> tuple[str, ...] | None:
        """Its distinct names, sorted; None if it was not looked for."""
        value: Any = getattr(holder, self.column)
        if value is None or not (self.record or self.single):
            return value  # type: ignore[no-any-return]
        return (
            (value,) * bool(value)
            if self.single
            else tuple(sorted({record.key for record in value}))
        )

    def facts(self, holder: Contents) -> Iterator[Located]:
        """With those that its records imply."""
        if not self.record:
            for name in self.names(holder) or ():
                yield Located(Fact(self.prefix, name), self.column)
            return
        for record in getattr(holder, self.column) or ():
            for fact in (Fact(self.prefix, record.key), *record.implied()):
                yield Located(fact, self.column, record)


def _declared() -> Iterator[Kind]:
    for column, annotation in (App.__annotations__ | Contents.__annotations__).items():
        for declared in getattr(annotation, "__metadata__", ()):
            value = get_args(get_args(annotation)[0])[0]
            item = next(iter(get_args(value)), None)
            yield Kind(
                column=column,
                **declared._asdict() | {"noun": declared.noun or declared.prefix},
                record=item if isinstance(item, type) and issubclass(item, Record) else None,
                single=get_origin(value) is not tuple,
                choices=() if get_origin(value) is tuple else get_args(value),
            )


#: By column.
KINDS = {kind.column: kind for kind in _declared()}
#: Of two kinds with one prefix, the first.
BY_PREFIX = {kind.prefix: kind for kind in reversed(KINDS.values())}
#: A pattern for every fact that a column can give, with that column.
ORIGINS = [
    (Fact.parse(pattern), kind.column)
    for kind in BY_PREFIX.values()
    for pattern in (f"{kind.prefix}:*", *(kind.record.IMPLIES if kind.record else ()))
] + [
    (Fact("requested", "*"), "permissions"),
    (Fact("trait", "debuggable"), "settings"),
    (Fact("trait", "borrowed-name"), "app_label"),
]
