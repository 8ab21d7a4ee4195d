"""Which entry of a baseline is a build's own, and what approving does to the entries."""

import io
import json

import pytest
from msgspec import structs

from apkscan import UsageError
from apkscan.baselines import file as baseline_file
from apkscan.baselines.approval import approvals
from apkscan.baselines.entry import entry_of
from apkscan.baselines.file import encode_baseline, read_baseline
from apkscan.baselines.variants import plain_variant
from gate_factory import (
    APP,
    THREE_LISTS,
    P,
    component,
    examined,
    failures,
    rule,
    sender,
    signer,
    stored,
)

MAIN = component(".Main", "activity")
SENDER = sender("com.acme.Sms")


def marked(number, **facts):
    """A build that a removed intent tells from the others."""
    return {"intents": [f"entry.{number}"]} | facts


def chosen(result):
    if failures(result):
        return failures(result)[0].partition(" ")[0]
    (number,) = (fact for fact in result.changes.removed if fact.startswith("intent:"))
    return int(number.rpartition(".")[2])


@pytest.mark.parametrize(
    ("path", "variant"),
    [
        ("out/app-release.apk", "app-release"),
        ("App-Free-Release-unsigned.APK", "app-free-release"),
        ("notes_v1.4.2(57).aab", "notes"),
        ("Notes1.4 wear.xapk", "notes-wear"),
        ("notes-2027-01-04-3fa94c0.apk", "notes"),
        ("org.example.notes_0057.apk", "org-example-notes"),
        ("notes_1_4_2-v57-20270104-1200.apk", "notes"),
        ("notes-v1.4.2-4-g3fa94c0.apk", "notes"),
        ("notes-2-1.4.2-570.apk", "notes-2-570"),
        ("notes-v21-20270104T120000Z.apk", "notes-v21"),
        ("app-x86_64-dev1.0.apk", "app-x86_64-dev"),
        ("app-arm64-v8a-minApi21-b2b.apk", "app-arm64-v8a-minapi21-b2b"),
        ("1.0.apk", "app"),
    ],
)
def test_variant_is_the_files_name_without_its_version(path, variant, gate):
    build = examined(gate.load().rules, path=path, version_code=57, version_name="1.4.2-beta")
    assert plain_variant(entry_of(build)) == variant


@pytest.mark.parametrize(
    ("paths", "path", "expected"),
    [
        (["app-release.apk", "app-debug.apk"], "next/app-release-unsigned.aab", 0),
        (["mobile-1.0.apk", "wear-1.0.apk"], "wear-1.1.apk", 1),
        (["brand1.apk", "brand2.apk"], "brand2-4.0.apk", 1),
        (["free.apk", "paid.apk"], "other.apk", "unclear-baseline"),
        (["a/free/app.apk", "a/paid/app.apk"], "b\\paid\\app.apk", 1),
        (["a/free/app.apk", "a/paid/app.apk"], "b/demo/app.apk", "unclear-baseline"),
        (["free/1.0/app.apk", "paid/1.1/app.apk"], "free/1.1/app.apk", 0),
        (["app-1.0.apk", "app-1.0.aab"], "app-1.1.aab", 1),
        (["app-1.0-x86.apk", "app-1.0-x86_64.apk"], "app-1.1-x86.apk", 0),
        (["app-1.9.apk", "app-1.10.apk"], "app-1.9.apk", 0),
        (["app-1.9.apk", "app-1.10.apk"], "renamed.apk", 1),
        (["a-3fa94c0.apk", "a-4fa94c0.apk"], "a-5fa94c0.apk", "unclear-baseline"),
        (["app-paid.apk"], "app-free.apk", 0),
        (["app-360-1.0.apk", "app-91-1.1.apk"], "app-360-1.2.apk", 0),
        (["app-360.apk", "app-91.apk"], "app-7.apk", "unclear-baseline"),
        (["app.apk", "app-360.apk"], "other.apk", "unclear-baseline"),
        (["app-101-release.apk", "app-101-debug.apk"], "app-102-debug.apk", 1),
        (["app-101.apk", "app-101.aab"], "app-102.aab", 1),
        (["app-1.9.apk", "app-1.10.apk"], "app-102.apk", 1),
    ],
)
def test_build_is_matched_by_its_variant(paths, path, expected, any_gate):
    old = [marked(number, path=name) for number, name in enumerate(paths)]
    assert chosen(any_gate({"path": path}, old)) == expected


