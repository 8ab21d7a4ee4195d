"""Writes manifests in memory, as binary XML with optional oddities or as protobuf."""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

ANDROID = "http://schemas.android.com/apk/res/android"
IDS = {
    "name": 0x01010003,
    "permission": 0x01010006,
    "hasCode": 0x0101000C,
    "debuggable": 0x0101000F,
    "exported": 0x01010010,
    "priority": 0x0101001C,
    "minSdkVersion": 0x0101020C,
    "versionCode": 0x0101021B,
    "versionName": 0x0101021C,
    "targetSdkVersion": 0x01010270,
    "readPermission": 0x01010007,
    "writePermission": 0x01010008,
    "protectionLevel": 0x01010009,
    "targetActivity": 0x01010202,
    "maxSdkVersion": 0x01010271,
    "testOnly": 0x01010272,
    "allowBackup": 0x01010280,
    "extractNativeLibs": 0x010104EA,
    "usesCleartextTraffic": 0x010104EC,
    "networkSecurityConfig": 0x01010527,
    "splitName": 0x01010549,
    "appComponentFactory": 0x0101057A,
    "label": 0x01010001,
    "sharedUserId": 0x0101000B,
    "enabled": 0x0101000E,
    "process": 0x01010011,
    "taskAffinity": 0x01010012,
    "authorities": 0x01010018,
    "grantUriPermissions": 0x0101001B,
    "launchMode": 0x0101001D,
    "value": 0x01010024,
    "resource": 0x01010025,
    "mimeType": 0x01010026,
    "scheme": 0x01010027,
    "host": 0x01010028,
    "port": 0x01010029,
    "path": 0x0101002A,
    "pathPrefix": 0x0101002B,
    "pathPattern": 0x0101002C,
    "glEsVersion": 0x01010281,
    "required": 0x0101028E,
    "autoVerify": 0x010104EE,
    "visibleToInstantApps": 0x01010531,
    "foregroundServiceType": 0x01010599,
    "requiredSplitTypes": 0x0101064E,
    "splitTypes": 0x0101064F,
}
NONE = 0xFFFFFFFF


class Ref(NamedTuple):
    resource_id: int


@dataclass
class Node:
    tag: str
    attributes: dict = field(default_factory=dict)
    children: list = field(default_factory=list)


def chunk(kind, header, body=b""):
    return struct.pack("<HHI", kind, 8 + len(header), 8 + len(header) + len(body)) + header + body


