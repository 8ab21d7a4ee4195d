"""Google Play's requirements, each with a build that meets it and one that does not."""

import struct
from dataclasses import replace
from datetime import date

import pytest

import apkscan
from apkscan.model.checks import CHECKS
from apkscan.model.records import NativeLibrary, Part, Signer
from apkscan.policy.store import requirements
from apkscan.rules.matching import named_by
from apkscan.rules.rules import load_rules
from contents_factory import elf
from every_format import assert_named_in_every_format
from factories import FIXTURES, build_apk
from gate_factory import THREE_LISTS, component, examined, failures
from xml_factory import Node

P, PLAY = "android.permission.", 'store = "google-play"'
BILLING = "com.android.vending.BILLING"


def app(*components, feature=None, target=36, **options):
    features = [Node("uses-feature", {"name": feature})] if feature else []
    return build_apk(
        components=components,
        target=target,
        edit=lambda root: root.children.extend(features),
        hasCode=False,
        **options,
    )


def native(*abis, content=b"", **options):
    return app(files={f"lib/{abi}/liba.so": content or elf(0x4000) for abi in abis}, **options)


def with_relro(relro_size, data_size):
    """A library whose writable segment starts with its RELRO."""
    segments = [(1, 5, 0, 0x1000), (1, 6, 0x4000, data_size), (0x6474E552, 4, 0x4000, relro_size)]
    rows = (struct.pack("<II8xQ16xQQ", *segment, 0x4000) for segment in segments)
    return elf(0x4000)[:64] + b"".join(rows)


def billing(version):
    stated = {"name": "com.google.android.play.billingclient.version", "value": version}
    return app(Node("meta-data", stated), permissions=[BILLING])


def service(bits, *permissions):
    declared = Node("service", {"name": ".S", "foregroundServiceType": bits})
    return app(declared, permissions=[P + name for name in permissions])


ARM, WATCH = "arm64-v8a", "android.hardware.type.watch"
CASES = {
    "phone": ("play-target-sdk", "needs 36", app(), app(target=35)),
    "watch": (
        "play-target-sdk",
        "needs 35",
        app(feature=WATCH, target=35),
        app(feature=WATCH, target=34),
    ),
    "preview": ("play-target-sdk", "preview", app(), app(target="Q")),
    "pages": ("play-page-size", "liba.so", native(ARM), native(ARM, content=elf(0x1000))),
    "RELRO": (
        "play-page-size",
        "liba.so",
        native(ARM, content=with_relro(0x1000, 0x1000)),
        native(ARM, content=with_relro(0x1000, 0x4100)),
    ),
    "ARM": ("play-64-bit", ARM, native("armeabi-v7a", ARM), native("armeabi-v7a")),
    "x86": ("play-64-bit", "x86_64", native("x86", "x86_64"), native("x86", ARM)),
    "debuggable": ("play-debug-build", "debuggable", app(debuggable=False), app(debuggable=True)),
    "test-only": ("play-debug-build", "test-only", app(testOnly=False), app(testOnly=True)),
    "billing": ("play-billing", "7.1.1", billing("8.0.0"), billing("7.1.1")),
    "AIDL": ("play-billing", "no version", billing("10.0.0"), app(permissions=[BILLING])),
    "service": (
        "play-service-permission",
        "FOREGROUND_SERVICE_DATA_SYNC",
        service(1 | 1 << 11, "FOREGROUND_SERVICE_DATA_SYNC"),
        service(1),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_requirement(name, write, tmp_path):
    check, cause, meets, breaks = CASES[name]
    assert apkscan.classify(write(meets), store="google-play").passed
    broken = write(breaks)
    assert apkscan.classify(broken, baseline=broken).passed
    options = {"store": "google-play", "baseline": broken}
    result = assert_named_in_every_format(broken, check, cause, tmp_path, **options)
    assert [(found.id, found.approvable) for found in result.violations] == [(check, False)]


@pytest.mark.parametrize(("form", "most"), [("apk", 100), ("module", 500), ("asset-pack", 1500)])
def test_size(form, most, gate):
    for extra, expected in ((0, []), (1, ["play-size base"])):
        build = {"target_sdk": 36, "parts": [Part("base", form, most * 10**6 + extra)]}
        assert failures(gate(build, policy=PLAY)) == expected


def test_parts_of_each_form():
    apk, bundle = (apkscan.read_app(FIXTURES / name) for name in ("inbox.apk", "inbox.aab"))
    assert apk.parts == (Part("base", "apk", apk.size),)
    assert [(part.name, part.form) for part in bundle.parts] == [("base", "module")]
    assert 0 < bundle.parts[0].download_size < bundle.size


def test_debug_key(gate):
    build = {"target_sdk": 36, "signers": [Signer("a" * 64, "Common Name: Android Debug", ("v2",))]}
    assert "play-debug-build debug-certificate" in failures(gate(build, build, PLAY))


def test_declarations_are_listed_and_fail_when_new(gate):
    old = {"target_sdk": 36, "permissions": ["QUERY_ALL_PACKAGES"], "libraries": ["admob", "okio"]}
    notes = gate(old, policy=PLAY).store
    assert [form.name for form in notes.declarations] == ["Package visibility"]
    assert (notes.data_safety, gate(old, old, PLAY).gate) == (("admob",), "passed")
    new = old | {
        "permissions": ["QUERY_ALL_PACKAGES", "USE_EXACT_ALARM"],
        "components": [component(".V", guard="BIND_VPN_SERVICE")],
    }
    assert gate(new, old).gate == "passed"
    assert failures(gate(new, old, PLAY)) == [
        f"play-new-declaration {P}{name}" for name in ("USE_EXACT_ALARM", "BIND_VPN_SERVICE")
    ]


def test_report_has_the_forms(write, cli):
    built = write(app(permissions=[P + "USE_EXACT_ALARM"]))
    code, out, _ = cli("classify", built, "--store", "google-play")
    assert (code, "declare  Exact alarms" in out) == (0, True)


def test_requirement_that_is_only_announced_fails_already(gate):
    judge = replace(gate.load(PLAY), today=date(2027, 1, 1))
    small = NativeLibrary("liba.so", (ARM,), 0x1000, False)
    (found,) = judge.judged(
        examined(judge.rules, target_sdk=36, native_libraries=[small])
    ).violations
    assert found.message.endswith("liba.so (from 2027-02-01)")


def test_input_that_lacks_the_facts_does_not_pass(gate):
    assert gate(THREE_LISTS, policy=PLAY).gate == "incomplete"


def test_each_check_has_a_requirement():
    assert requirements().keys() == {c.id for c in CHECKS.values() if c.when == "store"}


def test_restricted_permissions_of_the_rule_are_those_that_need_a_form():
    forms = requirements()["play-new-declaration"].forms.values()
    listed = {fact.removeprefix("permission:") for facts in forms for fact in facts}
    rules = [rule for rule in load_rules() if rule.id == "play-restricted-permission"]
    assert named_by(rules, "requested") == {name for name in listed if name.startswith(P)}
