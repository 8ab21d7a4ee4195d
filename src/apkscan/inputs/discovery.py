"""Turns the user's paths into a sorted list of apps to read."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from apkscan.errors import UsageError
from apkscan.inputs.object_store import RefusedError, Store, Version, is_url, locate
from apkscan.inputs.opening import Assignment
from apkscan.inputs.split_sets import Seen, split_sets
from apkscan.reading.archive import unpacked
from apkscan.reading.archive.folders import walk
from apkscan.reading.archive.zip import LOCAL_MAGIC

StrPath = str | os.PathLike[str]
Paths = StrPath | Iterable[StrPath]

# An extension of ours, or a bare MD5, SHA-1 or SHA-256, as research corpora name their files.
_PACKAGE_NAME = re.compile(
    r"(?is).*\.(apk|aab|apks|xapk|apkm)|[0-9a-f]{32}([0-9a-f]{8}|[0-9a-f]{32})?"
)
# macOS writes a file's attributes beside it or in this folder, with `._` before its name.
_METADATA_FOLDER, _METADATA_PREFIX = "__MACOSX", "._"
_REQUESTS_AT_ONCE = 32


@dataclass
class Found:
    """The inputs, and what was passed over."""

    #: What was asked for, less any credentials.
    named: list[str] = field(default_factory=list)
    #: One path for each app, sorted.
    files: list[str] = field(default_factory=list)
    #: The files of each input that is not one file. A named folder that holds no app has none.
    members: dict[str, tuple[str, ...]] = field(default_factory=dict)
    objects: dict[str, Version] = field(default_factory=dict)
    stores: dict[str, Store] = field(default_factory=dict)
    #: The files that are named as a bundle's list of splits is.
    listings: list[str] = field(default_factory=list)
    skipped: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def vacant(self) -> list[str]:
        return [path for path, members in self.members.items() if not members]

    def store_of(self, path: str) -> Store | None:
        return self.stores["/".join(path.split("/", 3)[:3])] if is_url(path) else None

    def only_assignment(self, path: StrPath) -> Assignment:
        """For a command that takes one app, which `path` was to name."""
        self.check_not_empty()
        if len(self.files) > 1:
            raise UsageError(f"{path}: holds {len(self.files):,} apps; name one app")
        return self.assignment(self.files[0])

    def assignment(self, path: str) -> Assignment:
        return Assignment(path, self.members.get(path), self.store_of(path))

    def check_not_empty(self) -> None:
        if len(self.files) == len(self.vacant):
            others = f" ({self.skipped:,} other files skipped)" if self.skipped else ""
            shown = ", ".join(self.named[:5] + ["..."] * (len(self.named) > 5)) or "no path given"
            raise UsageError(f"{shown}: no Android package found{others}")


def as_list(paths: Paths) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [os.fspath(path) for path in paths]


def discover(paths: Iterable[str]) -> Found:
    """A file that is named is taken whatever it is called; a folder is searched recursively."""
    found, searched, files = Found(), set[tuple[int, int]](), set[str]()
    for path in sorted(set(paths)):
        if is_url(path):
            path, inside = _list_objects(path, found)
        elif not os.path.lexists(path):
            raise UsageError(f"{path}: no such file or folder")
        else:
            inside = list(_search(path, found, searched)) if os.path.isdir(path) else [path]
        found.named.append(path)
        files.update(inside)
        # Its apps may have been found already, under another path.
        if not (inside or _holds_packages(path) or _METADATA_FOLDER in path.split(os.sep)):
            found.members[path] = ()
    _join_unpacked(files, found)
    _join_splits(files, found)
    found.files = sorted(files.union(found.members))
    return found


def _holds_packages(path: str) -> bool:
    return not is_url(path) and any(_search(path, Found(), set()))


def _search(root: str, found: Found, searched: set[tuple[int, int]]) -> Iterator[str]:
    def note_repeat(folder: str) -> None:
        found.notes.append(f"{folder}: a link loop or a repeat; this folder is read once")

    for path, name in walk(root, searched, note_repeat):
        if name is None or _is_package(path, name, found):
            yield path
        else:
            found.skipped += 1


def _list_objects(url: str, found: Found) -> tuple[str, list[str]]:
    store, path = locate(url)
    if found.stores.setdefault(store.root, store) != store:
        raise UsageError(f"{store.root}: give a bucket the same credentials and options each time")
    if not (listing := store.listing(path)):
        raise UsageError(f"{path}: no such file or folder")
    objects = {key: version for key, version in listing.items() if version.written is not None}
    found.objects |= objects
    taken = [k for k in objects if k == path or _is_package(k, k.rpartition("/")[2], found)]
    found.skipped += len(objects) - len(taken)
    return path, taken


def _is_package(path: str, name: str, found: Found) -> bool:
    if not _PACKAGE_NAME.fullmatch(name):
        if name in unpacked.LISTINGS:
            found.listings.append(path)
        return False
    if not name.startswith(_METADATA_PREFIX):
        return True
    return _peek(found, "", path, lambda file: file.read(len(LOCAL_MAGIC))) in (LOCAL_MAGIC, None)


def _join_unpacked(files: set[str], found: Found) -> None:
    """Move each unpacked bundle, with all that it held, from `files` to `found.members`."""
    for folder, name in map(os.path.split, sorted(set(found.listings), key=len)):
        prefix = os.path.join(folder, "")
        if not _peek(found, prefix, name, partial(unpacked.is_listing, name)):
            continue
        objects = unpacked.members(prefix, (u for u in found.objects if u.startswith(prefix)))
        members = objects if is_url(folder) else unpacked.files_under(folder)
        if apks := files.intersection(members):
            files -= apks
            found.members[folder] = tuple(members)
            found.skipped = max(0, found.skipped - len(members) + len(apks))


def _join_splits(files: set[str], found: Found) -> None:
    """Move each base and its splits from `files` to `found.members`."""
    folders = defaultdict[str, list[str]](list)
    for path in files:
        name = path[max(path.rfind("/"), path.rfind(os.sep)) + 1 :]
        folders[path.removesuffix(name)].append(name)

    def apps_in(prefix: str) -> list[list[str]]:
        return split_sets(sorted(folders[prefix]), partial(_peek, found, prefix))

    if found.stores:
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            joined = list(pool.map(apps_in, folders))
    else:
        joined = list(map(apps_in, folders))
    for (prefix, names), apps in zip(folders.items(), joined, strict=True):
        for app in apps:
            members = tuple(prefix + name for name in app)
            files.difference_update(members)
            folder = os.path.dirname(members[0]) or os.curdir
            alone = len(app) == len(names) and not _has_other_packages(folder, app, found)
            found.members[folder if alone else members[0]] = members


def _has_other_packages(folder: str, app: list[str], found: Found) -> bool:
    """Whether only some of the folder's files were named."""
    with suppress(OSError):
        others = () if is_url(folder) else set(os.listdir(folder)).difference(app)
        return any(_is_package(os.path.join(folder, name), name, found) for name in others)
    return True


def _peek(found: Found, folder: str, name: str, look: Callable[[IO[bytes]], Seen]) -> Seen | None:
    """None for a file that can't be opened; reading it later names the cause."""
    path = folder + name
    if store := found.store_of(path):
        with suppress(RefusedError):
            return store.patiently(path, lambda files, key: look(files.open_input_file(key)))
    elif os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return look(file)
    return None
