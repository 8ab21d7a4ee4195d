"""Reads the lists in which an app names its splits: an archive's, and a manifest's."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from apkscan.errors import PackageError
from apkscan.reading import limits
from apkscan.reading.archive.modules import Module
from apkscan.reading.archive.zip import Archive, Bytes
from apkscan.reading.context import Context, parsing, surviving

if TYPE_CHECKING:
    from apkscan.reading.manifest.protobuf import Schema

# Of bundletool's commands.proto.
_TABLE_OF_CONTENTS: "Schema" = {
    "Result": {"variants": (1, "*bytes"), "asset_packs": (3, "*bytes")},
    "Group": {"members": (2, "*bytes")},
    "Apk": {"path": (2, "bytes")},
}
# bundletool calls a type of split MODULE__KIND. Those of other kinds hold only resources.
_KINDS_WITH_CODE = {"abi": "the native code of", "module": "the feature module"}


class _XapkSplit(msgspec.Struct):
    file: str


class _XapkManifest(msgspec.Struct):
    split_apks: list[_XapkSplit] | None = None


def listed_splits(archive: Archive, context: Context) -> set[bytes]:
    listed = set[bytes]()
    for name, read in ((b"manifest.json", xapk_splits), (b"toc.pb", apks_splits)):
        if name in archive.names:
            entry = archive.entry(name)
            with surviving(context), parsing(entry.label):
                limits.LISTING_BYTES.check(entry.cost)
                listed |= read(archive.read(entry))
    return listed


def missing_code(modules: Sequence[Module]) -> Iterator[str]:
    """Each split that can hold code, is not there, and without which Android installs nothing."""

    def types(key: str) -> set[str]:
        stated = (module.manifest.tree.get(key) for module in modules if not module.folder)
        return {name.strip() for names in stated if names for name in str(names).split(",")}

    for name in sorted(types("requiredSplitTypes") - types("splitTypes")):
        module, _, kind = name.rpartition("__")
        if module and kind in _KINDS_WITH_CODE:
            yield f"it lacks a required split ({name}), with {_KINDS_WITH_CODE[kind]} {module}"


def xapk_splits(data: Bytes) -> set[bytes]:
    with suppress(msgspec.MsgspecError, ValueError, RecursionError):
        manifest = msgspec.json.decode(data.decode("utf-8-sig"), type=_XapkManifest)
        return {split.file.encode() for split in manifest.split_apks or ()}
    raise PackageError("its list of splits can't be read")


def apks_splits(data: Bytes) -> set[bytes]:
    parse, budget = _parser(), limits.Budget()

    def members(groups: Any) -> list[bytes]:
        budget.spend(limits.RECORDS, len(groups))
        return [member for group in groups for member in parse("Group", group).members]

    result = parse("Result", data)
    apks = members([*members(result.variants), *result.asset_packs])
    budget.spend(limits.RECORDS, len(apks))
    return {parse("Apk", apk).path for apk in apks} - {b""}


@cache
def _parser() -> Any:
    from apkscan.reading.manifest.protobuf import message_parser

    return message_parser(_TABLE_OF_CONTENTS)
