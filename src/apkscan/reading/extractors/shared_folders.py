"""The folders that the app's FileProviders share, as androidx.core's FileProvider reads them."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator

from apkscan.model.records import SharedFolder
from apkscan.reading import limits
from apkscan.reading.archive.modules import Module
from apkscan.reading.context import parsing
from apkscan.reading.manifest.tree import Element
from apkscan.reading.package import Package

_PATHS = "android.support.FILE_PROVIDER_PATHS"
_PRIVATE_DATA = ("/data/data/{app}", "/data/user/0/{app}")
#: Where each element's path starts.
_STARTS = {
    "root-path": "/",
    "files-path": "/data/user/0/{app}/files",
    "cache-path": "/data/user/0/{app}/cache",
    "external-path": "/storage/emulated/0",
    "external-files-path": "/storage/emulated/0/Android/data/{app}/files",
    "external-cache-path": "/storage/emulated/0/Android/data/{app}/cache",
    "external-media-path": "/storage/emulated/0/Android/media/{app}",
}


def shared_folders(package: Package) -> tuple[SharedFolder, ...]:
    providers = defaultdict[tuple[str, str], set[str]](set)
    for module in package.modules:
        for declared in module.manifest.components:
            if declared.kind == "provider":
                for folder in _folders(declared.element, module, package):
                    providers[folder].add(declared.name)
    app = package.manifest.package
    return tuple(
        SharedFolder(f"{tag}:{path}", tuple(sorted(names)), _is_root(tag, path, app))
        for (tag, path), names in sorted(providers.items())
    )


def _folders(provider: Element, module: Module, package: Package) -> Iterator[tuple[str, str]]:
    """A provider whose file is missing can't start, and so shares nothing."""
    context = package.context
    stated = (e.get("resource") for e in provider.tagged("meta-data") if e.get("name") == _PATHS)
    paths = [path for value in stated for path in module.values(context).resolved(value)]
    holders = [module] if module.manifest.split is None else [module, package.modules[0]]
    for holder, entry in ((m, e) for m in holders for e in m.entries(paths)):
        with parsing(holder.label + entry.label):
            for _, tag, attributes in holder.xml(entry, context):
                context.spend(limits.RECORDS, 1)
                if tag and tag in _STARTS:
                    values = {name: raw or typed for *_, name, raw, typed in attributes(True)}
                    yield tag, posixpath.normpath(str(values.get("path") or "").lstrip("/"))


def _is_root(tag: str, path: str, app: str) -> bool:
    folder = posixpath.normpath(posixpath.join(_STARTS[tag].format(app=app), path)).rstrip("/")
    return any(f"{data.format(app=app)}/".startswith(f"{folder}/") for data in _PRIVATE_DATA)
