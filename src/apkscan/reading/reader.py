"""Reads one package file, or one folder of splits, into an `App`."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

import msgspec
from msgspec import structs

from apkscan.errors import LimitError, PackageError, UsageError
from apkscan.model.app import App
from apkscan.model.coverage import watch_list
from apkscan.model.kinds import BY_PREFIX, KINDS
from apkscan.reading import limits
from apkscan.reading.archive import unpacked
from apkscan.reading.archive.container import open_archive, open_folder
from apkscan.reading.archive.modules import Draft
from apkscan.reading.archive.region import Region
from apkscan.reading.archive.split_lists import missing_code
from apkscan.reading.archive.zip import APK_MANIFEST, Archive
from apkscan.reading.code.hidden_code import note_hidden_code
from apkscan.reading.code.mapping import check_mapping
from apkscan.reading.contents.tokens import withheld, without_secret
from apkscan.reading.context import Context, parsing
from apkscan.reading.extractors.signatures import signature_problem, start_verifying
from apkscan.reading.package import Package
from apkscan.reading.threads import started
from apkscan.text import printable, shown_path

# glibc maps fresh pages for each larger block, which costs more than reading the file twice.
_FILE_IN_MEMORY = 32 * limits.MIB
_SPOOL_IN_MEMORY = 16 * limits.MIB
# A refusal must be quick, and hashing more than this is not.
_LARGEST_HASHED_REFUSAL = 512 * limits.MIB
# Small enough to stay in the CPU's cache between the read and the hash.
_HASHED_AT_ONCE = 1 << 18
_GAPS_NAMED = 3

#: A package file, or the files of a base and its splits by name.
Source = IO[bytes] | Mapping[str, IO[bytes]]


class Opened(NamedTuple):
    app: App
    #: For a search of the code, while it is open. None if nothing could be read.
    package: Package | None = None


def read_app(
    path: str | os.PathLike[str],
    *,
    only: str | Iterable[str] | None = None,
    mapping: str | os.PathLike[str] | None = None,
) -> App:
    """Read an APK, a bundle, or a folder that holds a base and its splits.

    `only` names the kinds of fact to look for. Whatever is wrong with the file is in `status` and
    `error`.
    """
    if renames := Path(mapping) if mapping else None:
        check_mapping(renames)
    with open_app(os.fspath(path), chosen_columns(only), renames) as opened:
        return opened.app


@contextmanager
def open_app(
    path: str, columns: Sequence[str] = tuple(KINDS), mapping: Path | None = None
) -> Iterator[Opened]:
    with ExitStack() as stack:
        try:
            source = _open_local(path, stack)
            opened = stack.enter_context(open_source(source, shown_path(path), columns, mapping))
        except (OSError, PackageError) as error:
            opened = Opened(unread(path, getattr(error, "strerror", None) or str(error)))
        yield opened


@contextmanager
def open_source(
    source: Source, path: str, columns: Sequence[str] = tuple(KINDS), mapping: Path | None = None
) -> Iterator[Opened]:
    """Like `open_app`, for files that are open already. An `OSError` of theirs is raised."""
    files = dict(sorted(source.items())) if isinstance(source, Mapping) else {"": source}
    sizes = [file.seek(0, os.SEEK_END) for file in files.values()]
    size = sum(sizes)
    regions = {
        name: _region(file, file_size, size <= _FILE_IN_MEMORY)
        for (name, file), file_size in zip(files.items(), sizes, strict=True)
    }
    with ExitStack() as stack:

        def new_spool() -> IO[bytes]:
            return stack.enter_context(SpooledTemporaryFile(_SPOOL_IN_MEMORY))

        hashed, hashing = True, started(lambda: _sha256(regions.values()), *regions.values())
        try:
            if not size:
                raise PackageError("the file is empty")
            limits.FILE_BYTES.check(size)
            context, spool = Context(), new_spool()
            archive = None if isinstance(source, Mapping) else Archive(regions[""], context)
            if not files.keys().isdisjoint(unpacked.LISTINGS):
                unpacked.repack(files, spool)
                archive = Archive(Region(spool, 0, spool.tell()), context)
            layout = (
                open_archive(archive, spool, context) if archive else open_folder(regions, context)
            )
            package = Package(archive, layout, new_spool, context, mapping)
            app, still_open = _app_of(package, path, columns), package
        except PackageError as error:
            app, still_open = App(path=path, status="error", error=str(error)), None
            hashed = not isinstance(error, LimitError) or size <= _LARGEST_HASHED_REFUSAL
        sha256 = hashing() if hashed else None
        yield Opened(structs.replace(_without_tokens(app), size=size, sha256=sha256), still_open)


def chosen_columns(only: str | Iterable[str] | None) -> tuple[str, ...]:
    """The kinds that a user named, by column or by prefix, in the order of `KINDS`."""
    if only is None:
        return tuple(KINDS)
    typed = ",".join([only] if isinstance(only, str) else only).replace(",", " ").split()
    known = {word: kind.column for word, kind in (BY_PREFIX | KINDS).items()}
    columns = {known.get(word.lower().replace("-", "_"), word) for word in typed}
    if not columns or columns - KINDS.keys():
        wrong = min(columns - KINDS.keys(), default="")
        raise UsageError(f"unknown kind of fact {wrong!r}; expected any of {', '.join(KINDS)}")
    return tuple(column for column in KINDS if column in columns)


def unread(path: str, cause: str) -> App:
    return App(path=shown_path(path), status="error", error=cause)


def split_identity(file: IO[bytes]) -> tuple[str, int | None, str | None] | None:
    """An APK's package, version code and split name, by which a base and its splits are grouped."""
    context = Context()
    try:
        archive = Archive(Region(file, 0, file.seek(0, os.SEEK_END)), context)
        if APK_MANIFEST not in archive.names:
            return None
        manifest = Draft(archive, context).finish((), ()).manifest
    except PackageError:
        return None
    return manifest.package, manifest.version_code, manifest.split


