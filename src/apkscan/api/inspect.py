"""`inspect`: all that one app contains, and the code behind a finding."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from apkscan.errors import PackageError, UsageError
from apkscan.execution.deadline import within
from apkscan.execution.engine import WorkerLostError
from apkscan.inputs.discovery import Paths, StrPath
from apkscan.model.app import OWN_CODE, App
from apkscan.model.declaration import rank
from apkscan.model.facts import Fact
from apkscan.model.records import Caller, Library
from apkscan.model.result import Finding
from apkscan.reading.code import code_file
from apkscan.reading.code.dex import Dex
from apkscan.reading.code.mapping import Originals, class_names
from apkscan.reading.code.sites import caller_of
from apkscan.reading.contents.url_holders import with_methods
from apkscan.reading.context import parsing
from apkscan.reading.libraries.ownership import owner
from apkscan.reading.package import Package
from apkscan.reports.inspected import Code, Inspection, Method
from apkscan.scanning.behind import methods_behind, methods_called
from apkscan.scanning.options import Options
from apkscan.scanning.scan import judged_app
from apkscan.text import decoded

if TYPE_CHECKING:
    from apkscan.reading.code.decompiler import Decompiler

MOST_METHODS = 200
SECONDS_FOR_ALL, SECONDS_FOR_ONE = 60.0, 10.0
_LONGEST_LISTING = 200_000


class _Located(NamedTuple):
    method: Method
    dex: Dex
    id: int


def inspect(
    path: StrPath, *, code: str | None = None, rules: Paths = (), mapping: StrPath | None = None
) -> Inspection:
    """Read one app: a package file, or a folder that holds a base and its splits.

    `code` names what to decompile: one of its findings, a class, or `CLASS.METHOD`. A file that
    can't be read gives the status `error`; wrong arguments raise `UsageError`.
    """
    options = Options.among(locals(), device="cpu", reasons=False)
    with judged_app(path, options) as (app, package, result):
        behind = None
        if code is not None and package:
            findings = {finding.id: finding for finding in result.findings}
            behind = _code(findings.get(code.strip().lower(), code.strip()), app, package, options)
            if not (behind.count or behind.incomplete or behind.finding in findings):
                has = ", ".join(findings) or "none"
                raise UsageError(
                    f"{app.path}: has no class, no method and no finding {code!r}; it has {has}"
                )
        if app.urls and package:
            app = structs.replace(app, urls=with_methods(app.urls, package))
    judged = ("verdict", "raised_by", "malware_score", "type", "category", "findings")
    return Inspection(
        **structs.asdict(app), **{name: getattr(result, name) for name in judged}, code=behind
    )


def _code(wanted: Finding | str, app: App, package: Package, options: Options) -> Code:
    from apkscan.reading.code.decompiler import Decompiler
    from apkscan.reading.code.masking import Mask, secret_env_values

    name, sources = (wanted, ()) if isinstance(wanted, str) else (wanted.id, wanted.sources)
    rules = {rule.id: rule for rule in options.loaded_rules}

    def search() -> tuple[list[_Located], dict[str, str], Mask]:
        mask = Mask(secret_env_values(package))
        with parsing("the code"):
            if isinstance(wanted, str):
                found = methods_called(package, wanted)
            else:
                found = methods_behind(package, wanted, rules[name], mask)
            return _located(found, app, package), _originals(package), mask

    deadline = time.monotonic() + SECONDS_FOR_ALL
    try:
        located, originals, mask = within(SECONDS_FOR_ALL, search)
    except (PackageError, WorkerLostError) as error:
        return Code(finding=name, incomplete=str(error))
    severities = {source.library: rank(source.severity) for source in sources}
    located.sort(
        key=lambda at: (
            -severities.get(at.method.library, 0),
            at.method.library != OWN_CODE,
            at.method.name,
        )
    )
    methods, decompilers, incomplete = [], dict[Dex, Decompiler](), None
    for method, dex, method_id in located[:MOST_METHODS]:
        if time.monotonic() > deadline:
            incomplete = f"stopped at the time limit of {SECONDS_FOR_ALL:g} s"
            break
        if dex not in decompilers:
            decompilers[dex] = Decompiler(dex, originals, mask)
        methods.append(_decompiled(method, decompilers[dex], method_id))
    if any(method.source is None and method.bytecode is None for method in methods):
        incomplete = incomplete or "a method could not be read"
    return Code(finding=name, methods=tuple(methods), count=len(located), incomplete=incomplete)


def _located(
    found: dict[code_file.Method, set[Fact]], app: App, package: Package
) -> list[_Located]:
    callers = {defined: caller_of(defined) for defined in found}
    restored = Originals(callers.values(), package.mapping_text()).names
    located = []
    for defined, caller in callers.items():
        originals = sorted(restored.get(caller, [caller]))
        name = " or ".join(dict.fromkeys(map(_dotted, originals)))
        whose = owner(originals[0].class_name, app.libraries or (), app.package)
        method = Method(
            name=name,
            renamed=None if name == _dotted(caller) else _dotted(caller),
            dex=defined.file.label,
            library=whose.id if isinstance(whose, Library) else f"({whose})",
            facts=tuple(sorted(map(str, found[defined]))),
        )
        located.append(_Located(method, defined.file.dex, defined.id))
    return located


def _originals(package: Package) -> dict[str, str]:
    def descriptor(name: bytes) -> str:
        return f"L{decoded(name).replace('.', '/')};"

    pairs = class_names(package.mapping_text())
    return {descriptor(new): descriptor(old) for old, new in pairs if new != old}


def _dotted(caller: Caller) -> str:
    return f"{caller.class_name}.{caller.method}"


def _decompiled(method: Method, decompiler: "Decompiler", method_id: int) -> Method:
    source = _attempt(lambda: decompiler.source(method_id))
    if source and all(_shows(source, fact) for fact in map(Fact.parse, method.facts)):
        return structs.replace(method, source=source)
    problem = "the source leaves out what was found" if source else "it could not be decompiled"
    bytecode = _attempt(lambda: decompiler.bytecode(method_id))
    return structs.replace(method, source=source, bytecode=bytecode, problem=problem)


def _attempt(work: Callable[[], str]) -> str | None:
    # androguard fails in many ways on odd code, and its messages may quote a constant.
    with suppress(Exception):
        text = within(SECONDS_FOR_ONE, work)
        return text if len(text) <= _LONGEST_LISTING else f"{text[:_LONGEST_LISTING]}\n..."
    return None


def _shows(source: str, fact: Fact) -> bool:
    """The decompiler drops code that it takes for unreachable."""
    prefix, name = fact
    if prefix == "string":
        return max(name.split("*"), key=len) in source
    class_name, _, method = name.rpartition(".")
    call = f"{class_name.rpartition('.')[2]}(" if method == "<init>" else f".{method}("
    return prefix != "api" or call in source or (method == "<init>" and "super(" in source)
