"""The assets whose content can't be told from random bytes."""

import re

import numpy as np

from apkscan.model.code import OpaqueAsset
from apkscan.reading.contents.file import first
from apkscan.reading.contents.survey import survey
from apkscan.reading.contents.texts import unless_junk
from apkscan.reading.limits import GIB, Budget, Limit
from apkscan.reading.package import Package

SAMPLED_BYTES = Limit(2 * GIB, "bytes of assets to measure")
# Release builds shorten `res/raw/name` to such as `res/M7`.
_ASSET = re.compile(r"(?:^|/|: )(?:assets|res)/")
_SAMPLE, _LEAST_ENTROPY = 64 << 10, 7.9
# Formats that are compressed by nature: textures, sound, video, fonts, archives and game data.
_KNOWN = re.compile(
    rb"\xabKTX|\x13\xab\xa1\x5c|%PDF"
    rb"|OggS|ID3|fLaC|\xff[\xe2\xe3\xf1-\xf3\xf9-\xfb]|....(?:ftyp|moov|mdat)|\x1aE\xdf\xa3|wOF[F2]"
    rb"|PK[\x03\x05]|\x1f\x8b\x08|BZh|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18|Rar!"
    rb"|\x78[\x01\x5e\x9c\xda]|\x5d\0\0|Unity|FSB[45]|glTF|....TFL3|pr[of]\0|prm\0",
    re.DOTALL,
)


def opaque_assets(package: Package) -> tuple[OpaqueAsset, ...]:
    found, budget = [], Budget()
    for file in package.once(survey).dense:
        if _ASSET.search(file.name) and not _KNOWN.match(file.start):
            with unless_junk(file.name):
                budget.spend(SAMPLED_BYTES, min(file.size, _SAMPLE))
                entropy = _entropy(first(file.pieces(_SAMPLE), _SAMPLE))
                if entropy >= _LEAST_ENTROPY:
                    found.append(OpaqueAsset(file.name, file.size, entropy))
    return tuple(sorted(found))


def _entropy(sample: bytes) -> float:
    counts = np.bincount(np.frombuffer(sample, np.uint8))
    shares = counts[counts > 0] / len(sample)
    return round(float(-(shares * np.log2(shares)).sum()), 3)
