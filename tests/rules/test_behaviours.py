"""The rules that raise the verdict, each beside its harmless twins."""

import random

import pyarrow.parquet as pq
import pytest

import apkscan
from apkscan.rules import behaviours
from dex_factory import build_dex
from factories import build_apk
from gate_factory import rule as rule_text
from xml_factory import Node

P = "android.permission."
OPEN = ["'data/a.bin", "android.content.res.AssetManager.open"]
DECRYPT, LOAD = "javax.crypto.Cipher.doFinal", "dalvik.system.DexClassLoader.<init>"
RAW = "android.content.res.Resources.openRawResource"
INSTALL = "android.content.pm.PackageInstaller$Session.commit"
NOISE = random.Random(1).randbytes(9000)
SMS = {"permissions": [f"{P}RECEIVE_SMS"], "intents": ["android.provider.Telephony.SMS_RECEIVED"]}
SERVICE = [Node("service", {"name": "a.Main", "permission": f"{P}BIND_ACCESSIBILITY_SERVICE"})]
READ, TAP, LOCK = (
    f"android.accessibilityservice.AccessibilityService.{name}"
    for name in ("getRootInActiveWindow", "dispatchGesture", "performGlobalAction")
)
LIST = "android.content.pm.PackageManager.getInstalledPackages"
CAPTURE = "android.media.projection.MediaProjection.createVirtualDisplay"


def app(*steps, asset=NOISE, name="assets/data/a.bin", more=(), **options):
    code = build_dex(
        classes={"a.Main": "android.app.Service"}, code={"a.Main.m": steps, **dict(more)}
    )
    return build_apk(files={"classes.dex": code, name: asset}, **options)


def installer(label, package="org.example.app"):
    return app(package=package, label=label, permissions=[f"{P}REQUEST_INSTALL_PACKAGES"])


APPS = {
    "dropper": (app(*OPEN, DECRYPT, LOAD), "unpacks-hidden-code"),
    "dropper in parts": (
        app("a.Main.a", "a.Main.b", more={"a.Main.a": [*OPEN, DECRYPT], "a.Main.b": [INSTALL]}),
        "unpacks-hidden-code",
    ),
    "padded": (
        app(*OPEN, DECRYPT, LOAD, asset=random.Random(2).randbytes(70_000) + bytes(9000)),
        "unpacks-hidden-code",
    ),
    "shortened resource": (app(RAW, DECRYPT, LOAD, name="res/M7.bin"), "unpacks-hidden-code"),
    "a resource is no asset": (app(OPEN[1], DECRYPT, LOAD, name="res/M7.bin"), None),
    "updater": (app(*OPEN, INSTALL), None),
    "own data": (app(*OPEN, DECRYPT, more={"a.Main.update": [INSTALL]}), None),
    "another asset": (app("'other.txt", OPEN[1], DECRYPT, LOAD), None),
    "an image": (app(*OPEN, DECRYPT, LOAD, asset=b"\x89PNG" + NOISE), None),
    "stealer": (app("'https://discord.com/api/webhooks/1/x", **SMS), "forwards-sms-to-chat"),
    "one-time code": (app("'https://discord.com/invite/x", **SMS), None),
    "bot alone": (app("'https://api.telegram.org/bot"), None),
    "banker": (app(READ, TAP, LIST, CAPTURE, components=SERVICE), "controls-other-apps"),
    "screen lock": (app(LOCK, components=SERVICE), None),
    "auto clicker": (app(READ, TAP, LIST, components=SERVICE), None),
    "false browser": (installer("Google  Chr\u043eme\u200b"), "impersonates-system-app"),
    "false update": (app(label="System update", components=SERVICE), "impersonates-system-app"),
    "real browser": (installer("Chrome", "com.android.chrome"), None),
    "another name": (installer("Chrome Remote Helper"), None),
}


@pytest.mark.parametrize("name", APPS)
def test_file_and_row_raise_the_verdict_with_or_without_findings(name, write, tmp_path):
    content, rule = APPS[name]
    path, table, expected = write(content), tmp_path / "t.parquet", [rule] if rule else []
    apkscan.extract(path, table, jobs=1)
    assert pq.read_table(table)["behaviours"].to_pylist() == [expected]
    report = apkscan.classify(path)
    (file,) = report.results
    assert (rule in {finding.id for finding in file.findings}) == bool(rule)
    if file.malware_score < report.thresholds["suspicious"]:
        assert (file.verdict, [*file.raised_by]) == ("suspicious" if rule else "benign", expected)
    else:
        assert not file.raised_by
    for source, options in (
        (path, {"findings": False}),
        (table, {}),
        (table, {"reasons": True}),
        (table, {"findings": True}),
    ):
        (other,) = apkscan.classify(source, **options).results
        assert (other.verdict, other.raised_by) == (file.verdict, file.raised_by)


def test_opaque_assets_are_listed_with_size_and_entropy(read):
    files = {"assets/a": NOISE, "assets/b": bytes(range(100)) * 90, "assets/c": NOISE[:999]}
    (asset,) = read(build_apk(files=files)).opaque_assets
    assert (asset.name, asset.size, round(asset.entropy)) == ("assets/a", 9000, 8)


@pytest.mark.parametrize(("scope", "raised"), [("app", ("mine",)), ("method", ())])
def test_row_does_not_show_a_rule_about_one_method_to_hold(scope, raised, gate, read, monkeypatch):
    more = f'scope = "{scope}"\nraises_verdict = true'
    rules = gate.load(rules=rule_text(f"api:{DECRYPT}", f"api:{LOAD}", more=more)).rules
    monkeypatch.setattr(behaviours, "_shipped", lambda: rules)
    assert behaviours.behaviours_of(read(app(DECRYPT, more={"a.Main.b": [LOAD]}))) == raised