def test_named_variant_wins_over_the_files_name(any_gate):
    old = [marked(0, path="china.apk"), marked(1, path="global.apk")]
    assert chosen(any_gate({"path": "china.apk"}, old, variant="global")) == 1
    assert chosen(any_gate({"path": "china.apk"}, old, variant="wear")) == "unclear-baseline"


def test_report_says_when_the_only_entry_is_another_variants(any_gate):
    own, other = (any_gate({"path": p}, {"path": "free.apk"}) for p in ("free-2.0.apk", "paid.apk"))
    assert (own.changes.variant, own.changes.note) == ("free", "")
    assert other.changes.note == "the app's only variant, free, as there is no entry for paid"


def test_report_says_when_the_entry_differs_in_a_number(any_gate):
    assert any_gate({"path": "app-api-26.apk"}, {"path": "app-api-21.apk"}).changes.note == (
        "the variant app-api-21, which differs in a number, as there is no entry for app-api-26"
    )


def test_number_that_is_the_version_code_makes_no_new_variant(gate):
    first, then = ({"path": f"app-{n}.apk", "version_code": n} for n in (57, 58))
    assert [entry.variant for entry in approved(gate, first, then).entries] == ["app"]
    assert gate(then, approved(gate, first)).changes.note == ""


def test_flavour_keeps_its_entry_when_the_version_code_reaches_its_number(any_gate):
    old = [marked(n, path=f"app-{n}.apk", version_code=1) for n in (1, 2)]
    assert chosen(any_gate({"path": "app-2.apk", "version_code": 2}, old)) == 2


def test_folder_of_numbered_builds_compares_with_the_one_before(gate):
    gate.form = "package"
    old = [marked(n, path=f"rel/app-10{n}.apk", version_code=n) for n in (1, 2, 4)]
    assert chosen(gate({"path": "app-103.apk", "version_code": 3}, old)) == 2


@pytest.mark.parametrize("order", [1, -1])
def test_latest_of_several_releases_counts(order, any_gate):
    old = [marked(n, path=f"app-1.{n}.apk", version_code=n) for n in (9, 10)][::order]
    assert chosen(any_gate({"path": "app-2.0.apk"}, old)) == 10


def test_same_file_is_its_own_entry_unless_it_has_another_variants_name(gate):
    paid = SENDER | {"sha256": "f" * 64}
    old = [{"path": "free.apk"}, paid | {"path": "paid.apk"}, paid | {"path": "copy.apk"}]
    result = gate(paid | {"path": "other.apk"}, old)
    assert (result.gate, result.changes.baseline) == ("passed", "paid.apk")
    assert gate(paid | {"path": "free.apk"}, old).gate == "failed"


def test_new_variant_inherits_no_debug_key_and_no_leave_to_go_unsigned(gate):
    debug, release = {"path": "app-debug.apk"}, {"path": "app-release.apk"}
    baseline = approved(gate, debug | {"signers": [signer("d")]}, release)
    assert gate(release | {"signers": [signer("a")]}, baseline).gate == "passed"
    baseline = approved(gate, debug, release | {"signers": [signer("a")]})
    assert failures(gate(release, baseline)) == ["signer-changed unsigned"]


def test_unsigned_build_gets_the_signer_of_its_signed_twin(gate):
    unsigned = {"path": "app-release-unsigned.apk"}
    baseline = approved(gate, [{"path": "app-release.apk", "signers": [signer("a")]}, unsigned])
    other = unsigned | {"signers": [signer("b")]}
    assert failures(gate(other, baseline)) == [f"signer-changed {'b' * 64}"]
    assert gate(unsigned, baseline).gate == "passed"


def test_folder_that_names_a_stage_is_part_of_the_variant(gate):
    loose = {"settings": ["debuggable"]}
    baseline = approved(gate, {"path": "release/app.apk"}, loose | {"path": "debug/app.apk"})
    assert failures(gate(loose | {"path": "release/app.apk"}, baseline)) == ["newly-debuggable"]


def test_variant_that_the_user_names_is_not_served_by_another(gate):
    baseline = approved(gate, {"path": "app-debug.apk"})
    assert failures(gate({}, baseline, variant="release")) == [f"unclear-baseline {APP}"]


