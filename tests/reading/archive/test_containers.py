"""zip64's two rules, and what counts as a part of a bundle or of a folder of splits."""

import json
import os
import random
import struct
from io import BytesIO

import pytest
from msgspec import structs

import apkscan
from apkscan import read_app
from apkscan.reading.archive.region import Region
from apkscan.reading.archive.zip import Archive
from apkscan.reading.context import Context
from dex_factory import build_dex
from factories import build_apk, manifest
from xml_factory import binary_xml, proto_field, proto_xml
from zip_factory import SEE_ZIP64, Member, build_zip

HIDDEN = "java.lang.Runtime.exec"
ENTRIES = {"AndroidManifest.xml": binary_xml(manifest()), "classes.dex": build_dex([HIDDEN])}
BASE, FEATURE = build_apk(), build_apk(split="feature", apis=[HIDDEN])
APPLE_DOUBLE = b"\0\5\x16\7" + bytes(200)


@pytest.mark.parametrize("disk_number", [b"", bytes(4)])
def test_full_zip64_field_is_read_whole_when_only_the_offset_asks_for_it(disk_number, read):
    first = build_zip({"AndroidManifest.xml": ENTRIES["AndroidManifest.xml"]})
    offset, size = first.index(b"PK\1\2"), len(ENTRIES["classes.dex"])
    extra = struct.pack("<HHQQQ", 1, 24 + len(disk_number), size, size, offset) + disk_number
    members = [Member(*next(iter(ENTRIES.items())))]
    members.append(Member("classes.dex", ENTRIES["classes.dex"], deflate=False, extra=extra))
    content = bytearray(build_zip(members))
    struct.pack_into("<I", content, content.rindex(b"PK\1\2") + 42, SEE_ZIP64)
    app = read(bytes(content))
    assert (app.status, app.apis, app.anomalies) == ("ok", (HIDDEN,), ())
    table = Archive(Region(BytesIO(content), 0, len(content)), Context()).table()
    assert table["header_offset"].tolist() == [0, offset]


@pytest.mark.parametrize(("on_disk", "comment"), [(0xFFFF, 0), (1, 0xFFFF)])
@pytest.mark.parametrize(("count", "anomalies"), [(2, ()), (1, ("zip-two-directories",))])
def test_either_full_field_switches_to_the_zip64_end_record(
    on_disk, comment, count, anomalies, read
):
    content = build_zip(ENTRIES, zip64=True)
    size, offset = struct.unpack_from("<QQ", content, content.rindex(b"PK\6\6") + 40)
    end = struct.pack("<4s4xHHIIH", b"PK\5\6", on_disk, count, size, offset, comment)
    app = read(content[:-22] + end + b" " * comment)
    assert (app.status, app.apis, app.anomalies) == ("ok", (HIDDEN,), anomalies)


@pytest.mark.parametrize("name", ["classes1.dex", "classes3.dex"])
def test_a_bundle_ships_code_whatever_its_number(name, read):
    entries = {
        "base/manifest/AndroidManifest.xml": proto_xml(manifest()),
        "base/dex/classes.dex": build_dex(),
        f"base/dex/{name}": ENTRIES["classes.dex"],
    }
    app = read(build_zip(entries))
    assert (app.apis, app.payloads) == ((HIDDEN,), ())


@pytest.mark.parametrize("name", ["feature.bin", "icon.png", "__MACOSX/._feature.apk"])
def test_split_under_another_name_is_read(name, read):
    app = read(build_zip({"base.apk": BASE, name: FEATURE}))
    assert (app.status, app.apis) == ("ok", (HIDDEN,))


@pytest.mark.parametrize("deflate", [True, False])
def test_other_files_beside_the_splits_change_nothing(deflate, read):
    others = {
        "icon.png": random.Random(0).randbytes(5000),
        "notes.zip": build_zip([Member("a", b"a" * 99, flags=1)]),
        "other-app.bin": build_apk("org.example.other", apis=[HIDDEN]),
    }
    members = [Member(name, data, deflate) for name, data in {"base.apk": BASE, **others}.items()]
    app = read(build_zip(members))
    assert (app.status, app.anomalies, app.apis) == ("ok", (), ())


@pytest.mark.parametrize("name", ["assets/a.apk", "r/a/b.apk", "com/vendor/helper.apk"])
def test_apk_among_an_apps_data_is_a_payload(name, read):
    app = read(build_apk(files={name: FEATURE}))
    assert (app.status, [payload.name for payload in app.payloads]) == ("ok", [name])


