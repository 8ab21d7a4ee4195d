"""Scheme v1, and an app bundle's signature.

A signature block signs a signature file, which has digests of the manifest, which has digests
of the entries.
"""

import binascii
import hashlib
import re
from collections.abc import Callable, Collection, Set
from itertools import filterfalse
from typing import Any, NamedTuple

from apkscan.errors import LimitError, PackageError
from apkscan.reading.archive.zip import APK_MANIFEST, Archive, Entry
from apkscan.reading.limits import LONGEST_NAME, MIB, Budget, Limit
from apkscan.reading.package import Package
from apkscan.reading.signing.block import V2, V3
from apkscan.reading.signing.certificates import Certificate
from apkscan.reading.signing.jar_files import (
    BLOCK_BYTES,
    MANIFEST,
    JarFiles,
    jar_entry,
    read_file,
    refusing_damage,
)
from apkscan.reading.signing.jar_text import Attributes, JarText, attributes
from apkscan.reading.signing.old_devices import OldDevicesError
from apkscan.reading.signing.pkcs7 import UnknownAlgorithmError, verified_certificate
from apkscan.reading.signing.refusal import MOST_SIGNERS, RefusedError, naming
from apkscan.text import decoded

#: Counted beyond what the entries' stored size accounts for, so that a large app is not refused.
EXCESS_BYTES = Limit(512 * MIB, "bytes of signed entries beyond 20 times their stored size")
TEXT_BYTES = Limit(64 * MIB, "bytes of JAR manifests and signature files")
ALL_BLOCK_BYTES = Limit(4 * MIB, "bytes of JAR signature blocks")
_FOLDER, _IN_META_INF = re.compile(rb"/\0"), re.compile(rb"\0META-INF/")
_USUAL_RATIO = 20
_READ_WHOLE = 16 * MIB

_NewHash = Callable[..., Any]
_Hashes = dict[bytes, _NewHash]
#: Only the first of these that a section has is checked.
_APK_HASHES: _Hashes = {
    b"sha-512": hashlib.sha512,
    b"sha-384": hashlib.sha384,
    b"sha-256": hashlib.sha256,
    b"sha1": hashlib.sha1,
}
_BUNDLE_HASHES: _Hashes = _APK_HASHES | {b"sha-224": hashlib.sha224, b"sha-1": hashlib.sha1}
_OLD_HASHES: _Hashes = _APK_HASHES | {
    b"md5": hashlib.md5,
    b"sha": hashlib.sha1,
    b"sha-1": hashlib.sha1,
}
_FIRST_WITH_SHA2 = 18


class _JarSigner(NamedTuple):
    certificate: Certificate
    #: The entries that it vouches for.
    names: Set[bytes]


