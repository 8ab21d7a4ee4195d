"""Whole URLs, the other texts that hold them, and what must never be shown."""

import base64
import json
import textwrap
from urllib.parse import quote
from zipfile import ZipFile

import msgspec
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import pkcs7

import apkscan
from apkscan.reading.code.masking import Mask
from contents_factory import key_bytes, noise, private_key, token
from dex_factory import build_dex
from factories import FIXTURES, build_apk, manifest
from xml_factory import Node, binary_xml, proto_field, proto_xml
from zip_factory import Member, build_zip

URL = "https://api.lantern.dev/v1"
HIDDEN = "(secret withheld)"
HOOK = "https://hooks.slack" + f".com/services/T0QWERTYU/B0ASDFGHJ/{noise(24)}"
BUNDLE = {
    "base/manifest/AndroidManifest.xml": proto_xml(manifest()),
    "base/dex/classes.dex": build_dex(),
}


def in_code(*strings):
    return build_apk(files={"classes.dex": build_dex(strings=strings)})


def texts(app):
    return [url.text for url in app.urls]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (f"See ({URL}).", URL),
        (f"{URL}/a_(b)?c=%s&key=%s#d", None),
        ('"https:\\/\\/api.lantern.dev\\/v1\\n"', URL),
        ("https://jo:hunter@api.lantern.dev:8/a", f"https://{HIDDEN}@api.lantern.dev:8/a"),
        (f"{URL}?a=1&api_key=hunter&b=2", f"{URL}?a=1&api_key={HIDDEN}&b=2"),
        (f"{URL}?to=ldap://jo:hunter@a", f"{URL}?to=ldap://{HIDDEN}@a"),
        (f"{URL}/{token()}/a", f"{URL}/{token()[:4]}{HIDDEN}/a"),
        (f"{URL}?key=${{key}}&token={{0}}&sig=%1$s", None),
        (
            f"{URL}?password=$up3r&key=%D0%BF&pwd=%d0",
            f"{URL}?password={HIDDEN}&key={HIDDEN}&pwd={HIDDEN}",
        ),
        (f"{URL}?h=%22{token()}%22", f"{URL}?h=%22{token()[:4]}{HIDDEN}%22"),
        (f"{URL}?to={quote(HOOK, '')}&a=1", f"{URL}?to={HIDDEN}&a=1"),
        (f"{URL}?to={quote(URL + '?password=hunter', '')}", f"{URL}?to={HIDDEN}"),
        (f"{URL}?to={quote(URL, '')}", None),
        ("https://social.lantern.dev:443/@jo", None),
        ("203.0.113.9:8883", None),
        ("redis://jo:hunter@10.1.2.3:6379/0", "10.1.2.3:6379"),
        ("tcp://10.1.2.3:1883", None),
    ],
)
def test_a_url_is_whole_but_for_its_credentials(read, written, shown):
    assert texts(read(in_code(written))) == [shown or written]


@pytest.mark.parametrize(
    "text", ["127.0.0.1:8080", "1.2.3.4.5:80", "300.1.1.1:80", "1.2.3.4:99999", "12.1.2.3:45:00"]
)
def test_what_only_looks_like_an_address_is_none(read, text):
    assert read(in_code(text)).hosts == ()


@pytest.mark.parametrize(
    "written",
    [
        HOOK.replace("/", "\\/"),
        f"{URL}?to={quote(HOOK, '')}",
        f"{URL}?to={base64.b64encode(HOOK.encode()).decode()}",
        f"{URL}/{base64.urlsafe_b64encode(HOOK.encode()).decode()}",
    ],
)
def test_an_encoded_token_is_the_same_secret_and_is_not_shown(read, written):
    app = read(in_code(written))
    assert app.secrets == read(in_code(HOOK)).secrets != ()
    assert all(HIDDEN in text for text in texts(app))
    assert Mask().is_secret(written)


def test_a_url_in_base64_is_decoded_and_searched(read):
    encoded = base64.b64encode(f"http://c2.lantern.dev/{token()}".encode()).decode()
    app = read(in_code(encoded, URL))
    assert [(url.host, url.encoded) for url in app.urls] == [
        ("api.lantern.dev", False),
        ("c2.lantern.dev", True),
    ]
    assert (len(app.secrets), app.hosts[1].cleartext) == (1, True)


def places_of(value):
    element = Node("entry", {"name": value})
    span = proto_field(
        4, proto_field(1, "link") + proto_field(2, proto_field(1, f"a;href={value}"))
    )
    styled = proto_field(6, proto_field(2, proto_field(4, span)))
    meta_data = [Node("meta-data", {"name": "a", "value": value})]
    in_apk = {
        "assets/config.json": json.dumps({"a": value}).encode(),
        "assets/www/index.html": f'<a href="{value}">'.encode(),
        ".env": f"A={value}".encode(),
        "app.properties": f"# Schlüssel\na={value}".encode("cp1252"),
        "assets/gbk.ini": f"; 配置\na={value}".encode("gbk"),
        "assets/be.txt": f"\ufeff配置 {value}".encode("utf-16-be"),
        "assets/unmarked.txt": f"address = {value}".encode("utf-16-be"),
        "assets/long.txt": f"{' ' * 70_000}{value}".encode("utf-16-le"),
        "assets/a.js": f'{"f();" * 200}a="b // c";d="e /* f";g("{value}")'.encode(),
        "assets/b.js": f'a="b // c";g("{value}")'.encode(),
        "res/xml/a.xml": binary_xml(element, utf8=True),
        "res/Ab.xml": binary_xml(element),
        "AndroidManifest.xml": binary_xml(manifest(components=meta_data)),
    }
    in_bundle = {
        "base/res/xml/a.xml": proto_xml(element),
        "base/resources.pb": proto_field(2, proto_field(3, proto_field(3, styled))),
    }
    own = {"AndroidManifest.xml": binary_xml(manifest()), "classes.dex": build_dex()}
    for base, files in ((own, in_apk), (BUNDLE, in_bundle)):
        for name, data in files.items():
            for deflated in (True, False):
                members = [Member(n, d, deflated) for n, d in (base | {name: data}).items()]
                yield name, build_zip(members)


