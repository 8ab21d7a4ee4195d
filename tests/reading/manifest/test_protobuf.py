"""A bundle's manifest gives what the APK that `aapt2 convert` makes of it gives."""

import shutil
import struct
import subprocess
import zipfile

import pytest

from apkscan.reading.context import Context
from apkscan.reading.manifest.binary_xml import binary_xml_events
from apkscan.reading.manifest.chunks import Reference
from apkscan.reading.manifest.protobuf import proto_table, proto_xml_events
from factories import manifest
from xml_factory import Node, Ref, proto_field, proto_item, proto_resources, proto_xml
from zip_factory import build_zip


def raw(text):
    return proto_field(3, text)


def item(*parts):
    return raw("decoy") + proto_field(6, b"".join(parts))


def primitive(*parts):
    return item(proto_field(7, b"".join(parts)))


FLOAT = b"\x1d" + struct.pack("<f", 1)
ATTRIBUTES = [
    (raw(r"SEND_\u0053MS"), "SEND_SMS"),
    (raw(r".*\\.pdf"), r".*\.pdf"),
    (raw(r"\S\é\@\'\u00e9"), "Sé@'é"),
    (raw(r"a\tb\nc"), r"a\tb\nc"),
    (raw(' "a"  b\\'), ' "a"  b'),
    (raw(r"a\u62"), "ab"),
    (raw(r"a\u00zzb"), "a"),
    (raw(r"a\ud800b"), "ab"),
    (raw(r"\u0061" * 1000), "a" * 1000),
    (raw(r"\ud800" * 2000 + "a"), "a"),
    (raw(""), ""),
    (item(proto_item(r"a\u0053")), r"a\u0053"),
    (item(proto_item("")), ""),
    (item(proto_item(Ref(0x7F010000))), Reference(0x7F010000)),
    (item(proto_field(1, proto_field(1, 1) + proto_field(2, 0x7F010000))), None),
    (item(proto_item(Ref(0x7F010000)), proto_item("last")), "last"),
    (item(proto_item(False), proto_item("last")), "last"),
    (item(proto_item(True), proto_field(6, b"")), 0),
    (primitive(proto_field(6, 0), proto_field(8, 1)), 0xFFFFFFFF),
    (primitive(proto_field(8, 1 << 32)), 0xFFFFFFFF),
    (primitive(proto_field(6, 0), proto_field(9, 5)), 5),
    (primitive(proto_field(6, 0), proto_field(1, b"")), None),
    (primitive(proto_field(6, 0), proto_field(13, 1)), None),
    (primitive(proto_field(6, 0), FLOAT), None),
]
ALL_ATTRIBUTES = proto_field(
    1,
    proto_field(3, "manifest")
    + proto_field(4, proto_field(2, "package") + raw("a.b"))
    + b"".join(
        proto_field(4, proto_field(2, f"a{n:02}") + a) for n, (a, _) in enumerate(ATTRIBUTES)
    ),
)


def with_children(root, *children):
    return proto_xml(root) + proto_field(1, b"".join(proto_field(5, child) for child in children))


WITH_DECOY = with_children(
    Node("manifest", {"package": "a.b"}),
    proto_xml(Node("application")) + proto_field(2, " "),
    proto_xml(Node("application", {"debuggable": True, "hasCode": False})),
)


def elements(events):
    return [
        (depth, tag, [a[2:] for a in read(True)]) for depth, tag, read in events if tag != "#text"
    ]


def test_attribute_is_what_the_apk_will_hold():
    ((_, _, attributes),) = elements(proto_xml_events(ALL_ATTRIBUTES, Context()))
    assert [typed for *_, typed in attributes[1:]] == [value for _, value in ATTRIBUTES]


@pytest.mark.skipif(not shutil.which("aapt2"), reason="needs aapt2")
@pytest.mark.parametrize("xml", [ALL_ATTRIBUTES, WITH_DECOY], ids=range(2))
def test_aapt2_converts_to_the_same(xml, write, tmp_path):
    source = write(build_zip({"AndroidManifest.xml": xml}), "proto.zip")
    subprocess.run(["aapt2", "convert", source, "-o", tmp_path / "a.apk"], check=True)
    with zipfile.ZipFile(tmp_path / "a.apk") as apk:
        converted = binary_xml_events(apk.read("AndroidManifest.xml"), Context())
    by_name = [
        [(depth, tag, sorted(attributes, key=str)) for depth, tag, attributes in elements(events)]
        for events in (converted, proto_xml_events(xml, Context()))
    ]
    assert by_name[0] == by_name[1]


def bundle(xml):
    return build_zip({"base/manifest/AndroidManifest.xml": xml})


def test_element_that_text_replaces_hides_nothing(read):
    assert "debuggable" in read(bundle(WITH_DECOY)).settings


def test_escaped_permission_is_requested(read):
    xml = proto_xml(manifest(permissions=[r"android.permission.SEND_\u0053MS"]))
    assert read(bundle(xml)).permissions == ("android.permission.SEND_SMS",)


def test_styled_and_empty_strings_are_values():
    plain = proto_resources(["Chrome", ""])
    styled = plain.replace(proto_item("Chrome"), proto_field(4, proto_field(1, "Chrome")))
    look_up = proto_table(styled)
    assert styled != plain
    assert [*look_up(0x7F010000), *look_up(0x7F010001)] == ["Chrome", ""]
