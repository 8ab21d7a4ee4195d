import bz2
import gzip
import lzma
import random
import tarfile
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import apkscan
from apkscan.reading import reader
from apkscan.reading.contents import survey
from apkscan.reading.limits import Limit
from contents_factory import build_tar
from dex_factory import build_dex
from factories import build_apk, manifest
from xml_factory import binary_xml, proto_xml
from zip_factory import Member, build_zip, deflated_zeros

DEX = build_dex(["android.app.Activity.finish"])
DATA = random.Random(0).randbytes(300)
PNG = b"\x89PNG\r\n\x1a\n" + DATA
EMPTY_BLOCK = b"\0\0\0\xff\xff"
EMBEDDED, DISGUISED, UNOPENED = "embedded-code", "disguised-code", "unopened-archive"


def apk_with(*members):
    own = [Member("AndroidManifest.xml", binary_xml(manifest())), Member("classes.dex", DEX)]
    return build_zip([*own, *members])


def found_in(path):
    app = apkscan.read_app(path, only=["payloads"])
    assert (app.status, app.anomalies) == ("ok", ()), app.error
    return {(payload.name, payload.form) for payload in app.payloads}


@pytest.fixture(params=["in memory", "on disk"])
def payloads(request, write, monkeypatch):
    if request.param == "on disk":
        monkeypatch.setattr(reader, "_FILE_IN_MEMORY", 0)
    return lambda content: found_in(write(content))


UNLISTED = b"junk".join(build_zip({"a": DATA, "b": DEX}, count=1).rsplit(b"PK\1\2", 1))
CASES = {
    "a DEX as an image": ("res/a.png", DEX, "", DISGUISED),
    "a DEX past a gap": ("classes3.dex", DEX, "", EMBEDDED),
    "a compact DEX": ("a.bin", b"cdex001\0" + DATA, "", DISGUISED),
    "an APK": ("assets/a.APK", build_apk(), "", EMBEDDED),
    "a JAR as data": ("a.dat", build_zip({"classes.dex": DEX, "classes2.dex": DEX}), "", DISGUISED),
    "a DEX in a ZIP": ("a.zip", build_zip({"b.dex": DEX}), ": b.dex", EMBEDDED),
    "an image in a ZIP": ("a.zip", build_zip({"b.png": DEX}), ": b.png", DISGUISED),
    "a ZIP as an image": ("a.png", build_zip({"b.dex": DEX}), ": b.dex", DISGUISED),
    "an APK in a ZIP": ("a.zip", build_zip({"b.apk": build_apk()}), ": b.apk", EMBEDDED),
    "gzip": ("a.dex.gz", gzip.compress(DEX), "", EMBEDDED),
    "gzip as data": ("a.gz", gzip.compress(build_apk()), "", DISGUISED),
    "bzip2": ("a.bin", bz2.compress(DEX), "", DISGUISED),
    "xz": ("a.apk.xz", lzma.compress(build_apk(), preset=0), "", EMBEDDED),
    "lzma": ("a.bin", lzma.compress(DEX, lzma.FORMAT_ALONE, preset=0), "", DISGUISED),
    "zlib": ("a.bin", zlib.compress(DEX), "", DISGUISED),
    "tar": ("a.tar", build_tar({"a": DATA, "b.dex": DEX}), ": b.dex", EMBEDDED),
    "tar.gz": ("a.tar.gz", gzip.compress(build_tar({"b.jar": build_apk()})), ": b.jar", EMBEDDED),
    "7-Zip": ("a.bin", b"7z\xbc\xaf\x27\x1c" + DATA, "", UNOPENED),
    "a ZIP with no directory": ("a.zip", build_zip({"b": DEX})[:-30], "", UNOPENED),
    "a name twice": ("a.zip", build_zip([Member("b", DATA), Member("b", DEX)]), "", UNOPENED),
    "an unlisted entry": ("a.zip", UNLISTED, "", UNOPENED),
    "encryption": ("a.zip", build_zip([Member("b", DATA, False, flags=1)]), "", UNOPENED),
    "another method": ("a.zip", build_zip([Member("b", DATA, method=14)]), "", UNOPENED),
    "a second gzip stream": ("a.gz", gzip.compress(b"") + gzip.compress(DEX), "", UNOPENED),
    "a cut tar": ("a.tar", build_tar({"b": DATA * 9})[:1536], "", UNOPENED),
    "two sizes": ("a.zip", build_zip([Member("b", DEX, False, size=1)]), "", UNOPENED),
    "a false size": ("a.zip", build_zip([Member("b", DEX, size=1)]), ": b", DISGUISED),
}