def _app_of(package: Package, path: str, columns: Sequence[str]) -> App:
    manifest, context = package.manifest, package.context
    if manifest.split is not None:
        context.gaps.append(f"a split ({manifest.split}) without its base")
    note_hidden_code(package)
    context.gaps += missing_code(package.modules)
    # Taken before the extractors, which open entries that Android does not need.
    anomalies = tuple(sorted(map(str, context.anomalies)))
    facts: dict[str, Any] = dict.fromkeys(KINDS)
    if "signature" in columns:
        start_verifying(package)
    for column in columns:
        try:
            with parsing(column):
                facts[column] = package.facts(column)
        except PackageError as error:
            # With no features, there is nothing to judge.
            if KINDS[column].module == "features":
                raise
            context.gaps.append(str(error))
    if facts["signature"] == "invalid":
        facts["signature_problem"] = signature_problem(package)
    return App(
        path=path,
        status="partial" if context.gaps else "ok",
        error=_summary(list(dict.fromkeys(context.gaps))),
        package=manifest.package,
        version_code=manifest.version_code,
        version_name=manifest.version_name and without_secret(manifest.version_name),
        min_sdk=manifest.min_sdk,
        target_sdk=manifest.target_sdk,
        anomalies=anomalies,
        watched=watch_list() if {"strings", "inherited_apis", "matches"} & {*columns} else (),
        **facts,
    )


def _without_tokens(app: App) -> App:
    """Any name can be one: an entry's, a component's, a library's. Platform APIs are too many."""
    text = msgspec.json.encode(structs.replace(app, path="", apis=()))
    if (shown := withheld(text)) == text:
        return app
    return structs.replace(msgspec.json.decode(shown, type=App), path=app.path, apis=app.apis)


def _open_local(path: str, stack: ExitStack) -> Source:
    if not os.path.isdir(path):
        return open_regular(path, stack)
    files = {name: os.path.join(path, name) for name in os.listdir(path)}
    limits.SPLITS.check(len(files))
    parts = {name: file for name, file in files.items() if _is_part(name, file)}
    listings = files.keys() & unpacked.LISTINGS
    if any(unpacked.is_listing(name, open_regular(files[name], stack)) for name in listings):
        parts = {os.path.relpath(file, path): file for file in unpacked.files_under(path)}
    if not parts:
        raise PackageError("a folder that holds no APK")
    return {printable(shown_path(name)): open_regular(file, stack) for name, file in parts.items()}


def _is_part(name: str, path: str) -> bool:
    """By its name, so that a damaged split is missed by nobody; or else by its content."""
    if name.lower().endswith(".apk") and not name.startswith("._"):
        return True
    with ExitStack() as stack:
        return os.path.isfile(path) and split_identity(open_regular(path, stack)) is not None


def open_regular(path: str, stack: ExitStack) -> IO[bytes]:
    def without_waiting(path: str, flags: int) -> int:
        """A plain open of a named pipe would wait for a writer."""
        return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))

    file = stack.enter_context(open(path, "rb", opener=without_waiting))  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        raise PackageError("not a regular file")
    return file


def _region(file: IO[bytes], size: int, in_memory: bool) -> Region:
    if not in_memory:
        return Region(file, 0, size)
    file.seek(0)
    content = file.read(size)
    return Region(file, 0, len(content), memoryview(content))


def _sha256(regions: Iterable[Region]) -> str:
    digest = hashlib.sha256()
    for region in regions:
        # In one call where it can be, since a thread waits for the GIL after each.
        step = _HASHED_AT_ONCE if region.memory is None else _FILE_IN_MEMORY
        for at in range(0, region.size, step):
            digest.update(region.view(at, min(step, region.size - at)))
    return digest.hexdigest()


def _summary(gaps: list[str]) -> str | None:
    more = [f"and {len(gaps) - _GAPS_NAMED} more"] if len(gaps) > _GAPS_NAMED else []
    return "; ".join(gaps[:_GAPS_NAMED] + more) or None
