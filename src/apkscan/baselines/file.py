"""The stored forms of a baseline: the file that `apkscan baseline` writes, and a JSON report."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

import msgspec
from msgspec import Struct, structs

from apkscan.baselines.entry import REACH, UNSIGNED, Entry
from apkscan.baselines.from_reports import reported_entry
from apkscan.baselines.lookup import Baseline, named
from apkscan.model.coverage import Coverage
from apkscan.model.declaration import SEVERITIES
from apkscan.model.facts import Fact
from apkscan.model.result import SCHEMA_VERSION, Result, Source
from apkscan.rules.rules import ids_of_edition, latest_edition

FORMAT_VERSION = 2
_LARGEST = 256 << 20
_FINDING = re.compile(
    rf"(?P<rule>\S+) (?P<severity>{'|'.join(SEVERITIES)})"
    r"( for (?P<subject>.+)| in (?P<library>.+?)(, (?P<packages>\d{1,9}) packages?)?"
    r"(, (?P<classes>\d{1,9}) class(es)?)?)?",
    re.DOTALL,
)
_TARGET, _CALLERS = "target-sdk", "callers"
# Stands in for format 1's `*`, as the build's version, while a name is cut into words.
_NUMBER = "90909"


class _Header(Struct):
    apkscan_baseline: int | None = None
    schema_version: int | None = None


class StoredReport(Struct):
    results: tuple[Result, ...]
    variant: str | None = None


class _App(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    package: str | None
    variant: str = ""
    #: Format 1 has this in place of a variant: the end of a path, with `*` for each number.
    build: str = ""
    #: The kinds of fact, separated by spaces.
    looked_for: str
    rules_edition: int
    own_rules: tuple[str, ...] = ()
    rules_not_run: tuple[str, ...] = ()
    facts: tuple[str, ...]


class _File(Struct):
    apkscan_baseline: int
    apps: tuple[_App, ...]


def read_baseline(file: IO[bytes], source: str) -> Baseline:
    """Raises `ValueError` for what is neither form."""
    stored = _decoded(file)
    if isinstance(stored, StoredReport):
        return _of_report(source, stored)
    try:
        entries = list(map(_entry, stored.apps))
    except (ValueError, msgspec.MsgspecError) as error:
        raise ValueError(f"not usable as a baseline: {error}") from None
    is_current = stored.apkscan_baseline > 1
    return Baseline(source, "file", entries if is_current else list(_upgraded(entries)))


def read_report(file: IO[bytes]) -> StoredReport:
    """Raises `ValueError` for anything else."""
    stored = _decoded(file)
    if not isinstance(stored, StoredReport):
        raise ValueError("it is a baseline; name a package, or the JSON report of `classify`")
    return stored


def _decoded(file: IO[bytes]) -> StoredReport | _File:
    content = file.read(_LARGEST + 1)
    if len(content) > _LARGEST:
        raise ValueError(f"larger than the limit of {_LARGEST >> 20} MiB for a baseline")
    try:
        text = content.decode(json.detect_encoding(content))
        header = msgspec.json.decode(text, type=_Header)
        version = header.apkscan_baseline or header.schema_version
        if not version:
            raise ValueError("it has neither `apkscan_baseline` nor `schema_version`")
        if version > (FORMAT_VERSION if header.apkscan_baseline else SCHEMA_VERSION):
            raise ValueError(f"its version, {version}, needs a later apkscan")
        if header.apkscan_baseline:
            return msgspec.json.decode(text, type=_File)
        return msgspec.json.decode(text, type=StoredReport)
    except RecursionError:
        raise ValueError("not usable as a baseline: it is nested too deeply") from None
    except (ValueError, msgspec.MsgspecError) as error:
        raise ValueError(f"not usable as a baseline: {error}") from None


def _of_report(source: str, report: StoredReport) -> Baseline:
    read = (reported_entry(r) for r in report.results if r.capabilities is not None)
    entries = [structs.replace(entry, variant=report.variant or "") for entry in read]
    return Baseline(
        source, "report", entries, (r for r in report.results if r.capabilities is None)
    )


def _upgraded(entries: Iterable[Entry]) -> Iterator[Entry]:
    """The entries of format 1, with variants."""
    by_package = defaultdict[str | None, list[Entry]](list)
    for entry in entries:
        is_unsigned = "signers" in entry.coverage.kinds and not entry.names("signer")
        facts = entry.facts | {UNSIGNED} if is_unsigned else entry.facts
        path = entry.path.replace("*", _NUMBER)
        build = structs.replace(entry, facts=facts, path=path, version_name=_NUMBER)
        by_package[entry.package].append(build)
    for entry in chain.from_iterable(map(named, by_package.values())):
        yield structs.replace(entry, variant=entry.variant.replace(_NUMBER, "*"), path="")


def encode_baseline(entries: Iterable[Entry]) -> bytes:
    apps = sorted(map(_app, entries), key=lambda app: (app.package or "", app.variant))
    content = msgspec.json.encode(_File(FORMAT_VERSION, tuple(apps)))
    return msgspec.json.format(content, indent=2) + b"\n"


def fact_lines(entry: Entry) -> list[str]:
    # The last line is always there, so a new fact never adds a comma to the line above it.
    return [*sorted(_lines(entry)), f"{_TARGET}:{entry.target_sdk or 'unknown'}"]


def _app(entry: Entry) -> _App:
    coverage, shipped = entry.coverage, ids_of_edition(latest_edition())
    kinds = (*coverage.kinds, _CALLERS) if coverage.callers else coverage.kinds
    return _App(
        package=entry.package,
        variant=entry.variant,
        looked_for=" ".join(sorted(kinds)),
        rules_edition=latest_edition(),
        own_rules=tuple(sorted({*coverage.rules} - shipped)),
        rules_not_run=tuple(sorted(shipped - {*coverage.rules})),
        facts=tuple(fact_lines(entry)),
    )


def _lines(entry: Entry) -> Iterator[str]:
    for fact in entry.facts:
        if fact.prefix not in REACH:
            yield str(fact)
        elif fact.prefix == "component":
            reach = [step for step in REACH[1:] if (step, fact.name) in entry.facts]
            yield f"{fact} {reach[-1] if reach else 'private'}"
    for rule, sources in entry.sources.items():
        for source in sources:
            line = f"finding:{rule} {source.severity}"
            line += f" for {source.subject}" if source.subject else ""
            line += f" in {source.library}" if source.library else ""
            if count := source.packages:
                line += f", {count} {'packages' if count > 1 else 'package'}"
            if count := source.classes:
                line += f", {count} {'classes' if count > 1 else 'class'}"
            yield line


def _entry(app: _App) -> Entry:
    facts, sources, target_sdk = set[Fact](), defaultdict[str, list[Source]](list), None
    for line in app.facts:
        prefix, rest = fact = Fact.parse(line)
        name, _, reach = rest.rpartition(" ")
        if prefix == "finding" and (match := _FINDING.fullmatch(rest)):
            stated = {key: value for key, value in match.groupdict().items() if value}
            sources[match["rule"]].append(msgspec.convert(stated, Source, strict=False))
        elif prefix == "component" and reach in ("private", *REACH[1:]):
            steps = 1 if reach == "private" else REACH.index(reach) + 1
            facts.update(Fact(step, name) for step in REACH[:steps])
        elif prefix == _TARGET and re.fullmatch(r"-?\d{1,18}|unknown", rest):
            target_sdk = None if rest == "unknown" else int(rest)
        elif rest and prefix not in ("finding", "component", _TARGET):
            facts.add(fact)
        else:
            raise ValueError(f"{app.package}: {line!r} is not a fact")
    rules = ids_of_edition(app.rules_edition).union(app.own_rules).difference(app.rules_not_run)
    kinds = app.looked_for.split()
    return Entry(
        package=app.package,
        variant=app.variant.lower(),
        path=app.build,
        facts=frozenset(facts),
        target_sdk=target_sdk,
        sources={rule: tuple(listed) for rule, listed in sources.items()},
        coverage=Coverage(
            tuple(k for k in kinds if k != _CALLERS), tuple(rules), _CALLERS in kinds
        ),
    )