@pytest.mark.parametrize("other", ["rel/latest.apk", "rel/app-3.apk"])
def test_folder_compares_with_the_release_before(other, gate):
    new = SENDER | {"path": "app-2.apk", "version_code": 2, "sha256": "f" * 64}
    later = {"version_code": 3, "sha256": "e" * 64} if "3" in other else {}
    builds = [{"path": "rel/app-1.apk", "version_code": 1}, new | later | {"path": other}]
    rules = gate.load().rules
    folder = stored([examined(rules, **build) for build in builds], "package", rules)
    assert gate(new, folder).changes.baseline == "rel/app-1.apk"


@pytest.mark.parametrize(
    ("packages", "package", "expected"),
    [
        ([APP], f"{APP}.debug", 0),
        ([f"{APP}.debug"], APP, 0),
        ([f"{APP}.qa"], f"{APP}.dev.debug", 0),
        ([f"{APP}.debug", APP], f"{APP}.staging", 1),
        ([APP, f"{APP}.dev"], f"{APP}.dev.debug", 1),
        ([APP, f"{APP}.qa"], f"{APP}.dev.debug", 0),
        ([APP, f"{APP}.debug"], f"{APP}.debug", 1),
        ([APP, f"{APP}.paid"], f"{APP}.paid.debug", 1),
        ([f"{APP}.debug", f"{APP}.qa"], APP, "unclear-baseline"),
        ([f"{APP}.paid"], f"{APP}.free", "not-in-baseline"),
        (["org.example.other"], APP, "not-in-baseline"),
        ([APP], f"{APP}.helper", "not-in-baseline"),
        ([APP], None, "not-in-baseline"),
        ([None], APP, "not-in-baseline"),
        ([None], None, 0),
    ],
)
def test_variants_are_matched_by_package(packages, package, expected, any_gate):
    shared = {"components": [component("com.acme.Screen", "activity")]}
    old = [marked(n, package=name) | shared for n, name in enumerate(packages)]
    assert chosen(any_gate({"package": package} | shared, old)) == expected


@pytest.mark.parametrize("names", [(APP, f"{APP}.huawei"), (f"{APP}.huawei", APP)])
@pytest.mark.parametrize("exported", [True, False])
def test_any_suffix_is_a_variant_if_it_shares_the_apps_classes(names, exported, any_gate):
    own = [component(".Main", "activity", exported)]
    old, new = ({"package": name, "components": own} for name in names)
    result = any_gate(new, old)
    assert (result.gate, result.changes.added) == ("passed", (f"package:{names[1]}",))
    assert result.changes.removed == (f"package:{names[0]}",)
    assert [change.detail for change in result.changes.items] == [f"was {names[0]}"]
    other = new | {"components": [component(f"{APP}.huawei.Main", "activity")]}
    assert failures(any_gate(other, old)) == [f"not-in-baseline {names[1]}"]


def test_names_that_follow_the_package_are_no_change(any_gate):
    old, new = (
        {"package": name, "components": [component(f"{name}.Sync"), component(".Fixed")]}
        for name in (APP, f"{APP}.debug")
    )
    result = any_gate(new, old)
    assert (result.gate, len(result.changes.items)) == ("passed", 1)


def test_unmatched_app_is_all_new(any_gate):
    result = any_gate(SENDER, SENDER | {"package": "org.example.other"})
    assert failures(result) == ["sends-sms com.acme", f"not-in-baseline {APP}"]
    assert {f"permission:{P}SEND_SMS", "finding:sends-sms"} < set(result.changes.added)
    assert result.changes.baseline == "old (which lacks this app)"
    assert all(found.approvable for found in result.violations)
    assert not result.changes.signer_changed
    lenient = 'severity.not-in-baseline = "low"'
    assert any_gate({}, {"package": "org.example.other"}, lenient).gate == "passed"


def test_unread_entry_that_may_be_the_builds_own_makes_the_match_unclear(gate):
    old = [SENDER | {"path": "red.apk"}, {"status": "error", "path": "blue.apk"}]
    assert gate(SENDER | {"path": "red.apk"}, old).gate == "passed"
    for path in ("blue.apk", "other.apk"):
        assert gate(SENDER | {"path": path}, old).violations[-1].message == (
            f"No baseline entry is clearly this build's: {APP} "
            "(red or blue.apk, which was not read)"
        )
    unread = gate({"status": "error"}, old)
    assert (unread.changes, unread.unchecked, failures(unread)) == (None, (), ["not-fully-read"])


