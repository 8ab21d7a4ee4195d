"""Finds the methods that load each URL. That takes a pass over the code, so only `inspect` does."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec import structs

from apkscan.errors import PackageError
from apkscan.model.records import Caller, Url
from apkscan.reading.code.code_file import CodeFile
from apkscan.reading.code.dex import Dex
from apkscan.reading.code.mapping import Originals
from apkscan.reading.code.opcodes import Op
from apkscan.reading.code.program import Program
from apkscan.reading.code.sites import caller_of
from apkscan.reading.contents.anchors import places
from apkscan.reading.contents.encodings import decoded_urls
from apkscan.reading.contents.strings import dex_text
from apkscan.reading.contents.tokens import without_secret
from apkscan.reading.contents.urls import addresses_in
from apkscan.reading.context import Context, parsing
from apkscan.reading.limits import Budget
from apkscan.reading.package import Package


def with_methods(urls: tuple[Url, ...], package: Package) -> tuple[Url, ...]:
    """Where the code can't be followed, a URL keeps only the entries that hold it."""
    package.context, loaders = Context(), defaultdict[str, set[Caller]](set)
    try:
        for file in package.once(Program).files:
            with parsing(file.label):
                for text, method in _loaders(file):
                    loaders[text].add(method)
        every = set[Caller]().union(*loaders.values())
        restored = Originals(every, package.mapping_text()).names if every else {}
    except PackageError:
        return urls

    def methods(url: Url) -> tuple[str, ...]:
        callers = (c for loader in loaders[url.text] for c in restored.get(loader, [loader]))
        return tuple(sorted({without_secret(f"{c.class_name}.{c.method}") for c in callers}))

    return tuple(structs.replace(url, methods=methods(url)) for url in urls)


def _loaders(file: CodeFile) -> Iterator[tuple[str, Caller]]:
    urls_of = _urls_by_string(file.dex)
    for step in file.steps(Op.STRING, urls_of):
        urls = urls_of[step.method.body.index(step.at)]
        yield from ((url, caller_of(step.method)) for url in urls)


def _urls_by_string(dex: Dex) -> dict[int, list[str]]:
    (first, last), (order, offsets) = dex.string_span, dex.strings_by_offset
    bounds, urls_of = np.append(offsets, last), {}
    anchors = [first + at for at in places(memoryview(dex.data)[first:last], Budget())]
    for at in np.unique(np.searchsorted(bounds, anchors, "right")).tolist():
        text = dex_text(dex.data[bounds[at - 1] : bounds[at]])
        if found := [address.text for address in addresses_in(decoded_urls(text) + text)]:
            urls_of[int(order[at - 1])] = found
    return urls_of
