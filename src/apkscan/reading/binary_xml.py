"""Decodes an APK's binary manifest, stepping through it as Android's ResXMLTree does."""

import struct
from collections.abc import Iterator

from apkscan.errors import PackageError
from apkscan.reading.app import Anomaly
from apkscan.reading.archive import Bytes
from apkscan.reading.chunks import HEADER, STRING_POOL, StringPool, chunks
from apkscan.reading.context import Context
from apkscan.reading.manifest_tree import BY_ID, Attribute, Element, Resolver, TreeBuilder

_XML, _RESOURCE_MAP = 0x0003, 0x0180
_NODES = range(0x0100, 0x0180)
_KNOWN_NODES = range(0x0100, 0x0105)
_START_ELEMENT, _END_ELEMENT = 0x0102, 0x0103
_NODE_HEADER_SIZE = 16
_ELEMENT = struct.Struct("<4xIHHH6x")
_ATTRIBUTE = struct.Struct("<III3xBI")


def decode_binary_xml(data: Bytes, resolver: Resolver, context: Context) -> Element:
    kind, header_size, size = HEADER.unpack_from(data)
    if not header_size <= size <= len(data):
        raise PackageError("not binary XML, or cut off")
    if kind != _XML:
        context.anomalies.add(Anomaly.XML_WRONG_TYPE)
    strings, resource_ids, first_node = _read_tables(data, header_size, size, context)

    def attributes(first: int, step: int, count: int) -> Iterator[Attribute]:
        for at in range(first, first + step * count, step) if step else range(first, first + 1):
            namespace, name, raw, kind, value = _ATTRIBUTE.unpack_from(data, at)
            resource_id = resource_ids[name] if name < len(resource_ids) else 0
            if resource_id in BY_ID or strings[name] in ("name", "package", "split"):
                typed = strings.value(kind, value)
                yield resource_id, strings[namespace], strings[name], strings[raw], typed

    builder = TreeBuilder(resolver, context)
    root = None
    # None stands for an element that is skipped with all it holds.
    open_elements: list[Element | None] = []
    for kind, start, body, end in chunks(data, first_node, size):
        if kind not in _KNOWN_NODES:
            context.anomalies.add(Anomaly.XML_UNKNOWN_CHUNK)
            continue
        if body - start != _NODE_HEADER_SIZE:
            context.anomalies.add(Anomaly.XML_LONG_HEADER)
        if kind == _START_ELEMENT:
            name, first, step, count = _ELEMENT.unpack_from(data, body)
            if body + first + step * count > end:
                raise PackageError(f"the attributes at byte {start} overrun their element")
            if count and (first, step) != (_ELEMENT.size, _ATTRIBUTE.size):
                context.anomalies.add(Anomaly.XML_ATTRIBUTE_LAYOUT)
            found = attributes(body + first, step, count) if count else ()
            if root is None:
                element = root = builder.root(strings[name], found)
                open_elements.append(element)
            elif (parent := open_elements[-1]) is None:
                open_elements.append(None)
            else:
                open_elements.append(builder.child(parent, strings[name], found))
        elif kind == _END_ELEMENT and open_elements:
            open_elements.pop()
            if not open_elements:
                break
    if root is None:
        raise PackageError("it holds no element")
    return root


def _read_tables(
    data: Bytes, first: int, size: int, context: Context
) -> tuple[StringPool, tuple[int, ...], int]:
    """The last string pool and resource map before the first node, and where that node is."""
    strings, resource_ids = None, ()
    for kind, start, body, end in chunks(data, first, size):
        if kind == STRING_POOL:
            strings = StringPool(data, start, body, end, context)
        elif kind == _RESOURCE_MAP:
            resource_ids = struct.unpack_from(f"<{(end - body) // 4}I", data, body)
        elif kind not in _NODES:
            context.anomalies.add(Anomaly.XML_UNKNOWN_CHUNK)
        elif strings is None:
            raise PackageError("it has no string pool")
        else:
            return strings, resource_ids, start
    raise PackageError("it holds no element")
