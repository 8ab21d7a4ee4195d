"""Decodes an app bundle's manifest and resource table: aapt2's Resources.proto."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from apkscan.errors import PackageError
from apkscan.reading.archive import Bytes
from apkscan.reading.chunks import Reference, Value
from apkscan.reading.context import Context
from apkscan.reading.limits import LONGEST_NAME, PROTO_TABLE_BYTES, RECORDS, Budget
from apkscan.reading.manifest_tree import Attribute, Element, Resolver, TreeBuilder
from apkscan.text import decoded

# The fields that apkscan reads, as name: (number, type); `*` marks a repeated one. Text is taken
# as bytes, so that one string that is not UTF-8 does not fail the whole message. Repeated
# messages are bytes too, parsed one at a time, which bounds memory and nesting.
_MESSAGES = {
    "Node": {"element": (1, "Element")},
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
        "primitive": (7, "Primitive"),
    },
    "Reference": {"id": (2, "uint32")},
    "Text": {"value": (1, "bytes")},
    "Primitive": {"decimal": (6, "uint32"), "hexadecimal": (7, "uint32"), "boolean": (8, "uint32")},
    "Table": {"packages": (2, "*bytes")},
    "Group": {"id": (1, "Id"), "members": (3, "*bytes")},
    "Id": {"id": (1, "uint32")},
    "Entry": {"id": (1, "Id"), "configurations": (6, "*bytes")},
    "Configuration": {"value": (2, "Value")},
    "Value": {"item": (4, "Item")},
}


def decode_proto_xml(data: Bytes, resolver: Resolver, context: Context) -> Element:
    builder = TreeBuilder(resolver, context)

    def add_children(parent: Element, source: Any) -> None:
        context.spend(RECORDS, len(source.children))
        for node in source.children:
            element = _parse("Node", node).element
            child = builder.child(parent, _text(element.name), _attributes(element, context))
            if child is not None:
                add_children(child, element)

    source = _parse("Node", data).element
    root = builder.root(_text(source.name), _attributes(source, context))
    add_children(root, source)
    return root


def proto_resolver(data: Bytes) -> Resolver:
    PROTO_TABLE_BYTES.check(len(data))
    budget, types = Budget(), {}

    def counted(records: Any) -> Any:
        budget.spend(RECORDS, len(records))
        return records

    for package in (_parse("Group", raw) for raw in counted(_parse("Table", data).packages)):
        for raw_type in counted(package.members):
            types[package.id.id << 8 | _parse("Group", raw_type).id.id] = raw_type

    @cache
    def values_of(type_key: int) -> dict[int, Value]:
        # Taken out, so that a type that fails is not parsed again for each reference.
        members = counted(_parse("Group", types.pop(type_key, b"")).members)
        return {
            entry.id.id: _value(_parse("Configuration", entry.configurations[0]).value.item)
            for entry in (_parse("Entry", raw) for raw in members)
            if entry.configurations
        }

    return lambda resource_id: values_of(resource_id >> 16).get(resource_id & 0xFFFF)


def _attributes(element: Any, budget: Budget) -> Iterator[Attribute]:
    budget.spend(RECORDS, len(element.attributes))
    for attribute in (_parse("Attribute", raw) for raw in element.attributes):
        raw = _text(attribute.raw) if attribute.raw else None
        typed = _value(attribute.item) if attribute.HasField("item") else raw
        yield attribute.resource_id, _text(attribute.namespace), _text(attribute.name), raw, typed


def _value(item: Any) -> Value:
    if item.HasField("reference"):
        return Reference(item.reference.id) if item.reference.id else None
    if item.HasField("primitive"):
        return next((int(number) for _, number in item.primitive.ListFields()), None)
    return _text(item.text.value or item.raw_text.value) or None


def _text(raw: bytes) -> str | None:
    return decoded(raw) if len(raw) <= LONGEST_NAME else None


def _parse(message: str, data: Bytes) -> Any:
    try:
        return _classes()[message].FromString(bytes(data))
    except DecodeError:
        raise PackageError("its protobuf is damaged") from None


@cache
def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="resources.proto")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if kind.startswith("*") else field.LABEL_OPTIONAL
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, kind
            else:
                field.type = field.TYPE_UINT32 if kind == "uint32" else field.TYPE_BYTES
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
        for name in _MESSAGES
    }
