"""The frozen facts that reading a package gives. Each kind of fact is declared here, once."""

from enum import StrEnum
from typing import Annotated, Literal, get_args

from msgspec import Struct

from apkscan.model.code import Match, OpaqueAsset
from apkscan.model.declaration import Check, Declared
from apkscan.model.records import (
    Component,
    DefinedPermission,
    Host,
    Library,
    NamedApp,
    NativeLibrary,
    Part,
    Payload,
    Runtime,
    Secret,
    SharedFolder,
    Signer,
    Url,
)

Status = Literal["ok", "partial", "error"]
STATUSES: tuple[Status, ...] = get_args(Status)
Signature = Literal["verified", "invalid", "unsigned"]
#: `unmapped`: many classes are renamed, and no mapping says what they were.
Obfuscation = Literal["none", "mapped", "unmapped"]
Names = tuple[str, ...] | None
DOTTED = r"[\w$*-]+(\.[\w$*-]+)+|[\w$.*-]*\*[\w$.*-]*", "a full, dotted name"
#: What stands in for a library's id where code is no library's, with the name that reports show.
OWN_CODE, RENAMED_CODE, UNTRACED_CODE = "(app)", "(obfuscated)", "(untraced)"
NOT_LIBRARIES = {
    OWN_CODE: "the app's own code",
    RENAMED_CODE: "obfuscated code",
    UNTRACED_CODE: "code that could not be traced",
}
_NEW_PERMISSION = Check("new-permission", "medium", "New permission")


class Anomaly(StrEnum):
    """An oddity that Android lets pass. docs/packages.md explains each."""

    ZIP_ENCRYPTION_FLAG = "zip-encryption-flag"
    ZIP_UNKNOWN_METHOD = "zip-unknown-method"
    ZIP_HEADER_MISMATCH = "zip-header-mismatch"
    ZIP_TWO_DIRECTORIES = "zip-two-directories"
    XML_WRONG_TYPE = "xml-wrong-type"
    XML_LONG_HEADER = "xml-long-header"
    XML_UNKNOWN_CHUNK = "xml-unknown-chunk"
    XML_ATTRIBUTE_LAYOUT = "xml-attribute-layout"
    XML_ATTRIBUTE_NAMES = "xml-attribute-names"
    XML_BAD_STRING = "xml-bad-string"
    XML_NESTED_ELEMENT = "xml-nested-element"
    UNRESOLVED_REFERENCE = "unresolved-reference"
    PACKED = "packed"


#: No build tool writes these, so a file that has one was made to mislead its readers.
TAMPERING = frozenset(str(anomaly) for anomaly in Anomaly if anomaly.startswith(("zip-", "xml-")))