class JarVerifier:
    """Android's rules for an APK, or jarsigner's strict ones for a bundle."""

    def __init__(
        self,
        package: Package,
        archive: Archive,
        files: JarFiles,
        min_sdk: int,
        newer: Collection[str] = (),
    ) -> None:
        """`newer` has the schemes by which the whole file was verified already."""
        self._min_sdk, self._newer, self._own_budget = min_sdk, newer, Budget()
        self._archive, self._files, self._budget = archive, files, package.context
        self._is_bundle = package.is_bundle
        self._hashes = _BUNDLE_HASHES if package.is_bundle else _APK_HASHES
        self._inflated = package.held_code(archive)

    def verify(self) -> set[Certificate]:
        manifest = self._manifest()
        signers = [self._signer(*pair, manifest) for pair in self._files.pairs.items()]
        names = self._names_to_sign()
        signers = [signer for signer in signers if not signer.names.isdisjoint(names)]
        if not signers:
            raise RefusedError("no signature in it is for this META-INF/MANIFEST.MF")
        for covered in (manifest.sections.keys(), *(signer.names for signer in signers)):
            if not names <= covered:
                raise RefusedError(f"{_label(min(names - covered))} is not signed")
        # A newer signature proves that nothing was changed after it, and inflating every entry
        # is slow. The manifest alone shows a v1 signature left over from another version.
        self._check_entries(names & {APK_MANIFEST} if self._newer else names, manifest)
        return {signer.certificate for signer in signers}

    def _manifest(self) -> JarText:
        files = self._files
        if files.ambiguous:
            raise RefusedError("two of its signing files differ only in the case of their names")
        if len(files.pairs) > MOST_SIGNERS:
            raise RefusedError(f"it has {len(files.pairs)} signers")
        if MANIFEST not in files.names:
            raise RefusedError("META-INF/MANIFEST.MF is missing")
        with naming("META-INF/MANIFEST.MF: "):
            manifest = JarText(
                read_file(self._archive, files.names[MANIFEST], self._budget, TEXT_BYTES)
            )
        for name in sorted(filterfalse(self._archive.names.__contains__, manifest.sections)):
            # A plain JAR may describe a folder that has no entry.
            if not (self._is_bundle and name.endswith(b"/")):
                raise RefusedError(f"{_label(name)} was removed after signing")
        return manifest

    def _signer(self, block_name: bytes, file_name: bytes, manifest: JarText) -> _JarSigner:
        with naming(f"{_label(file_name)}: "):
            data = read_file(self._archive, file_name, self._budget, TEXT_BYTES)
        with naming(f"{_label(block_name)}: "):
            block = read_file(self._archive, block_name, self._own_budget, BLOCK_BYTES)
            self._budget.spend(ALL_BLOCK_BYTES, len(block))
            try:
                certificate = verified_certificate(block, data, self._min_sdk)
            except UnknownAlgorithmError as error:
                if self._is_bundle:
                    raise PackageError(f"{_label(block_name)}: {error}") from None
                raise
        with naming(f"{_label(file_name)}: "):
            signed = JarText(data)
        named = {n.strip() for n in signed.main.get(b"x-android-apk-signed", b"").split(b",")}
        for number, scheme in ((b"2", V2), (b"3", V3)):
            if number in named and scheme not in self._newer and not self._is_bundle:
                raise RefusedError(f"the {scheme} signature was stripped")
        return _JarSigner(certificate, self._vouched_for(signed, manifest))

    def _vouched_for(self, signed: JarText, manifest: JarText) -> Set[bytes]:
        """By one digest of the whole manifest or, failing that, by one for each section."""
        if b"signature-version" not in signed.main:
            return set()
        changed = RefusedError("META-INF/MANIFEST.MF was changed after signing")
        # Netscape's signtool wrote other names, and left the empty line out of a section.
        signtool = b"signtool" in signed.main.get(b"created-by", b"")
        main = self._matches(signed.main, b"-digest-manifest-main-attributes", manifest.main_bytes)
        if main is False and not signtool:
            raise changed
        whole = b"-digest" if signtool else b"-digest-manifest"
        if self._matches(signed.main, whole, manifest.data):
            return signed.sections.keys()
        # Android ignores such a signer, which may be left over from an earlier signing.
        if not signed.sections.keys() <= manifest.sections.keys():
            return set()
        for name, section in signed.sections.items():
            data = manifest.section_bytes[name]
            if signtool and data.endswith(b"\n\n"):
                data = data[:-1]
            if not self._matches(attributes(section), b"-digest", data):
                raise changed
        return signed.sections.keys()

    def _names_to_sign(self) -> set[bytes]:
        """Android leaves all of META-INF unchecked; jarsigner, only the signing files."""
        archive = self._archive
        names = archive.names.keys() - archive.matching(_FOLDER)
        if self._is_bundle:
            return names - {name for name in self._files.names.values() if name.count(b"/") == 1}
        return names.difference(archive.matching(_IN_META_INF))

    def _check_entries(self, names: set[bytes], manifest: JarText) -> None:
        archive = self._archive
        with refusing_damage():
            entries = [
                jar_entry(archive, name) for name in sorted(names, key=archive.names.__getitem__)
            ]
            archive.check_apart(entries)
        usual = _USUAL_RATIO * min(archive.region.size, sum(e.stored_size for e in entries))
        self._budget.spend(EXCESS_BYTES, max(0, sum(entry.size for entry in entries) - usual))
        for entry in entries:
            try:
                self._check_entry(entry, attributes(manifest.sections[entry.name]))
            except LimitError:
                raise
            except PackageError as error:
                raise RefusedError(f"{entry.label}: {error}") from None

    def _check_entry(self, entry: Entry, section: Attributes) -> None:
        if not (stated := self._stated(section, b"-digest")):
            raise RefusedError(f"{entry.label} is not signed")
        data = self._inflated.get(entry)
        if data is None and entry.cost <= _READ_WHOLE:
            data = self._archive.read(entry)
        for new_hash, expected in stated:
            digest = new_hash(data or b"")
            if data is None:
                for piece in self._archive.stream(entry):
                    digest.update(piece)
            if digest.digest() != expected:
                raise RefusedError(f"{entry.label} was changed after signing")

    def _matches(self, section: Attributes, suffix: bytes, data: bytes) -> bool | None:
        """None if the section has no such digest."""
        stated = self._stated(section, suffix)
        return all(new(data).digest() == expected for new, expected in stated) if stated else None

    def _stated(self, section: Attributes, suffix: bytes) -> list[tuple[_NewHash, bytes]]:
        """The digests in `section` that some device compares."""
        stated = _first_digest(section, suffix, self._hashes)
        if self._min_sdk >= _FIRST_WITH_SHA2:
            return stated
        # Older devices try the hashes that the section lists, or else SHA-1.
        listed = section.get(b"digest-algorithms", b"sha sha1").lower().split()
        old = _first_digest(
            section, suffix, {n: _OLD_HASHES[n] for n in listed if n in _OLD_HASHES}
        )
        if stated and not old and suffix == b"-digest":
            cause = "the digests in its v1 signature are not read, since they are not SHA-1"
            raise OldDevicesError(self._min_sdk, _FIRST_WITH_SHA2, cause)
        return old and [*{*old, *stated}]


def _first_digest(
    section: Attributes, suffix: bytes, known: _Hashes
) -> list[tuple[_NewHash, bytes]]:
    for name, new_hash in known.items():
        if (value := section.get(name + suffix)) is not None:
            try:
                return [(new_hash, binascii.a2b_base64(value))]
            except binascii.Error:
                return [(new_hash, b"")]
    return []


def _label(name: bytes) -> str:
    return decoded(name[:LONGEST_NAME])
