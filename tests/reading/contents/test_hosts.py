from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import apkscan
from apkscan.model.records import Host
from contents_factory import resource_table
from dex_factory import build_dex
from factories import build_apk, manifest
from xml_factory import proto_field, proto_resources, proto_xml
from zip_factory import Member, build_zip

HERMES = Path(__file__).parent / "hermes"


@pytest.fixture
def hosts(write):
    def of(content):
        app = apkscan.read_app(write(content), only=["hosts"])
        assert app.status == "ok", app.error
        return app.hosts

    return of


def with_strings(*strings):
    return build_apk(files={"classes.dex": build_dex(strings=strings)})


def names(found):
    return [host.name for host in found]


@pytest.mark.parametrize(
    ("text", "name", "cleartext"),
    [
        ("https://api.lantern.example", "api.lantern.example", False),
        ("HTTP://API.Lantern.Example:8080/a?b#c", "api.lantern.example", True),
        ("wss://live.lantern.dev/feed", "live.lantern.dev", False),
        ("ws://10.0.2.2:8081", "10.0.2.2", True),
        ("http://[2001:db8::1]/", "2001:db8::1", True),
        ("https://xn--e1afmkfd.xn--p1ai", "xn--e1afmkfd.xn--p1ai", False),
        ("See https://help.lantern.com.", "help.lantern.com", False),
        ("(https://help.lantern.dev), or", "help.lantern.dev", False),
        ("https://api.lantern.com%s", "api.lantern.com", False),
        ("https://api.lantern.dev:%d/%s", "api.lantern.dev", False),
        ("https://social.lantern.dev:443/@someone", "social.lantern.dev", False),
        ('{"u":"https:\\/\\/json.lantern.dev\\/a"}', "json.lantern.dev", False),
        ("https://api.lantern.dev/license/check", "api.lantern.dev", False),
        ("https://api.lantern.dev/v1/namespaces/1", "api.lantern.dev", False),
        # The length before the string, 104, is the letter h.
        ("https://long.lantern.dev/".ljust(104, "a"), "long.lantern.dev", False),
        ("é" * 9000 + " https://far.lantern.dev", "far.lantern.dev", False),
    ],
)
def test_a_url_gives_its_host(hosts, text, name, cleartext):
    assert hosts(with_strings(text)) == (Host(name, cleartext, ("classes.dex",)),)


@pytest.mark.parametrize(
    "text",
    [
        "http://schemas.android.com/apk/res/android",
        "http://www.w3.org/2000/svg",
        "http://ns.adobe.com/xap/1.0/",
        "http://xmlpull.org/v1/doc/features.html#indent-output",
        '<feed xmlns:l="http://lantern.dev/2020">',
        "http://www.apple.com/DTDs/PropertyList-1.0.dtd",
        "http://www.apache.org/licenses/LICENSE-2.0",
        "https://github.com/someone/library/blob/main/LICENSE.md",
        "https://opensource.org/licenses/MIT",
        "https://www.googleapis.com/auth/games",
        "https://www.example.com/",
        "https://your-domain.com/api",
        "http://localhost:8080",
        "http://127.0.0.1/",
        "https://%s.lantern.com/",
        "https://graph.%s/me",
        "https://api.lantern.%s",
        "https://{region}.lantern.com",
        "https://api.dev${suffix}",
        "https://*.lantern.com",
        "https://api.",
        "https://www.google",
        "https://default.url",
        "http://1.2.3/",
        "content://com.lantern.app/items",
        "news://lantern.com",
    ],
)
def test_what_leads_nowhere_gives_none(hosts, text):
    assert hosts(with_strings(text)) == ()


@pytest.mark.parametrize(
    "user",
    ["jo.name:hunter", "jo.name", "jo@mail.com:hunter", "jo.name:hun/ter", "jo.name:1#hunter"],
)
def test_no_user_password_path_or_query_is_kept(hosts, user):
    found = hosts(with_strings(f"https://{user}@api.lantern.dev/hunter?hunter"))
    assert set(names(found)) <= {"api.lantern.dev"}
    assert b"hunter" not in msgspec.json.encode(found)


def test_a_host_is_listed_once_with_all_its_places(hosts):
    files = {
        "classes.dex": build_dex(strings=["https://a.lantern.dev/1"]),
        "classes2.dex": build_dex(strings=["http://a.lantern.dev/2"]),
        "resources.arsc": resource_table(["https://a.lantern.dev"]),
        "assets/NOTICE.txt": b"https://b.lantern.dev is a credit",
    }
    places = ("classes.dex", "classes2.dex", "resources.arsc")
    assert hosts(build_apk(files=files)) == (Host("a.lantern.dev", True, places),)


@pytest.mark.parametrize("utf8", [True, False])
@pytest.mark.parametrize("size", [0, 104, 256, 40_000])
def test_string_resources_are_read_in_either_encoding(hosts, utf8, size):
    text = "https://r.lantern.dev/".ljust(min(size, 32_000), "é" if size == 256 else "a")
    table = resource_table(["Über", "https://", "lantern.dev", text[:32_000], "x"], utf8)
    assert names(hosts(build_apk(files={"resources.arsc": table}))) == ["r.lantern.dev"]


