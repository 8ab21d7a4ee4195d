"""What a manifest tree declares, with its references resolved."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct, structs

from apkscan.android.permissions import DEVELOPMENT_SDK
from apkscan.errors import PackageError
from apkscan.model.app import Anomaly
from apkscan.reading import limits
from apkscan.reading.context import Context
from apkscan.reading.manifest.chunks import Reference, Resolver, Value
from apkscan.reading.manifest.tree import COMPONENT_TAGS, PERMISSION_TAGS, Element

_ACCESSES = ("read", "write")
_LAUNCHER = "android.intent.category.LAUNCHER"
# Android keeps priorities from 1000 up for the system; apps that mean to go first ask for 100s.
_HIGH_PRIORITY = 100
# Android's own bound on a chain of references.
_LONGEST_CHAIN = 20
_NO_CAP = DEVELOPMENT_SDK


class Way(NamedTuple):
    """A way into a component. A provider's are to `read` and to `write`, at any path or at some."""

    access: str = ""
    #: Such as `pathPrefix:/keys`.
    path: str = ""


class Declaration(Struct, frozen=True):
    """A component as its element states it. Defaults that the base decides are still open."""

    kind: str
    name: str
    exported: bool | None
    #: For each way in, every permission that alone lets a caller in; None stands for the
    #: application's.
    guards: dict[Way, tuple[str | None, ...]]
    priority_actions: tuple[str, ...]
    #: The optional split that holds its class, if it names one.
    split: str | None
    element: Element


class Manifest(Struct, frozen=True):
    package: str
    #: The split's name; None for a base.
    split: str | None
    version_code: int | None
    version_name: str | None
    min_sdk: int | None
    target_sdk: int | None
    #: The target that Android goes by, and the one that it knew when it came to <application>.
    effective_target: int
    target_for_defaults: int
    permissions: frozenset[str]
    #: Each permission that it requests only up to an API level, with that level.
    permission_caps: dict[str, int]
    #: Each permission that it defines, with its `protectionLevel`.
    defined_permissions: tuple[tuple[str, int], ...]
    intents: frozenset[str]
    components: tuple[Declaration, ...]
    #: The classes of the activities that a launcher shows.
    launchers: frozenset[str]
    #: The names of its <meta-data> elements.
    metadata: frozenset[str]
    application_class: str | None
    component_factory: str | None
    application_guards: tuple[str, ...]
    has_code: bool
    debuggable: bool
    test_only: bool
    allows_backup: bool
    uses_cleartext: bool | None
    network_config: Value
    #: All of it, for what the fields above leave out.
    tree: Element


class Values:
    """Reads attributes. Where a value differs among devices, the riskiest counts."""

    def __init__(self, resolver: Resolver, context: Context) -> None:
        self._resolver, self._context = resolver, context

    def resolved(self, value: Value, only_default: bool = False) -> list[str | int]:
        """The value on each kind of device."""
        if not isinstance(value, Reference):
            return [] if value is None else [value]
        found: dict[str | int, None] = {}
        pending = {value: None}
        for _ in range(_LONGEST_CHAIN):
            values = [v for to in pending for v in self._resolver(to.resource_id, only_default)]
            self._context.spend(limits.RECORDS, len(values))
            found |= {v: None for v in values if isinstance(v, str | int)}
            pending = {v: None for v in values if isinstance(v, Reference)}
            if not pending:
                break
        if not found:
            self._context.anomalies.add(Anomaly.UNRESOLVED_REFERENCE)
        return list(found)

    def texts(self, element: Element, key: str = "name") -> list[str]:
        value = element.get(key)
        return [value] if type(value) is str else list(map(str, self.resolved(value)))

    def text(self, element: Element, key: str) -> str | None:
        """In the default configuration, through any chain of references."""
        return next(map(str, self.resolved(element.get(key), only_default=True)), None)

    def numbers(self, element: Element, key: str) -> list[int]:
        """None for a preview's code name, nor for what no 32-bit field holds."""
        texts = self.texts(element, key)
        return [int(text) for text in texts if text.isdecimal() and len(text) <= 10]

    def flag(self, element: Element, key: str) -> bool | None:
        """True is the riskier for each flag that is read, so it stands for an unknown value."""
        if element.get(key) in (None, ""):
            return None
        texts = self.texts(element, key)
        return not texts or any(text.lower() not in ("0", "false") for text in texts)


