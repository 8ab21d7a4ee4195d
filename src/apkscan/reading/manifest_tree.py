"""Builds the one lxml tree that binary and protobuf manifests both become.

The tree keeps only the elements and attributes that apkscan uses, under plain names, with
references resolved. Android's two rules for finding an attribute are applied here, once.
"""

from collections.abc import Callable, Iterable

from lxml import etree

from apkscan.errors import PackageError
from apkscan.reading import limits
from apkscan.reading.app import Anomaly
from apkscan.reading.chunks import Reference, Value
from apkscan.reading.context import Context

Element = etree._Element
#: Resource id, namespace, name, raw text and typed value.
Attribute = tuple[int, str | None, str | None, str | None, Value]
Resolver = Callable[[int], Value]

PERMISSION_TAGS = ("uses-permission", "uses-permission-sdk-23", "uses-permission-sdk-m")
COMPONENT_TAGS = ("activity", "activity-alias", "service", "receiver", "provider")
_CHILDREN = {
    "manifest": {*PERMISSION_TAGS, "uses-sdk", "application"},
    "application": set(COMPONENT_TAGS),
    **{tag: {"intent-filter"} for tag in COMPONENT_TAGS},
    "intent-filter": {"action", "category"},
}
BY_ID = {
    0x01010003: "name",
    0x01010006: "permission",
    0x0101000C: "hasCode",
    0x0101000F: "debuggable",
    0x01010010: "exported",
    0x0101001C: "priority",
    0x0101020C: "minSdkVersion",
    0x0101021B: "versionCode",
    0x0101021C: "versionName",
    0x01010270: "targetSdkVersion",
}
_ANDROID = "http://schemas.android.com/apk/res/android"
_BY_NAME: dict[str, set[tuple[str | None, str | None]]] = {
    "manifest": {(None, "package"), (None, "split")},
    "action": {(_ANDROID, "name")},
    "category": {(_ANDROID, "name")},
}
# Android's own bound on a chain of references.
_LONGEST_CHAIN = 20


class TreeBuilder:
    def __init__(self, resolver: Resolver, context: Context) -> None:
        self._resolver, self._context = resolver, context

    def root(self, tag: str | None, attributes: Iterable[Attribute]) -> Element:
        if tag != "manifest":
            raise PackageError("its root element is not <manifest>")
        return etree.Element(tag, self._values(tag, attributes))

    def child(
        self, parent: Element, tag: str | None, attributes: Iterable[Attribute]
    ) -> Element | None:
        """Add the element if it matters under this parent; `attributes` is read only then."""
        if tag is None or tag not in _CHILDREN.get(parent.tag, ()):
            return None
        return etree.SubElement(parent, tag, self._values(tag, attributes))

    def _values(self, tag: str, attributes: Iterable[Attribute]) -> dict[str, str]:
        names = _BY_NAME.get(tag, ())
        by_id: dict[str, Value] = {}
        by_name: dict[str, Value] = {}
        for resource_id, namespace, name, raw, typed in attributes:
            if key := BY_ID.get(resource_id):
                by_id.setdefault(key, typed)
                if name != key:
                    self._context.anomalies.add(Anomaly.XML_ATTRIBUTE_NAMES)
            if name and (namespace or None, name) in names:
                by_name.setdefault(name, typed if raw is None or type(typed) is Reference else raw)
        values = {}
        for key, value in (by_id | by_name).items():
            if type(value) is Reference:
                value = self._resolve(value)
            if value is not None:
                values[key] = str(value)
        self._context.spend(limits.MANIFEST_ELEMENTS, 1)
        self._context.spend(limits.NAME_BYTES, sum(map(len, values.values())))
        return values

    def _resolve(self, value: Value) -> Value:
        for _ in range(_LONGEST_CHAIN):
            if not isinstance(value, Reference):
                break
            value = self._resolver(value.resource_id)
        if value is None or isinstance(value, Reference):
            self._context.anomalies.add(Anomaly.UNRESOLVED_REFERENCE)
            return None
        return value
