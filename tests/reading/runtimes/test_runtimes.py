import gzip
import json
import struct
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import apkscan
from apkscan.reading.reader import open_source
from contents_factory import elf, token
from dex_factory import build_dex
from factories import build_apk
from runtime_factory import (
    LIBAPP,
    METADATA,
    as_library,
    assembly,
    compressed,
    dart_heap,
    dart_snapshot,
    il2cpp_metadata,
    store,
)
from xml_factory import Node

URL = "https://api.lantern.example"
STORE = "lib/arm64-v8a/libassemblies.arm64-v8a.blob.so"
MANAGED = "assets/bin/Data/Managed/Assembly-CSharp.dll"
MONO = {"lib/arm64-v8a/libmonodroid.so": elf()}
LAYOUTS = {
    "dart": lambda s: {LIBAPP: dart_snapshot(s)},
    "dart-deferred": lambda s: {
        "lib/x86_64/libflutter.so": elf(),
        f"{LIBAPP}-2.part.so": dart_snapshot(s),
    },
    "dart-32": lambda s: {"lib/armeabi-v7a/libapp.so": dart_heap(s)},
    "dart-64": lambda s: {LIBAPP: dart_heap(s, 64)},
    **{f"il2cpp-{v}": lambda s, v=v: {METADATA: il2cpp_metadata(s, v)} for v in (24, 35, 39)},
    "mono": lambda s: {MANAGED: assembly(s)},
    "plain": lambda s: {"assemblies/A.dll": assembly(s)},
    "lz4": lambda s: {"assemblies/A.dll": compressed(assembly(s))},
    "blob": lambda s: {"assemblies/assemblies.blob": store([assembly(), assembly(s)], 1)},
    "store": lambda s: {STORE: as_library(store([assembly(), compressed(assembly(s))], 3))},
    "library": lambda s: MONO | {"lib/x86/lib_A.dll.so": as_library(compressed(assembly(s)), 32)},
}
NEIGHBOURS = st.lists(
    st.text("abcXYZ019_@.é用", min_size=1, max_size=200) | st.just("_rehash@3220832"), max_size=3
)


def read(files, **options):
    with open_source(BytesIO(build_apk(files=files, **options)), "app") as (app, _):
        return app


def purls(files, **options):
    return {library.id: library.purls for library in read(files, **options).libraries}


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=40)
@given(before=NEIGHBOURS, between=NEIGHBOURS, after=NEIGHBOURS, size=st.integers(0, 300))
def test_strings_end_where_their_lengths_say(layout, before, between, after, size):
    url = URL + "/" * bool(size) + "a" * size
    app = read(LAYOUTS[layout]([*before, url, *between, token(), *after]))
    (secret,) = read({"a.txt": token().encode()}).secrets
    assert ([found.text for found in app.urls], app.status) == ([url], "ok")
    assert [found.id for found in app.secrets] == [secret.id]
    assert app.runtimes[0].found_in == app.urls[0].found_in


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("text", [f"Café: {URL} là", f"请访问 {URL}。"])
def test_a_url_amid_other_letters_is_found(layout, text):
    assert [url.text for url in read(LAYOUTS[layout](["a", text, "bc"])).urls] == [URL]


def test_a_flutter_debug_build_is_read_as_source():
    source = f"\0/// See https://docs.lantern.dev\nimport 'package:dio/dio.dart';\nf('{URL}');"
    files = {"assets/flutter_assets/kernel_blob.bin": b"\x90\xab\xcd\xef\n" + source.encode()}
    app = read(files | {"lib/x86/libflutter.so": elf()})
    assert ([url.text for url in app.urls], app.status) == ([URL], "ok")
    assert "pub:dio" in [library.id for library in app.libraries]


def test_an_assemblys_embedded_settings_are_searched():
    app = read({"assemblies/A.dll": assembly(embedded=json.dumps([URL, token()]).encode())})
    assert ([url.text for url in app.urls], len(app.secrets)) == ([URL], 1)


def test_dart_packages_are_listed_without_the_apps_own():
    names = ["dio/src/dio", "flutter/src/widgets/app", "lantern/main", "lantern/home"]
    notices = f"test\n\nBSD\n{'-' * 80}\nsentry\nlints\n\nMIT, as with\nmatomo"
    files = {
        LIBAPP: dart_snapshot([f"package:{name}.dart" for name in names]),
        "assets/flutter_assets/NOTICES.Z": gzip.compress(notices.encode()),
    }
    assert purls(files) == {"pub:dio": ("pkg:pub/dio",), "sentry": ("pkg:pub/sentry",)}


def test_nuget_packages_have_the_version_that_they_state():
    images = [
        assembly(name="Lantern.Droid", references=["System.Core", "Newtonsoft.Json", "Mopups"]),
        assembly(name="Newtonsoft.Json", version="13.0.3+0a2e291"),
        assembly(name="Mopups", version="1.0.0"),
        assembly(name="Mono.Android", version="13.2.0"),
    ]
    assert purls({"assemblies/assemblies.blob": store(images, 1)}, package="org.lantern") == {
        "nuget:mopups": ("pkg:nuget/Mopups",),
        "nuget:newtonsoft.json": ("pkg:nuget/Newtonsoft.Json@13.0.3",),
    }


