"""Keeps text from an app or a user as text."""

import os
import re

# Control characters, line and direction overrides, and what UTF-8 or XML can't carry.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """`text` with each character that a terminal would obey written as its escape."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def decoded(raw: bytes | bytearray) -> str:
    """UTF-8 bytes as printable text, with what is not UTF-8 escaped."""
    return printable(raw.decode(errors="backslashreplace"))


def shown_path(path: str) -> str:
    """A path as tables and reports hold it: bytes that are not UTF-8 become escapes."""
    return os.fsencode(path).decode(errors="backslashreplace")
