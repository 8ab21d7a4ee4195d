"""Permissions, intents and platform APIs."""

from itertools import compress
from operator import ne

from apkscan.android.permissions import implied_by
from apkscan.reading.context import parsing, surviving
from apkscan.reading.package import Package


def permissions(package: Package) -> tuple[str, ...]:
    return tuple(sorted(package.manifest.permissions))


def implied_permissions(package: Package) -> tuple[str, ...]:
    manifest = package.manifest
    return tuple(sorted(implied_by(manifest.permissions, manifest.effective_target)))


def permission_caps(package: Package) -> tuple[str, ...]:
    return tuple(sorted(f"{name}:{cap}" for name, cap in package.manifest.permission_caps.items()))


def intents(package: Package) -> tuple[str, ...]:
    return tuple(sorted(package.manifest.intents))


def apis(package: Package) -> tuple[str, ...]:
    found: list[str] = []
    for label, dex in package.dex_files():
        with surviving(package.context), parsing(label):
            found += dex.platform_apis()
    # Each DEX file's names come nearly sorted, so sorting is quicker than hashing them.
    found.sort()
    return tuple(compress(found, map(ne, found, [None, *found])))
