"""Takes the credentials out of URLs."""

import re
from urllib.parse import unquote_to_bytes

from apkscan.reading.contents.anchors import ENCODED_URL
from apkscan.reading.contents.encodings import decoded_urls
from apkscan.reading.contents.tokens import WITHHELD, withheld

# A user alone may be a key, as in Sentry's addresses. A password may hold any odd character.
_USER = re.compile(
    r"""(?<=://)(?:[^\s"'<>/?#:]{0,256}:(?!\d+/)[^\s"'<>]{1,256}|[^\s"'<>/?#]{1,256})(?=@)"""
)
# A value that starts with a format's mark is filled in at run time.
_PARAMETER = re.compile(
    r"""([?&#;][\w.-]{0,40}
        (?:key|token|secret|password|passwd|pass|pwd|auth|sig|signature|credential|appid|hash)=)
    (?!\$?\{[^\s&#]{0,256}\}|%(?:\d\$)?[sd@](?!\w))[^\s&#;"'<>]+""",
    re.IGNORECASE | re.VERBOSE,
)
# A parameter's value, or a URL in base64.
_MAYBE_ENCODED = re.compile(rf"(?<==)[^\s&#]+|{ENCODED_URL.decode()}[\w+/=-]+")


def without_credentials(text: str) -> str:
    """Less each URL's user and password, the parameters that are named as keys, and any token."""
    return _MAYBE_ENCODED.sub(_unless_it_hides_any, _without_plain_ones(text))


def _without_plain_ones(text: str) -> str:
    text = _USER.sub(WITHHELD, _PARAMETER.sub(rf"\1{WITHHELD}", text) if "=" in text else text)
    return withheld(text.encode(errors="replace")).decode()


def _unless_it_hides_any(part: re.Match[str]) -> str:
    unquoted = unquote_to_bytes(part[0])
    plain = (decoded_urls(unquoted) + unquoted).decode(errors="replace")
    return WITHHELD if plain != part[0] and _without_plain_ones(plain) != plain else part[0]
