from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import apkscan
from apkscan.gate.policy import load_policy
from factories import FIXTURES, build_apk

OLD, NEXT, TROJAN = (FIXTURES / f"{n}.apk" for n in ("notes", "notes-next", "sms-trojan-like"))


def accept(what, more=""):
    return f'[[accept]]\n{what}\nreason = "reviewed"\n{more}\n'


@pytest.fixture
def gate(write):
    return lambda path, policy, **more: apkscan.classify(
        path, policy=write(policy, "p.toml"), **more
    )


@pytest.mark.parametrize(("days_left", "code"), [(1, 0), (0, 0), (-1, 1)])
def test_accepted_finding_passes_until_it_expires(days_left, code, gate):
    expires = date.today() + timedelta(days_left)
    report = gate(NEXT, accept('finding = "sends-sms"', f"expires = {expires}"), baseline=OLD)
    (violation,) = report.results[0].violations
    assert report.exit_code == code
    assert bool(report.results[0].findings[0].accepted) == (code == 0)
    assert ("expired" in violation.message) == (code == 1)
    assert report.policy.endswith("p.toml")


@pytest.mark.parametrize(
    ("path", "policy", "code"),
    [
        (NEXT, "", 0),
        (NEXT, 'fail_on_findings = "high"', 1),
        (FIXTURES / "multidex.apk", 'fail_on_findings = "high"', 0),
        (FIXTURES / "multidex.apk", 'Fail-On-Findings = " Low"', 1),
        (NEXT, 'forbidden_permissions = ["android.permission.SEND_SMS"]', 1),
        (NEXT, '\ufefffail_on = "never"\r\nforbidden_permissions = "send_sms"', 1),
        (NEXT, 'forbidden_permissions = ["SMS"]', 0),
        (NEXT, 'forbidden_permissions = ["SEND_SMS"]\n' + accept('permission = "SEND_SMS"'), 0),
        (TROJAN, "", 1),
        (TROJAN, accept('verdict = "malicious"', 'package = "org.example.smslike"'), 0),
        (TROJAN, accept('verdict = "malicious"', 'package = "org.example.other"'), 1),
        (TROJAN, accept('verdict = "suspicious"'), 1),
    ],
)
def test_policy_decides(path, policy, code, gate):
    assert gate(path, policy).exit_code == code


def test_command_line_wins(gate):
    assert gate(TROJAN, 'fail_on = "never"', fail_on="malicious").exit_code == 1
    assert gate(TROJAN, 'fail_on_findings = "low"', fail_on="never").exit_code == 0


def test_only_an_accept_entry_lets_a_packed_app_pass(gate, write):
    packed, unknown = (
        write(build_apk(files={"assets/ijiami.dat": b""})),
        accept('verdict = "unknown"'),
    )
    assert apkscan.classify(packed, fail_on="never").exit_code == 3
    assert gate(packed, accept('finding = "packed"')).exit_code == 3
    report = gate(packed, unknown)
    assert (report.exit_code, report.results[0].verdict) == (0, "unknown")
    assert gate(write(b"not read at all"), unknown).exit_code == 3


def test_policy_is_used_only_when_named(write, monkeypatch):
    monkeypatch.chdir(write('fail_on = "never"', "apkscan.toml").parent)
    assert apkscan.classify(TROJAN).exit_code == 1


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("forbiden_permissions = []", "did you mean 'forbidden_permissions'"),
        (accept('finding = "sends-sms"', "expiry = 2030-01-01"), "did you mean 'expires'"),
        (accept('finding = "send-sms"'), "did you mean 'sends-sms'"),
        ('fail_on = "malicous"', "did you mean 'malicious'"),
        ('[[accept]]\nfinding = "packed"', "reason"),
        (accept(""), "name one finding"),
        (accept('verdict = "unknown"', 'expires = "01/02/2030"'), "either of two days"),
        ('forbidden_permissions = "SEND_SMS, READ_SMS"', "not one permission"),
        ("version = 2", "later apkscan"),
        ("fail_on = malicious", "line 1"),
    ],
)
def test_slip_is_named(policy, cause, gate):
    with pytest.raises(apkscan.UsageError, match=f"p.toml: .*{cause}"):
        gate(OLD, policy)


@given(
    st.dates(date(2000, 1, 1), date(2999, 1, 1)),
    st.sampled_from(
        ["%F", '"%F"', "%FT10:00:00Z", '"%Y/%m/%d"', '"%d %B %Y"', '"%b %d, %Y"', '"%d.%m.%Y"']
    ),
)
def test_date_is_read_as_meant_or_refused(tmp_path_factory, day, spelling):
    file = tmp_path_factory.getbasetemp() / "dated.toml"
    file.write_text(accept('verdict = "unknown"', f"expires = {day.strftime(spelling)}"))
    if spelling == '"%d.%m.%Y"' and day.month != day.day <= 12:
        with pytest.raises(apkscan.UsageError, match="either of two days"):
            load_policy(file, [])
    else:
        assert load_policy(file, []).accept[0].expires == day
