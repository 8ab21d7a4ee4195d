"""Tells which files of a folder are a base and its splits, and so one app."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Protocol, TypeVar

from apkscan.errors import PackageError
from apkscan.reading import limits
from apkscan.reading.archive.region import Region
from apkscan.reading.archive.unpacked import WHOLE_APP
from apkscan.reading.archive.zip import APK_MANIFEST, Archive
from apkscan.reading.context import Context
from apkscan.reading.reader import split_identity

Seen = TypeVar("Seen")

# The attribute's name, as a manifest's pool of strings holds it.
_SPLIT_WORDS = [("split\0").encode(encoding) for encoding in ("utf-8", "utf-16-le")]
# A set with more files than this comes from a tool, which names them.
_LARGEST_UNNAMED_SET = 64
# As Android, bundletool and the app stores name them.
_BASE_NAME = re.compile(r"(?i)base[.-]")
_SPLIT_NAME = re.compile(r"(?i)^base[.-]|(?<![a-z])(split|config)[._-]")


class Peek(Protocol):
    def __call__(self, name: str, look: Callable[[IO[bytes]], Seen], /) -> Seen | None:
        """What `look` sees in a file of the folder; None if it can't be opened."""


def split_sets(names: Sequence[str], peek: Peek) -> list[list[str]]:
    """The apps among one folder's files that take several files, each with a base first.

    Their manifests decide. A corpus must not be opened twice, so all are read only if one of two
    is a split, as it must be in a folder of one app, or if a name suggests it.
    """
    names = [name for name in names if not name.lower().endswith(WHOLE_APP)]
    if not 1 < len(names) <= limits.SPLITS.most:
        return []
    samples = names[:2] if len(names) <= _LARGEST_UNNAMED_SET else ()
    if not (any(map(_SPLIT_NAME.search, names)) or any(peek(n, _may_be_split) for n in samples)):
        return []
    identities = {name: peek(name, split_identity) for name in names}
    bases, splits = (defaultdict[tuple[str, int | None], list[str]](list) for _ in range(2))
    for name, identity in identities.items():
        if identity:
            (bases if identity[2] is None else splits)[identity[:2]].append(name)
    if len(bases) == 1:
        # A damaged split must leave its app partial, and not look like another app.
        damaged = (name for name in names if not identities[name])
        (build,) = bases
        splits[build] += (name for name in damaged if splits[build] or _SPLIT_NAME.search(name))
    # Beside `base.apk`, another whole APK of the same build stays an app of its own.
    return [
        [*(list(filter(_BASE_NAME.match, files)) or files), *splits[build]]
        for build, files in bases.items()
        if splits[build]
    ]


def _may_be_split(file: IO[bytes]) -> bool:
    """Without decoding the manifest, which takes most of the time."""
    with suppress(PackageError):
        archive = Archive(Region(file, 0, file.seek(0, 2)), Context())
        if APK_MANIFEST in archive.names:
            limits.MANIFEST_BYTES.check((entry := archive.entry(APK_MANIFEST)).cost)
            return any(map(archive.read(entry).__contains__, _SPLIT_WORDS))
    return False
