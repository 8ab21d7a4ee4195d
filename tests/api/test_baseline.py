"""`apkscan baseline`, and `classify` with each form of baseline, on package files."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import apkscan
from dex_factory import build_dex
from factories import FIXTURES, build_apk, manifest
from gate_factory import accept, failures, rule, unchecked
from signing_factory import rezipped
from xml_factory import binary_xml
from zip_factory import Member, build_zip

OLD, NEXT, RENAMED = (FIXTURES / f"notes{n}.apk" for n in ("", "-next", "-next-renamed"))
MAPPING = FIXTURES / "src/growth-library-renamed/mapping.txt"
RELEASED = Path(__file__).parents[1] / "released/0.1.0"
IN_RELEASED = ("diary.aab", "multidex.apk", "notes.apk", "notes-next.apk", "sms-trojan-like.apk")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "baseline.json"


@pytest.fixture(params=["package", "report", "file"])
def as_baseline(request, file):
    def baseline(path):
        if request.param == "package":
            return path
        write = apkscan.baseline if request.param == "file" else apkscan.classify
        write(path, output=file, variant=None if path.is_dir() else "notes")
        return file

    return baseline


def test_changes_both_ways(as_baseline):
    (gained,) = apkscan.classify(NEXT, baseline=as_baseline(OLD)).results
    (lost,) = apkscan.classify(OLD, baseline=as_baseline(NEXT)).results
    assert gained.changes.added == lost.changes.removed
    assert gained.changes.added == (
        "api:android.telephony.SmsManager.sendTextMessage",
        "api:dalvik.system.DexClassLoader.<init>",
        "finding:loads-code",
        "finding:play-restricted-permission",
        "finding:sends-sms",
        "library:com.example.growth",
        "permission:android.permission.SEND_SMS",
        "requires:android.hardware.telephony",
    )
    assert (failures(gained)[0], lost.gate) == ("sends-sms com.example.growth", "passed")


@pytest.mark.parametrize(
    ("old", "new", "mapping"),
    [(NEXT, RENAMED, None), (NEXT, RENAMED, MAPPING), (RENAMED, RENAMED, MAPPING)],
)
def test_renamed_build_changes_nothing(old, new, mapping, as_baseline):
    report = apkscan.classify(new, baseline=as_baseline(old), mapping=mapping)
    findings = [change for change in report.results[0].changes.items if change.kind == "finding"]
    assert (report.exit_code, findings, report.results[0].changes.removed) == (0, [], ())


def test_sdk_whose_name_is_in_the_code_is_new_even_with_a_mapping(write):
    mapping = write(
        "# compiler: R8\ncom.example.growth.Invites -> com.example.growth.Invites:\n", "m"
    )
    (result,) = apkscan.classify(NEXT, baseline=RENAMED, mapping=mapping).results
    assert failures(result) == ["sends-sms com.example.growth"]
    assert "library:com.example.growth" in result.changes.added


def test_folder_of_flavours_passes_against_itself_and_not_with_another_flavours_code(
    as_baseline, write
):
    for folder, free in (("old", OLD), ("new", NEXT)):
        write(free.read_bytes(), f"{folder}/free/app.apk")
        paid = write(
            NEXT.read_bytes() if folder == "old" else RENAMED.read_bytes(), f"{folder}/paid/app.apk"
        )
    old, new = (paid.parents[2] / folder for folder in ("old", "new"))
    baseline = as_baseline(old)
    assert apkscan.classify(
        shutil.copytree(old, old.with_name("copy")), baseline=baseline, jobs=1
    ).passed
    # The new free build must not be the very file that was approved as the paid one.
    write(rezipped(NEXT.read_bytes(), {"assets/free": b""}), "new/free/app.apk")
    free, paid = apkscan.classify(new, baseline=baseline, jobs=1).results
    assert ("sends-sms com.example.growth" in failures(free), paid.gate) == (True, "passed")


def test_command_prints_what_it_approves_and_keeps_other_apps(file, cli):
    code, out, _ = cli("baseline", OLD, FIXTURES / "diary.aab", "-o", file, "-j", "1")
    assert (code, out.count("new entry")) == (0, 2)
    assert "+ permission:android.permission.RECORD_AUDIO" in out
    assert cli("classify", NEXT, "--baseline", file)[0] == 1
    code, out, _ = cli("baseline", NEXT, "-o", file, "--variant", "Notes")
    assert "+ finding:sends-sms high in com.example.growth" in out
    assert "INTERNET" not in out and "1 more kept" in out
    assert apkscan.classify([NEXT, FIXTURES / "diary.aab"], baseline=file, jobs=1).passed
    assert "- permission:android.permission.SEND_SMS" in cli("baseline", OLD, "-o", file)[1]
    before = file.read_bytes()
    assert "as before" in cli("baseline", OLD, "-o", file)[1]
    assert file.read_bytes() == before


def test_what_no_baseline_clears_is_said(file, cli, write):
    altered = write(rezipped(OLD.read_bytes(), {"assets/a": b""}))
    assert (
        "does not clear this: The signature is invalid" in cli("baseline", altered, "-o", file)[1]
    )
    assert apkscan.classify(altered, baseline=file).exit_code == 1


def test_unread_app_is_not_approved(file, cli, write):
    broken = write(b"PK\3\4cut")
    code, _, err = cli("baseline", broken, "-o", file)
    assert (code, file.exists(), "not approved" in err) == (3, False, True)
    done = apkscan.baseline([broken, OLD], file, jobs=1)
    assert (done.exit_code, [b.result.package for b in done.builds]) == (3, ["org.example.notes"])


def test_packed_app_is_approved_only_as_far_as_it_was_read(file, write):
    packed = write(build_apk(files={"assets/ijiami.dat": b""}))
    assert apkscan.classify(packed).exit_code == 1
    assert "only what was read" in apkscan.baseline(packed, file).problems[0]
    assert apkscan.classify(packed, baseline=file).exit_code == 3
    policy = write(accept(verdict="unknown"), "policy.toml")
    assert apkscan.classify(packed, baseline=file, policy=policy).passed


@pytest.mark.parametrize(
    "content",
    [
        b'{"schema_version": "1.6.0", "results": []}',
        b'{"schema_version": 1, "results": []}',
        b'{"apkscan_baseline": 3, "apps": []}',
        b"notes",
        OLD.read_bytes(),
        (RELEASED / "report.json").read_bytes(),
    ],
    ids=range(6),
)
def test_other_files_are_left_alone(content, write):
    with pytest.raises(apkscan.UsageError, match=r"left alone|other builds|lists no app"):
        apkscan.baseline(NEXT, target := write(content, "target.json"))
    assert target.read_bytes() == content


def test_baseline_is_written_only_to_a_writable_file(tmp_path, file):
    file.touch(0o444)
    for target, cause in (
        (tmp_path, "not a regular file"),
        ("-", "to a file"),
        (file, "read-only"),
    ):
        with pytest.raises(apkscan.UsageError, match=cause):
            apkscan.baseline(tmp_path / "absent.apk", target)


def test_report_that_served_as_the_baseline_gives_way(write):
    file = write((RELEASED / "notes.json").read_bytes(), "baseline.json")
    assert apkscan.classify(NEXT, baseline=file).exit_code == 1
    apkscan.baseline(NEXT, file)
    report = apkscan.classify(NEXT, baseline=file)
    assert (report.exit_code, report.baseline_kind) == (0, "file")


def test_users_rules_are_approved_too(file, write):
    rules = write(rule("api:dalvik.system.DexClassLoader.<init>"), "rules.toml")
    apkscan.baseline(OLD, file, rules=rules)
    assert "mine" in [
        v.id for v in apkscan.classify(NEXT, baseline=file, rules=rules).results[0].violations
    ]
    apkscan.baseline(NEXT, file, rules=rules)
    assert apkscan.classify(NEXT, baseline=file, rules=rules).passed


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"PK\3\4cut", "cut off"), (b'{"schema_version": 1, "results": []}', "lists no app")],
)
def test_baseline_with_no_app_is_refused(content, cause, write):
    with pytest.raises(apkscan.UsageError, match=cause):
        apkscan.classify(OLD, baseline=write(content, "old"))


def test_run_can_not_write_over_its_own_baseline(file):
    apkscan.classify(OLD, output=file)
    with pytest.raises(apkscan.UsageError, match="over the baseline"):
        apkscan.classify(NEXT, baseline=file, output=file)


def test_reformatted_baseline_is_read_from_a_pipe(file):
    apkscan.baseline(OLD, file)
    file.write_text(json.dumps(json.loads(file.read_text())))
    with subprocess.Popen(["cat", file], stdout=subprocess.PIPE) as cat:
        assert apkscan.classify(NEXT, baseline=f"/dev/fd/{cat.stdout.fileno()}").exit_code == 1


@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_unchanged_apps_pass_against_the_released_report(is_rebuilt, write):
    report = json.loads((RELEASED / "report.json").read_text())
    for result in report["results"] if is_rebuilt else ():
        result["sha256"] = "0" * 64
    baseline = write(json.dumps(report), "report.json")
    for name in IN_RELEASED:
        (result,) = apkscan.classify(FIXTURES / name, baseline=baseline).results
        assert (result.changes.items, set(failures(result)) - {"malicious-verdict"}) == ((), set())


def test_released_table_policy_and_rules_open():
    rows = apkscan.classify(RELEASED / "table.parquet", baseline=RELEASED / "report.json")
    assert not any(row.changes.items for row in rows.results if row.status == "ok")
    assert "ships-secret" in unchecked(rows.summary)
    files = {"policy": RELEASED / "policy.toml", "rules": RELEASED / "rules.toml"}
    report = apkscan.classify(NEXT, baseline=RELEASED / "notes.json", **files)
    assert report.passed and "texts-online" in [f.id for f in report.results[0].findings]
    unused = apkscan.classify(OLD, baseline=OLD, **files).summary.unused_accepts
    assert unused == ({"finding": "sends-sms", "package": "org.example.notes"},)


def test_policy_is_used_only_when_named(write, monkeypatch):
    monkeypatch.chdir(write('fail_on_new_findings = "never"', "apkscan.toml").parent)
    assert apkscan.classify(NEXT).exit_code == 1


def test_failure_wins_over_what_was_not_read(write):
    broken = write(b"PK\3\4cut")
    runs = ([OLD], [OLD, broken], [NEXT, broken])
    assert [apkscan.classify(paths, jobs=1).exit_code for paths in runs] == [0, 3, 1]


def test_tampered_file_is_at_least_suspicious(write):
    xml = Member("AndroidManifest.xml", binary_xml(manifest()), flags=1)
    content = build_zip([xml, Member("classes.dex", build_dex())])
    (result,) = apkscan.classify(write(content)).results
    assert (result.verdict, failures(result)) == ("suspicious", ["tampered-zip"])


def test_report_is_short_to_show_and_one_call_from_a_frame():
    report = apkscan.classify(NEXT)
    assert repr(report) == "Report(passed=False, exit_code=1, results=<1>)"
    assert len(repr(report.results[0])) < len(str(NEXT)) + 200
    assert report.to_arrow()["gate"].to_pylist() == ["failed"]
    assert report.to_pandas()["package"].tolist() == ["org.example.notes"]


def test_row_with_an_invalid_signature_fails_without_findings(write, tmp_path):
    altered = write(rezipped(OLD.read_bytes(), {"assets/a": b""}))
    apkscan.extract([altered, OLD], table := tmp_path / "table.parquet", jobs=1)
    report = apkscan.classify(table)
    assert sorted(map(failures, report.results)) == [[], ["invalid-signature"]]
    assert [entry.ids for entry in report.summary.unchecked] == [("rules",)]


def test_debug_approval_does_not_let_a_debuggable_release_pass(file, write):
    apkscan.baseline(write(build_apk(), "app-release.apk"), file)
    apkscan.baseline(write(build_apk(debuggable=True), "app-debug.apk"), file)
    report = apkscan.classify(write(build_apk(debuggable=True), "app-release.apk"), baseline=file)
    assert failures(report.results[0]) == ["newly-debuggable"]


@pytest.mark.parametrize(
    "scanned", ["releases/app-2.apk", "link/../link/app-2.apk", "copy/app.apk"]
)
def test_folder_that_holds_the_build_does_not_compare_it_with_itself(scanned, write, here):
    write(build_apk(), "releases/app-1.apk")
    for name in ("releases/app-2.apk", "copy/app.apk"):
        write(build_apk(permissions=["android.permission.CAMERA"]), name)
    (here / "link").symlink_to("releases")
    (result,) = apkscan.classify(scanned, baseline="releases", jobs=1).results
    assert (result.gate, result.changes.baseline) == ("failed", "releases/app-1.apk")
    assert apkscan.classify(scanned, baseline=scanned).passed
    with pytest.raises(apkscan.UsageError, match="no build but those that are being judged"):
        apkscan.classify("releases", baseline="releases")


def test_runs_that_approve_at_once_lose_no_entry(file, write):
    script = (
        "import apkscan, sys, time, apkscan.api.baseline as b; encode = b.encode_baseline;"
        "b.encode_baseline = lambda entries: time.sleep(0.5) or encode(entries);"
        "print(flush=True); input(); apkscan.baseline(*sys.argv[1:])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    apps = [write(build_apk(f"org.{name}"), f"apps/{name}.apk") for name in "ab"]
    runs = [subprocess.Popen([sys.executable, "-c", script, app, file], **pipes) for app in apps]
    for step in (
        lambda run: run.stdout.readline(),
        lambda run: os.write(run.stdin.fileno(), b"\n"),
    ):
        list(map(step, runs))
    assert [run.communicate()[1] or run.returncode for run in runs] == [0, 0]
    assert [app["package"] for app in json.loads(file.read_text())["apps"]] == ["org.a", "org.b"]
    assert sorted(os.listdir(file.parent)) == ["apps", file.name]


@pytest.mark.parametrize("name", ["baseline.json", "report.json", "table.parquet", "table-parts"])
def test_unchanged_apps_pass_against_what_the_second_release_stored(name, write):
    folder = RELEASED.with_name("0.2.0")
    names = ("diary.aab", "inbox.apk", "multidex.apk", "notes.apk", "recipes-next.apk")
    if name.endswith(".json"):
        rebuilt = re.sub(r'(?<=")\w{64}(?=","status)', "0" * 64, (folder / name).read_text())
        report = apkscan.classify(
            [FIXTURES / n for n in names], baseline=write(rebuilt, name), jobs=1
        )
    else:
        report = apkscan.classify(folder / name, baseline=folder / "baseline.json")
    for result in report.results:
        assert (result.changes.items, set(failures(result)) - {"malicious-verdict"}) == ((), set())


def test_variants_policy_and_rules_of_the_second_release_open(write):
    folder = RELEASED.with_name("0.2.0")
    builds = {
        "free/app-2.0.apk": OLD,
        "paid/app-2.0.apk": NEXT,
        "recipes-1.0.apk": FIXTURES / "recipes.apk",
    }
    paths = [write(source.read_bytes(), name) for name, source in builds.items()]
    report = apkscan.classify(paths, baseline=folder / "baseline-variants.json", jobs=1)
    assert [result.changes.items for result in report.results] == [()] * 3
    (result,) = apkscan.classify(
        NEXT, policy=folder / "policy.toml", rules=folder / "rules.toml"
    ).results
    assert failures(result) == ["loads-code com.example.growth"]


def test_rules_are_read_once_so_that_a_pipe_serves(file, write):
    rules = write(rule("permission:android.permission.RECORD_AUDIO", severity="low"), "r.toml")
    apkscan.baseline(OLD, file, rules=rules)
    with subprocess.Popen(["cat", rules], stdout=subprocess.PIPE) as cat:
        (build,) = apkscan.baseline(OLD, file, rules=f"/dev/fd/{cat.stdout.fileno()}").builds
    assert (build.added, build.removed) == ((), ())
