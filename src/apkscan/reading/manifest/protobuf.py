"""Decodes an app bundle's manifest and resource table: aapt2's Resources.proto."""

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

#: Each message's fields, as name: (number, type); `*` marks a repeated one. Take text as bytes, so
#: that one string that is not UTF-8 does not fail the whole message. Take repeated messages as
#: bytes too, and parse them one at a time, which bounds memory and nesting.
Schema = dict[str, dict[str, tuple[int, str]]]

_RESOURCES: Schema = {
    "Node": {"element": (1, "Element"), "text": (2, "bytes")},
    "Element": {"name": (3, "bytes"), "attributes": (4, "*bytes"), "children": (5, "*bytes")},
    "Attribute": {
        "namespace": (1, "bytes"),
        "name": (2, "bytes"),
        "raw": (3, "bytes"),
        "resource_id": (5, "uint32"),
        "item": (6, "Item"),
    },
    "Item": {
        "reference": (1, "Reference"),
        "text": (2, "Text"),
        "raw_text": (3, "Text"),
        "file": (5, "Text"),
        "primitive": (7, "Primitive"),
    },
    "Reference": {"id": (2, "uint32")},
    "Text": {"value": (1, "bytes")},
    "Primitive": {"decimal": (6, "uint32"), "hexadecimal": (7, "uint32"), "boolean": (8, "uint32")},
    "Table": {"packages": (2, "*bytes")},
    "Group": {"id": (1, "Id"), "members": (3, "*bytes")},
    "Id": {"id": (1, "uint32")},
    "Entry": {"id": (1, "Id"), "configurations": (6, "*bytes")},
    "Configuration": {"qualifiers": (1, "bytes"), "value": (2, "Value")},
    "Value": {"item": (4, "Item")},
}


def message_parser(schema: Schema) -> Callable[[str, Buffer], Any]:
    """A function that parses bytes as the named message of `schema`."""
    file = descriptor_pb2.FileDescriptorProto(name="schema.proto")
    for message_name, fields in schema.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if kind.startswith("*") else field.LABEL_OPTIONAL
            if (kind := kind.removeprefix("*")) in schema:
                field.type, field.type_name = field.TYPE_MESSAGE, kind
            else:
                field.type = field.TYPE_UINT32 if kind == "uint32" else field.TYPE_BYTES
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


def proto_xml_events(data: Buffer, context: Context, depth: int = 0) -> Iterator[Event]:
    XML_DEPTH.check(depth)
    node = _parse("Node", data)
    if not node.HasField("element"):
        yield depth, TEXT, partial(_text_attribute, node.text)
        return
    yield depth, _text(node.element.name), partial(_attributes, node.element, context)
    context.spend(RECORDS, len(node.element.children))
    for child in node.element.children:
        yield from proto_xml_events(child, context, depth + 1)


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


def _attributes(element: Any, budget: Budget, every: bool) -> Iterator[Attribute]:
    budget.spend(RECORDS, len(element.attributes))
    for attribute in (_parse("Attribute", raw) for raw in element.attributes):
        key = ATTRIBUTE_IDS.get(attribute.resource_id)
        if every or attribute.resource_id in ESSENTIAL_IDS:
            raw = _text(attribute.raw) if attribute.raw else None
            typed = _value(attribute.item) if attribute.HasField("item") else raw or ""
            yield key, _text(attribute.namespace), _text(attribute.name), raw, typed


def _text_attribute(text: bytes, _every: bool) -> list[Attribute]:
    return [(None, None, TEXT, _text(text), None)]


def _value(item: Any) -> Value:
    if item.HasField("reference"):
        return Reference(item.reference.id) if item.reference.id else None
    if item.HasField("primitive"):
        return next((int(number) for _, number in item.primitive.ListFields()), None)
    return _text(item.text.value or item.raw_text.value or item.file.value) or None


def _text(raw: bytes) -> str | None:
    return decoded(raw) if len(raw) <= LONGEST_NAME else None