def approved(gate, *steps, entries=()):
    """The entries after each build, or list of builds, is approved in turn."""
    rules = gate.load().rules
    for step in steps:
        builds = [
            examined(rules, **facts) for facts in (step if isinstance(step, list) else [step])
        ]
        done = list(approvals({"": builds}, entries, rules))
        kept = [entry for entry in entries if entry not in [a.replaced for a in done]]
        content = encode_baseline([*kept, *(approval.entry for approval in done)])
        entries = (baseline := read_baseline(io.BytesIO(content), "old")).entries
    return baseline


@pytest.mark.parametrize(
    ("first", "then", "variants"),
    [
        ("app-release.apk", "app-debug.apk", "app-debug app-release"),
        ("mobile-release.apk", "wear-release.apk", "mobile-release wear-release"),
        ("app-china.apk", "app-global.apk", "app-china app-global"),
        ("app-release.apk", "x/app-release-2.0-unsigned.apk", "app-release"),
        ("free/a.apk paid/a.apk", "x/paid/a-2.0.apk", "free/a paid/a"),
        ("app-api-21.apk", "app-api-26.apk", "app-api-21 app-api-26"),
        ("app-release.apk", "app-360-release.apk", "app-360-release app-release"),
        ("app_1.0_360.apk app_1.0_91.apk", "app_1.1_91.apk", "app-360 app-91"),
        ("21/a.apk 26/a.apk", "x/30/a.apk", "21/a 26/a 30/a"),
        ("free/a.apk paid/a.apk", "x/demo/a.apk", "demo/a free/a paid/a"),
        ("a-1.0.apk a-1.1.apk", "a-1.2.apk", "a a-1.0.apk"),
        ("a-1.0.apk a-1.0.aab", "a-1.1.aab", "a.aab a.apk"),
    ],
)
def test_approval_never_replaces_another_variants_entry(first, then, variants, gate):
    steps = ([{"path": path} for path in paths.split()] for paths in (first, then))
    assert [entry.variant for entry in approved(gate, *steps).entries] == variants.split()


def test_two_builds_can_not_be_approved_as_one_variant(gate):
    rules = gate.load().rules
    with pytest.raises(UsageError, match=r"a\.apk and b\.apk would be one variant"):
        list(approvals({"mine": [examined(rules, path=p) for p in ("a.apk", "b.apk")]}, [], rules))


@pytest.mark.parametrize("path", ["app.apk", "app-unsigned.apk", "pull-request.apk"])
def test_approving_an_unsigned_build_keeps_the_signer(path, gate):
    signed, other = ({"signers": [signer(key)], "path": path} for key in "ab")
    release = signed | {"path": "app.apk"}
    assert failures(gate({"path": path}, approved(gate, release))) == ["signer-changed unsigned"]
    for steps in ([release, {"path": path}], [release, {"path": path}, signed]):
        baseline = approved(gate, *steps)
        assert failures(gate(other, baseline)) == [f"signer-changed {'b' * 64}"]
        for build in (signed, {"path": path}):
            result = gate(build, baseline)
            assert (result.changes.items, result.changes.removed) == ((), ())


def test_approval_keeps_the_kinds_that_a_build_does_not_show(gate):
    whole = {"signers": [signer("a")], "libraries": ["okhttp"]}
    baseline = approved(gate, whole, {"signature": "invalid", "libraries": None})
    assert not gate(whole, baseline).changes.items
    assert failures(gate({"libraries": ["admob"]}, baseline)) == [
        "signer-changed unsigned",
        "new-tracker admob",
    ]


def test_approving_an_obfuscated_build_keeps_the_libraries_that_it_hides(gate):
    plain = SENDER | {"libraries": ["com.acme", "admob"]}
    renamed = sender("a.b", obfuscation="unmapped")
    baseline = approved(gate, plain, renamed, renamed)
    assert not gate(plain, baseline).changes.items and not gate(renamed, baseline).changes.items
    more = sender("a.b", "c.d", obfuscation="unmapped")
    assert failures(gate(more, baseline)) == ["sends-sms (obfuscated)"]
    assert "new-tracker admob" in failures(gate(plain, approved(gate, plain, renamed, SENDER)))


