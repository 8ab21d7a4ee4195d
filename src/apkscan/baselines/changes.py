"""Says how a build's facts differ from its entry's, and which check each change falls under."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from msgspec import structs

from apkscan.android.permissions import (
    SPECIAL_BINDINGS,
    cap_levels,
    implied_by,
    is_dangerous,
    is_special_access,
    protection_level,
)
from apkscan.baselines.bringers import bringer
from apkscan.baselines.describing import change_of
from apkscan.baselines.entry import (
    COMPARED,
    HIDDEN_LIBRARY,
    REACH,
    UNMAPPED,
    UNSIGNED,
    Attributes,
    Entry,
)
from apkscan.baselines.exposure import Reach, bare_name, exposure_changes, is_newly_bound
from apkscan.baselines.network import allowed, network_changes
from apkscan.baselines.signers import signer_changes
from apkscan.baselines.versions import value_changes
from apkscan.model.app import OWN_CODE
from apkscan.model.checks import CHECKS
from apkscan.model.facts import Fact, names_of
from apkscan.model.kinds import KINDS
from apkscan.model.records import Library
from apkscan.model.result import Change, Result
from apkscan.reading.libraries.catalogue import TRACKING, UNKNOWN, catalogue
from apkscan.reading.libraries.namespaces import publisher
from apkscan.rules.attribution import Owners

_COMPARED_APART = ("signer", "exposure", "network")
_OF_ONE_NAME = {(check.kind, check.name): check.id for check in CHECKS.values() if check.name}


def not_compared(old: Entry, new: Entry) -> Iterator[str]:
    """The checks that can't run, since one of the two did not look for what they compare."""
    for check in CHECKS.values():
        if check.when == "change" and check.kind:
            fact = Fact(KINDS[check.kind].prefix, check.name or "*")
            if not _is_shared(fact, old, new):
                yield check.id
    if "network" not in old.coverage.kinds:
        # Such an entry has no lineage either, and does not say which rules take in subdomains.
        yield from ("lineage-lost", "new-cleartext")
    if not (old.target_sdk and new.target_sdk):
        yield "lower-target-sdk"


def _is_shared(fact: Fact, old: Entry, new: Entry) -> bool:
    column = COMPARED.get(fact.prefix)
    if column not in new.coverage.kinds:
        return False
    return column in old.coverage.kinds or fact.fits(map(Fact.parse, old.coverage.facts))


