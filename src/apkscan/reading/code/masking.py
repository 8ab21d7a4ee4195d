"""Says which string constants must not be shown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from apkscan.reading.contents import env_files, keys, texts, tokens
from apkscan.reading.contents.credentials import without_credentials
from apkscan.reading.contents.encodings import decoded_urls, unescaped
from apkscan.reading.contents.strings import readings
from apkscan.reading.limits import Budget
from apkscan.reading.package import Package

# A key's last line may be short.
_ENCODED = re.compile(
    r"[A-Za-z0-9+/=_-]{16}|\A(?=.*[A-Z\d+/=])(?:[A-Za-z0-9+/=]{4})+(?<![a-z]{4})\s*\Z"
)
# PEM breaks base64 at 64 characters, OpenSSH at 70 and MIME at 76. A digest in hex is none.
_KEY_LINE = re.compile(
    r"^\s*(?![0-9A-Fa-f]+\s*$)(?:[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6}){0,2})\s*$", re.MULTILINE
)
_VALUE = re.compile(rb"""[=:]\s*(?:"([^"]+)|'([^']+)|\w+://[^/:@]*:([^/@]+)@|(\S+))""")
_SHORTEST_INSIDE = 6


class Mask:
    STAND_IN = tokens.WITHHELD

    def __init__(self, env_values: Iterable[bytes] = ()) -> None:
        self._env_values = set(env_values)

    def is_secret(self, text: str) -> bool:
        raw = text.encode(errors="replace")
        return (
            raw in self._env_values
            or any(value in raw for value in self._env_values if len(value) >= _SHORTEST_INSIDE)
            or any(tokens.tokens_in(unescaped(raw)))
            or any(keys.keys_in(raw))
            or any(map(_has_credentials, (raw, decoded_urls(raw))))
        )

    def near_secret(self, literals: Sequence[str]) -> set[str]:
        """Of one method's constants, those that could be a secret's other half, or a key's line."""
        if any(_is_part_of_key(text) or self.is_secret(text) for text in literals):
            return {text for text in literals if _ENCODED.search(text)}
        return set()


def _has_credentials(raw: bytes) -> bool:
    text = raw.decode(errors="replace")
    return "://" in text and without_credentials(text) != text


def _is_part_of_key(text: str) -> bool:
    return any(anchor.decode() in text for anchor in keys.ANCHORS) or bool(_KEY_LINE.search(text))


def secret_env_values(package: Package) -> Iterator[bytes]:
    """Build plugins copy these into the code as constants."""
    budget = Budget()
    for file in texts.shipped_files(package):
        if env_files.is_env_file(file.name):
            with texts.unless_junk(file.name):
                for line in b"\n".join(readings(file.read(budget))).splitlines():
                    is_secret = any(env_files.secret_settings(file.name, line, budget))
                    if is_secret and (at := _VALUE.search(line)):
                        yield at[at.lastindex or 0]