@pytest.mark.parametrize(
    ("permission", "lines"),
    [("zz.LAST", 1), ("CAMERA", 1), ("READ_SMS", 1), ("ACCESS_SUPERUSER", 2)],
)
def test_one_permission_is_one_or_two_lines(permission, lines, gate):
    rules = gate.load().rules
    old, new = (
        encode_baseline(a.entry for a in approvals({"": [examined(rules, **facts)]}, [], rules))
        for facts in ({}, {"permissions": [permission], "path": "app-2.apk", "version_code": 2})
    )
    before, after = (set(content.splitlines()) for content in (old, new))
    assert before < after and len(after - before) == lines


def test_file_is_sorted_and_reads_back_as_it_was_written(gate):
    rules = gate.load().rules
    components = [MAIN, component(".S"), component(".P", "provider", False)]
    builds = [
        sender("com.b.A", "com.b.c.B", "a.b", libraries=["com.b"], components=components),
        {"package": "b.a", "path": "y.apk", "target_sdk": None, "settings": None},
        {"package": "b.a", "path": "x.apk"},
    ]
    entries = [a.entry for a in approvals({"": [examined(rules, **b) for b in builds]}, [], rules)]
    content = encode_baseline(entries)
    read = read_baseline(io.BytesIO(content), "f").entries
    assert [(e.variant, e.facts, e.sources) for e in read] == [
        (e.variant, e.facts, e.sources) for e in entries[::-1]
    ]
    assert encode_baseline(read) == content
    lines = [line.strip(' ",') for line in content.decode().splitlines()]
    assert lines[lines.index(f"component:activity:{APP}.Main exported") :][:12] == [
        f"component:activity:{APP}.Main exported",
        f"component:provider:{APP}.P private",
        f"component:service:{APP}.S unguarded",
        "finding:sends-sms high in (obfuscated), 1 package, 1 class",
        "finding:sends-sms high in com.b, 2 packages",
        "finding:unguarded-component low in (app)",
        "form:apk",
        "library:com.b",
        f"permission:{P}SEND_SMS",
        "signature:unsigned",
        "target-sdk:34",
        "]",
    ]


def file_with(line):
    app = '{"package": "a.b", "looked_for": "", "rules_edition": 1, "facts": ["%s"]}'
    return b'{"apkscan_baseline": 1, "apps": [%s]}' % (app % line).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"{}", "schema_version"),
        (b'{"schema_version": 2}', "later apkscan"),
        (b'{"apkscan_baseline": 3}', "later apkscan"),
        (b'{"schema_version": 1, "x": ' + b"[" * 10_000_000, "nested too deeply"),
        (b"<<<<<<< HEAD", "malformed"),
        (b"\xff\xff\xff", "decode"),
        (file_with("finding:sends-sms"), "not a fact"),
        (file_with("component:service:a.B"), "not a fact"),
        (file_with("target-sdk:high"), "not a fact"),
        (file_with("CAMERA"), "not a fact"),
    ],
    ids=range(10),
)
def test_unusable_baseline_is_refused(content, cause):
    with pytest.raises(ValueError, match=f"not usable as a baseline: .*{cause}"):
        read_baseline(io.BytesIO(content), "old")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_baseline_is_read_as_editors_save_it(encoding):
    lines = ["host:a.example", "host:34", "payload:a private", "payload:a low"]
    content = file_with('",\r\n"'.join(lines)).decode().encode(encoding)
    (entry,) = read_baseline(io.BytesIO(content), "old").entries
    assert set(map(str, entry.facts)) == set(lines)
    assert "sends-sms" in entry.coverage.rules and "test-key" not in entry.coverage.rules


def test_variant_that_lost_a_component_lists_it_under_its_old_name(any_gate):
    result = any_gate(
        {"package": f"{APP}.debug"}, {"components": [component(".A", "activity", False)]}
    )
    assert f"component:activity:{APP}.A" in result.changes.removed


@pytest.mark.parametrize(("builds", "cause"), [([{"status": "error"}], "cut off"), ([], "no app")])
def test_report_with_no_app_that_was_read_is_refused(builds, cause, gate):
    with pytest.raises(UsageError, match=cause):
        gate({}, builds)


def of_no_variant(gate, **facts):
    rules = gate.load().rules
    (entry,) = stored([examined(rules, **facts)], "file", rules).entries
    return [structs.replace(entry, variant="")]


def test_entry_of_no_variant_outlasts_the_approvals_of_any_variant(gate):
    wear, camera = {"path": "app-wear.apk"}, {"permissions": ["CAMERA"]}
    baseline = approved(gate, wear, wear | camera, entries=of_no_variant(gate))
    assert [entry.variant for entry in baseline.entries] == ["", "app-wear"]
    assert failures(gate({"path": "app-release.apk"} | camera, baseline)) == [
        f"new-dangerous-permission {P}CAMERA"
    ]


