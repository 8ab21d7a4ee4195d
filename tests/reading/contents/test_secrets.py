import base64
import json
import shutil
import string
import subprocess

import msgspec
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import pkcs12
from hypothesis import given
from hypothesis import strategies as st

import apkscan
from apkscan.reading.contents.tokens import formats, tokens_in
from apkscan.reading.extractors import secrets as extractor
from contents_factory import (
    HEX,
    bouncy_castle_store,
    java_store,
    key_bytes,
    noise,
    pem,
    private_key,
    resource_table,
    token,
)
from dex_factory import build_dex
from factories import build_apk, manifest
from xml_factory import Node, binary_xml, proto_resources, proto_xml
from zip_factory import Member, build_zip, deflated_zeros

UPPER = string.ascii_uppercase + "234567"
KEY = private_key()
RSA = rsa.generate_private_key(65537, 2048)


def web_token(role):
    claims = {"iss": "supabase", "ref": noise(20), "role": role, "iat": 1700000000}
    parts = ({"alg": "HS256", "typ": "JWT"}, claims)
    encoded = (base64.urlsafe_b64encode(msgspec.json.encode(part)).decode() for part in parts)
    return ".".join([*(part.rstrip("=") for part in encoded), noise(43)])


def digits(size):
    return noise(size, 1, string.digits)


TOKENS = {
    "anthropic-key": ("sk-", "ant-api03-", noise(95)),
    "aws-access-key": ("AK", "IA", noise(16, 0, UPPER)),
    "azure-storage-key": ("Account", "Key=", noise(86), "=="),
    "digitalocean-token": ("dop", "_v1_", noise(64, 0, HEX)),
    "discord-webhook": ("https://discord.com/api/", "webhooks/", digits(18), "/", noise(68)),
    "firebase-server-key": ("AAAA", noise(7), ":APA", "91b", noise(134)),
    "github-token": ("github", "_pat_", noise(22), "_", noise(59)),
    "gitlab-token": ("gl", "pat-", noise(20)),
    "groq-key": ("gs", "k_", noise(52)),
    "hugging-face-token": ("h", "f_", noise(34, 0, string.ascii_letters)),
    "mapbox-secret-token": ("sk", ".eyJ", noise(60), ".", noise(22)),
    "npm-token": ("np", "m_", noise(36)),
    "openai-key": ("sk-", "proj-", noise(74), "T3Bl", "bkFJ", noise(74)),
    "openrouter-key": ("sk-", "or-v1-", noise(64, 0, HEX)),
    "pypi-token": ("pypi-", "AgEIcHlwaS5vcmc", noise(150)),
    "sendgrid-key": ("S", "G.", noise(22), ".", noise(43)),
    "sentry-token": ("snt", "ryu_", noise(64, 0, HEX)),
    "shopify-token": ("shp", "at_", noise(32, 0, HEX)),
    "slack-token": ("xo", "xb-", digits(12), "-", digits(13), "-", noise(24)),
    "slack-webhook": (
        "https://hooks.",
        "slack.com/services/T",
        digits(9),
        "/B",
        digits(9),
        "/",
        noise(24),
    ),
    "square-secret": ("sq0", "csp-", noise(43)),
    "stripe-key": ("sk_", "live_", noise(99)),
    "supabase-secret-key": ("sb_", "secret_", noise(31)),
    "supabase-service-key": (web_token("service_role"),),
    "telegram-bot-token": ("https://api.telegram.org/bot", digits(10), ":A", "A", noise(33), "/x"),
}


@pytest.fixture
def secrets(write):
    def of(files):
        content = files if isinstance(files, bytes) else build_apk(files=encoded(files))
        app = apkscan.read_app(write(content), only=["secrets"])
        assert app.status == "ok", app.error
        return app.secrets

    return of


def encoded(files):
    return {name: data.encode() if isinstance(data, str) else data for name, data in files.items()}


def in_code(*strings, name="classes.dex"):
    return {name: build_dex(strings=strings)}


def kinds(found):
    return [secret.kind for secret in found]


@pytest.mark.parametrize("kind", [known.kind for known in formats()])
def test_each_format_of_token_is_found(secrets, kind):
    assert kinds(secrets(in_code("".join(TOKENS[kind])))) == [kind]


@pytest.mark.parametrize(
    "pieces",
    [
        ("AI", "za", noise(35)),
        ("pk_", "live_", noise(99)),
        ("sk_", "test_", noise(24)),
        ("pk", ".eyJ", noise(60), ".", noise(22)),
        (web_token("anon"),),
        ("AK", "IAIOSFODNN7", "EXAMPLE"),
        ("?X-Amz-Credential=AK", "IA", noise(16, 0, UPPER), "%2F20240101"),
        ("?AWSAccessKeyId=AK", "IA", noise(16, 0, UPPER), "&Expires=1"),
        ("gh", "p_", "x" * 36),
        ("gh", "p_", string.ascii_lowercase, string.digits),
        ("gh", "o_16C7e42F292c", noise(24)),
        ("gl", "pat-put_your_own_token_here"),
        ("Account", "Key=Eby8vdM02xNO", noise(74), "=="),
        (noise(9), token()),
        (token()[:-1],),
    ],
)
def test_public_keys_examples_and_look_alikes_are_no_tokens(secrets, pieces):
    assert secrets(in_code("".join(pieces))) == ()