@pytest.mark.parametrize("deflate", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_code_is_found_by_content(payloads, case, deflate):
    name, content, inner, form = CASES[case]
    assert payloads(apk_with(Member(name, content, deflate))) == {(name + inner, form)}


def test_data_is_no_payload(payloads):
    members = [
        Member("res/a.png", PNG, deflate=False),
        Member("junk.dex", bytes(512)),
        Member("words.txt", b"dex\nterity".ljust(1024)),
        Member("words.zip", build_zip({"a.txt": DATA, "empty": b""}, descriptors=True)),
        Member("library.jar", build_zip({"A.class": b"\xca\xfe\xba\xbe" + DATA})),
        Member("words.gz", gzip.compress(DATA)),
        Member("words.tgz", gzip.compress(build_tar({"a": DATA}))),
        Member("by-chance.bin", b"x\x9c\xff" + DATA),
        Member("broken", DATA, stored=b"\xff" * 600),
        Member("outside", DATA, compressed_size=1 << 30),
    ]
    assert payloads(apk_with(*members)) == set()


@pytest.mark.parametrize("blocks", [1, 63, 64, 100_000])
def test_a_dex_behind_empty_blocks_is_found(payloads, blocks):
    stored = EMPTY_BLOCK * blocks + zlib.compress(DEX, wbits=-15)
    assert payloads(apk_with(Member("a.png", DEX, stored=stored))) == {("a.png", DISGUISED)}


def test_a_dex_that_comes_a_byte_at_a_time_is_found(payloads):
    compressor = zlib.compressobj(wbits=-15)
    blocks = (compressor.compress(bytes([b])) + compressor.flush(zlib.Z_FULL_FLUSH) for b in DEX)
    stored = (EMPTY_BLOCK * 20).join(blocks) + compressor.flush()
    assert payloads(apk_with(Member("a.png", DEX, stored=stored))) == {("a.png", DISGUISED)}


def test_an_archive_behind_a_stored_image_is_opened(payloads):
    image = Member("a.png", PNG + build_zip({"classes.dex": DEX}), deflate=False)
    assert payloads(apk_with(image)) == {("a.png", DISGUISED)}


def test_an_appended_archive_does_not_hide_what_comes_first(payloads):
    content = gzip.compress(DEX) + build_zip([Member("a.txt", b"nothing of note")])
    assert payloads(apk_with(Member("a.png", content, deflate=False))) == {("a.png", DISGUISED)}


def test_code_hidden_in_an_embedded_apk_is_named_too(payloads):
    content = apk_with(Member("res/a.apk", build_apk(files={"b.png": DEX})))
    assert payloads(content) == {("res/a.apk", EMBEDDED), ("res/a.apk: b.png", DISGUISED)}


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_a_long_name_in_a_tar_is_whole(payloads, form):
    name = "folder/" * 16 + "b.dex"
    content = apk_with(Member("a.tar", build_tar({name: DEX}, form)))
    assert payloads(content) == {(f"a.tar: {name}", EMBEDDED)}


@pytest.mark.parametrize(("depth", "form"), [(8, EMBEDDED), (9, UNOPENED)])
def test_archives_are_followed_to_a_depth(payloads, depth, form):
    content = build_zip({"a.dex": DEX})
    for _ in range(depth - 1):
        content = build_zip({"a.zip": content})
    ((_, found),) = payloads(apk_with(Member("a.zip", content)))
    assert found == form


@pytest.mark.parametrize("stated", [65 << 20, 1000])
def test_a_large_compressed_archive_is_unopened(write, stated):
    bomb = Member("a.zip", b"", size=stated, stored=deflated_zeros(65, b"PK\3\4"))
    assert found_in(write(apk_with(bomb))) == {("a.zip", UNOPENED)}


def test_past_the_budget_archives_are_unopened_and_plain_code_is_still_found(payloads, monkeypatch):
    monkeypatch.setattr(survey, "ALL_UNPACKED_BYTES", Limit(40_000, "bytes"))
    archive = build_zip({"a": DATA})
    late = Member("late", DEX, stored=EMPTY_BLOCK * 10_000 + zlib.compress(DEX, wbits=-15))
    content = apk_with(Member("1.zip", archive), Member("2.zip", archive), late, Member("a", DEX))
    assert payloads(content) == {("2.zip", UNOPENED), ("late", UNOPENED), ("a", DISGUISED)}


def test_the_archive_around_splits_is_searched(payloads):
    members = {
        "base.apk": build_apk(files={"assets/a.png": DEX}),
        "Android/obb/main.1.obb": build_zip({"level.dex": DEX}),
        "icon.png": DEX,
        "extra.bin": build_apk(package="org.example.other"),
    }
    assert payloads(build_zip(members)) == {
        ("base.apk: assets/a.png", DISGUISED),
        ("Android/obb/main.1.obb: level.dex", DISGUISED),
        ("icon.png", DISGUISED),
        ("extra.bin", DISGUISED),
    }


def test_all_of_an_app_bundle_is_searched(payloads):
    members = {
        "base/manifest/AndroidManifest.xml": proto_xml(manifest()),
        "base/dex/classes.dex": DEX,
        "base/root/classes9.dex": DEX,
        "BUNDLE-METADATA/notes": DEX,
    }
    expected = {("base/root/classes9.dex", EMBEDDED), ("BUNDLE-METADATA/notes", DISGUISED)}
    assert payloads(build_zip(members)) == expected


WRAPPERS = [
    lambda data: build_zip([Member("pad", DATA), Member("x", data)]),
    lambda data: build_zip([Member("x", data, deflate=False)], zip64=True, descriptors=True),
    lambda data: build_tar({"pad": DATA, "x": data}),
    gzip.compress,
    zlib.compress,
    lambda data: bz2.compress(data, 1),
    lambda data: lzma.compress(data, preset=0),
]


@given(wrappers=st.lists(st.sampled_from(WRAPPERS), max_size=6), deflate=st.booleans())
def test_code_is_found_under_any_wrapping(tmp_path_factory, wrappers, deflate):
    content, path = DEX, tmp_path_factory.getbasetemp() / "wrapped.apk"
    for wrap in wrappers:
        content = wrap(content)
    path.write_bytes(apk_with(Member("x", content, deflate)))
    assert [form for _, form in found_in(path)] == [DISGUISED]
