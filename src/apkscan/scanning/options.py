"""The options of a scan, as one object that every step takes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from apkscan.choices import Device, FailOn, Store
from apkscan.errors import UsageError, check_choice
from apkscan.execution.runner import RunOptions
from apkscan.inputs.discovery import Paths, StrPath, as_list
from apkscan.rules.rules import Rule, load_rules


@dataclass(frozen=True, kw_only=True)
class Options(RunOptions):
    """Each is the argument of `classify` with the same name."""

    baseline: StrPath | None = None
    variant: str | None = None
    policy: StrPath | None = None
    fail_on: FailOn | None = None
    store: Store | None = None
    rules: Paths = ()
    mapping: StrPath | None = None
    sources: StrPath | None = None
    model: StrPath | None = None
    device: Device = "auto"
    reasons: bool | None = None
    findings: bool | None = None

    @classmethod
    def among(cls, arguments: Mapping[str, Any], **fixed: Any) -> Self:
        """Those of a function's arguments that are options."""
        given = {f.name: arguments[f.name] for f in fields(cls) if f.name in arguments}
        given["rules"] = as_list(given.get("rules") or ())
        return cls(**given | fixed)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("device", self.device, Device)
        check_choice("fail_on", self.fail_on or "never", FailOn)
        if self.store is not None:
            check_choice("store", self.store, Store)
        if self.needs_findings and self.findings is False:
            raise UsageError("a baseline, a policy, a store, rules and a mapping all need findings")
        if self.sources is not None and not os.path.isdir(self.sources):
            raise UsageError(f"{self.sources}: not a folder of sources")
        if self.variant is not None and (not self.variant_name or "*" in self.variant):
            raise UsageError("a variant needs a name, such as free-release, with no * in it")

    @cached_property
    def loaded_rules(self) -> tuple[Rule, ...]:
        return load_rules(map(Path, as_list(self.rules)))

    @property
    def needs_findings(self) -> bool:
        return bool(self.baseline or self.policy or self.store or self.rules or self.mapping)

    @property
    def variant_name(self) -> str:
        return (self.variant or "").strip().lower()