class Difference:
    def __init__(self, old: Entry, new: Entry, result: Result) -> None:
        self._old, self._new, self._result = old, new, result
        self._shared = {*old.coverage.kinds} & {*new.coverage.kinds}
        self.added = {fact for fact in new.facts - old.facts if _is_shared(fact, old, new)}
        self.removed = {fact for fact in old.facts - new.facts if _is_shared(fact, old, new)}
        if UNSIGNED in old.facts and not result.signers:
            self.removed = {fact for fact in self.removed if fact.prefix != "signer"}
        #: What went out of sight when obfuscation came, for as long as it stays.
        self.hidden_libraries = set[str]()
        if UNMAPPED in new.facts:
            vanished = () if UNMAPPED in old.facts else names_of(self.removed, "library")
            self.hidden_libraries = {*vanished, *old.names(HIDDEN_LIBRARY)} - new.names("library")
            self.removed -= {Fact("library", name) for name in vanished}

    def changes(self) -> Iterator[Change]:
        old, new = self._old, self._new
        found = list(map(self._addition, _telling(self.added)))
        failed = {(change.check, change.subject) for change in found}
        opened = {change.name for change in found if change.check == "new-unguarded-component"}
        found += (change_of("removed", fact) for fact in _telling(self.removed))
        special = {change.name: change for change in self._special_access()}
        found = [c for c in found if c.check != "new-component" or c.name not in special]
        found += special.values()
        found += self._implied_permissions()
        found += self._lifted_caps()
        if "signers" in self._shared:
            found += signer_changes(old, new.package, self._result.signers or ())
        if {"exposure", "components"} <= self._shared:
            found += exposure_changes(old, new, opened)
        if "network" in self._shared:
            found += network_changes(old, new, failed)
        return map(self._attributed, [*found, *value_changes(old, new)])

    def _addition(self, fact: Fact) -> Change:
        kind, name = KINDS[COMPARED[fact.prefix]], fact.name
        added = change_of("added", fact, kind.check.id if kind.check else "other-change")
        match kind.column:
            case "permissions" if name in self._implied_before:
                return structs.replace(added, detail="Android added it before")
            case "permissions":
                return _new_permission(name)
            case "libraries":
                category = self._categories[name]
                check = "new-tracker" if category in TRACKING else added.check
                detail = "" if category == UNKNOWN else category
                return structs.replace(added, check=check, library=name, detail=detail)
            case "hosts" if name in self._cleartext_hosts:
                return structs.replace(added, detail="cleartext")
            case "native_libraries":
                return structs.replace(added, library=catalogue().by_native_name.get(name))
            case "settings" if ("setting", fact.halves[0]) in self._old.facts:
                return structs.replace(
                    added, check="other-change", detail="it held for every domain before"
                )
            case "settings" if allowed(*fact.halves, self._network_before):
                return structs.replace(added, check="other-change", detail="it held there before")
            case "settings" if check := _OF_ONE_NAME.get((kind.column, fact.halves[0])):
                return structs.replace(added, check=check, subject=fact.halves[1] or None)
            case "components":
                return self._new_component(fact, added)
        return added

    def _new_component(self, fact: Fact, added: Change) -> Change:
        if fact.halves[0].startswith("activity"):
            was_private = fact.prefix == "exported" and ("component", fact.name) in self._old.facts
            is_opened = was_private and fact.name in self._reachable
            check = "new-unguarded-component" if is_opened else "new-activity"
            return structs.replace(
                added, check=check, detail="it was private" if was_private else ""
            )
        if fact.prefix != "unguarded":
            return added
        if self._owners(fact.halves[1]) == OWN_CODE and bare_name(fact.name) in self._moved:
            return structs.replace(added, detail="moved from another package")
        return structs.replace(added, check="new-unguarded-component")

    def _attributed(self, change: Change) -> Change:
        """With the library that has the component, or whose name the host or permission bears."""
        if change.action == "removed" or change.library:
            return change
        if change.component_kind:
            owner = self._owners(change.subject or "")
            return structs.replace(change, library=None if owner == OWN_CODE else owner)
        if change.kind in ("host", "permission"):
            fact = Fact(change.kind, change.name)
            return structs.replace(change, library=bringer(fact, self._new_libraries, self._result))
        return change

    def _special_access(self) -> Iterator[Change]:
        for component in self._result.components or ():
            role = SPECIAL_BINDINGS.get(component.permission)
            if role and is_newly_bound(component, self.added, self.removed):
                fact = Fact("component", f"{component.kind}:{component.name}")
                yield change_of("added", fact, "new-special-access", role)

    @cached_property
    def _new_libraries(self) -> list[Library]:
        return [x for x in self._result.libraries or () if ("library", x.id) in self.added]

    @cached_property
    def _reachable(self) -> set[str]:
        if "exposure" in self._new.coverage.kinds:
            return set(filter(Reach(self._new).is_open, self._new.names("exported")))
        return {f"{c.kind}:{c.name}" for c in self._result.components or () if c.unguarded}

    @cached_property
    def _owners(self) -> Owners:
        return Owners(self._result.libraries, self._result.package)

    @cached_property
    def _moved(self) -> set[tuple[str, str]]:
        """The open components that were the app's own, and open, under the same class name."""
        own = f"{publisher(self._result.package or '')}."
        was, has = self._old.names("unguarded"), self._new.names("unguarded")
        before = Counter(bare_name(name) for name in was if f":{own}" in name)
        return {name for name, n in Counter(map(bare_name, has)).items() if n <= before[name]}

    @cached_property
    def _network_before(self) -> Attributes:
        return self._old.attributes("network")

    @cached_property
    def _categories(self) -> dict[str, str]:
        return {library.id: library.category for library in self._result.libraries or ()}

    @cached_property
    def _cleartext_hosts(self) -> set[str]:
        return {host.name for host in self._result.hosts or () if host.cleartext}

    @cached_property
    def _implied_before(self) -> set[str]:
        target_sdk = self._old.target_sdk or self._new.target_sdk
        return implied_by(self._old.names("permission"), target_sdk) if target_sdk else set()

    def _implied_permissions(self) -> Iterator[Change]:
        held = self._old.names("permission") | self._implied_before
        for name in self._result.implied_permissions or ():
            if "permissions" in self._shared and name not in held:
                yield _new_permission(name, "Android adds it")

    def _lifted_caps(self) -> Iterator[Change]:
        """A permission that reaches later Android versions than before is new on those."""
        now, requested = cap_levels(self._new.names("capped")), self._new.names("permission")
        for name, level in sorted(cap_levels(self._old.names("capped")).items()):
            is_lifted = name in requested and now.get(name, level + 1) > level
            if is_lifted and "permission_caps" in self._shared:
                yield _new_permission(name, f"it ended at API level {level} before")


def _new_permission(name: str, detail: str = "") -> Change:
    if is_dangerous(name):
        check = "new-dangerous-permission"
        if not detail and protection_level(name) is None:
            detail = "unknown, so it may be newer"
    else:
        check = "new-special-permission" if is_special_access(name) else "new-permission"
    return change_of("added", Fact("permission", name), check, detail)


def _telling(facts: set[Fact]) -> Iterator[Fact]:
    """Of a component's steps, only the furthest."""
    for fact in sorted(facts):
        further = REACH[REACH.index(fact.prefix) + 1 :] if fact.prefix in REACH else ()
        if fact.prefix not in _COMPARED_APART and not any(
            (step, fact.name) in facts for step in further
        ):
            yield fact
