"""Decodes an app bundle's manifest and resource table: aapt2's Resources.proto."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from apkscan.errors import PackageError
from apkscan.reading.context import Context
from apkscan.reading.limits import LONGEST_NAME, PROTO_TABLE_BYTES, RECORDS, XML_DEPTH, Budget
from apkscan.reading.manifest.chunks import Buffer, Reference, Table, Value
from apkscan.reading.manifest.xml_events import ATTRIBUTE_IDS, ESSENTIAL_IDS, TEXT, Attribute, Event
from apkscan.text import decoded

#: Each message's fields, as name: (number, type); `*` marks a repeated one, and `|` the members of
#: its `oneof`, of which the last one written counts. Take text as bytes, so that one string that is
#: not UTF-8 does not fail the whole message. Take repeated messages as bytes too, and parse them
#: one at a time, which bounds memory and nesting.
Schema = dict[str, dict[str, tuple[int, str]]]

_RESOURCES: Schema = {
    "Node": {"element": (1, "|Element"), "text": (2, "|bytes")},
    "Element": {"name": (3, "bytes"), "attributes": (4, "*bytes"), "children": (5, "*bytes")},
    "Attribute": {
        "namespace": (1, "bytes"),
        "name": (2, "bytes"),
        "raw": (3, "bytes"),
        "resource_id": (5, "uint32"),
        "item": (6, "Item"),
    },
    "Item": {
        "reference": (1, "|Reference"),
        "text": (2, "|Text"),
        "raw_text": (3, "|Text"),
        "styled_text": (4, "|Text"),
        "file": (5, "|Text"),
        "id": (6, "|bytes"),
        "primitive": (7, "|Primitive"),
    },
    "Reference": {"is_to_theme": (1, "uint32"), "id": (2, "uint32")},
    "Text": {"value": (1, "bytes")},
    "Primitive": {
        "boolean": (8, "|bool"),
        # Decimal, hexadecimal and colours.
        **{f"integer{n}": (n, "|uint32") for n in (6, 7, 9, 10, 11, 12)},
        **{f"null{n}": (n, "|bytes") for n in (1, 2)},
        **{f"float{n}": (n, "|float") for n in (3, 4, 5)},
        **{f"measure{n}": (n, "|uint32") for n in (13, 14)},
    },
    "Table": {"packages": (2, "*bytes")},
    "Group": {"id": (1, "Id"), "members": (3, "*bytes")},
    "Id": {"id": (1, "uint32")},
    "Entry": {"id": (1, "Id"), "configurations": (6, "*bytes")},
    "Configuration": {"qualifiers": (1, "bytes"), "value": (2, "Value")},
    "Value": {"item": (4, "|Item"), "compound": (5, "|bytes")},
}
_TRUE = 0xFFFFFFFF
# A `\u` that lacks its digits ends the text.
_ESCAPE = re.compile(rb"(?s)\\(?:u([0-9a-fA-F]{4}|[0-9a-fA-F]{0,3}\Z)|u.*|(.?))")


def message_parser(schema: Schema) -> Callable[[str, Buffer], Any]:
    """A function that parses bytes as the named message of `schema`."""
    file = descriptor_pb2.FileDescriptorProto(name="schema.proto")
    for message_name, fields in schema.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if kind.startswith("*") else field.LABEL_OPTIONAL
            if kind.startswith("|"):
                field.oneof_index = 0
                if not message.oneof_decl:
                    message.oneof_decl.add(name="choice")
            if (kind := kind.lstrip("*|")) in schema:
                field.type, field.type_name = field.TYPE_MESSAGE, kind
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    classes = {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in schema
    }

    def parse(message: str, data: Buffer) -> Any:
        try:
            return classes[message].FromString(bytes(data))
        except DecodeError:
            raise PackageError("its protobuf is damaged") from None

    return parse


_parse = message_parser(_RESOURCES)


def proto_xml_events(data: Buffer, context: Context) -> Iterator[Event]:
    # Each node holds a copy of all that is inside it, so none is kept while its children are read.
    pending = [(0, data)]
    while pending:
        depth, data = pending.pop()
        XML_DEPTH.check(depth)
        node = _parse("Node", data)
        if node.HasField("element"):
            element = node.element
            context.spend(RECORDS, len(element.attributes) + len(element.children))
            pending += ((depth + 1, child) for child in reversed(element.children))
            yield depth, _text(element.name), partial(_attributes, list(element.attributes))
        else:
            yield depth, TEXT, partial(_text_attribute, node.text)


def proto_table(data: Buffer) -> Table:
    PROTO_TABLE_BYTES.check(len(data))
    budget, types = Budget(), {}

    def counted(records: Any) -> Any:
        budget.spend(RECORDS, len(records))
        return records

    for package in (_parse("Group", raw) for raw in counted(_parse("Table", data).packages)):
        for raw_type in counted(package.members):
            types[package.id.id << 8 | _parse("Group", raw_type).id.id] = raw_type

    @cache
    def entries_of(type_key: int) -> dict[int, Any]:
        # Taken out, so that a type that fails is not parsed again for each reference.
        members = counted(_parse("Group", types.pop(type_key, b"")).members)
        return {
            entry.id.id: entry.configurations for entry in (_parse("Entry", raw) for raw in members)
        }

    def look_up(resource_id: int) -> Iterator[Value]:
        stored = counted(entries_of(resource_id >> 16).get(resource_id & 0xFFFF, ()))
        qualified = []
        for configuration in (_parse("Configuration", raw) for raw in stored):
            if configuration.qualifiers:
                qualified.append(_value(configuration.value.item))
            else:
                yield _value(configuration.value.item)
        yield from qualified

    return look_up


def _attributes(stored: list[bytes], every: bool) -> Iterator[Attribute]:
    """As aapt2's XmlFlattener writes them into the APK, where only a string has raw text."""
    for attribute in (_parse("Attribute", raw) for raw in stored):
        key = ATTRIBUTE_IDS.get(attribute.resource_id)
        if every or attribute.resource_id in ESSENTIAL_IDS:
            is_compiled = attribute.HasField("item")
            typed = _value(attribute.item) if is_compiled else _text(_unescaped(attribute.raw))
            raw = typed if isinstance(typed, str) else None
            yield key, _text(attribute.namespace), _text(attribute.name), raw, typed