def string_pool(strings, utf8=False, extra_count=0, lost=()):
    offsets, data = [], b""
    for text in strings:
        offsets.append(0x7FFFFFF0 if text in lost else len(data))
        if utf8:
            raw = text.encode(errors="surrogatepass")
            for size in (len(text), len(raw)):
                data += bytes([size]) if size < 0x80 else struct.pack(">H", size | 0x8000)
            data += raw + b"\0"
        else:
            raw = text.encode("utf-16-le", "surrogatepass")
            data += struct.pack("<H", len(raw) // 2) + raw + b"\0\0"
    count, flags, start = len(strings) + extra_count, 0x100 * utf8, 28 + 4 * len(strings)
    body = struct.pack(f"<{len(strings)}I", *offsets) + data + bytes(-len(data) % 4)
    return chunk(1, struct.pack("<5I", count, 0, flags, start, 0), body)


def typed_value(value, index):
    if isinstance(value, Ref):
        return struct.pack("<HxBI", 8, 0x01, value.resource_id)
    if isinstance(value, bool):
        return struct.pack("<HxBI", 8, 0x12, NONE * value)
    if isinstance(value, int):
        return struct.pack("<HxBI", 8, 0x10, value)
    return struct.pack("<HxBI", 8, 0x03, index(value))


def binary_xml(
    root,
    *,
    first_type=3,
    header_padding=0,
    attribute_start=20,
    attribute_size=20,
    unknown_chunks=False,
    false_name=None,
    prefix="android",
    extra_namespace=None,
    prefixed_elements=False,
    **pool,
):
    """`false_name` replaces the name of each attribute that Android finds by resource id."""
    mapped = [*IDS, *([false_name] * len(IDS) if false_name is not None else [])]
    strings, places = list(mapped), {}

    def index(text):
        if text not in places:
            places[text] = len(strings)
            strings.append(text)
        return places[text]

    def node(kind, body):
        return chunk(kind, struct.pack("<II", 1, NONE) + bytes(header_padding), body)

    def attribute(tag, name, value):
        if name in IDS:
            renamed = false_name is not None and tag not in ("action", "category")
            head = (index(ANDROID), list(IDS).index(name) + len(IDS) * renamed)
        else:
            head = (NONE, index(name))
        raw = index(value) if isinstance(value, str) else NONE
        record = struct.pack("<III", *head, raw) + typed_value(value, index)
        return record.ljust(attribute_size, b"\0")

    def element(item):
        if item.tag == "#text":
            return node(0x0104, struct.pack("<I8x", index(item.attributes[""])))
        prefixed = prefixed_elements and item.tag == "uses-permission"
        name = struct.pack("<II", index(ANDROID) if prefixed else NONE, index(item.tag))
        ordered = sorted(item.attributes.items(), key=lambda pair: IDS.get(pair[0], NONE))
        head = name + struct.pack("<HHH6x", attribute_start, attribute_size, len(ordered))
        records = b"".join(attribute(item.tag, *pair) for pair in ordered)
        junk = node(0x0142, bytes(8)) if unknown_chunks else b""
        start = node(0x0102, head.ljust(attribute_start, b"\0") + records)
        return start + junk + b"".join(map(element, item.children)) + node(0x0103, name)

    nodes = element(root)
    for pair in filter(None, [extra_namespace, (prefix, ANDROID)]):
        names = struct.pack("<II", *map(index, pair))
        nodes = node(0x0100, names) + nodes + node(0x0101, names)
    ids = [*IDS.values(), *IDS.values()][: len(mapped)]
    resource_map = chunk(0x0180, b"", struct.pack(f"<{len(ids)}I", *ids))
    return chunk(first_type, b"", string_pool(strings, **pool) + resource_map + nodes)


def binary_resources(values, layout="plain"):
    """A resources.arsc in which value number i has the id 0x7F010000 + i."""
    strings, entries, offsets = [v for v in values if isinstance(v, str)], b"", []
    for value in values:
        offsets.append(len(entries))
        typed = typed_value(value, strings.index)
        if layout == "compact":
            entries += struct.pack("<HBB", 0, 8, typed[3]) + typed[4:]
        else:
            entries += struct.pack("<HHI", 8, 0, 0) + typed
    flags, table = 0, struct.pack(f"<{len(offsets)}I", *offsets)
    if layout == "sparse":
        flags, table = 1, b"".join(struct.pack("<HH", i, at // 4) for i, at in enumerate(offsets))
    elif layout == "compact":
        flags, table = 2, b"".join(struct.pack("<H", at // 4) for at in offsets)
        table += bytes(-len(table) % 4)
    header = struct.pack("<BBxxIII60x", 1, flags, len(values), 84 + len(table), 64)
    package = chunk(0x0200, struct.pack("<I276x", 0x7F), chunk(0x0201, header, table + entries))
    return chunk(2, struct.pack("<I", 1), string_pool(strings, utf8=True) + package)


def uleb(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + uleb(number >> 7)


def proto_field(number, value):
    if isinstance(value, int):
        return uleb(number << 3) + uleb(value)
    value = value.encode() if isinstance(value, str) else value
    return uleb(number << 3 | 2) + uleb(len(value)) + value


def proto_item(value):
    if isinstance(value, Ref):
        return proto_field(1, proto_field(2, value.resource_id))
    if isinstance(value, str):
        return proto_field(2, proto_field(1, value))
    return proto_field(7, proto_field(8 if isinstance(value, bool) else 6, value))


def proto_xml(node):
    element = proto_field(3, node.tag)
    for name, value in node.attributes.items():
        attribute = proto_field(2, name)
        if name in IDS:
            attribute += proto_field(1, ANDROID) + proto_field(5, IDS[name])
        is_text = isinstance(value, str)
        attribute += proto_field(3, value) if is_text else proto_field(6, proto_item(value))
        element += proto_field(4, attribute)
    element += b"".join(proto_field(5, proto_xml(child)) for child in node.children)
    return proto_field(1, element)


def proto_resources(values):
    """A resources.pb with the ids of `binary_resources`."""

    def group(number, members):
        return proto_field(1, proto_field(1, number)) + members

    entries = b"".join(
        proto_field(3, group(i, proto_field(6, proto_field(2, proto_field(4, proto_item(value))))))
        for i, value in enumerate(values)
    )
    return proto_field(2, group(0x7F, proto_field(3, group(1, entries))))
