"""Loads what apps are judged by: a policy and a baseline."""

import shlex
from collections.abc import Callable, Sequence
from os.path import realpath
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from apkscan.choices import FailOn, Store
from apkscan.errors import UsageError, blaming
from apkscan.inputs.discovery import Found, discover
from apkscan.model.result import Result
from apkscan.policy.file import Policy, load_policy
from apkscan.policy.judge import Judge
from apkscan.rules.matching import RuleSet
from apkscan.rules.rules import Rule
from apkscan.text import shown_path

if TYPE_CHECKING:
    from apkscan.baselines.lookup import Baseline

_NO_POLICY = "Write `version = 1` into it for the defaults; a failed gate prints the lines to add."


def load_judge(
    rules: Sequence[Rule],
    policy: Path | None,
    fail_on: FailOn | None,
    has_baseline: bool,
    store: Store | None = None,
) -> Judge:
    """`fail_on` wins over the policy's, and its `never` lets nothing fail."""
    ids, is_on = [rule.id for rule in rules], fail_on != "never"
    if policy and not policy.exists():
        raise UsageError(f"{policy}: No such file. {_NO_POLICY}")
    stated = load_policy(policy, ids, has_baseline or not is_on) if policy else Policy()
    applied = structs.replace(
        stated, fail_on=fail_on or stated.fail_on, store=store or stated.store
    )
    return Judge(applied, RuleSet(rules, stated.severity), is_on)


def load_baseline(
    path: Path, inputs: Found, scan: Callable[[Found], Sequence[Result]]
) -> "Baseline":
    """`scan` gives the results of a package file, or of the apps in a folder."""
    from apkscan.baselines.entry import entry_of
    from apkscan.baselines.file import read_baseline
    from apkscan.baselines.lookup import Baseline

    source = shown_path(str(path))
    if not path.exists():
        command = f"apkscan baseline APP -o {shlex.quote(source)}"
        raise UsageError(
            f"{source}: No such file. To make it from an approved build, run: {command}"
        )
    if not path.is_dir():
        # Opened once, since it may be a pipe, as from `<(git show main:baseline.json)`.
        with blaming(path), path.open("rb") as content:
            if not content.peek(2).startswith(b"PK"):
                return read_baseline(content, source)
    builds = discover([str(path)])
    if is_folder := builds.files != [str(path)]:
        # A build that is compared with itself would always pass.
        judged = set(map(realpath, inputs.files))
        builds.files = [file for file in builds.files if realpath(file) not in judged]
        if not builds.files:
            raise UsageError(f"{source}: it holds no build but those that are being judged")
    results = scan(builds)
    entries = [entry_of(result) for result in results if result.observed]
    return Baseline(source, "package", entries, (r for r in results if not r.observed), is_folder)
