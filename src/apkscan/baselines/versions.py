"""Compares what has one value: the SDK levels, the label, and each library's version."""

import re
from collections.abc import Iterator

from msgspec import structs

from apkscan.baselines.describing import change_of
from apkscan.baselines.entry import LABEL, MIN_SDK, VERSION, Entry
from apkscan.model.facts import Fact
from apkscan.model.result import Change

_RELEASE = re.compile(r"[\d.]*")


def value_changes(old: Entry, new: Entry) -> Iterator[Change]:
    """A value that one of the two does not know is no change."""
    if old.target_sdk and new.target_sdk and new.target_sdk != old.target_sdk:
        check = "lower-target-sdk" if new.target_sdk < old.target_sdk else "other-change"
        fact = Fact("target-sdk", str(new.target_sdk))
        yield change_of("changed", fact, check, f"was {old.target_sdk}")
    for prefix in (MIN_SDK, LABEL):
        was, has = min(old.names(prefix), default=""), min(new.names(prefix), default="")
        if was and has and was != has:
            is_raised = prefix == MIN_SDK and order(has) > order(was)
            check = "higher-min-sdk" if is_raised else "other-change"
            yield change_of("changed", Fact(prefix, has), check, f"was {was}")
    before, now = _versions(old), _versions(new)
    for library in sorted(before.keys() & now.keys()):
        if (was := before[library]) != (has := now[library]):
            is_older = order(has) < order(was)
            check = "library-downgrade" if is_older else "other-change"
            detail = f"{was} {'back to' if is_older else 'to'} {has}"
            change = change_of("changed", Fact(VERSION, library), check, detail)
            yield structs.replace(change, library=library)


def order(version: str) -> tuple[list[int], bool, str]:
    """So that 1.9 comes before 1.10-alpha02, and that before 1.10."""
    rest = _RELEASE.sub("", version, count=1)
    numbers = list(map(int, re.findall(r"\d{1,18}", version.removesuffix(rest))))
    return numbers, not rest, re.sub(r"\d+", lambda digits: digits[0].zfill(18), rest.lower())


def _versions(entry: Entry) -> dict[str, str]:
    return dict(name.rpartition("=")[::2] for name in entry.names(VERSION))
