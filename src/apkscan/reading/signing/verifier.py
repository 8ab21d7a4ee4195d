"""Verifies one APK or app bundle. Each scheme's code is imported when a file needs it."""

import struct
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from apkscan.android.permissions import DEVELOPMENT_SDK
from apkscan.errors import PackageError
from apkscan.model.records import Signer
from apkscan.reading.archive.modules import Module
from apkscan.reading.archive.zip import Archive
from apkscan.reading.limits import Budget
from apkscan.reading.manifest.declarations import Manifest
from apkscan.reading.package import Package
from apkscan.reading.signing.block import V2, Block, signing_block
from apkscan.reading.signing.jar_files import BLOCK_BYTES, JarFiles, jar_files, read_file
from apkscan.reading.signing.old_devices import (
    FIRST_WITH_V2,
    FIRST_WITH_V3,
    OTHER_KEYS,
    OldDevicesError,
    read_only_below,
)
from apkscan.reading.signing.refusal import MOST_SIGNERS, RefusedError

if TYPE_CHECKING:
    from apkscan.reading.signing.certificates import Certificate

V1 = "v1"
_FIRST_TARGET_NEEDING_V2 = 30
_FIRST_WITH_SPLITS = 21
_END_RECORD = struct.Struct("<20xH")


def apk_signers(package: Package, module: Module) -> tuple[Signer, ...]:
    """The verified signers; none if it is unsigned. Raises `RefusedError` if it is invalid."""
    archive = module.archive
    block, files = signing_block(archive, package.context), jar_files(archive)
    if not (block.schemes or files.pairs):
        if block.damaged:
            raise RefusedError("its APK Signing Block is damaged")
        return ()
    (comment,) = _END_RECORD.unpack(archive.region.read(archive.end_offset, _END_RECORD.size))
    if archive.end_offset + _END_RECORD.size + comment != archive.region.size:
        raise RefusedError("the file does not end where its ZIP end record says")
    min_sdk = _min_sdk(package, module.manifest)
    if not block.schemes:
        signers = _jar_signers(package, archive, files, min_sdk)
        # A split is installed by its base's SDK levels.
        app = module.manifest if module.manifest.split is None else package.manifest
        if (target_sdk := app.target_sdk or 1) >= _FIRST_TARGET_NEEDING_V2:
            raise RefusedError(f"target SDK {target_sdk} needs a v2 or v3 signature, and it has v1")
        return signers

    from apkscan.reading.signing.schemes import verify_block

    lineages, first_keys = verify_block(archive, block, min_sdk)
    level = FIRST_WITH_V2 if V2 in block.schemes else FIRST_WITH_V3
    if min_sdk < level:
        if not files.pairs:
            raise _lacks_older_schemes(min_sdk, level)

        from apkscan.reading.signing.jar import JarVerifier

        with read_only_below(level, min_sdk, V1):
            if JarVerifier(package, archive, files, min_sdk, block.schemes).verify() != first_keys:
                raise RefusedError(OTHER_KEYS)
    jar_blocks = _jar_blocks(archive, files)
    signers = tuple(
        _signer(certificate, _schemes_with(certificate.encoded, block, jar_blocks), lineage)
        for certificate, lineage in lineages.items()
    )
    return tuple(sorted(signers))


def bundle_signers(package: Package) -> tuple[Signer, ...]:
    archive = package.modules[0].archive
    files = jar_files(archive)
    return _jar_signers(package, archive, files, DEVELOPMENT_SDK) if files.pairs else ()


def _min_sdk(package: Package, own: Manifest) -> int:
    """The oldest Android that would be asked to install this APK."""
    if own.split is None:
        # A preview's code name is no number, and only that preview installs the app.
        is_stated = any(sdk.get("minSdkVersion") for sdk in own.tree.tagged("uses-sdk")[-1:])
        return DEVELOPMENT_SDK if own.min_sdk is None and is_stated else own.min_sdk or 1
    return max(_FIRST_WITH_SPLITS, own.min_sdk or 1, package.once(_min_sdk_of_base))


def _min_sdk_of_base(package: Package) -> int:
    """The highest among its variants, since a split does not say which one it is for."""
    bases = [module.manifest for module in package.modules if module.manifest.split is None]
    return max((_min_sdk(package, base) for base in bases), default=DEVELOPMENT_SDK)


def _lacks_older_schemes(min_sdk: int, level: int) -> OldDevicesError:
    lacking = [V1] * (min_sdk < FIRST_WITH_V2) + [V2] * (level > FIRST_WITH_V2)
    cause = f"it counts as unsigned, since it has no {' or '.join(lacking)} signature"
    return OldDevicesError(min_sdk, level, cause, f"sign it with {' and '.join(lacking)} too")


def _jar_signers(
    package: Package, archive: Archive, files: JarFiles, min_sdk: int
) -> tuple[Signer, ...]:
    from apkscan.reading.signing.jar import JarVerifier

    certificates = JarVerifier(package, archive, files, min_sdk).verify()
    return tuple(sorted(_signer(certificate, (V1,), ()) for certificate in certificates))


def _signer(
    certificate: "Certificate", schemes: tuple[str, ...], lineage: tuple[str, ...]
) -> Signer:
    from apkscan.reading.signing.certificates import signer_of

    return signer_of(certificate, schemes, lineage)


def _jar_blocks(archive: Archive, files: JarFiles) -> list[bytes]:
    """Only to list `schemes`. Their faults count elsewhere, if any device reads them."""
    blocks, budget = [], Budget()
    for name in islice(files.pairs, MOST_SIGNERS):
        with suppress(PackageError, RefusedError):
            blocks.append(read_file(archive, name, budget, BLOCK_BYTES))
    return blocks


def _schemes_with(certificate: bytes, block: Block, jar_blocks: list[bytes]) -> tuple[str, ...]:
    holders = {V1: b"".join(jar_blocks)} | block.schemes
    return tuple(name for name in sorted(holders) if certificate in holders[name])
