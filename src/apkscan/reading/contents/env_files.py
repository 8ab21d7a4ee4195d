"""Tells which settings of a `.env` file are secret."""

import re
from collections.abc import Iterator

from apkscan.reading.archive.zip import Bytes
from apkscan.reading.contents.placeholders import says_placeholder
from apkscan.reading.limits import MIB, Budget, Limit

ENV_BYTES = Limit(4 * MIB, "bytes of .env files")
# aapt drops a name that starts with a dot, so libraries for Android read `env` or `dotenv`.
_NAME = re.compile(r"(?:^|/|: )(?:\.?env|dotenv|\.env[._-][\w.-]+|[^/]+\.env)$", re.IGNORECASE)
_TEMPLATE = re.compile(r"(?:example|sample|template|dist)(?:\.env)?$", re.IGNORECASE)
_RESOURCE = re.compile(r"(?:^|/|: )res/")
_FOLDERS = re.compile(r"^.*(?:/|: )")
_SETTING = re.compile(
    rb"""(?:^|\A\xef\xbb\xbf)[ \t]*+(?:export[ \t]++)?([\w.-]++)[ \t]*+[=:][ \t]*+"""
    rb"""(?:"([^"\n]*+)|'([^'\n]*+)|(\S*+))""",
    re.MULTILINE,
)
_SECRET_NAME = re.compile(
    rb"(?:SECRET|PASSWORD|PASSWD|PASSPHRASE|TOKEN|KEY|CREDENTIAL|(?<![A-Z])(?:PASS|PWD|SALT))"
    rb"S?(?![A-Z])"
)
# Names that say that the value is public, or that it tells about a secret and is not one.
_PUBLIC_NAME = re.compile(
    rb"PUBLIC|PUBLISHABLE|(?<![A-Z])ANON(?![A-Z])|(?:SITE|CLIENT)_?KEY"
    rb"|CLIENT_TOKEN|[._-](?:ALIAS|ENDPOINT|EXPIR\w{0,8}|FILE|HEADER|ID|LENGTH|LIFETIME|NAME|PATH"
    rb"|PREFIX|REGEX|ROUNDS|ROUTE|SIZE|TIMEOUT|TTL|TYPE|URI|URL)$"
)
# These name a slot in the app's own storage, unless the value is too long to be a name.
_SLOT_NAME, _LONGEST_SLOT = re.compile(rb"(?:CACHE|STORAGE|PREFS?)_?KEY"), 42
# Keys that are public by design, references to other settings, addresses, and switches.
_PUBLIC_VALUE = re.compile(
    rb"AIza|pk[_.]|sb_publishable_|phc_|goog_|appl_|rzp_|\$\{|\{\{|\w{1,20}://"
    rb"|(?:\$[A-Z_]+|<.*>|#|\d{1,3}|(?i:true|false|yes|no|on|off|null|none|undefined))$"
)
_URL_PASSWORD = re.compile(rb"[\w+]{1,20}://[^/:@]*+:([^/@]++)@")


def is_env_file(name: str) -> bool:
    return "env" in name.lower() and bool(_NAME.search(name)) and not _TEMPLATE.search(name)


def secret_settings(path: str, content: Bytes, budget: Budget) -> Iterator[bytes]:
    """What names each setting that holds a credential. Its value may be weak, so is no part."""
    # Shrinking renames resources.
    file = "" if _RESOURCE.search(path) else _FOLDERS.sub("", path)
    budget.spend(ENV_BYTES, len(content))
    for match in _SETTING.finditer(bytes(content)):
        name, value = match[1].upper(), match[2] or match[3] or match[4] or b""
        if in_url := _URL_PASSWORD.match(value):
            value = in_url[1]
        elif not _is_named_as_secret(name, value):
            continue
        if value and not _PUBLIC_VALUE.match(value) and not says_placeholder(value):
            yield file.encode() + b" " + name


def _is_named_as_secret(name: bytes, value: bytes) -> bool:
    is_slot = len(value) <= _LONGEST_SLOT and _SLOT_NAME.search(name)
    return bool(_SECRET_NAME.search(name)) and not (is_slot or _PUBLIC_NAME.search(name))
