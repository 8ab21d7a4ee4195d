"""Inherited methods, the search of the code, and code that lacks its components."""

import tracemalloc

import pytest

from apkscan import read_app
from apkscan.model.facts import Fact
from apkscan.reading import limits
from apkscan.reading.code.dex import dex_files
from apkscan.reading.code.search import Query, search_code
from apkscan.reading.reader import open_app
from dex_factory import build_dex, build_dex_container
from factories import FIXTURES, build_apk
from xml_factory import Node
from zip_factory import build_zip

RECEIVER = "android.content.BroadcastReceiver"
ABORT = f"{RECEIVER}.abortBroadcast"
CALL = ["a.Inbox.abortBroadcast"]


def apk_of(*code, **options):
    names = ("classes.dex", *(f"classes{n}.dex" for n in range(2, len(code) + 1)))
    return build_apk(files=dict(zip(names, code, strict=True)), **options)


def search(path, **query):
    with open_app(str(path), ()) as (_, package):
        return search_code(package, Query(**{k: frozenset(v) for k, v in query.items()}))


@pytest.mark.parametrize("name", ["inbox.apk", "inbox.aab"])
def test_call_as_javac_writes_it(name):
    app = read_app(FIXTURES / name)
    assert app.inherited_apis == (ABORT,)
    assert ABORT not in app.apis
    for pattern in (ABORT, "android.content.*Receiver.abort*"):
        sites = search(FIXTURES / name, apis=[pattern]).sites
        assert {fact.name: [str(site) for site in sites[fact]] for fact in sites} == {
            ABORT: ["org.example.inbox.Inbox.swallow (Inbox.java:7)"]
        }


INHERITING = {
    "from another file": [
        build_dex(CALL),
        build_dex(classes={"a.Base": RECEIVER}),
        build_dex(classes={"a.Inbox": "a.Base"}),
    ],
    "through a platform subclass": [
        build_dex(CALL, classes={"a.Inbox": "android.appwidget.AppWidgetProvider"})
    ],
    "named by a platform subclass": [
        build_dex(["android.app.admin.DeviceAdminReceiver.abortBroadcast"])
    ],
    "with a false second definition": [
        build_dex(CALL, classes={"a.Inbox": RECEIVER}),
        build_dex(classes={"a.Inbox": "java.lang.Object"}, own=CALL),
    ],
    "in a platform namespace": [
        build_dex(CALL, classes={"a.Inbox": "android.own.Base", "android.own.Base": RECEIVER})
    ],
    "past a false copy of the platform's class": [
        build_dex(CALL, classes={"a.Inbox": RECEIVER, RECEIVER: "java.lang.Object"}, own=[ABORT])
    ],
    "beside another method": [build_dex(CALL, classes={"a.Inbox": RECEIVER}, own=["a.Inbox.m"])],
}
NOT_INHERITING = {
    "another class": [build_dex(CALL, classes={"a.Inbox": "java.lang.Object"})],
    "its own method": [build_dex(classes={"a.Inbox": RECEIVER}, own=CALL)],
    "its parent's method": [
        build_dex(CALL, classes={"a.Inbox": "a.Base"}),
        build_dex(classes={"a.Base": RECEIVER}, own=["a.Base.abortBroadcast"]),
    ],
    "an undefined class": [build_dex(CALL)],
    "a circle": [build_dex(CALL, classes={"a.Inbox": "a.Base", "a.Base": "a.Inbox"})],
    "a direct call": [build_dex([ABORT])],
}


@pytest.mark.parametrize("case", INHERITING | NOT_INHERITING)
def test_inherited_method(case, read):
    app = read(apk_of(*(INHERITING | NOT_INHERITING)[case]))
    assert (app.status, app.inherited_apis) == ("ok", (ABORT,) * (case in INHERITING))


def test_a_chain_too_long_to_follow_is_not_passed(write):
    depth = limits.CLASS_DEPTH.most + 1
    chain = {f"a.C{n}": f"a.C{n + 1}" for n in range(depth)} | {f"a.C{depth}": RECEIVER}
    path = write(apk_of(build_dex(["a.C0.abortBroadcast"], classes=chain)))
    assert read_app(path).status == "partial"
    assert "superclasses" in search(path, apis=[ABORT]).facts_incomplete