def _unescaped(raw: bytes) -> bytes:
    """As aapt2's StringBuilder does, which drops a surrogate."""
    text, at = b"", 0
    for escape in _ESCAPE.finditer(raw):
        text += raw[at : escape.start()]
        if (digits := escape[1]) is not None:
            text += chr(int(b"0" + digits, 16)).encode(errors="ignore")
        else:
            text += {b"t": b"\t", b"n": b"\n"}.get(escape[2], escape[2] or b"")
        at = escape.end()
        if len(text) > LONGEST_NAME:
            break
    return text + raw[at:]


def _text_attribute(text: bytes, _every: bool) -> list[Attribute]:
    return [(None, None, TEXT, _text(text), None)]


def _value(item: Any) -> Value:
    """What `StringPool.value` gives for the same item in an APK."""
    kind = item.WhichOneof("choice")
    if kind == "reference":
        is_resource = item.reference.id and item.reference.is_to_theme != 1
        return Reference(item.reference.id) if is_resource else None
    if kind == "primitive":
        kind = item.primitive.WhichOneof("choice") or ""
        if kind == "boolean":
            return _TRUE if item.primitive.boolean else 0
        return getattr(item.primitive, kind) if kind.startswith("integer") else None
    if kind == "id":
        return 0
    return _text(getattr(item, kind).value) if kind else None


def _text(raw: bytes) -> str | None:
    return decoded(raw) if len(raw) <= LONGEST_NAME else None