def test_hosts_and_secrets_are_found_in_each_kind_of_text(read):
    for name, content in places_of(f"{URL}/{token()}"):
        app = read(content)
        assert [host.found_in for host in app.hosts] == [(name,)]
        assert [secret.found_in for secret in app.secrets] == [(name,)]


def test_comments_and_credits_name_no_host(read):
    files = {
        "a.properties": f"# {URL}",
        "assets/a.html": f"<p>It's</p><!-- {URL} -->",
        "assets/a.js": f"f('a'); // g('{URL}')",
        "assets/licenses.html": f'<a href="{URL}">',
        "META-INF/CHANGES": URL,
    }
    assert read(build_apk(files={name: text.encode() for name, text in files.items()})).hosts == ()


def test_an_installation_token_of_the_new_form_is_found_whole(read):
    value = "gh" + f"s_1234567_eyJ{noise(33)}.eyJ{noise(150, 1)}.{noise(86, 2)}"
    app = read(in_code(f"{URL}/{value}"))
    assert [secret.kind for secret in app.secrets] == ["github-token"]
    assert texts(app) == [f"{URL}/{value[:4]}{HIDDEN}"]


def test_a_token_is_withheld_from_every_name(read):
    key_id = "AK" + "IA" + noise(16, 0, "BCDFGHJK2357")
    files = {
        f"assets/{token(1)}.dex": build_dex(),
        f"lib/x86/lib-{token(2)}.so": b"",
        "classes.dex": build_dex(strings=[f"https://{key_id}.lantern.dev"]),
    }
    app = read(build_apk(files=files, permissions=[f"a.{token(3)}"]))
    shown = msgspec.json.encode(app).decode().lower()
    assert not any(value[4:].lower() in shown for value in (token(1), token(2), token(3), key_id))
    assert (len(app.secrets), len(app.payloads), len(app.hosts)) == (3, 1, 1)
    twice = read(build_zip([Member(token(), b"a")] * 2))
    assert HIDDEN in twice.error


def test_code_shows_no_password_and_no_line_of_a_key():
    mask = Mask()
    assert all(map(mask.is_secret, ["https://jo:hunter@a.io", "mongodb+srv://jo:hun/ter@a.io"]))
    assert not any(map(mask.is_secret, [URL, f"{URL}?key=", "jo@lantern.dev"]))
    lines = textwrap.wrap(base64.b64encode(key_bytes(private_key())).decode(), 64)
    for held in (lines, lines[1:], [f"{line}\n" for line in lines], [lines[1], "Zm9v1w=="]):
        assert mask.near_secret([*held, "SHA-256"]) == set(held)
    assert mask.near_secret([noise(64, 0, "0123456789abcdef"), noise(24)]) == set()


def test_only_inspect_finds_the_method_that_holds_a_url():
    path = FIXTURES / "recipes-next.apk"
    assert not any(url.methods for url in apkscan.read_app(path).urls)
    assert [url.methods for url in apkscan.inspect(path).urls] == [
        ("org.example.recipes.Main.catalogue",),
        ("com.tendcloud.tenddata.Stub.eventUrl",),
    ]


def test_other_apps_are_named_by_queries_and_by_code(read):
    tree = manifest()
    tree.children.append(Node("queries", {}, [Node("package", {"name": "com.whatsapp"})]))
    others = ["com.whatsapp", "de.lantern.bank", "de.lantern.bank.flags", "org.example.app.files"]
    others += ["ro.build.type", "com.acme.Client", "com.acme.api_key", "os.name", "com.acme.sdk"]
    code = build_dex(strings=others, classes={"com.acme.sdk.Client": "java.lang.Object"})
    app = read(build_apk(files={"AndroidManifest.xml": binary_xml(tree), "classes.dex": code}))
    assert [(named.package, named.is_queried) for named in app.named_apps] == [
        ("com.whatsapp", True),
        ("de.lantern.bank", False),
    ]


def test_a_certificate_is_described_and_its_name_is_only_a_claim(cli):
    path = FIXTURES.parent / "tests/signed/v1-rsa.apk"
    with ZipFile(path) as archive:
        block = archive.read(next(name for name in archive.namelist() if name.endswith(".RSA")))
    (certificate,), (signer,) = (
        pkcs7.load_der_pkcs7_certificates(block),
        apkscan.read_app(path).signers,
    )
    assert (signer.sha1, signer.serial, signer.not_before, signer.not_after) == (
        certificate.fingerprint(hashes.SHA1()).hex(),
        f"{certificate.serial_number:x}",
        str(certificate.not_valid_before_utc.date()),
        str(certificate.not_valid_after_utc.date()),
    )
    out = cli("inspect", path)[1]
    assert f"claims {signer.issuer}"[:30] in out
    assert "anyone can take this name" in out
