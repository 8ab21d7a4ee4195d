"""Compressed files, and archives that hide behind another file."""

import bz2
import lzma
import struct
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from isal import igzip_lib

from apkscan.errors import PackageError
from apkscan.reading.archive.region import Region
from apkscan.reading.archive.streaming import Decompressor, unpacked
from apkscan.reading.limits import MIB

#: A ZIP file's last record, as the size and offset of its directory.
END_RECORD = struct.Struct("<12xII2x")
#: 7-Zip, RAR, Zstandard and LZ4, which apkscan has no reader for.
CLOSED_MAGICS = (b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07", b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18")
_SUFFIXES = (".gz", ".bz2", ".xz", ".lzma", ".z", ".zlib")
# The usual properties of LZMA, and the size of its dictionary.
_LZMA_MAGICS = tuple(b"]" + (1 << bits).to_bytes(4, "little") for bits in range(12, 32))


class Compression(NamedTuple):
    magics: tuple[bytes, ...]
    decompressor: Callable[[], Decompressor]
    #: How many bytes it may work through before it gives the first.
    cost: int = 4 << 10
    #: Whether its magic is so short that other data starts so by chance.
    is_unsure: bool = False

    def unpack(self, pieces: Iterator[bytes], step: int) -> Iterator[bytes]:
        decompressor = self.decompressor()
        yield from unpacked(pieces, decompressor, step)
        if (decompressor.unused_data + next(pieces, b"")).startswith(self.magics):
            raise PackageError("it goes on in a second stream")


_COMPRESSIONS = (
    Compression((b"\x1f\x8b\x08",), partial(igzip_lib.IgzipDecompressor, igzip_lib.DECOMP_GZIP)),
    Compression(tuple(b"BZh%d" % level for level in range(1, 10)), bz2.BZ2Decompressor, MIB),
    Compression(
        (b"\xfd7zXZ\0", *_LZMA_MAGICS), partial(lzma.LZMADecompressor, memlimit=128 * MIB), 64 << 10
    ),
    Compression(
        (b"x\x01", b"x\x5e", b"x\x9c", b"x\xda"),
        partial(igzip_lib.IgzipDecompressor, igzip_lib.DECOMP_ZLIB),
        is_unsure=True,
    ),
)
MAGICS = (*CLOSED_MAGICS, *(magic for known in _COMPRESSIONS for magic in known.magics))


def compression_of(start: bytes) -> Compression | None:
    return next((known for known in _COMPRESSIONS if start.startswith(known.magics)), None)


def plain_name(name: str) -> str:
    """A name without the suffix that a compressor adds."""
    return name.rpartition(".")[0] if name.endswith(_SUFFIXES) else name


def appended_zip(region: Region) -> Region | None:
    """The archive at the end of an image, say, which Java's ZipFile opens as it is."""
    end = region.size - END_RECORD.size
    size, offset = END_RECORD.unpack(region.read(end, END_RECORD.size))
    start = end - size - offset
    return region.part(start, region.size - start) if size and start >= 0 else None
