"""The decoder against androguard's, and code that is crafted or damaged."""

import random
import zipfile

import pytest
from androguard.core.dex import DEX

from apkscan.reading.code.opcodes import Op
from apkscan.reading.code.program import Program
from apkscan.reading.code.search import Query, search_code
from apkscan.reading.code.sites import caller_of
from apkscan.reading.reader import open_app
from dex_factory import build_dex
from factories import FIXTURES, build_apk

PENDING = "android.app.PendingIntent.getActivity"
OBJECT = "java.lang.Object"
BUILDS = {"weak.apk": "classes.dex", "weak.aab": "base/dex/classes.dex"}


def code_of(build):
    with zipfile.ZipFile(FIXTURES / build) as archive:
        return archive.read(BUILDS[build])


@pytest.mark.parametrize("build", BUILDS)
def test_instructions_are_those_that_androguard_reads(build):
    with open_app(str(FIXTURES / build), ()) as (_, package):
        (file,) = package.once(Program).files
        methods = [m for m in DEX(code_of(build)).get_encoded_methods() if m.get_code()]
        assert len(methods) > 80
        for expected in methods:
            body = file.method(expected.get_method_idx()).body
            steps = {
                at // 2: i
                for at, i in expected.get_instructions_idx()
                if "payload" not in i.get_name()
            }
            assert body.addresses == list(steps)
            for at, step in steps.items():
                registers = {operand[1] for operand in step.get_operands() if operand[0] == 0}
                assert {*body.operands(at)} <= registers
                if body.kind(at) is Op.NUMBER:
                    assert [body.literal(at)] == step.get_literals()


@pytest.mark.parametrize("build", BUILDS)
def test_damaged_code_gives_a_result_and_never_a_crash(build, write):
    chance, whole, statuses = random.Random(5), code_of(build), set()
    for _ in range(60):
        damaged = bytearray(whole)
        for _ in range(chance.choice([3, 30, 100])):
            damaged[chance.randrange(len(whole) // 3, len(whole) * 2 // 3)] = chance.randrange(256)
        path = write(build_apk(files={"classes.dex": bytes(damaged)}))
        with open_app(str(path), ["matches"]) as (app, package):
            search_code(package, Query(matches=frozenset(m.name for m in app.matches or ())))
            statuses.add(app.status)
    assert statuses == {"ok", "partial"}


def test_huge_method_is_not_passed_in_silence(read):
    code = build_dex(classes={"a.B": OBJECT}, code={"a.B.m": [bytes(600_000), PENDING]})
    app = read(build_apk(files={"classes.dex": code}))
    assert (app.status, app.matches) == ("partial", None)
    assert "units of code in a method" in app.error


def test_much_work_in_many_methods_is_not_passed_in_silence(read):
    steps = [PENDING] * 2000
    app = read(
        build_apk(files={"classes.dex": build_dex(classes={"a.B": OBJECT}, code={"a.B.m": steps})})
    )
    assert (app.status, app.matches) == ("partial", None)
    assert "steps in following values" in app.error


def test_cycles_of_classes_and_of_calls_end(read):
    code = {"a.A.m": ["a.B.m", PENDING], "a.B.m": ["a.A.m", "a.B.getSharedPreferences"]}
    dex = build_dex(classes={"a.A": "a.B", "a.B": "a.A"}, code=code)
    app = read(build_apk(files={"classes.dex": dex}))
    assert (app.status, app.matches) == ("ok", ())


def test_a_type_that_is_no_text_is_escaped_in_its_methods_signature(write):
    code = build_dex(classes={"a.Main": OBJECT}, code={"a.Main.m": [PENDING]})
    path = write(build_apk(files={"classes.dex": code.replace(b"\1V\0", b"\1\xc7\0")}))
    with open_app(str(path), ()) as (_, package):
        (file,) = package.once(Program).files
        (method,) = filter(None, map(file.method, range(len(file.dex.methods))))
        assert caller_of(method).shorty == "\\xc7"