def test_patterns_find_strings_classes_and_apis(write):
    code = build_dex(
        ["java.io.File.delete", "java.net.URL.<init>"],
        strings=["x" * 20_000 + "[end]?", "su"],
        classes={"com.acme.A": "java.lang.Object", "com.acmes.B": "java.lang.Object"},
    )
    found = search(
        write(apk_of(code)),
        apis=["java.io.*"],
        strings=["x*[end]?", "x*[nd]", "su", "s", "s?", "s*"],
        classes=["com.acme.*"],
    )
    assert found.strings == {"x*[end]?", "su", "s*"}
    assert (found.classes, [*found.sites]) == ({"com.acme.A"}, [("api", "java.io.File.delete")])


def test_a_search_past_its_limit_says_so(monkeypatch):
    monkeypatch.setattr(limits, "CALL_SITES", limits.Limit(0, "call sites"))
    found = search(FIXTURES / "inbox.apk", apis=[ABORT])
    assert "call sites" in found.callers_incomplete
    assert (found.sites, found.facts_incomplete) == ({Fact("api", ABORT): ()}, None)


def test_code_too_large_to_hold_gives_the_same_facts(monkeypatch):
    held = read_app(FIXTURES / "multidex.apk")
    monkeypatch.setattr("apkscan.reading.package._HELD_BYTES", 0)
    assert read_app(FIXTURES / "multidex.apk") == held


def test_members_of_a_container_do_not_copy_it(read):
    # A name that ends with the entry, which a window of fixed width would run past.
    container = bytearray(build_dex_container(["java.A.b"]) + bytes(8 << 20) + b"\10Ljava/A;\0")
    container[32:36] = len(container).to_bytes(4, "little")
    container[0x78:0x7C] = (len(container) - 10).to_bytes(4, "little")

    tracemalloc.start()
    names = [dex.platform_apis() for dex in dex_files(container, limits.Budget())]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert names == [["java.A.b"]]
    assert peak < 1 << 20


@pytest.mark.parametrize(
    ("declared", "defined", "options", "status"),
    [
        (3, 0, {"name": "a.Boot"}, "partial"),
        (1, 0, {"name": "a.Boot"}, "partial"),
        (3, 0, {"appComponentFactory": "a.Boot"}, "partial"),
        (4, 0, {}, "partial"),
        (9, 4, {}, "partial"),
        (8, 4, {}, "ok"),
        (3, 0, {}, "ok"),
        (3, 1, {"name": "a.Boot"}, "ok"),
        (9, 0, {"hasCode": False}, "ok"),
    ],
)
def test_code_that_lacks_its_components_is_not_wholly_read(
    declared, defined, options, status, read
):
    services = [Node("service", {"name": f"a.S{n}"}) for n in range(declared)]
    names = ["a.Boot", *(f"a.S{n}" for n in range(defined))]
    code = [build_dex(classes={name: "java.lang.Object"}) for name in names]
    assert read(apk_of(*code, components=services, **options)).status == status


def test_components_that_need_no_class_here_are_not_missed(read):
    components = [
        *(Node("activity-alias", {"name": f"a.A{n}"}) for n in range(4)),
        *(Node("service", {"name": f"a.S{n}", "splitName": "later"}) for n in range(4)),
        *(Node("activity", {"name": f"android.app.{n}Activity"}) for n in ("Native", "Alias")),
        Node("activity", {"name": "a.Main"}),
    ]
    code = build_dex(classes={"a.Main": "android.app.Activity"})
    assert read(apk_of(code, components=components, name="a.Boot")).status == "ok"


@pytest.mark.parametrize(
    ("package", "attributes"), [("a", {"splitName": "absent"}), ("android.own", {})]
)
def test_no_name_or_attribute_excuses_all_components(package, attributes, read):
    services = [Node("service", {"name": f"{package}.S{n}", **attributes}) for n in range(4)]
    assert read(build_apk(components=services)).status == "partial"


def test_code_may_be_hidden_in_a_split(read):
    services = [Node("service", {"name": f"a.S{n}"}) for n in range(4)]
    splits = {
        "base.apk": build_apk(hasCode=False, files={"classes.dex": None}),
        "feature.apk": build_apk(split="feature", components=services),
    }
    assert "lacks 4 of its 4" in read(build_zip(splits)).error
