"""What lies among the entries: archives, native libraries, strings, URLs, keys and tokens."""

import bz2
import gzip
import lzma
from io import BytesIO
from pathlib import Path

import msgspec

from apkscan.reading.archive.region import Region
from apkscan.reading.contents import elf, env_files, hermes, keys, strings, tokens, urls
from apkscan.reading.contents.credentials import without_credentials
from apkscan.reading.contents.encodings import decoded_urls
from apkscan.reading.contents.file import File
from apkscan.reading.context import parsing
from apkscan.reading.limits import Budget
from apkscan.reading.reader import open_source
from apkscan.text import printable
from contents_factory import (
    bouncy_castle_store,
    build_tar,
    java_store,
    key_bytes,
    pem,
    private_key,
    resource_table,
    token,
)
from contents_factory import elf as build_elf
from dex_factory import build_dex
from factories import build_apk
from xml_factory import proto_resources
from zip_factory import Member, build_zip

DEX, KEY = build_dex(), key_bytes(private_key())
STRINGS = ["https://jo:pw@api.lantern.dev:8/a", "é", "http://[::2]/ ws://10.0.0.1.", token()]
STRINGS += ["10.1.2.3:80 aHR0cDovL2EuaW8=", "<!-- ws://a.io/(b)?key=1 -->\n// ws://b.io"]
HERMES = sorted((Path(__file__).parents[1] / "reading/contents/hermes").glob("*.hbc"))


def file_of(data):
    return File("fuzz", Region(BytesIO(data), 0, len(data), memoryview(data)), len(data))


def entry(data):
    """Whatever an entry holds, the app is read."""
    content = build_apk(
        files={"assets/a.js": data, "a.zip": build_zip([Member(".env", data, False)])}
    )
    with open_source(BytesIO(content), "fuzz", ("urls", "secrets", "payloads")) as (app, _):
        assert app.payloads is not None
        msgspec.json.encode(app)


def strings_target(take):
    def run(data):
        with parsing("fuzz"):
            list(take(data, Budget()))

    return run


def native(data):
    with parsing("fuzz"):
        elf.read_header(file_of(data), Budget())


def text(data):
    for address in urls.addresses_in(decoded_urls(data) + data, source="a.txt"):
        assert printable(shown := address.host + address.text) == shown
    without_credentials(data.decode(errors="replace"))
    list(tokens.tokens_in(data))
    list(keys.keys_in(data))
    list(env_files.secret_settings(".env", data, Budget()))


def key(data):
    keys.der_key(data)
    keys.is_key_store(data)


ARCHIVES = [
    build_zip([Member("a.png", DEX), Member("b", build_zip({"c": DEX}), False)], zip64=True),
    b"image" + build_zip({"classes.dex": DEX}),
    build_tar({"a" * 120: DEX, "b.txt": token().encode()})[:3584],
    gzip.compress(build_tar({"a": DEX}), mtime=0),
    bz2.compress(DEX, 1),
    lzma.compress(DEX, preset=0),
]
TARGETS = {
    "entry": (entry, ARCHIVES),
    "elf": (native, [build_elf(4096, 16384), build_elf(4096, headers_at=1100)]),
    "hermes": (strings_target(hermes.strings), [path.read_bytes() for path in HERMES]),
    "pool-strings": (
        strings_target(lambda data, *rest: strings.pool_strings(file_of(data), *rest)),
        [resource_table(STRINGS), resource_table(STRINGS, utf8=False)],
    ),
    "proto-strings": (
        strings_target(lambda data, *rest: strings.proto_strings(data, strings.PROTO_TABLE, *rest)),
        [proto_resources([*STRINGS, 7])],
    ),
    "text": (text, [" /* ".join(STRINGS).encode(), pem(KEY).encode(), b"A_KEY='a://b:c@d'\nB=1"]),
    "key": (key, [KEY, java_store(1, 1), bouncy_castle_store(1, 1)]),
}
