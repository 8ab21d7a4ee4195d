"""What a baseline holds of one build."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct, structs

from apkscan.android.permissions import implied_by
from apkscan.model.app import Contents
from apkscan.model.coverage import Coverage
from apkscan.model.facts import Attribute, Fact, names_of
from apkscan.model.kinds import KINDS
from apkscan.model.records import Component
from apkscan.model.result import Result, Source

#: How far other apps can reach a component. Each step implies those before it.
REACH = ("component", "exported", "unguarded")
#: The column behind each prefix that is compared by name.
COMPARED = {
    KINDS[column].prefix: column
    for column in ("permissions", "intents", "apis", *Contents.__struct_fields__)
    if column in KINDS and KINDS[column].compared and not KINDS[column].single
} | dict.fromkeys(REACH, "components")
#: Says that unsigned builds are allowed, as a pull request's are.
UNSIGNED = Fact("signature", "unsigned")
IS_APK = Fact("form", "apk")
UNMAPPED = Fact("obfuscation", "unmapped")
#: The prefix of a library that was approved before obfuscation hid it.
HIDDEN_LIBRARY = "hidden-library"
#: The prefixes of a certificate in a signer's lineage, and of `LIBRARY=VERSION`.
EARLIER_SIGNER, VERSION = "earlier-signer", "version"
MIN_SDK, LABEL = "min-sdk", "label"
#: The values of each key, by owner.
Attributes = dict[str, dict[str, set[str]]]


class Entry(Struct, frozen=True, kw_only=True):
    package: str | None
    #: Empty where release 0.2.0 recorded none. Such an entry serves every build without its own.
    variant: str = ""
    #: A component has one for each step of `REACH` that it takes.
    facts: frozenset[Fact]
    target_sdk: int | None = None
    #: By rule.
    sources: dict[str, tuple[Source, ...]]
    coverage: Coverage
    # A baseline file keeps none of the rest.
    path: str = ""
    sha256: str | None = None
    version_code: int | None = None
    version_name: str | None = None
    malware_score: float | None = None

    def names(self, prefix: str) -> set[str]:
        return set(names_of(self.facts, prefix))

    def attributes(self, prefix: str) -> Attributes:
        found = defaultdict[str, dict[str, set[str]]](dict)
        for owner, key, value in map(Attribute.parse, self.names(prefix)):
            found[owner].setdefault(key, set()).add(value)
        return dict(found)

    def is_file_of(self, other: "Entry") -> bool:
        return self.sha256 is not None and self.sha256 == other.sha256

    def for_comparing(self, result: Result) -> "Entry":
        """The hook by which an entry of an earlier format is brought up to date."""
        return self


def entry_of(result: Result) -> Entry:
    coverage = result.observed or Coverage()
    if result.signature == "invalid":
        # Its signers are unknown, not absent.
        coverage = structs.replace(
            coverage, kinds=tuple(k for k in coverage.kinds if k != "signers")
        )
    return Entry(
        package=result.package,
        facts=frozenset(fact for fact in _facts(result) if fact.name),
        target_sdk=target_sdk_of(result),
        sources={finding.id: finding.sources for finding in result.findings},
        coverage=coverage,
        path=result.path,
        sha256=result.sha256,
        version_code=result.version_code,
        version_name=result.version_name,
        malware_score=result.malware_score,
    )


def target_sdk_of(result: Result) -> int | None:
    """As Android takes it; None if that is not known."""
    if result.target_sdk or result.implied_permissions is None:
        return result.target_sdk
    # A preview's code name gives no number either, but implies other permissions.
    default = result.min_sdk or 1
    implied = implied_by(result.permissions or (), default)
    return default if implied == {*result.implied_permissions} else None


def _facts(result: Result) -> Iterator[Fact]:
    yield from (Fact("api", name) for name in result.sensitive_apis or ())
    for prefix, column in COMPARED.items():
        if column not in ("apis", "components"):
            yield from (Fact(prefix, name) for name in KINDS[column].names(result) or ())
    yield from (fact for component in result.components or () for fact in reach(component))
    yield from (Fact(EARLIER_SIGNER, key) for s in result.signers or () for key in s.lineage)
    yield from (Fact(VERSION, f"{x.id}={x.version}") for x in result.libraries or () if x.version)
    if result.min_sdk:
        yield Fact(MIN_SDK, str(result.min_sdk))
    yield from [Fact(LABEL, result.app_label)] if result.app_label else ()
    # A report of release 0.2.0 has no parts.
    forms = [part.form for part in result.parts] if result.parts else [result.path[-3:].lower()]
    if IS_APK.name in forms:
        yield IS_APK
    if result.signature == UNSIGNED.name:
        yield UNSIGNED
    if result.obfuscation == UNMAPPED.name:
        yield UNMAPPED


def reach(component: Component) -> list[Fact]:
    # An activity is there to be started, so only whether it is exported counts.
    is_open = component.unguarded and component.kind in ("service", "receiver", "provider")
    steps = REACH[: 1 + component.exported + is_open]
    return [Fact(step, f"{component.kind}:{component.name}") for step in steps]
