"""The container, the manifest, the resources and the code."""

import zipfile
from io import BytesIO

import msgspec

from apkscan.model.records import Caller
from apkscan.reading.archive.modules import xml_events
from apkscan.reading.archive.split_lists import apks_splits, xapk_splits
from apkscan.reading.code.code_file import CodeFile
from apkscan.reading.code.dex import dex_files
from apkscan.reading.code.mapping import Originals
from apkscan.reading.code.opcodes import Op
from apkscan.reading.code.search import Query, search_code
from apkscan.reading.code.sites import caller_of
from apkscan.reading.context import Context, parsing
from apkscan.reading.manifest.binary_resources import binary_table
from apkscan.reading.manifest.binary_xml import binary_xml_events
from apkscan.reading.manifest.declarations import manifest_facts
from apkscan.reading.manifest.network_config import Trust, trust_by_domain
from apkscan.reading.manifest.protobuf import proto_table, proto_xml_events
from apkscan.reading.manifest.tree import manifest_tree
from apkscan.reading.reader import open_source
from dex_factory import build_dex_container
from factories import FIXTURES, build_apk
from xml_factory import binary_resources, proto_field
from zip_factory import Member, build_zip

EVERYTHING = Query(*[frozenset("*")] * 3)
RESOURCE_IDS = (0x7F010000, 0x7F010001, 0x7F020000)


def entry(package, name):
    with zipfile.ZipFile(FIXTURES / package) as archive:
        return archive.read(name)


MANIFEST = Member("AndroidManifest.xml", entry("inbox.apk", "AndroidManifest.xml"))


def package(data):
    # Encoding proves that every string in it can be written out.
    with open_source(BytesIO(data), "fuzz") as (app, opened):
        found = opened and search_code(opened, EVERYTHING)
        msgspec.msgpack.encode([app, found])


def xml_target(decode, load_table):
    """The same bytes as a manifest and as a resource table, so one run covers both."""

    def target(data):
        with parsing("entry"):
            if data[:1] in (b"\2", b"\x12"):
                look_up = load_table(data)
                msgspec.json.encode([[*look_up(resource_id)] for resource_id in RESOURCE_IDS])
            else:
                tree = manifest_tree(decode(data, Context()), Context())
                facts = manifest_facts(tree, lambda *_: ["text", 1], Context())
                labels = [child.get("label") for child in tree.children]
                names = [(c.name, [*c.guards.items()]) for c in facts.components]
                rest = msgspec.structs.replace(facts, tree=None, components=names)
                msgspec.json.encode([rest, labels])

    return target


def dex(data):
    with parsing("entry"):
        for file in dex_files(data, Context()):
            names = file.platform_apis()
            file.class_index("org.example.Main")
            calls = CodeFile("", file, Context()).steps(Op.CALL, range(len(file.methods)))
            msgspec.json.encode([names, [caller_of(call.method) for call in calls]])


def network_config(data):
    with parsing("entry"):
        events = xml_events(data, data[:1] == b"\n", Context())
        msgspec.json.encode([*trust_by_domain(events, Trust(False, frozenset()), True, Context())])


def split_list(data):
    (xapk_splits if data[:1] == b"{" else apks_splits)(data)


def classes(data):
    """The bytes as stored code, so that each change reaches the extractors and the search."""
    package(build_zip([MANIFEST, Member("classes.dex", data, deflate=False)]))


def mapping(data):
    half = len(data) // 2
    Originals([Caller("a.b", "a", "V"), Caller("a.b", "b")], [data[:half], data[half:]])


def zip64_apk():
    names = ("AndroidManifest.xml", "classes.dex")
    return build_zip([Member(n, entry("notes.apk", n), deflate=False) for n in names], zip64=True)


TARGETS = {
    "zip": (
        package,
        [
            *((FIXTURES / n).read_bytes() for n in ("inbox.apk", "diary.xapk", "inbox.aab")),
            zip64_apk(),
            build_apk(files={"assets/inner.bin": build_apk()}),
        ],
    ),
    "xml": (
        xml_target(binary_xml_events, binary_table),
        [
            *(entry(n, "AndroidManifest.xml") for n in ("sms-trojan-like.apk", "diary.apk")),
            entry("diary.apk", "resources.arsc"),
            *(binary_resources(["text", 3], layout) for layout in ("sparse", "compact")),
        ],
    ),
    "protobuf": (
        xml_target(proto_xml_events, proto_table),
        [
            entry("diary.aab", "base/manifest/AndroidManifest.xml"),
            b"\x12\0" + entry("diary.aab", "base/resources.pb"),
        ],
    ),
    "dex": (
        dex,
        [
            entry("sms-trojan-like.apk", "classes.dex"),
            entry("multidex.apk", "classes3.dex"),
            build_dex_container(["java.io.File.delete"], ["android.app.Activity.finish"]),
        ],
    ),
    "classes": (classes, [entry("inbox.apk", "classes.dex")]),
    "network": (
        network_config,
        [entry("inbox.apk", "res/xml/network.xml"), entry("inbox.aab", "base/res/xml/network.xml")],
    ),
    "split-list": (
        split_list,
        [
            b'{"split_apks": [{"file": "base.apk"}]}',
            proto_field(1, proto_field(2, proto_field(2, proto_field(2, "base.apk")))),
        ],
    ),
    "mapping": (mapping, [(FIXTURES / "src/growth-library-renamed/mapping.txt").read_bytes()]),
}
