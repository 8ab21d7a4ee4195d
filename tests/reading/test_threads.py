"""The only input of a run is read on several threads, with the same result as on one."""

import gzip
import io
import tarfile
import threading

import pytest

import apkscan
from apkscan.reading import reader, threads
from apkscan.reading.contents import survey, tar
from apkscan.reading.extractors import signatures
from apkscan.reading.limits import Limit
from dex_factory import build_dex
from factories import FIXTURES, build_apk
from signature_cases import SIGNED, flipped
from signing_factory import noise, signed


def tar_gz(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for name, data in files.items():
            (member := tarfile.TarInfo(name)).size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return gzip.compress(content.getvalue(), 1)


TAR = tar_gz({"noise": noise(2_500_000), "late.dex": build_dex([])})
SMALL_TAR = tar_gz(
    {"noise": noise(100_000), "late.dex": build_dex([]), "a.js": b"https://a.example.io"}
)
LARGE = signed(build_apk(files={"assets/a.tar.gz": TAR, "classes2.dex": build_dex([])}))
PACKAGES = {
    "large.apk": LARGE,
    "altered.apk": flipped(LARGE, 2_000_000),
    "cut-tar.apk": build_apk(files={"assets/a.tar.gz": TAR[:2_000_000]}),
    "many-tars.apk": build_apk(files={f"assets/{n}.tgz": SMALL_TAR for n in range(6)}),
    "bad-code.apk": build_apk(files={"classes2.dex": b"junk"}),
    "signed.aab": (SIGNED / "bundle-rsa.aab").read_bytes(),
    **{name: (FIXTURES / name).read_bytes() for name in ("multidex.apk", "diary.apkm")},
}


@pytest.mark.parametrize("name", PACKAGES)
@pytest.mark.parametrize("in_memory", [0, 1 << 26])
def test_the_result_is_the_same(name, in_memory, write, monkeypatch):
    path = write(PACKAGES[name], name)
    alone = apkscan.read_app(path)
    monkeypatch.setattr(threads, "_SMALLEST", 0)
    monkeypatch.setattr(reader, "_FILE_IN_MEMORY", in_memory)
    assert threads.on_threads(3, lambda: apkscan.read_app(path)) == alone


@pytest.mark.parametrize("most", [50_000, 300_000, 500_000, 700_000])
def test_a_limit_on_all_archives_stops_at_the_same_one(most, write, monkeypatch):
    path = write(PACKAGES["many-tars.apk"])
    monkeypatch.setattr(survey, "ALL_UNPACKED_BYTES", Limit(most, "bytes"))
    alone = apkscan.read_app(path)
    assert "unopened-archive" in {payload.form for payload in alone.payloads}
    monkeypatch.setattr(threads, "_SMALLEST", 0)
    assert threads.on_threads(3, lambda: apkscan.read_app(path)) == alone


@pytest.mark.parametrize(("jobs", "spread"), [(1, False), (2, True)])
def test_one_job_is_one_thread(jobs, spread, write, monkeypatch):
    used = {}

    def watch(module, name):
        original = getattr(module, name)

        def watched(*arguments):
            used[name] = threading.current_thread()
            return original(*arguments)

        monkeypatch.setattr(module, name, watched)

    watch(reader, "_app_of")
    watch(reader, "_sha256")
    watch(signatures, "_verified_signers")
    watch(tar, "members")
    assert apkscan.classify(write(LARGE), jobs=jobs).results[0].signature == "verified"
    reading = used.pop("_app_of")
    assert [thread is not reading for thread in used.values()] == [spread] * 3