def xapk_list(*names):
    return {"manifest.json": json.dumps({"split_apks": [{"file": n} for n in names]}).encode()}


def apks_list(*names):
    apks = b"".join(proto_field(2, proto_field(2, name)) for name in names)
    return {"toc.pb": proto_field(1, proto_field(2, apks))}


@pytest.mark.parametrize("listing", [xapk_list, apks_list])
def test_listed_split_must_be_there(listing, read):
    entries = listing("base.apk", "feature.apk") | {"base.apk": BASE}
    assert read(build_zip(entries | {"feature.apk": FEATURE})).status == "ok"
    app = read(build_zip(entries))
    assert (app.status, app.error) == (
        "partial",
        "feature.apk: the bundle lists this split, and lacks it",
    )


@pytest.mark.parametrize("name", ["manifest.json", "toc.pb"])
def test_a_list_that_cannot_be_read_is_not_passed_over(name, read):
    assert name in read(build_zip({name: b"\xff{", "base.apk": BASE})).error


def test_archivers_metadata_is_not_a_split(read):
    metadata = dict.fromkeys(["__MACOSX/._base.apk", "._base.apk"], APPLE_DOUBLE)
    assert read(build_zip({"base.apk": BASE, **metadata})).status == "ok"


def test_folder_of_splits_is_one_app(write, read, tmp_path):
    parts = {"base.apk": BASE, "feature": FEATURE, "._base.apk": APPLE_DOUBLE, "a.txt": b"text"}
    for name, content in parts.items():
        write(content, f"pulled/{name}")
    app = read_app(tmp_path / "pulled")
    assert (app.status, app.apis, app.size) == ("ok", (HIDDEN,), len(BASE + FEATURE))
    write(b"junk", "pulled/split_other.apk")
    assert read_app(tmp_path / "pulled").error == "split_other.apk: not a ZIP file"


def test_file_too_large_to_hold_gives_the_same_facts(read, monkeypatch):
    content = build_zip({"base.apk": BASE, "feature.apk": FEATURE})
    held = read(content)
    monkeypatch.setattr("apkscan.reading.reader._FILE_IN_MEMORY", 0)
    assert read(content) == held


def with_code(version_code, **options):
    root = manifest(**options)
    root.attributes["versionCode"] = version_code
    return build_apk(files={"AndroidManifest.xml": binary_xml(root)})


@pytest.mark.parametrize(
    "other",
    [with_code(8), with_code(8, split="extra"), with_code(7, debuggable=True)],
    ids=range(3),
)
def test_archive_of_two_builds_is_not_one_app(other, read):
    app = read(build_zip({"a.apk": BASE, "b.apk": other}))
    assert app.status == "error" and app.error.startswith("holds more than one")


@pytest.mark.parametrize(
    ("listed", "more"),
    [
        (["base.apk", "lost.apk"], {}),
        (["base.apk", "code.bin"], {"code.bin": FEATURE}),
        (["base.apk"], {"Android/obb/main.obb": build_zip({"logo.png": build_dex()})}),
        (["base.apk", "splits/extra.apk"], {"splits/extra.apk": FEATURE}),
        (["base.apk"], {"split.apkscan-f.apk": FEATURE}),
        (["base.apk"], {".apkscan-work/f.apk": FEATURE}),
        (["base.apk"], {"assets/x.xapk": FEATURE}),
    ],
)
def test_unpacked_bundle_is_read_as_the_packed_one(listed, more, write):
    listing = {"xapk_version": 2, "split_apks": [{"file": name} for name in listed]}
    entries = {"manifest.json": json.dumps(listing).encode(), "base.apk": BASE, **more}
    for name, content in entries.items():
        folder = write(content, f"app/{name}").parents[name.count("/")]
    packed = write(build_zip(entries), "app/app.xapk")
    unpacked, whole = apkscan.classify(folder, jobs=1).results
    assert (unpacked.path, whole.path) == (str(folder), str(packed))
    assert structs.replace(unpacked, path=whole.path, sha256=whole.sha256) == whole
    assert (read_app(folder).payloads, read_app(folder).error) == (whole.payloads, whole.error)


BUNDLE = {
    "base/manifest/AndroidManifest.xml": proto_xml(manifest()),
    "base/dex/classes.dex": build_dex(),
    "base/dex/classes2.dex": ENTRIES["classes.dex"],
}
SPLITS = {"base.apk": BASE, "feature.apk": FEATURE}


