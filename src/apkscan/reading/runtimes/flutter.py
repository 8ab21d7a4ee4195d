"""Flutter: Dart's snapshot in a release build, and its kernel in a debug build."""

import re

from isal import igzip_lib

from apkscan.errors import PackageError
from apkscan.reading.archive.streaming import unpacked
from apkscan.reading.archive.zip import Bytes
from apkscan.reading.contents.anchors import excerpt, surroundings
from apkscan.reading.contents.file import first
from apkscan.reading.libraries.catalogue import catalogue
from apkscan.reading.limits import MIB, Budget, Limit
from apkscan.reading.runtimes.dart_strings import dart_strings
from apkscan.reading.runtimes.interface import Found, Reader, packaged

NOTICES_BYTES = Limit(32 * MIB, "bytes of Flutter's notices")
_KERNEL_MAGIC = b"\x90\xab\xcd\xef"
_LIBRARY = re.compile(
    rb"package:([a-z][a-z0-9_]{0,63})/(?:(main(?:_\w{1,32})?)|[\w/.]{1,200}?)\.dart"
)
# The names that a licence is for stand one to a line, after a rule and before an empty line.
_LICENSED = re.compile(rb"(?:\A|\n-{80}\n)((?:[^\n]{1,100}\n){1,1000}+)")
# They come with Flutter, and not from pub.
_OF_THE_SDK = {"flutter", "flutter_localizations", "flutter_test", "flutter_web_plugins"}


def snapshot(name: str, content: Bytes, budget: Budget) -> Found:
    yield from snapshot_strings(name, content, budget)
    yield from _packages(content)


def snapshot_strings(name: str, content: Bytes, budget: Budget) -> Found:
    """All that is taken from a deferred component, which has no `main.dart` to tell the app by."""
    if not content.startswith(b"\x7fELF"):
        raise PackageError("it is not an ELF file")
    yield excerpt(name, dart_strings(content, budget), budget)


def kernel(name: str, content: Bytes, budget: Budget) -> Found:
    """It holds the source files as they were written."""
    if not content.startswith(_KERNEL_MAGIC):
        raise PackageError("it is not a Dart kernel")
    yield excerpt(name, surroundings(content, budget), budget, is_source=True)
    yield from _packages(content)


def _packages(content: Bytes) -> Found:
    """The app's own is the one with a `main.dart`."""
    named, own = set[str](), set[str]()
    for match in _LIBRARY.finditer(content):
        name = match[1].decode()
        (own if match[2] and not catalogue().sdk_naming("pub", name) else named).add(name)
    for name in sorted(named - own - _OF_THE_SDK):
        yield from packaged("pub", name)


def notices(name: str, content: Bytes, budget: Budget) -> Found:
    """They outlast obfuscation, but name build tools too, so only catalogued SDKs are taken."""
    text = bytes(content)
    if name.endswith(".Z"):
        pieces = unpacked(iter([text]), igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP), MIB)
        text = first(pieces, NOTICES_BYTES.most + 1)
    budget.spend(NOTICES_BYTES, len(text))
    for names in _LICENSED.finditer(text):
        for package in names[1].decode("latin-1").split():
            if catalogue().sdk_naming("pub", package):
                yield from packaged("pub", package)


READER = Reader(
    "Flutter",
    (b"/libflutter.so\0", b"/libapp.so\0", b"/flutter_assets/AssetManifest."),
    {
        rb"libapp\.so": snapshot,
        rb"libapp\.so-\d+\.part\.so": snapshot_strings,
        rb"flutter_assets/kernel_blob\.bin": kernel,
    },
    {rb"flutter_assets/NOTICES(?:\.Z)?": notices},
)
