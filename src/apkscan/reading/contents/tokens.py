"""Finds the credentials whose formats tokens.toml describes."""

import binascii
import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec
from ahocorasick_rs import BytesAhoCorasick, MatchKind

from apkscan.reading.contents.placeholders import is_placeholder

# How far before its anchor a token may start.
_BEFORE = 128
# It stands alone, or after an escape in a string literal or a URL, or in the path of a bot's URL.
_ALONE = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=bot))"
WITHHELD = "(secret withheld)"


class Format(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    kind: str
    anchors: tuple[str, ...]
    pattern: str
    examples: tuple[str, ...] = ()
    claims: str | None = None


@cache
def formats() -> tuple[Format, ...]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return msgspec.convert(table["token"], tuple[Format, ...])


def tokens_in(text: bytes) -> Iterator[tuple[str, bytes]]:
    """The kind and value of each token."""
    return ((kind, match[1]) for kind, match in _matches(text))


def withheld(text: bytes) -> bytes:
    """With a stand-in for the random part of each token."""
    parts, end = [], 0
    for start, stop in sorted({match.span(2) for _, match in _matches(text)}):
        parts += [text[end:start], WITHHELD.encode()] if start >= end else []
        end = max(end, stop)
    return b"".join([*parts, text[end:]])


def _matches(text: bytes) -> Iterator[tuple[str, re.Match[bytes]]]:
    searcher, owners = _searcher()
    for index, at, _ in searcher.find_matches_as_indexes(text):
        known = owners[index]
        match = _covering(_compiled(known.pattern), text, at)
        if match and _is_real(known, match[2]):
            yield known.kind, match


@cache
def _searcher() -> tuple[BytesAhoCorasick, list[Format]]:
    owners = {anchor.encode(): known for known in formats() for anchor in known.anchors}
    return BytesAhoCorasick(list(owners), MatchKind.LeftmostFirst), list(owners.values())


def _covering(pattern: re.Pattern[bytes], text: bytes, at: int) -> re.Match[bytes] | None:
    start = at - _BEFORE
    while (match := pattern.match(text, start)) and match.end() <= at:
        start = match.end()
    return match if match and match.start(1) <= at else None


@cache
def _compiled(pattern: str) -> re.Pattern[bytes]:
    return re.compile(rf"(?s:.){{0,{_BEFORE}}}?{_ALONE}({pattern})(?![A-Za-z0-9])".encode())


def _is_real(known: Format, random_part: bytes) -> bool:
    if is_placeholder(random_part) or random_part.decode().startswith(known.examples):
        return False
    return known.claims is None or bool(re.match(known.claims.encode(), _claims(random_part)))


def _claims(token: bytes) -> bytes:
    """The middle part of a JSON Web Token."""
    encoded = token.split(b".")[1].translate(bytes.maketrans(b"-_", b"+/"))
    return binascii.a2b_base64(encoded[: len(encoded) // 4 * 4])


def without_secret(text: str) -> str:
    """For what every report shows, and a build script can paste anything into."""
    return WITHHELD if any(tokens_in(text.encode())) else text
