"""The frozen facts that reading a package gives."""

from enum import StrEnum
from typing import Literal, get_args

from msgspec import Struct

Status = Literal["ok", "partial", "error"]
STATUSES: tuple[Status, ...] = get_args(Status)


class Anomaly(StrEnum):
    """An oddity that Android lets pass. docs/packages.md explains each."""

    ZIP_ENCRYPTION_FLAG = "zip-encryption-flag"
    ZIP_UNKNOWN_METHOD = "zip-unknown-method"
    ZIP_HEADER_MISMATCH = "zip-header-mismatch"
    XML_WRONG_TYPE = "xml-wrong-type"
    XML_LONG_HEADER = "xml-long-header"
    XML_UNKNOWN_CHUNK = "xml-unknown-chunk"
    XML_ATTRIBUTE_LAYOUT = "xml-attribute-layout"
    XML_ATTRIBUTE_NAMES = "xml-attribute-names"
    XML_BAD_STRING = "xml-bad-string"
    UNRESOLVED_REFERENCE = "unresolved-reference"
    PACKED = "packed"


class Component(Struct, frozen=True, order=True):
    """An activity, alias, service, receiver or provider."""

    kind: str
    name: str
    exported: bool
    #: What a caller must hold, such as BIND_ACCESSIBILITY_SERVICE; empty if nothing.
    permission: str
    #: The actions for which it asks to run before other apps.
    priority_actions: tuple[str, ...]


class Signer(Struct, frozen=True):
    """A signing certificate as the package states it: read, not verified."""

    sha256: str
    subject: str
    schemes: tuple[str, ...]


class Caller(Struct, frozen=True, order=True):
    """A method that invokes an API."""

    class_name: str
    method: str
    #: The DEX short signature, which tells apart methods that R8 gave one name.
    shorty: str = ""


class Inspection(Struct, frozen=True):
    """What `classify` reads beyond the features."""

    signers: tuple[Signer, ...]
    #: Entries that hold code which Android does not load by itself.
    payloads: tuple[str, ...]
    #: Entries that could not be searched for such code within the limits.
    unopened: tuple[str, ...]
    callers: dict[str, tuple[Caller, ...]]
    strings: tuple[str, ...]


class App(Struct, frozen=True, kw_only=True):
    """One input. With status `error`, only the path, hash, size and cause are known."""

    path: str
    sha256: str | None = None
    size: int | None = None
    status: Status
    error: str | None = None
    package: str | None = None
    version_code: int | None = None
    version_name: str | None = None
    min_sdk: int | None = None
    target_sdk: int | None = None
    anomalies: tuple[str, ...] = ()
    permissions: tuple[str, ...] = ()
    intents: tuple[str, ...] = ()
    apis: tuple[str, ...] = ()
    components: tuple[Component, ...] = ()
    debuggable: bool = False
    inspection: Inspection | None = None
