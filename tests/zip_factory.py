"""Writes ZIP files in memory, with every field open to a lie."""

import struct
import zlib
from dataclasses import dataclass

SEE_ZIP64 = 0xFFFFFFFF


@dataclass
class Member:
    """An entry. Fields left at None tell the truth."""

    name: str | bytes
    data: bytes
    deflate: bool = True
    method: int | None = None
    local_method: int | None = None
    flags: int = 0
    crc: int | None = None
    size: int | None = None
    compressed_size: int | None = None
    local_sizes: tuple[int, int] | None = None
    extra: bytes = b""
    local_extra: bytes = b""
    #: The bytes to store, in place of `data` or its deflated form.
    stored: bytes | None = None


def pick(lie, truth):
    return truth if lie is None else lie


def build_zip(members, *, comment=b"", disk=0, zip64=False, descriptors=False, count=None):
    """`members` is a list of `Member`, or a dict from name to content."""
    if isinstance(members, dict):
        members = [Member(name, data) for name, data in members.items()]
    body, directory = bytearray(), bytearray()
    for member in members:
        name = member.name.encode() if isinstance(member.name, str) else member.name
        stored = member.stored
        if stored is None:
            stored = zlib.compress(member.data, 1, wbits=-15) if member.deflate else member.data
        method = pick(member.method, 8 if member.deflate else 0)
        crc = pick(member.crc, zlib.crc32(member.data))
        sizes = (pick(member.compressed_size, len(stored)), pick(member.size, len(member.data)))
        flags, offset, extra = member.flags | (8 if descriptors else 0), len(body), member.extra
        local = (0, 0, 0) if descriptors else (crc, *pick(member.local_sizes, sizes))
        local_method = pick(member.local_method, method)
        lengths = (len(name), len(member.local_extra))
        body += struct.pack("<4sHHH4xIIIHH", b"PK\3\4", 20, flags, local_method, *local, *lengths)
        body += name + member.local_extra + stored
        if descriptors:
            body += struct.pack("<4sIII", b"PK\7\x08", crc, *sizes)
        if zip64:
            extra = struct.pack("<HHQQQ", 1, 24, sizes[1], sizes[0], offset) + extra
            sizes, offset = (SEE_ZIP64, SEE_ZIP64), SEE_ZIP64
        fields = (20, 20, flags, method, crc, *sizes, len(name), len(extra), offset)
        directory += struct.pack("<4sHHHH4xIIIHH10xI", b"PK\1\2", *fields) + name + extra
    count = pick(count, len(members))
    end, place = b"", (count, count, len(directory), len(body))
    if zip64:
        end = struct.pack("<4sQHH8xQQQQ", b"PK\6\6", 44, 45, 45, *place)
        end += struct.pack("<4s4xQI", b"PK\6\7", len(body) + len(directory), 1)
        place = (0xFFFF, 0xFFFF, SEE_ZIP64, SEE_ZIP64)
    end += struct.pack("<4sHHHHIIH", b"PK\5\6", disk, disk, *place, len(comment))
    return bytes(body + directory + end + comment)


def deflated_zeros(mebibytes, start=b""):
    """A deflate stream of `start` and that many MiB of zeros, made without holding them."""

    def block(data):
        compressor = zlib.compressobj(9, wbits=-15)
        return compressor.compress(data) + compressor.flush(zlib.Z_FULL_FLUSH)

    return block(start) + block(bytes(1 << 20)) * mebibytes + b"\3\0"