def test_a_secret_keeps_its_id_wherever_it_lies(secrets):
    meta_data = [Node("meta-data", {"name": "key", "value": token()})]
    bundle = {
        "base/manifest/AndroidManifest.xml": proto_xml(manifest()),
        "base/dex/classes.dex": build_dex(),
    }
    places = [
        in_code(token()),
        in_code(f"Bearer {token()}", name="classes2.dex"),
        {"resources.arsc": resource_table([token()])},
        {"resources.arsc": resource_table([token()], utf8=False)},
        {"AndroidManifest.xml": binary_xml(manifest(components=meta_data))},
        {"res/Ab.json": json.dumps({"header": f"a\n{token()}"})},
        {"assets/windows.txt": f"key = {token()}\r\n".encode("utf-16")},
        {"assets/web.zip": build_zip({"config.js": f"k='{token()}'".encode()})},
        build_zip(bundle | {"base/resources.pb": proto_resources([token()])}),
        build_zip(
            bundle
            | {"base/manifest/AndroidManifest.xml": proto_xml(manifest(components=meta_data))}
        ),
    ]
    ids = [[secret.id for secret in secrets(place)] for place in places]
    assert len(ids[0]) == 1
    assert ids == ids[:1] * len(places)


def test_a_second_secret_is_another_and_a_copy_is_not(secrets):
    found = secrets(in_code(token(1), token(2)) | {"assets/a.txt": token(1)})
    assert sorted(secret.found_in for secret in found) == [
        ("assets/a.txt", "classes.dex"),
        ("classes.dex",),
    ]


@pytest.mark.parametrize(
    "key", [KEY, RSA, ec.generate_private_key(ec.SECP384R1()), ed25519.Ed25519PrivateKey.generate()]
)
def test_a_key_is_the_same_however_it_is_written(secrets, key):
    der = key_bytes(key)
    text = pem(der)
    files = in_code(text.replace("\n", "")) | {
        "classes2.dex": build_dex(strings=[base64.b64encode(der).decode()]),
        "resources.arsc": resource_table([text.replace("\n", " ")]),
        "res/a.bin": der,
        "assets/key.pem": text.replace("\n", "\r\n"),
        "assets/account.json": json.dumps({"private_key": text}).replace("/", "\\/"),
        "assets/sum.js": " +\n  ".join(json.dumps(line) for line in text.splitlines(True)),
    }
    (found,) = secrets(files)
    assert (found.kind, found.found_in) == ("private-key", tuple(sorted(files)))


@pytest.mark.parametrize(
    "options",
    [
        ("PEM", "TraditionalOpenSSL"),
        ("PEM", "TraditionalOpenSSL", b"weak"),
        ("PEM", "PKCS8", b"weak"),
        ("PEM", "OpenSSH"),
        ("DER", "TraditionalOpenSSL"),
        ("DER", "PKCS8", b"weak"),
    ],
)
@pytest.mark.parametrize("key", [KEY, RSA])
def test_each_form_of_key_is_found(secrets, key, options):
    assert kinds(secrets({"res/a": key_bytes(key, *options)})) == ["private-key"]


def test_a_pgp_key_is_found(secrets):
    text = pem(b"\x95" + noise(900).encode(), "PGP PRIVATE KEY BLOCK")
    text = text.replace("-\n", "-\nVersion: Tool v1.0\n\n", 1).replace(
        "\n-----E", "\n=Ab1c\n-----E"
    )
    assert kinds(secrets({"assets/a.asc": text})) == ["private-key"]


def test_what_only_looks_like_a_key_is_none(secrets):
    header, footer = pem("").split("\n\n")
    public = RSA.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    start = base64.b64encode(key_bytes(RSA)).decode()[:200]
    texts = [header, footer, pem("%s"), pem(start), pem(f"{start}..."), start, pem("X" * 128)]
    script = f'key.replace("{header}", "").replace("{footer}", "")'
    files = {"a.js": script, "a.der": public, "a.pem": pem(public, "PUBLIC KEY")}
    assert secrets(in_code(*texts) | files) == ()


def test_a_published_key_is_no_secret(secrets, monkeypatch):
    files = {"assets/a.pk8": key_bytes(KEY)}
    (found,) = secrets(files)
    assert {len(key) for key in extractor._published()} == {len(found.id)}
    monkeypatch.setattr(extractor, "_published", lambda: frozenset([found.id]))
    assert secrets(files) == ()


@pytest.mark.parametrize("store", [java_store, bouncy_castle_store])
def test_a_store_is_secret_only_with_a_key(secrets, store):
    assert secrets({"res/a": store(certificates=3, keys=0)}) == ()
    assert kinds(secrets({"res/a": store(certificates=3, keys=1)})) == ["key-store"]


