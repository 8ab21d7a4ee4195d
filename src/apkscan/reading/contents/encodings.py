"""Undoes the encodings that a URL or a token is commonly written in."""

import binascii
import re

from apkscan.reading.contents.anchors import ENCODED_URL

_BASE64_URL = re.compile(rb"%s[A-Za-z0-9+/_-]{7,1400}+" % ENCODED_URL)
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
# How JSON and URLs write the punctuation that tokens have in them.
_ESCAPES = {
    b"\\\\/": b"/",
    b"\\/": b"/",
    **{form % mark: bytes([mark]) for mark in b"/:+=" for form in (b"%%%X", b"%%%x")},
}


def decoded_urls(text: bytes) -> bytes:
    """The base64 in `text` that starts as a URL does, decoded, with a zero byte after each."""
    encoded = (found.translate(_URL_SAFE) for found in _BASE64_URL.findall(text))
    return b"".join(binascii.a2b_base64(e + b"==") + b"\0" for e in encoded if len(e) % 4 != 1)


def unescaped(text: bytes) -> bytes:
    for escape, mark in _ESCAPES.items():
        text = text.replace(escape, mark)
    return text