def test_entry_of_no_variant_hands_on_a_release_key_and_no_leave_to_go_unsigned(gate):
    signed, other = ({"signers": [signer(key)]} for key in "ab")
    baseline = approved(gate, signed, entries=of_no_variant(gate))
    assert failures(gate({}, baseline)) == ["signer-changed unsigned"]
    baseline = approved(gate, {}, entries=of_no_variant(gate, **signed))
    assert failures(gate(other, baseline)) == [f"signer-changed {'b' * 64}"]


@pytest.mark.parametrize(
    ("builds", "path", "expected"),
    [
        (["b*b-*.apk", "b*c-*.apk"], "b2c-1.4.apk", 1),
        (["free-rc*.apk", "paid-rc*.apk"], "free-rc12.apk", 0),
        (["free/app-v*.apk", "paid/app-v*.apk"], "x/paid/app-v3.apk", 1),
        (["app.apk", "app.aab"], "app.aab", 1),
        (["a-1.9.apk", "a-1.10.apk"], "a-1.9.apk", 0),
        (["a-1.9.apk", "a-1.10.apk"], "a-2.0.apk", 1),
        ([""], "anything.apk", 0),
    ],
)
def test_names_of_format_1_become_variants(builds, path, expected, gate):
    common = {"package": APP, "looked_for": "intents", "rules_edition": 2}
    apps = [common | {"build": b, "facts": [f"intent:entry.{n}"]} for n, b in enumerate(builds)]
    content = json.dumps({"apkscan_baseline": 1, "apps": apps}).encode()
    for _ in range(2):
        baseline = read_baseline(io.BytesIO(content), "old")
        assert chosen(gate({"path": path}, baseline)) == expected
        content = encode_baseline(baseline.entries)


@pytest.mark.parametrize(
    ("path", "variant"), [("A_b-640c55a9.apk", "a_b-*.apk"), ("A_b.apk", "a_b.apk")]
)
def test_format_1_names_with_and_without_a_number_each_serve_their_own(path, variant, gate):
    app = {"package": APP, "looked_for": "", "rules_edition": 2, "facts": []}
    apps = [app | {"build": build} for build in ("A_b-*.apk", "A_b.apk")]
    content = json.dumps({"apkscan_baseline": 1, "apps": apps}).encode()
    assert (
        gate({"path": path}, read_baseline(io.BytesIO(content), "old")).changes.variant == variant
    )


@pytest.mark.parametrize(("build", "path"), [("a-*.apk", "a-91.apk"), ("b*.apk", "b2.apk")])
def test_format_1_name_with_a_number_left_out_is_no_flavours_own(build, path, gate):
    app = {"package": APP, "build": build, "looked_for": "", "rules_edition": 2, "facts": []}
    content = json.dumps({"apkscan_baseline": 1, "apps": [app]}).encode()
    baseline = read_baseline(io.BytesIO(content), "old")
    assert "differs in a number" in gate({"path": path}, baseline).changes.note
    assert len(approved(gate, {"path": path}, entries=baseline.entries).entries) == 2


def test_lists_in_the_file_have_one_order(gate):
    rules = gate.load(rules="".join(rule("intent:a.b", id=name) for name in "dcbaefg")).rules
    builds = [examined(rules, **THREE_LISTS), examined(rules, package=None)]
    content = encode_baseline(approval.entry for approval in approvals({"": builds}, [], rules))
    file, row = json.loads(content)["apps"]
    assert file["own_rules"] == list("abcdefg")
    for names in (file["looked_for"].split(), row["own_rules"], row["rules_not_run"]):
        assert names == sorted(names) and len(names) > 6


def test_baseline_past_the_limit_is_refused(monkeypatch):
    content = file_with("host:a.example")
    monkeypatch.setattr(baseline_file, "_LARGEST", len(content))
    assert read_baseline(io.BytesIO(content), "old").entries
    with pytest.raises(ValueError, match="larger than the limit"):
        read_baseline(io.BytesIO(content + b" "), "old")


def test_package_that_is_named_as_the_baseline_serves_any_variant(gate):
    gate.form = "package"
    assert chosen(gate({"path": "app-free.apk"}, marked(0, path="app-paid.apk"))) == 0
