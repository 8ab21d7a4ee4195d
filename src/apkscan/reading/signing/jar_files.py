"""Finds and reads the entries that make up a JAR signature."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from apkscan.errors import LimitError, PackageError
from apkscan.reading.archive.zip import DEFLATED, STORED, Archive, Entry
from apkscan.reading.limits import Budget, Limit
from apkscan.reading.signing.refusal import RefusedError

MANIFEST = b"META-INF/MANIFEST.MF"
BLOCK_BYTES = Limit(256 * 1024, "bytes of JAR signature blocks in one APK")

_SIGNING_FILE = re.compile(rb"\0META-INF/(?i:MANIFEST\.MF|[^\0]*\.(?:SF|RSA|DSA|EC))(?=\0)")


class JarFiles(NamedTuple):
    #: The name of each signing file, by that name in capitals, as Android looks them up.
    names: dict[bytes, bytes]
    #: Each signature block's name, with its signature file's. One without the other is ignored.
    pairs: dict[bytes, bytes]
    #: Whether two names differ only in case, so that Android might read either.
    ambiguous: bool


def jar_files(archive: Archive) -> JarFiles:
    found = list(archive.matching(_SIGNING_FILE))
    names = {name.upper(): name for name in found}
    pairs = {}
    for upper, name in names.items():
        stem, _, extension = upper.rpartition(b".")
        if extension not in (b"MF", b"SF") and stem + b".SF" in names:
            pairs[name] = names[stem + b".SF"]
    return JarFiles(names, pairs, len(names) < len(found))


def read_file(archive: Archive, name: bytes, budget: Budget, limit: Limit) -> bytes:
    entry = jar_entry(archive, name)
    budget.spend(limit, entry.cost)
    with refusing_damage():
        return bytes(archive.read(entry))


def jar_entry(archive: Archive, name: bytes) -> Entry:
    """Unlike the rest of Android, its verifier takes an unknown method as deflated."""
    entry = archive.entry(name)
    return entry if entry.method in (STORED, DEFLATED) else entry._replace(method=DEFLATED)


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Android refuses a file with a signed entry that it can't read."""
    try:
        yield
    except LimitError:
        raise
    except PackageError as error:
        raise RefusedError(str(error)) from None
