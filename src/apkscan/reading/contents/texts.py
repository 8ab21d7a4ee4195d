"""Where a package keeps text, and the parts of it that hold an anchor."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from apkscan.errors import LimitError, PackageError
from apkscan.reading.archive.modules import MODULE_MANIFEST
from apkscan.reading.archive.zip import APK_MANIFEST
from apkscan.reading.contents import hermes, keys, strings
from apkscan.reading.contents.anchors import Excerpt, excerpt, terminated
from apkscan.reading.contents.file import TEXT_BYTES, File, entry_file, first
from apkscan.reading.contents.starts import BINARY_XML, is_text, is_wide
from apkscan.reading.contents.survey import survey
from apkscan.reading.context import parsing
from apkscan.reading.limits import MIB, Budget
from apkscan.reading.package import Package
from apkscan.reading.runtimes.search import runtime_code

#: Where a secret is found that is part of an entry's name.
ENTRY_NAMES = "(entry names)"
_PROTO_XML = re.compile(r"[^/]+/(?:res/(?!raw).*|manifest/AndroidManifest)\.xml")
_READ_ON_TRUST, _LARGEST_KEY_STORE, _SNIFFED = 64 << 10, 16 * MIB, 4096


def excerpts(package: Package) -> list[Excerpt]:
    """One search serves hosts, URLs and secrets, and so does its failure."""
    found = package.once(_searched)
    if isinstance(found, PackageError):
        raise found
    return found


def _searched(package: Package) -> list[Excerpt] | PackageError:
    try:
        return [found for found in _search(package, Budget()) if found.text]
    except PackageError as error:
        return error


def _search(package: Package, budget: Budget) -> Iterator[Excerpt]:
    done = set()
    for label, dex in package.dex_files():
        if label not in done:
            done.add(label)
            yield excerpt(label, strings.dex_strings(dex, budget), budget)
    for archive, label in package.archives.items():
        yield excerpt(label + ENTRY_NAMES, terminated(archive.listing, budget), budget)
    for found in (*package.once(runtime_code).excerpts, *_in_resources(package, budget)):
        done.add(found.found_in)
        yield found
    files = [f for f in package.once(shipped_files) if f.name not in done and not _is_der(f.start)]
    TEXT_BYTES.check(sum(file.cost for file in files))
    for file in files:
        with unless_junk(file.name):
            yield _in_file(file, package.is_bundle, budget)


def _in_resources(package: Package, budget: Budget) -> Iterator[Excerpt]:
    schemas = (
        {b"resources.pb": strings.PROTO_TABLE, MODULE_MANIFEST: strings.PROTO_XML}
        if package.is_bundle
        else {b"resources.arsc": None, APK_MANIFEST: None}
    )
    for module in package.modules:
        for name, schema in schemas.items():
            if module.folder + name in module.archive.names:
                with unless_junk(module.label + name.decode()):
                    file = entry_file(module.archive, module.folder + name, module.label)
                    found = (
                        strings.proto_strings(file.read(budget), schema, budget)
                        if schema
                        else strings.pool_strings(file, budget)
                    )
                    yield excerpt(file.name, found, budget)


def _in_file(file: File, in_bundle: bool, budget: Budget) -> Excerpt:
    if file.start.startswith(BINARY_XML):
        found = strings.pool_strings(file, budget)
    elif file.start.startswith(hermes.MAGIC):
        found = hermes.strings(file.read(budget), budget)
    elif in_bundle and _PROTO_XML.fullmatch(file.name):
        found = strings.proto_strings(file.read(budget), strings.PROTO_XML, budget)
    else:
        return strings.text_excerpt(file.name, file.read(budget), budget)
    return excerpt(file.name, found, budget)


def shipped_files(package: Package) -> list[File]:
    """The survey's files, but for a build's records and for data that only starts as text does."""
    shipped = (file for file in package.once(survey).files if not _is_record(file.name, package))
    budget = Budget()
    return [
        file for file in shipped if file.size <= _READ_ON_TRUST or _is_as_it_starts(file, budget)
    ]


@contextmanager
def unless_junk(name: str) -> Iterator[None]:
    """What is too damaged for apkscan to read, the app can't read either. A limit is no damage."""
    try:
        with parsing(name):
            yield
    except LimitError:
        raise
    except PackageError:
        pass


def _is_as_it_starts(file: File, budget: Budget) -> bool:
    """One encrypted file in six starts as text does, and a game's can be huge."""
    if file.start.startswith(hermes.MAGIC) or is_wide(file.start):
        return True
    if not is_text(file.start):
        return file.size <= _LARGEST_KEY_STORE
    with unless_junk(file.name):
        return 0 not in first(file.pieces(_SNIFFED, partial(budget.spend, TEXT_BYTES)), _SNIFFED)
    return False


def _is_der(start: bytes) -> bool:
    """A key, a certificate or a store of them."""
    return start.startswith(keys.MAGICS) and not (is_text(start) or is_wide(start))


def _is_record(name: str, package: Package) -> bool:
    """The digests of a JAR signature, and what an app bundle tells Google Play alone."""
    if name.endswith(("META-INF/MANIFEST.MF", ".SF")):
        return "META-INF/" in name
    return package.is_bundle and name.startswith("BUNDLE-METADATA/")