def test_a_bundles_resources_end_where_their_strings_do(hosts):
    # The next field's tag is the digit 2, and a comment is not shipped.
    value = proto_field(2, "https://comment.lantern.dev") + proto_field(
        4, proto_field(2, proto_field(1, "https://second.lantern.dev"))
    )
    entry = proto_field(6, proto_field(2, value)) * 2
    table = proto_resources(["https://first.lantern.dev", 7])
    table += proto_field(2, proto_field(3, proto_field(3, entry)))
    bundle = {
        "base/manifest/AndroidManifest.xml": proto_xml(manifest()),
        "base/dex/classes.dex": build_dex(),
        "base/resources.pb": table,
    }
    assert hosts(build_zip(bundle)) == tuple(
        Host(f"{name}.lantern.dev", False, ("base/resources.pb",)) for name in ("first", "second")
    )


def test_a_splits_entries_are_named_with_it(hosts):
    split = build_apk(
        split="maps", files={"classes.dex": build_dex(strings=["http://m.lantern.dev"])}
    )
    (host,) = hosts(build_zip({"base.apk": build_apk(), "maps.apk": split}))
    assert host.found_in == ("maps.apk: classes.dex",)


def test_javascript_is_read_without_its_comments(hosts):
    script = b"""/*! A library | https://banner.lantern.dev */
    /**
     * See https://docs.lantern.dev
     */
    accept("*/*", "image/*"); fetch("https://api.lantern.dev"); // as https://line.lantern.dev says
    open(`http://old.lantern.dev/${page}`)"""
    found = hosts(build_apk(files={"assets/index.android.bundle": script}))
    assert names(found) == ["api.lantern.dev", "old.lantern.dev"]


@pytest.mark.parametrize(
    ("name", "text", "is_listed"),
    [
        ("a.js", 'class A {\n  #api = "URL";\n}', True),
        ("a.css", "#logo { background: url(URL) }", True),
        ("a.properties", "a=1\n#server=URL", False),
        ("a.html", "<p>\n\n  <!-- 'URL' -->", False),
        ("user-info/index.js", "fetch('URL')", True),
        ("license-check.mjs", "fetch('URL')", True),
        ("requests-2.0.dist-info/METADATA", "Home-page: URL", False),
    ],
)
def test_only_comments_and_texts_for_people_are_left_out(hosts, name, text, is_listed):
    files = {f"assets/{name}": text.replace("URL", "https://api.lantern.dev").encode()}
    assert bool(hosts(build_apk(files=files))) == is_listed


@pytest.mark.parametrize("version", [84, 96, 99])
def test_hermes_strings_end_where_its_table_says(hosts, version):
    files = {"assets/index.android.bundle": (HERMES / f"v{version}.hbc").read_bytes()}
    found = hosts(build_apk(files=files))
    assert names(found) == [f"{name}.lantern.example" for name in ("api", "long", "wide")]


def test_flutters_code_is_read(hosts):
    files = {"lib/arm64-v8a/libapp.so": b"\x7fELF\0\0\xb0https://dart.lantern.dev\x8aother"}
    assert names(hosts(build_apk(files=files))) == ["dart.lantern.dev"]


def test_a_url_across_two_pieces_of_the_search_is_found(hosts):
    script = b" " * ((1 << 20) - 7) + b"'https://edge.lantern.dev'"
    assert names(hosts(build_apk(files={"assets/a.js": script}))) == ["edge.lantern.dev"]


def test_damaged_resources_are_junk(hosts):
    assert hosts(build_apk(files={"resources.arsc": b"\2\0https://a.lantern.dev"})) == ()


def test_too_many_urls_leave_the_app_partial(write):
    members = [Member("a.js", b"ws://" * 200_001)]
    app = apkscan.read_app(write(build_apk(files={"assets/a.zip": build_zip(members)})))
    assert (app.status, app.hosts) == ("partial", None)
    assert "hosts: assets/a.zip: a.js: 200,002 URLs" in app.error


@given(
    labels=st.lists(st.from_regex(r"k[a-z0-9]{0,9}", fullmatch=True), min_size=1, max_size=4),
    before=st.text(max_size=300),
    after=st.text(max_size=300),
    place=st.sampled_from(["code", "utf-8", "utf-16"]),
)
def test_a_host_is_found_among_any_strings(tmp_path_factory, labels, before, after, place):
    name = ".".join([*labels, "org"])
    strings = [before, f"https://{name}", after]
    files = {"classes.dex": build_dex(strings=strings)}
    if place != "code":
        files = {"resources.arsc": resource_table(strings, place == "utf-8")}
    path = tmp_path_factory.getbasetemp() / "hosts.apk"
    path.write_bytes(build_apk(files=files))
    assert names(apkscan.read_app(path, only=["hosts"]).hosts) == [name]