def test_unitys_packages_are_listed_without_its_engine():
    listed = {"names": ["UnityEngine.AIModule.dll", "Assembly-CSharp.dll", "Sentry.Unity.dll"]}
    files = {
        METADATA: il2cpp_metadata([], names=["mscorlib.dll", "Unity.Timeline.dll"]),
        "assets/bin/Data/ScriptingAssemblies.json": json.dumps(listed).encode(),
    }
    assert purls(files) == {
        "sentry": ("pkg:generic/unity/Sentry.Unity",),
        "unity:unity.timeline": ("pkg:generic/unity/Unity.Timeline",),
    }


def test_web_plugins_are_listed():
    cordova = {
        "assets/www/cordova.js": b"var PLATFORM_VERSION_BUILD_LABEL = '7.1.4';",
        "assets/www/cordova_plugins.js": b'module.exports.metadata = \n// TOP\n{"a-b": "1.3.3"};',
    }
    assert purls(cordova) == {
        "cordova": ("pkg:npm/cordova-android@7.1.4",),
        "npm:a-b": ("pkg:npm/a-b@1.3.3",),
    }
    capacitor = {
        "assets/capacitor.config.json": b"{}",
        "assets/capacitor.plugins.json": b'[{"pkg": "@capacitor/app", "classpath": "a.B"}]',
    }
    assert purls(capacitor) == {"npm:@capacitor/app": ("pkg:npm/%40capacitor/app",)}
    bundle = {"assets/index.android.bundle": b'at:"/assets/node_modules/@expo/icons/build"'}
    assert purls(bundle) == {"npm:@expo/icons": ("pkg:npm/%40expo/icons",)}


def with_huge_table():
    image = assembly()
    return image.replace(struct.pack("<QII", 0, 1, 0), struct.pack("<QII", 0, 1 << 31, 0), 1)


@pytest.mark.parametrize(
    "files",
    [
        {METADATA: b"\x13\x37" * 200},
        {METADATA: il2cpp_metadata([URL])[:70]},
        {
            METADATA: il2cpp_metadata([URL]).replace(
                bytes([len(URL), *bytes(7)]) + b"h", b"\xff" * 9
            )
        },
        {"lib/arm64-v8a/libil2cpp.so": elf()},
        {MANAGED: b"\x13\x37" * 200},
        {"assemblies/A.dll": compressed(assembly([URL]))[:-9]},
        {"assemblies/A.dll": with_huge_table()},
        {STORE: as_library(store([assembly()], 9))},
        MONO,
        {LIBAPP: b"\x13\x37" * 200},
        {"lib/x86/libflutter.so": elf()},
        {"assets/index.android.bundle": b"\x13\x37" * 200},
    ],
)
def test_what_cannot_be_read_is_not_searched_and_never_passes(files, write, capfd):
    (result,) = apkscan.classify(write(build_apk(files=files)), jobs=1).results
    assert (result.status, result.gate != "passed") == ("partial", True)
    assert result.runtimes[0].not_searched in result.error
    assert "was not searched" in result.error
    assert capfd.readouterr().err == ""


def test_a_debug_build_may_lack_its_code_and_says_so(cli, write):
    code, out, _ = cli("classify", write(build_apk(files=MONO, debuggable=True)))
    assert (code, ".NET (not searched)" in out, "none found" in out) == (0, True, False)


def test_one_damaged_assembly_does_not_hide_the_others():
    app = read({"assemblies/A.dll": b"junk" * 99, "assemblies/B.dll": assembly([token()])})
    assert (app.status, len(app.secrets)) == ("partial", 1)


@pytest.fixture
def gated(cli, write, here):
    """A build against a baseline of the same app with no tracker, token or URL."""

    def gate(strings, is_of_an_earlier_release=False):
        cli("baseline", write(build_apk(files=LAYOUTS["dart"]([]))), "-o", "b.json")
        if is_of_an_earlier_release:
            text = (here / "b.json").read_text()
            write(text.replace(" runtimes", "").replace('"runtime:Flutter",', ""), "b.json")
        new = write(build_apk(files=LAYOUTS["dart"](strings)))
        return apkscan.classify(new, baseline="b.json", jobs=1).results[0]

    return gate


IN_DART = ["package:matomo_tracker/src/matomo.dart", token(), f"{URL}/private"]


def test_a_new_dart_only_tracker_and_token_fail_the_gate(gated):
    result = gated(IN_DART)
    assert {violation.id for violation in result.violations} == {"new-tracker", "ships-secret"}
    assert "host:api.lantern.example" in result.changes.added
    assert "/private" not in repr(result.changes)


def test_what_an_earlier_baseline_did_not_look_for_is_not_compared(gated):
    result = gated(IN_DART, is_of_an_earlier_release=True)
    # That release found some tokens in Dart code, so this one may be new.
    assert [found.id for found in result.violations] == ["ships-secret"]
    assert "new-tracker" in {i for u in result.unchecked for i in u.ids}


def test_an_instant_run_build_is_not_said_to_be_packed():
    provider = "com.android.tools.ir.server.InstantRunContentProvider"
    components = [Node("provider", {"name": name}) for name in (provider, "a.B", "a.C", "a.D")]
    code = build_dex(classes={provider: "android.content.ContentProvider"})
    error = read({"classes.dex": code}, components=components).error
    assert ("Instant Run" in error, "packer" in error) == (True, False)
