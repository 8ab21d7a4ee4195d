"""The facts in a manifest tree."""

from collections.abc import Sequence

from lxml import etree
from msgspec import Struct, structs

from apkscan.errors import PackageError
from apkscan.reading.app import Component
from apkscan.reading.manifest_tree import PERMISSION_TAGS, Element

_INTENTS = etree.XPath("application/*/intent-filter/*/@name", smart_strings=False)
# Android keeps priorities from 1000 up for the system; apps that mean to go first ask for 100s.
_HIGH_PRIORITY = 100


class Manifest(Struct, frozen=True):
    package: str
    #: The split's name; None for a base.
    split: str | None
    version_code: int | None
    version_name: str | None
    min_sdk: int | None
    target_sdk: int | None
    permissions: frozenset[str]
    intents: frozenset[str]
    components: frozenset[Component]
    application_class: str | None
    has_code: bool
    debuggable: bool


def manifest_facts(root: Element) -> Manifest:
    package = root.get("package")
    if not package:
        raise PackageError("it names no package")
    sdk = next(root.iterchildren("uses-sdk", reversed=True), root)
    application = root.find("application")
    min_sdk = _number(sdk.get("minSdkVersion"))
    permissions = (element.get("name") for element in root.iterchildren(*PERMISSION_TAGS))
    application_class = None if application is None else application.get("name")
    return Manifest(
        package=package,
        split=root.get("split") or None,
        version_code=_number(root.get("versionCode")),
        version_name=root.get("versionName"),
        min_sdk=min_sdk,
        target_sdk=_number(sdk.get("targetSdkVersion")),
        permissions=frozenset(filter(None, permissions)),
        intents=frozenset(filter(None, _INTENTS(root))),  # type: ignore[arg-type]
        components=frozenset(_component(e, package) for e in root.iterfind("application/*")),
        application_class=application_class and _class_name(application_class, package),
        has_code=application is not None and _flag(application.get("hasCode"), default=True),
        debuggable=application is not None and _flag(application.get("debuggable"), default=False),
    )


def merged(manifests: Sequence[Manifest]) -> Manifest:
    """One app's manifest: permissions from its base, components from every split."""
    bases = [manifest for manifest in manifests if manifest.split is None] or manifests
    return structs.replace(
        bases[0],
        permissions=frozenset[str]().union(*(base.permissions for base in bases)),
        intents=frozenset[str]().union(*(manifest.intents for manifest in manifests)),
        components=frozenset[Component]().union(*(manifest.components for manifest in manifests)),
    )


def _component(element: Element, package: str) -> Component:
    priority_actions = [
        action.get("name", "")
        for intent_filter in element
        if _HIGH_PRIORITY <= (_number(intent_filter.get("priority")) or 0) < 1 << 31
        for action in intent_filter.iterchildren("action")
    ]
    return Component(
        kind=element.tag,
        name=_class_name(element.get("name", ""), package),
        exported=_flag(element.get("exported"), default=len(element) > 0),
        permission=element.get("permission", ""),
        priority_actions=tuple(priority_actions),
    )


def _class_name(name: str, package: str) -> str:
    if name.startswith("."):
        return package + name
    return name if "." in name else f"{package}.{name}"


def _number(text: str | None) -> int | None:
    """None for a preview's code name, and for what no 32-bit field holds."""
    return int(text) if text and text.isdecimal() and len(text) <= 10 else None


def _flag(text: str | None, default: bool) -> bool:
    return default if text is None else text not in ("0", "false")
