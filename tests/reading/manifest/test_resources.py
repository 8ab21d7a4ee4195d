"""Resource tables, as Android's LoadedArsc loads them."""

import shutil
import struct
import subprocess

import pytest

from factories import build_apk, manifest
from xml_factory import (
    Ref,
    binary_xml,
    chunk,
    proto_field,
    proto_item,
    proto_xml,
    string_pool,
    typed_value,
)
from zip_factory import Member, build_zip

FIRST, SECOND = Ref(0x7F010000), Ref(0x7F010001)
OVERRUNNING, HEADLESS = (struct.pack("<HHI", 0x7777, *sizes) for sizes in ((8, 4096), (0, 8)))
STRINGS = ["Chrome", "Notizen"]


def type_chunk(values, language=b""):
    offsets = struct.pack(f"<{len(values)}I", *range(0, 16 * len(values), 16))
    entries = b"".join(struct.pack("<HHI", 8, 0, 0) + typed_value(v, STRINGS.index) for v in values)
    header = struct.pack("<B3xIII4x2s54x", 1, len(values), 84 + len(offsets), 64, language)
    return chunk(0x0201, header, offsets + entries)


def table(*types, before=b"", after=b"", type_id_offset=0, kind=2):
    type_names, keys = string_pool(["string"]), string_pool(["name"])
    header = struct.pack("<I256sI4xI4xI", 0x7F, b"a", 288, 288 + len(type_names), type_id_offset)
    spec = chunk(0x0202, struct.pack("<B3xI", 1, 2), bytes(8))
    package = chunk(0x0200, header, type_names + keys + spec + b"".join(types))
    return chunk(kind, struct.pack("<I", 1), before + string_pool(STRINGS) + package + after)


def apk(resources, label=FIRST, **options):
    return build_apk(label=label, files={"resources.arsc": resources}, **options)


CHROME, GERMAN = type_chunk(["Chrome"]), type_chunk(["Notizen"], b"de")
LOADED = {
    "plain": apk(table(CHROME, GERMAN)),
    "junk ends the file": apk(table(CHROME) + OVERRUNNING),
    "junk ends the table": apk(table(CHROME, after=OVERRUNNING)),
    "junk ends the package": apk(table(CHROME, OVERRUNNING), version_name=SECOND),
    "decoy before the table": apk(table(type_chunk(["Notizen"]), kind=0x7777) + table(CHROME)),
    "type ids are offset": apk(table(CHROME, type_id_offset=2), Ref(0x7F030000)),
    "translation comes first": apk(table(GERMAN, CHROME)),
    "default is a reference": apk(table(type_chunk([SECOND, "Chrome"]), GERMAN)),
}
REFUSED = {
    "first chunk overruns": apk(table(CHROME, before=OVERRUNNING)),
    "chunk has no header": apk(table(HEADLESS, CHROME)),
    "cut off": apk(table(CHROME)[:-4]),
}


@pytest.mark.parametrize("form", LOADED)
def test_table_that_android_loads_gives_the_default_label(form, read):
    app = read(LOADED[form])
    assert (app.status, app.app_label) == ("ok", "Chrome")


@pytest.mark.parametrize("form", REFUSED)
def test_table_that_cannot_be_read_is_a_gap(form, read):
    app = read(REFUSED[form])
    assert (app.status, app.error.partition(":")[0]) == ("partial", "resources.arsc")


@pytest.mark.skipif(not shutil.which("aapt2"), reason="needs aapt2")
@pytest.mark.parametrize("form", LOADED | REFUSED)
def test_androids_own_loader_takes_the_same_tables(form, write, tmp_path):
    """aapt2 loads what `-I` names with the platform's code, and all else with its own."""
    xml = write('<manifest package="b.c" d="@*a:string/name"/>', "AndroidManifest.xml")
    included, linked = write((LOADED | REFUSED)[form]), tmp_path / "linked.apk"
    options = ["-I", included, "--manifest", xml, "-o", linked]
    done = subprocess.run(["aapt2", "link", *options], capture_output=True)
    assert (done.returncode == 0) == (form in LOADED), done.stderr
    if form in LOADED:
        dump = ["aapt2", "dump", "xmltree", "--file", "AndroidManifest.xml", linked]
        assert (b"@0x7f030000" if "offset" in form else b"@0x7f010000") in subprocess.check_output(
            dump
        )


def test_damaged_entry_is_a_gap_only_if_the_manifest_needs_it(read):
    def damaged(**options):
        xml = Member("AndroidManifest.xml", binary_xml(manifest(hasCode=False, **options)))
        return read(build_zip([xml, Member("resources.arsc", b"x" * 9, stored=b"\xff")]))

    assert (damaged().status, damaged(label=FIRST).status) == ("ok", "partial")


def test_label_needs_no_chunk_after_its_default_value(read):
    assert read(apk(table(CHROME, HEADLESS))).error is None
    assert "false size" in read(apk(table(CHROME, HEADLESS), permissions=[FIRST])).error


def test_label_without_a_default_is_its_first_translation(read):
    assert read(apk(table(GERMAN))).app_label == "Notizen"


def bundle(resources):
    xml = proto_xml(manifest(label=FIRST, hasCode=False))
    return build_zip({"base/manifest/AndroidManifest.xml": xml, "base/resources.pb": resources})


def test_a_bundles_label_is_the_default_too(read):
    def group(number, *members):
        return proto_field(1, proto_field(1, number)) + b"".join(members)

    def value(item, locale=None):
        config = proto_field(1, proto_field(3, locale) if locale else b"")
        return proto_field(6, config + proto_field(2, proto_field(4, proto_item(item))))

    entries = [group(0, value("Notizen", "de"), value(SECOND)), group(1, value("Chrome"))]
    strings = group(1, *(proto_field(3, entry) for entry in entries))
    resources = proto_field(2, group(0x7F, proto_field(3, strings)))
    assert read(bundle(resources)).app_label == "Chrome"
    assert read(bundle(resources[:-1])).error == "base/resources.pb: its protobuf is damaged"