@pytest.mark.parametrize("entries", [BUNDLE, SPLITS], ids=["bundle", "splits"])
@pytest.mark.parametrize("count", [0, 1, 2])
def test_low_count_hides_no_part_of_a_bundle(entries, count, read):
    app = read(build_zip(entries, count=count))
    assert (app.status, app.apis, app.payloads) == ("ok", (HIDDEN,), ())


def test_apk_has_only_the_entries_that_it_counts(read):
    entries = ENTRIES | {"classes2.dex": build_dex(["java.A.b"])}
    app = read(build_zip(entries, count=2))
    assert (app.status, app.apis) == ("ok", (HIDDEN,))
    assert "Android refuses" in read(build_zip(entries, count=0)).error


@pytest.mark.parametrize("entries", [BUNDLE, SPLITS], ids=["bundle", "splits"])
def test_apk_that_is_another_kind_to_java_is_partial(entries, read):
    assert "two kinds of package" in read(build_zip(ENTRIES | entries, count=2)).error


def test_bundle_whose_directory_is_elsewhere_to_java_is_an_anomaly(read):
    whole = build_zip(BUNDLE)
    directory = whole[whole.index(b"PK\1\2") : -22]
    assert read(whole[:-22] + directory + whole[-22:]).anomalies == ("zip-two-directories",)
    assert read(build_zip(BUNDLE, zip64=True)).anomalies == ()


@pytest.fixture
def unpacked(write):
    """A bundle's folder, below one that is named as apkscan's scratch files are."""
    write(BASE, ".apkscan-work/app/base.apk")
    return write('{"apkm_version": 5}', ".apkscan-work/app/info.json").parent


def test_unpacked_bundle_takes_in_linked_folders_once(unpacked, write):
    (unpacked / "splits").symlink_to(write(FEATURE, "elsewhere/f.apk").parent)
    (unpacked / "loop").symlink_to(".")
    (result,) = apkscan.classify(unpacked, jobs=1).results
    app = read_app(unpacked)
    assert (app.status, app.apis, app.sha256) == ("ok", (HIDDEN,), result.sha256)


def test_scratch_files_are_no_part_of_an_unpacked_bundle(unpacked, write):
    before = read_app(unpacked)
    for name in (".t.parquet.apkscan-work/part-0", f".apkscan-{'0' * 16}.draft"):
        write(b"scratch", unpacked / name)
    assert read_app(unpacked) == before
    assert before.status == "ok"


def test_unpacked_bundle_with_an_unreadable_folder_is_an_error(unpacked, monkeypatch):
    def refusing(call):
        def refuse(path, *rest, **options):
            if str(path).endswith("/splits"):
                raise PermissionError(13, "Permission denied", path)
            return call(path, *rest, **options)

        return refuse

    (unpacked / "splits").mkdir()
    # The tests may run as root, whom no file mode stops.
    for name in ("scandir", "open"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    (result,) = apkscan.classify(unpacked, jobs=1).results
    assert result.error == read_app(unpacked).error == "Permission denied"


def test_unpacked_apks_with_splits_and_standalones_is_one_app(write):
    apks = {"splits/base-master.apk": BASE, "splits/f.apk": FEATURE, "standalones/s.apk": BASE}
    for name, content in (apks | apks_list(*apks)).items():
        folder = write(content, f"app/{name}").parent
    (result,) = apkscan.classify(folder, jobs=1).results
    assert (result.path, result.status) == (str(folder), "ok")


def with_types(split=None, **types):
    options = {"split": split} if split else {}
    return build_apk(edit=lambda root: root.attributes.update(types), **options)


@pytest.mark.parametrize(
    ("required", "error"),
    [
        ("", None),
        ("base__density,base__textures", None),
        ("base__abi,base__density", "(base__abi), with the native code of base"),
        ("base__density, maps__module", "(maps__module), with the feature module maps"),
    ],
)
def test_base_is_partial_only_without_a_required_split_that_can_hold_code(required, error, read):
    app = read(with_types(requiredSplitTypes=required))
    assert app.error == (error and f"it lacks a required split {error}")


def test_required_splits_are_looked_for_among_all_the_apks(read):
    apks = {
        "base.apk": with_types(requiredSplitTypes="base__density,maps__module"),
        "maps.apk": with_types("maps", splitTypes="maps__module", requiredSplitTypes="maps__abi"),
    }
    assert "(maps__abi)" in read(build_zip(apks)).error
    apks["x86.apk"] = with_types("maps.config.x86", splitTypes="maps__abi")
    assert read(build_zip(apks)).status == "ok"
