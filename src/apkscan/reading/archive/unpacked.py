"""An archive of splits that was unpacked into a folder. It is read as if still packed."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from typing import IO

from apkscan.reading.archive.folders import walk

#: The files in which bundletool, APKPure and APKMirror describe a bundle, and a mark of each.
LISTINGS = {"toc.pb": b".apk", "manifest.json": b'"xapk_version"', "info.json": b'"apkm_version"'}
WHOLE_APP = (".aab", ".apks", ".xapk", ".apkm")
_LOOKED_AT = 1 << 16
# What apkscan keeps beside an output while it writes it.
_SCRATCH = re.compile(r"\.apkscan-(work/.*|draft|unfinished|[0-9a-f]{16}\.draft)(?<!\.apk)$")


def is_listing(name: str, file: IO[bytes]) -> bool:
    start = file.read(_LOOKED_AT) if name in LISTINGS else b""
    return bool(start) and (LISTINGS[name] in start or b'"split_apks"' in start)


def files_under(folder: str) -> list[str]:
    return members(os.path.join(folder, ""), (path for path, _ in walk(folder, set())))


def members(prefix: str, paths: Iterable[str]) -> list[str]:
    """Less the archive itself, which often still lies there, and apkscan's own scratch files."""

    def is_member(path: str) -> bool:
        name = path.removeprefix(prefix).replace(os.sep, "/")
        is_archive = "/" not in name and name.lower().endswith(WHOLE_APP)
        return not (is_archive or _SCRATCH.search(name))

    return sorted(filter(is_member, paths))


def repack(files: Mapping[str, IO[bytes]], sink: IO[bytes]) -> None:
    from zipfile import ZipFile, ZipInfo

    with ZipFile(sink, "w") as archive:
        for name, file in files.items():
            entry = ZipInfo(name)
            entry.file_size = file.seek(0, os.SEEK_END)
            file.seek(0)
            with archive.open(entry, "w") as content:
                shutil.copyfileobj(file, content)
