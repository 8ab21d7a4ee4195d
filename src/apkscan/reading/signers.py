"""Reads the signing certificates of schemes v1, v2 and v3. Nothing is verified."""

import hashlib
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from apkscan.reading import limits
from apkscan.reading.app import Signer
from apkscan.reading.archive import Archive
from apkscan.reading.limits import Budget
from apkscan.text import printable

_V1_BLOCK = re.compile(rb"META-INF/[^/]+\.(RSA|DSA|EC)")
_BLOCK_MAGIC = b"APK Sig Block 42"
_BLOCK_FOOTER = struct.Struct("<Q16s")
_SCHEMES = {0x7109871A: "v2", 0xF05368C0: "v3", 0x1B93AD61: "v31"}


def read_signers(archive: Archive) -> tuple[Signer, ...]:
    """A signature that can't be read gives no signer, which a baseline shows as a change."""
    schemes = defaultdict[bytes, list[str]](list)
    for read in (_v1_certificates, _block_certificates):
        # androguard and asn1crypto raise many kinds of error on damaged input.
        with suppress(Exception):
            for scheme, certificate in read(archive):
                schemes[certificate].append(scheme)
    return tuple(
        Signer(hashlib.sha256(der).hexdigest(), _subject(der), tuple(dict.fromkeys(found_in)))
        for der, found_in in schemes.items()
    )


def _v1_certificates(archive: Archive) -> Iterator[tuple[str, bytes]]:
    budget = Budget()
    for entry in map(archive.entry, filter(_V1_BLOCK.fullmatch, archive.names)):
        from asn1crypto import cms

        budget.spend(limits.SIGNATURE_BYTES, entry.cost)
        signed = cms.ContentInfo.load(bytes(archive.read(entry)))["content"]
        # The block may hold any certificates, so take the one that its signer names.
        serial = signed["signer_infos"][0]["sid"].chosen["serial_number"].native
        for choice in signed["certificates"]:
            if choice.chosen.serial_number == serial:
                yield "v1", choice.chosen.dump()
                break


def _block_certificates(archive: Archive) -> Iterator[tuple[str, bytes]]:
    footer_offset = archive.directory_offset - _BLOCK_FOOTER.size
    size, magic = _BLOCK_FOOTER.unpack(archive.region.read(footer_offset, _BLOCK_FOOTER.size))
    if magic != _BLOCK_MAGIC:
        return
    limits.SIGNATURE_BYTES.check(size)
    pairs = archive.region.read(archive.directory_offset - size, size - _BLOCK_FOOTER.size)
    at, seen = 0, set()
    while at < len(pairs):
        length, key = struct.unpack_from("<QI", pairs, at)
        if (scheme := _SCHEMES.get(key)) and scheme not in seen:
            seen.add(scheme)
            reader = _androguard_reader(pairs[at : at + 8 + length])
            for certificate in getattr(reader, f"get_certificates_der_{scheme}")():
                yield scheme[:2], certificate
        at += 8 + length


def _androguard_reader(pair: bytes) -> Any:
    """androguard, given an empty ZIP file with this one signature.

    Given the package, it would hold it all in memory and read it with another ZIP reader.
    """
    from androguard.core.apk import APK
    from loguru import logger

    logger.disable("androguard")
    size = len(pair) + _BLOCK_FOOTER.size
    block = struct.pack("<Q", size) + pair + _BLOCK_FOOTER.pack(size, _BLOCK_MAGIC)
    local = struct.pack("<4s22xHH", b"PK\3\4", 1, 0) + b"x"
    central = struct.pack("<4s24xH16x", b"PK\1\2", 1) + b"x"
    end = struct.pack("<4s4xHHII2x", b"PK\5\6", 1, 1, len(central), len(local + block))
    return APK(local + block + central + end, raw=True, skip_analysis=True)


def _subject(certificate: bytes) -> str:
    from asn1crypto import x509

    with suppress(Exception):
        subject = x509.Certificate.load(certificate).subject.human_friendly
        return printable(subject[: limits.LONGEST_NAME])
    return "(unreadable)"