def manifest_facts(root: Element, resolver: Resolver, context: Context) -> Manifest:
    read = Values(resolver, context)
    package = read.text(root, "package")
    if not package:
        raise PackageError("it names no package")
    applications = root.tagged("application")
    nothing = Element("")
    application = applications[-1] if applications else nothing
    sdk = sdk_so_far = nothing
    for child in root.tagged("uses-sdk", "application"):
        sdk, sdk_so_far = (child, sdk_so_far) if child.tag == "uses-sdk" else (sdk, sdk)
    elements = [element for parent in applications for element in parent.tagged(*COMPONENT_TAGS)]
    filters = [inner for element in elements for inner in element.tagged("intent-filter")]
    metadata = [m for parent in (*applications, *elements) for m in parent.tagged("meta-data")]

    def names(named: Sequence[Element]) -> frozenset[str]:
        return frozenset(name for element in named for name in read.texts(element) if name)

    def flag(key: str, default: bool) -> bool:
        stated = [read.flag(element, key) for element in applications]
        return any(default if value is None else value for value in stated)

    application_class = read.text(application, "name")
    factory = read.text(application, "appComponentFactory")
    return Manifest(
        package=package,
        split=read.text(root, "split") or None,
        version_code=next(iter(read.numbers(root, "versionCode")), None),
        version_name=read.text(root, "versionName"),
        min_sdk=min(read.numbers(sdk, "minSdkVersion"), default=None),
        target_sdk=min(read.numbers(sdk, "targetSdkVersion"), default=None),
        effective_target=_target(sdk, read),
        target_for_defaults=_target(sdk_so_far, read),
        permissions=names(root.tagged(*PERMISSION_TAGS)),
        permission_caps=_caps(root.tagged(*PERMISSION_TAGS), read),
        defined_permissions=tuple(
            (name, level)
            for element in root.tagged("permission")
            for name in read.texts(element)[:1]
            for level in read.numbers(element, "protectionLevel") or [0]
        ),
        intents=names([child for inner in filters for child in inner.tagged("action", "category")]),
        components=tuple(c for element in elements for c in _declared(element, package, read)),
        launchers=frozenset(
            class_name(name, package)
            for element in elements
            if is_launcher(element)
            for name in read.texts(element, "targetActivity") or read.texts(element)
        ),
        metadata=names(metadata),
        application_class=application_class and class_name(application_class, package),
        component_factory=factory and class_name(factory, package),
        application_guards=tuple(
            guard for element in applications for guard in read.texts(element, "permission") or [""]
        ),
        has_code=flag("hasCode", default=True),
        debuggable=flag("debuggable", default=False),
        test_only=flag("testOnly", default=False),
        allows_backup=flag("allowBackup", default=True),
        uses_cleartext=read.flag(application, "usesCleartextTraffic"),
        network_config=application.values.get("networkSecurityConfig"),
        tree=root,
    )


def is_launcher(activity: Element) -> bool:
    filters = activity.tagged("intent-filter")
    return any(c.get("name") == _LAUNCHER for f in filters for c in f.tagged("action", "category"))


def merged(manifests: Sequence[Manifest]) -> Manifest:
    """One app's manifest: permissions from its base, components from every split."""
    if len(manifests) == 1:
        return manifests[0]
    bases = [manifest for manifest in manifests if manifest.split is None] or manifests
    return structs.replace(
        bases[0],
        has_code=any(manifest.has_code for manifest in manifests),
        effective_target=min(base.effective_target for base in bases),
        permissions=frozenset[str]().union(*(base.permissions for base in bases)),
        intents=frozenset[str]().union(*(manifest.intents for manifest in manifests)),
        components=tuple(c for manifest in manifests for c in manifest.components),
        metadata=frozenset[str]().union(*(manifest.metadata for manifest in manifests)),
    )


def _caps(requests: Sequence[Element], read: Values) -> dict[str, int]:
    """Of two requests for one permission the wider counts, and 0 means no cap."""
    widest: dict[str, int] = {}
    for request in requests if any("maxSdkVersion" in r.values for r in requests) else ():
        cap = max(level or _NO_CAP for level in read.numbers(request, "maxSdkVersion") or [0])
        for name in read.texts(request):
            widest[name] = max(cap, widest.get(name, 0))
    return {name: cap for name, cap in widest.items() if cap < _NO_CAP}


def _target(sdk: Element, read: Values) -> int:
    for key in ("targetSdkVersion", "minSdkVersion"):
        if read.texts(sdk, key):
            return min(read.numbers(sdk, key), default=DEVELOPMENT_SDK)
    return 1


def _declared(element: Element, package: str, read: Values) -> Iterator[Declaration]:
    kind, filters = element.tag, element.tagged("intent-filter")
    exported = read.flag(element, "exported")
    if exported is None and kind != "provider":
        # But for a service's, Android drops a filter that has no action.
        exported = any(kind == "service" or inner.tagged("action") for inner in filters)
    priority_actions = tuple(
        name
        for inner in filters
        if any(_HIGH_PRIORITY <= number < 1 << 31 for number in read.numbers(inner, "priority"))
        for action in inner.tagged("action")
        for name in read.texts(action)
    )
    guards, split = _guards(element, read), read.text(element, "splitName")
    for name in read.texts(element) or [""]:
        yield Declaration(
            kind, class_name(name, package), exported, guards, priority_actions, split, element
        )


def _guards(element: Element, read: Values) -> dict[Way, tuple[str | None, ...]]:
    stated = read.texts(element, "permission")
    # An alias does not take the application's permission.
    guards: list[str | None] = [*stated] or ["" if element.tag == "activity-alias" else None]
    if isinstance(element.values.get("permission"), Reference) and len(stated) > 1:
        # Android ignores a permission that varies by configuration.
        guards.append(None)
    if element.tag != "provider":
        return {Way(): tuple(guards)}
    ways = {Way(a): tuple(read.texts(element, f"{a}Permission") or guards) for a in _ACCESSES}
    for rule in element.tagged("path-permission"):
        keys = sorted(key for key in rule.attributes() if key.startswith("path"))
        path = " ".join(f"{key}:{read.text(rule, key)}" for key in keys) or "path:"
        for way in (Way(access, path) for access in _ACCESSES):
            stated = read.texts(rule, f"{way.access}Permission") or read.texts(rule, "permission")
            if stated:
                ways[way] = (*ways.get(way, ()), *stated)
    return ways


def class_name(name: str, package: str) -> str:
    if name.startswith("."):
        return package + name
    return name if "." in name else f"{package}.{name}"
