"""One walk over every entry of a package, and into the archives among them."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO

from apkscan.errors import LimitError, PackageError
from apkscan.model.records import Payload
from apkscan.reading.archive.modules import MODULE_MANIFEST
from apkscan.reading.archive.region import Region
from apkscan.reading.archive.zip import APK_MANIFEST, LOCAL_MAGIC, Archive
from apkscan.reading.contents import hermes, keys, packing, tar
from apkscan.reading.contents.file import File, counted, first
from apkscan.reading.contents.starts import (
    BINARY_XML,
    START_SIZE,
    Starts,
    bounds_of,
    is_text,
    is_wide,
)
from apkscan.reading.context import Context, parsing
from apkscan.reading.limits import MIB, Limit
from apkscan.reading.package import Package
from apkscan.reading.threads import may_start, started

UNPACKED_BYTES = Limit(64 * MIB, "bytes in a compressed archive among the entries")
ALL_UNPACKED_BYTES = Limit(512 * MIB, "bytes of archives among the entries")
DEPTH = Limit(8, "archives inside each other")
# What opening an archive counts as, so that many tiny ones reach the limit too.
_OPENING_COST = 32 << 10
# How many large entries other threads may open. Past a limit, their work is done again.
_AHEAD = 4
# The pieces that a file is read in: for a look at its start, and for all of it.
_SMALL, _LARGE = 4 << 10, 256 << 10

# Plain, compact and optimised DEX.
_CODE = re.compile(rb"(?:dex\n|cdex|dey\n)\d{3}\0")
_OWN_CODE = re.compile(rb"\0classes\d*\.dex\0")
_CODE_SUFFIXES = (
    *(".dex", ".odex", ".cdex", ".jar", ".aar", ".apk", ".apks", ".apkm", ".xapk", ".aab"),
    *(".zip", ".tar", ".tgz"),
)
_BINARY_MAGICS = (hermes.MAGIC, *keys.MAGICS)
_MAGICS = (b"dex\n", b"cdex", b"dey\n", LOCAL_MAGIC, *packing.MAGICS, *_BINARY_MAGICS)
_MAGIC_BOUNDS = bounds_of(_MAGICS)
# In an app bundle it is protobuf, which starts with the tag of its root element.
_COMPILED_XML = (BINARY_XML, b"\n")
_IMAGE_BOUNDS = bounds_of((b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF"))
_XML_BOUNDS = bounds_of(_COMPILED_XML)


class Survey:
    def __init__(self, new_spool: Callable[[], IO[bytes]]) -> None:
        self.payloads: set[Payload] = set()
        #: The files that start as text, compiled XML, a key or Hermes bytecode does.
        self.files: list[File] = []
        #: The package's own entries that hardly compress, less the usual images.
        self.dense: list[File] = []
        self._new_spool, self._spool = new_spool, new_spool()
        # Its own budget: what lies in the assets must not get the package refused.
        self._context = Context()

    def walk(
        self, starts: Starts, label: str, known: Collection[bytes], within: tuple[str, ...] = ()
    ) -> bool:
        """Look at each entry but the `known`. Tells whether any ZIP reader could read them all."""
        wanted = ~starts.named(known)
        appended = starts.ending_as_zip()
        may_be_tar = starts.sizes % tar.BLOCK == 0
        odd = starts.beginning_with(_MAGIC_BOUNDS) | starts.late | appended | may_be_tar
        is_xml = starts.beginning_with(_XML_BOUNDS) & ~starts.graphic
        texts = starts.without_dull(wanted & ~odd & (starts.textual() | is_xml))
        self.files += (file for _, file in starts.files(texts, label))
        is_whole = not (wanted & (starts.foreign | starts.broken)).any()
        files = dict(starts.files(wanted & odd, label))
        large = (row for row in files if may_start(files[row].region) and not starts.late[row])
        ahead = {
            row: self._look_ahead(files[row], bool(appended[row]))
            for row in islice(large, 0 if within else _AHEAD)
        }
        for row, file in files.items():
            if row in ahead and self._take_over(ahead[row]()):
                continue
            with self._opening(file):
                if starts.late[row]:
                    file = self._with_late_start(file)
                    is_whole &= bool(file.start)
                self._look_at(file, within, bool(appended[row]))
        return is_whole

    def _look_ahead(self, file: File, ends_as_zip: bool) -> Callable[[], "Survey"]:
        """On another thread, and so with a survey and a budget of its own."""
        own = Survey(self._new_spool)

        def look() -> Survey:
            with own._opening(file):
                own._look_at(file, (), ends_as_zip)
            return own

        return started(look, file.region)

    def _take_over(self, other: "Survey") -> bool:
        """Not if the two together pass a limit: where that stops a walk must not be chance."""
        if fits := self._context.take_over(other._context):
            self.payloads |= other.payloads
            self.files += other.files
        return fits

    def unopened(self, name: str) -> None:
        self.payloads.add(Payload(name, "unopened-archive"))

    @contextmanager
    def _opening(self, file: File) -> Iterator[None]:
        try:
            with parsing(file.name):
                yield
        except PackageError:
            self.unopened(file.name)

    def _with_late_start(self, file: File) -> File:
        self._spend(file.region.size)
        try:
            return file._replace(start=first(file.pieces(START_SIZE), START_SIZE))
        except PackageError:
            # A broken entry that Android does not need is junk.
            return file._replace(start=b"", size=0)

    def _look_at(self, file: File, within: tuple[str, ...], ends_as_zip: bool = False) -> None:
        """`within` has the names of the archives that the file lies in."""
        start = file.start
        may_carry_zip = ends_as_zip and not start.startswith(LOCAL_MAGIC)
        if may_carry_zip and (region := packing.appended_zip(file.region)):
            with self._opening(file):
                self._enter(within)
                self._open_zip(file, region, within)
        if _CODE.match(start):
            self._note_code(file, within)
        elif start.startswith(LOCAL_MAGIC):
            self._open_zip(file, self._laid_out(file, within), within)
        elif start.startswith(packing.CLOSED_MAGICS):
            self.unopened(file.name)
        elif compression := packing.compression_of(start):
            self._open_compressed(file, compression, within)
        elif file.size % tar.BLOCK == 0 and self._is_tar(file):
            self._enter(within)
            self._open_tar(file, self._counted(file, _LARGE), within)
        elif start and _is_searched(start):
            self.files.append(file)

    def _note_code(self, file: File, within: tuple[str, ...]) -> None:
        names = (packing.plain_name(name.lower()) for name in (*within, file.name))
        is_open = all(name.endswith(_CODE_SUFFIXES) for name in names)
        self.payloads.add(Payload(file.name, "embedded-code" if is_open else "disguised-code"))

    def _open_zip(self, file: File, region: Region, within: tuple[str, ...]) -> None:
        archive = Archive(region, self._context)
        is_code = APK_MANIFEST in archive.names or b"classes.dex" in archive.names
        if is_code:
            self._note_code(file, within)
        known = set(archive.matching(_OWN_CODE) if is_code else ())
        starts = Starts(archive)
        is_whole = self.walk(starts, f"{file.name}: ", known, (*within, file.name))
        # Android's build tools pad an APK with unlisted entries.
        if not is_whole or (not is_code and starts.hides_entries()):
            self.unopened(file.name)

    def _open_compressed(
        self, file: File, compression: packing.Compression, within: tuple[str, ...]
    ) -> None:
        """Most hold data, so they are unpacked only if they start as code or an archive does."""
        self._enter(within, compression.cost)
        try:
            head = first(compression.unpack(self._counted(file, _SMALL), tar.BLOCK), tar.BLOCK)
        except PackageError as error:
            if compression.is_unsure and not isinstance(error, LimitError):
                return
            raise
        content = compression.unpack(self._counted(file, _LARGE), _LARGE)
        if _CODE.match(head):
            self._note_code(file, within)
        elif head.startswith((LOCAL_MAGIC, *packing.MAGICS)):
            region = self._spooled(content)
            unpacked = File(file.name, region, region.size, start=head[:START_SIZE])
            self._look_at(unpacked, (*within, file.name))
        elif tar.is_tar(head):
            self._open_tar(file, counted(content, self._spend), within)

    def _is_tar(self, file: File) -> bool:
        # It starts with its first member's name.
        if file.size <= tar.BLOCK or not file.start or not is_text(file.start[:1]):
            return False
        try:
            return tar.is_tar(first(self._counted(file, _SMALL), tar.BLOCK))
        except LimitError:
            raise
        except PackageError:
            return False

    def _open_tar(self, file: File, content: Iterator[bytes], within: tuple[str, ...]) -> None:
        for name, size, head, pieces in tar.members(content, self._context, _may_matter):
            region = self._spooled(pieces)
            member = File(f"{file.name}: {name}", region, size, start=head[:START_SIZE])
            with self._opening(member):
                self._look_at(member, (*within, file.name))

    def _enter(self, within: tuple[str, ...], cost: int = _OPENING_COST) -> None:
        DEPTH.check(len(within) + 1)
        self._spend(cost)

    def _spend(self, size: int) -> None:
        self._context.spend(ALL_UNPACKED_BYTES, size)

    def _laid_out(self, file: File, within: tuple[str, ...]) -> Region:
        """An archive's bytes, where they can be read in any order."""
        self._enter(within)
        if not file.deflated:
            return file.region
        UNPACKED_BYTES.check(file.cost)
        self._spend(max(0, file.region.size - file.size))
        return self._spooled(file.pieces())

    def _counted(self, file: File, step: int) -> Iterator[bytes]:
        return file.pieces(step, self._spend)

    def _spooled(self, pieces: Iterable[bytes | memoryview]) -> Region:
        start, size = self._spool.seek(0, 2), 0
        for piece in pieces:
            UNPACKED_BYTES.check(size + len(piece))
            self._spend(len(piece))
            # The pieces may come from an earlier part of the spool.
            self._spool.seek(start + size)
            size += self._spool.write(piece)
        return Region(self._spool, start, size)


