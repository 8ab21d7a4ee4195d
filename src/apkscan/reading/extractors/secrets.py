"""Private keys, key stores, `.env` files and tokens. No value leaves this module."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from apkscan.model.records import Secret
from apkscan.reading.contents import env_files, keys, texts, tokens
from apkscan.reading.contents.anchors import secret_places
from apkscan.reading.contents.encodings import decoded_urls, unescaped
from apkscan.reading.contents.file import File
from apkscan.reading.contents.strings import readings
from apkscan.reading.limits import Budget
from apkscan.reading.package import Package

#: A secret's kind, and what tells it from others of that kind. That must be too random to guess
#: from its digest, or else not secret.
Found = tuple[str, bytes]
_ID_DIGITS = 12


def secrets(package: Package) -> tuple[Secret, ...]:
    found_in = defaultdict[str, set[str]](set)
    for name, (kind, identity) in _search(package):
        found_in[f"{kind}:{hashlib.sha256(identity).hexdigest()[:_ID_DIGITS]}"].add(name)
    return tuple(
        Secret(key, key.partition(":")[0], tuple(sorted(found_in[key])))
        for key in sorted(found_in.keys() - _published())
    )


def _search(package: Package) -> Iterator[tuple[str, Found]]:
    for name, text, _ in texts.excerpts(package):
        # Most hold only URLs.
        if secret_places(text, Budget()):
            yield from ((name, ("private-key", key)) for key in keys.keys_in(text))
            yield from ((name, t) for t in tokens.tokens_in(decoded_urls(text) + unescaped(text)))
    budget = Budget()
    for file in package.once(texts.shipped_files):
        if file.start.startswith(keys.MAGICS) or env_files.is_env_file(file.name):
            with texts.unless_junk(file.name):
                yield from ((file.name, found) for found in _in_file(file, budget))


def _in_file(file: File, budget: Budget) -> Iterator[Found]:
    content = file.read(budget)
    if key := keys.der_key(content):
        yield "private-key", key
    elif keys.is_key_store(content):
        yield "key-store", bytes(content)
    for text in readings(content) if env_files.is_env_file(file.name) else ():
        settings = env_files.secret_settings(file.name, bytes(text), budget)
        yield from (("env-file", setting) for setting in settings)


@cache
def _published() -> frozenset[str]:
    lines = Path(keys.__file__).with_name("published_keys.txt").read_text("ascii").splitlines()
    return frozenset(line.split()[0] for line in lines if not line.startswith("#"))