# fmt: off
class Contents(Struct, frozen=True, kw_only=True):
    """The facts that a report shows too. None means that a kind was not looked for."""

    libraries: Annotated[tuple[Library, ...] | None, Declared(
        "library", "libraries", check=Check("new-library", "medium", "New library"),
        for_models=True, form=(r"[^\s,;]+", "one library's id"),
    )] = None
    hosts: Annotated[tuple[Host, ...] | None, Declared(
        "host", "hosts", check=Check("new-host", "low", "New host"), for_models=True,
        form=(r"[a-z0-9_*-]+(\.[a-z0-9_*-]+)+|[a-z0-9_.*-]*\*[a-z0-9_.*-]*", "a bare host name"),
    )] = None
    native_libraries: Annotated[tuple[NativeLibrary, ...] | None, Declared(
        "native", "native", "native library",
        Check("new-native-library", "medium", "New native library"),
        for_models=True, form=(r"[^/]*(\.so|\*)", "a file name that ends in .so"),
    )] = None
    signers: Annotated[tuple[Signer, ...] | None, Declared(
        "signer", "signatures", for_models=True,
        check=Check("new-signer", "medium", "New or validly rotated signer"),
        form=(r"[0-9a-f]{64}", "a certificate's SHA-256, in 64 hex digits"),
    )] = None
    signature: Annotated[Signature | None, Declared("signature", "signatures")] = None
    #: Why the signature is `invalid`.
    signature_problem: str | None = None
    components: Annotated[tuple[Component, ...] | None, Declared(
        "component", "components",
        check=Check("new-component", "low", "New service, receiver or provider"),
        for_models=True, form=DOTTED,
    )] = None
    defined_permissions: Annotated[tuple[DefinedPermission, ...] | None, Declared(
        "defines", "components", "defined permission", form=DOTTED,
    )] = None
    #: Each as `NAME:LEVEL`, for a permission that is requested only up to that API level.
    permission_caps: Annotated[Names, Declared("capped", "features", "permission cap")] = None
    settings: Annotated[Names, Declared(
        "setting", "settings", check=Check("new-setting", "low", "New setting"), for_models=True,
    )] = None
    secrets: Annotated[tuple[Secret, ...] | None, Declared("secret", "secrets")] = None
    payloads: Annotated[tuple[Payload, ...] | None, Declared("payload", "payloads")] = None
    opaque_assets: Annotated[tuple[OpaqueAsset, ...] | None, Declared(
        "opaque", "assets", "opaque asset",
    )] = None
    obfuscation: Annotated[Obfuscation | None, Declared("obfuscation", "libraries")] = None
    urls: Annotated[tuple[Url, ...] | None, Declared(
        "url", "hosts", "URL", shown="inspect", compared=False,
    )] = None
    runtimes: Annotated[tuple[Runtime, ...] | None, Declared("runtime", "runtimes")] = None
    named_apps: Annotated[tuple[NamedApp, ...] | None, Declared(
        "names-app", "named_apps", "named app", form=DOTTED, shown="inspect", compared=False,
    )] = None
    #: The name that users see; empty if it has none.
    app_label: Annotated[str | None, Declared("label", "identity")] = None
    #: Each as `scheme://host`.
    deep_links: Annotated[Names, Declared(
        "link", "exposure", "deep link", Check("new-deep-link", "low", "New deep link"),
    )] = None
    #: `Attribute`s of the manifest that decide who can reach the app.
    exposure: Annotated[Names, Declared(
        "exposure", "exposure", "manifest entry",
        Check("changed-exposure", "low", "The manifest changed how the app is reached"),
        shown="page",
    )] = None
    #: `Attribute`s that say what the app trusts for each domain.
    network: Annotated[Names, Declared(
        "network", "settings", "network rule",
        Check("changed-network", "low", "The network rules changed"), shown="page",
    )] = None
    shared_folders: Annotated[tuple[SharedFolder, ...] | None, Declared(
        "shares", "shared_folders", "shared folder",
        Check("new-shared-folder", "low", "New folder in a FileProvider"), shown="page",
    )] = None
    required_features: Annotated[Names, Declared(
        "requires", "delivery", "required feature",
        Check("new-required-feature", "low", "Newly required of devices"), shown="page",
    )] = None
    service_types: Annotated[Names, Declared(
        "service-type", "delivery", "foreground service type",
        Check("new-service-type", "low", "New type of foreground service"), shown="page",
    )] = None
    abis: Annotated[Names, Declared("abi", "delivery", "ABI", shown="page")] = None
    #: Of the Play Billing Library, as the manifest tells Google Play; empty if it does not.
    billing_version: Annotated[str | None, Declared("billing", "delivery", shown="page")] = None
    parts: Annotated[tuple[Part, ...] | None, Declared(
        "part", "delivery", shown="page", compared=False,
    )] = None
# fmt: on


class Build(Contents, frozen=True, kw_only=True):
    """What an `App` and its result share. With status `error`, only the file's facts are known."""

    path: str
    sha256: str | None = None
    status: Status
    error: str | None = None
    package: str | None = None
    version_code: int | None = None
    version_name: str | None = None
    min_sdk: int | None = None
    target_sdk: int | None = None
    anomalies: tuple[str, ...] = ()

    def library_name(self, library: str) -> str:
        """The name to show for the `library` of a source, change or violation."""
        names = (found.name for found in self.libraries or () if found.id == library)
        return NOT_LIBRARIES.get(library) or next(names, library)


class App(Build, frozen=True, kw_only=True):
    """One input."""

    size: int | None = None
    permissions: Annotated[
        Names, Declared("permission", "features", check=_NEW_PERMISSION, for_models=True)
    ] = ()
    intents: Annotated[Names, Declared("intent", "features", for_models=True)] = ()
    apis: Annotated[Names, Declared("api", "features", "API", for_models=True)] = ()
    #: What Android grants besides, for a low target SDK.
    implied_permissions: Annotated[Names, Declared("permission", "features")] = None
    #: The watched APIs that the code names through a subclass of their class.
    inherited_apis: Annotated[Names, Declared("api", "watched")] = None
    #: The watched strings that the code holds.
    strings: Annotated[Names, Declared("string", "watched")] = None
    #: The watched checks that hold in the code.
    matches: Annotated[tuple[Match, ...] | None, Declared("code", "code", "match")] = None
    #: The watch list that those three were read with.
    watched: tuple[str, ...] = ()

    def __repr__(self) -> str:
        fields = self.__struct_fields__
        return short_repr(self, *sorted(fields, key=lambda f: isinstance(getattr(self, f), tuple)))


def short_repr(record: Struct, *names: str) -> str:
    """Lists are counted, so that a notebook shows one line."""
    values = ((name, getattr(record, name)) for name in names)
    shown = (
        f"{name}=<{len(value):,}>" if isinstance(value, tuple) else f"{name}={value!r}"
        for name, value in values
        if value not in (None, ())
    )
    return f"{type(record).__name__}({', '.join(shown)})"