@pytest.mark.parametrize(
    "protection", [serialization.NoEncryption(), serialization.BestAvailableEncryption(b"weak")]
)
def test_pkcs12_with_a_key_is_a_key_store(secrets, protection):
    store = pkcs12.serialize_key_and_certificates(b"a", KEY, None, None, protection)
    assert kinds(secrets({"res/a": store})) == ["key-store"]


@pytest.mark.skipif(not shutil.which("keytool"), reason="needs keytool")
def test_keytools_stores_are_told_apart(secrets, tmp_path):
    def keytool(store, *options):
        common = ["-keystore", store, "-storetype", "JKS", "-storepass", "unused", "-alias", "a"]
        subprocess.run(
            ["keytool", *options, *common], cwd=tmp_path, check=True, capture_output=True
        )

    keytool("keys", "-genkeypair", "-keyalg", "EC", "-dname", "CN=a", "-keypass", "unused")
    keytool("keys", "-exportcert", "-file", "certificate")
    keytool("trust", "-importcert", "-noprompt", "-file", "certificate")
    found = secrets({path.name: path.read_bytes() for path in tmp_path.iterdir()})
    assert [(secret.kind, secret.found_in) for secret in found] == [("key-store", ("keys",))]


@pytest.mark.parametrize(
    "content",
    [
        "DB_PASSWORD=hunter2",
        "\ufeffexport api_key = 'a b c d'\r\n",
        'URL=https://lantern.dev\nSECRET_FOR_MAIL="$hunter2" # ours',
        "DATABASE_URL=postgres://app:hunter2@db.lantern.dev/app",
    ],
)
@pytest.mark.parametrize("name", ["assets/flutter_assets/.env", "assets/env", "a/.env.production"])
def test_an_env_file_with_a_credential_is_secret(secrets, name, content):
    assert kinds(secrets({name: content})) == ["env-file"]


def test_an_env_file_of_public_settings_is_not(secrets):
    settings = f"""API_URL=https://api.lantern.dev
    # OLD_PASSWORD=hunter2
    MAPS_API_KEY=AIza{noise(35)}
    SUPABASE_ANON_KEY={web_token("anon")}
    TOKEN_HEADER=Authorization
    KEYCLOAK_REALM=lantern
    API_SECRET=
    OTHER_SECRET=your_secret_here
    USE_TOKEN=true
    """
    example = "DB_PASSWORD=hunter2"
    assert secrets({".env": settings, ".env.example": example, "environment.txt": example}) == ()


def test_a_storage_key_is_a_secret_if_it_is_too_long_for_a_name(secrets):
    assert not secrets({"assets/.env": b"STORAGE_KEY=lantern_session_v2"})
    assert secrets({"assets/.env": f"AZURE_STORAGE_KEY={noise(86)}==".encode()})


def test_an_env_files_id_tells_nothing_of_a_weak_value(secrets):
    def ids(files):
        return {secret.id for secret in secrets(files)}

    first = ids({".env": "DB_PASSWORD=hunter2"})
    assert ids({"assets/.env": "PORT=80\nDB_PASSWORD=hunter3"}) == first
    assert ids({".env": "DB_PASSWORD=hunter2\nMAIL_PASSWORD=hunter2"}) > first
    assert ids({".env": "DB_PASSWORD=hunter2", ".env.live": "DB_PASSWORD=hunter3"}) > first
    assert ids({"res/raw/app.env": "DB_PASSWORD=hunter2"}) == ids(
        {"res/A.env": "DB_PASSWORD=hunter2"}
    )


def test_a_huge_file_that_only_starts_as_text_is_left_alone(secrets):
    data = Member("data", b"", size=(300 << 20) + 20, stored=deflated_zeros(300, b"a" * 20))
    own = [
        Member("AndroidManifest.xml", binary_xml(manifest())),
        Member("classes.dex", build_dex()),
    ]
    text = Member("a.txt", f"{' ' * 100_000}{token()}".encode())
    assert [secret.found_in for secret in secrets(build_zip([*own, data, text]))] == [("a.txt",)]


def test_no_value_is_kept_even_in_an_error(write):
    files = in_code(token()) | {".env": "DB_PASSWORD=hunter2", "a.pem": pem(key_bytes(KEY))}
    crowded = {"b.txt": f"{token()} " * 50_001}
    whole, partial = (
        apkscan.read_app(write(build_apk(files=encoded(files | more)))) for more in ({}, crowded)
    )
    assert (len(whole.secrets), partial.status, partial.secrets) == (3, "partial", None)
    values = [token()[4:12], "hunter2", pem(key_bytes(KEY)).split("\n")[2][:8]]
    assert not any(value in repr([whole, partial]) for value in values)


@given(st.integers(0, 999), st.binary(max_size=300), st.binary(max_size=300))
def test_a_token_is_found_in_any_text(seed, before, after):
    value = token(seed).encode()
    assert list(tokens_in(b'%s"%s"%s' % (before, value, after))) == [("github-token", value)]


def test_a_token_in_the_version_name_is_withheld(read):
    app = read(build_apk(version_name=f"1.0-{token()}"))
    assert app.version_name == "(secret withheld)"
    assert read(build_apk(version_name="1.0.20260101.release-arm64")).version_name.endswith("64")