def _may_matter(head: bytes, size: int) -> bool:
    return head.startswith(_MAGICS) or _is_searched(head[:START_SIZE]) or not size % tar.BLOCK


def _is_searched(start: bytes) -> bool:
    return start.startswith(_BINARY_MAGICS + _COMPILED_XML) or is_text(start) or is_wide(start)


def survey(package: Package) -> Survey:
    found = Survey(package.new_spool)
    loaded: dict[Archive, set[bytes]] = {archive: set() for archive in package.archives}
    for module in package.modules:
        loaded[module.archive].update(entry.name for entry in module.code)
        loaded[module.archive].add(
            module.folder + MODULE_MANIFEST if module.folder else APK_MANIFEST
        )
    for archive, label in package.archives.items():
        starts = Starts(archive, b"base/" if package.is_bundle else b"")
        # Android reads these, so what it would stumble over is junk and hides nothing.
        found.walk(starts, label, loaded[archive])
        dense = starts.dense() & ~starts.beginning_with(_IMAGE_BOUNDS)
        found.dense += (file for _, file in starts.files(dense, label))
    outer = package.archive
    if outer and outer not in package.archives:
        starts = Starts(outer)
        if not found.walk(starts, "", package.split_names) or starts.hides_entries():
            found.unopened("the archive of splits")
    return found
