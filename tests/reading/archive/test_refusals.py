"""Bad input gives a one-line cause, and input past a limit is refused within a memory cap."""

import os
import random
import struct
import subprocess
import sys
import zipfile

import pytest

from apkscan import read_app
from dex_factory import build_dex
from factories import build_apk, manifest
from xml_factory import Node, Ref, binary_xml, chunk, proto_field, proto_xml, string_pool
from zip_factory import Member, build_zip, deflated_zeros

APK, XML = build_apk(), binary_xml(manifest())
MANIFEST = Member("AndroidManifest.xml", XML)
GIB = 1 << 30

REFUSED = {
    "the file is empty": b"",
    "not a ZIP file": b"<html>404</html>",
    "probably cut off": APK[:-40],
    "data before the first ZIP entry": build_dex() + APK,
    "duplicate entries named AndroidManifest.xml": build_zip([MANIFEST, MANIFEST]),
    "no AndroidManifest.xml": build_zip({"classes.dex": build_dex()}),
    "ZIP directory: a count or offset": build_zip([MANIFEST], count=9),
    "offset points outside the file": APK[:-6] + struct.pack("<IH", 1 << 30, 0),
    "AndroidManifest.xml: not binary XML": build_zip({"AndroidManifest.xml": b"<manifest a='b'/>"}),
    "root element is not <manifest>": build_zip({"AndroidManifest.xml": binary_xml(Node("a"))}),
    "names no package": build_zip({"AndroidManifest.xml": binary_xml(Node("manifest"))}),
    "not of its stated size": build_zip([Member("AndroidManifest.xml", XML, size=len(XML) + 1)]),
    "protobuf is damaged": build_zip({"base/manifest/AndroidManifest.xml": b"\xff\xff"}),
    "more than one app": build_zip({"a.apk": build_apk("a.a"), "b.apk": build_apk("b.b")}),
    "not other bundles": build_zip({"a.apk": build_zip({"b.apk": APK})}),
    "600,000 ZIP entries; the limit": build_zip([MANIFEST], zip64=True, count=600_000),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusal_names_its_cause(cause, read):
    app = read(REFUSED[cause])
    assert app.status == "error"
    assert cause in app.error
    assert app.error.isprintable()


def test_pipe_and_link_loop(tmp_path):
    os.mkfifo(tmp_path / "pipe.apk")
    (tmp_path / "loop.apk").symlink_to("loop.apk")
    assert read_app(tmp_path / "pipe.apk").error == "not a regular file"
    assert "symbolic links" in read_app(tmp_path / "loop.apk").error


def test_unreadable_file(write, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    path = write(APK)
    # The tests may run as root, whom no file mode stops.
    monkeypatch.setattr(os, "open", refuse)
    assert read_app(path).error == "Permission denied"


@pytest.mark.parametrize("field", [56, 60, 64, 68, 88, 92])
def test_false_dex_count_or_offset_is_partial(field, read):
    dex = bytearray(build_dex(["java.A.b"]))
    struct.pack_into("<I", dex, field, 0x7FFFFFFF)
    assert read(build_apk(files={"classes.dex": bytes(dex)})).status == "partial"


def test_unaligned_id_table_is_partial(read):
    dex = bytearray(build_dex(["java.A.b"]))
    dex[60] += 1
    assert "not aligned" in read(build_apk(files={"classes.dex": bytes(dex)})).error


def bomb(name, size, start=b""):
    return Member(name, b"", stored=deflated_zeros(3 << 10, start), size=size)


def one_huge_string():
    """60,000 methods whose names all lie inside one string of 4 MB."""
    names = [f"java.A.m{n:05}" for n in range(60_000)]
    dex = bytearray(build_dex(names, strings=["z" * 4_000_000]))
    count, table = struct.unpack_from("<II", dex, 56)
    (huge,) = struct.unpack_from("<I", dex, table + 4 * (count - 1))
    struct.pack_into("<60000I", dex, table + 8, *range(huge + 9, huge + 60_009))
    return build_apk(files={f"classes{n}.dex": bytes(dex) for n in ("", 2, 3)})


def many_resource_chunks():
    package = chunk(0x0200, bytes(4), chunk(0x0202, b"") * (4 << 20) + bytes(4))
    table = chunk(2, bytes(4), string_pool([]) + package)
    return build_apk(version_name=Ref(0x7F010000), files={"resources.arsc": table})


def deep_protobuf():
    node = proto_field(2, b"x" * (6 << 20))
    for _ in range(62):
        node = proto_field(1, proto_field(3, "a") + proto_field(5, node))
    xml = proto_xml(manifest(hasCode=False)) + proto_field(1, proto_field(5, node))
    return build_zip({"base/manifest/AndroidManifest.xml": xml})


BOMBS = {
    "dex": (lambda: build_zip([MANIFEST, bomb("classes.dex", 3 * GIB)]), "error", "the limit is"),
    "manifest": (
        lambda: build_zip([bomb("AndroidManifest.xml", 3 * GIB)]),
        "error",
        "the limit is",
    ),
    "split": (lambda: build_zip([bomb("base.apk", 3 * GIB, b"PK\3\4")]), "error", "the limit is"),
    "dex that lies": (
        lambda: build_zip([MANIFEST, bomb("classes.dex", GIB // 4)]),
        "partial",
        "size",
    ),
    "split that lies": (lambda: build_zip([bomb("base.apk", 1 << 20, b"PK\3\4")]), "error", "size"),
    "many dex files": (
        lambda: build_zip(
            [
                MANIFEST,
                *(Member(f"classes{n or ''}.dex", b"", size=GIB // 5) for n in (0, *range(2, 17))),
            ]
        ),
        "error",
        "bytes of DEX; the limit",
    ),
    "resource chunks": (many_resource_chunks, "partial", "the limit is 500,000"),
    "text deep in protobuf": (deep_protobuf, "ok", "None"),
    "ids that share a string": (one_huge_string, "error", "bytes of names; the limit"),
}
UNDER_A_CAP = """
import resource, sys
from apkscan import read_app
resource.setrlimit(resource.RLIMIT_DATA, (500_000_000, 500_000_000))
app = read_app(sys.argv[1])
print(app.status, app.error, app.anomalies)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
@pytest.mark.parametrize("kind", BOMBS)
def test_bomb_is_refused_under_a_memory_cap(kind, write):
    build, status, cause = BOMBS[kind]
    command = [sys.executable, "-c", UNDER_A_CAP, write(build())]
    said = subprocess.check_output(
        command, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    )
    assert said.startswith(status)
    assert cause in said


@pytest.mark.parametrize("extension", ["apk", "bin"])
def test_nested_archives_share_one_limit_whatever_their_names(extension, read):
    stored, size = deflated_zeros(15, b"PK\3\4"), (15 << 20) + 4
    nested = [Member(f"{n}.{extension}", b"", stored=stored, size=size) for n in range(4)]
    assert "times inflation" in read(build_zip([Member("base.apk", APK), *nested])).error


WRAPPED = ["base.apk", "sample", "AndroidManifest.xml", "base/manifest/AndroidManifest.xml"]


@pytest.mark.parametrize("name", WRAPPED)
@pytest.mark.parametrize("method", [0, 8, 99])
def test_password_is_named_as_the_cause(name, method, read):
    member = Member(name, APK, method=method, flags=1, stored=random.Random(0).randbytes(len(APK)))
    error = read(build_zip([member])).error
    assert error == f"{name}: it is protected by a password; unpack the archive first"


@pytest.mark.parametrize("name", WRAPPED)
@pytest.mark.parametrize(("method", "word"), [(12, "bzip2"), (14, "LZMA")])
def test_another_compression_is_named_as_the_cause(name, method, word, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
        archive.writestr(name, APK + bytes(9999))
    assert read_app(tmp_path / "a.zip").error.startswith(f"{name}: it is compressed with {word}")


def test_one_split_with_a_password_is_named_and_a_false_flag_is_not(read):
    members = [Member("base.apk", APK, flags=1), Member("f.apk", b"x" * 99, False, flags=1)]
    app = read(build_zip(members))
    assert (app.status, app.error[:28]) == ("partial", "f.apk: it is protected by a ")
