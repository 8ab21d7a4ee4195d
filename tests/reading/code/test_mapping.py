import hashlib
import zipfile
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import apkscan
from apkscan.errors import LimitError
from apkscan.model.records import Caller
from apkscan.reading.code.mapping import BUNDLE_MAPPING, Originals, check_mapping, class_names
from dex_factory import build_dex
from factories import FIXTURES, build_apk

MAPPING = b"""# compiler: R8
com.lib.Other -> a.a:
    void other() -> a
com.lib.Sender -> a.b:
# {"id":"sourceFile","fileName":"Sender.java"}
    int count -> a
    1:3:void com.lib.Util.inlined():7:9 -> a
    1:3:void send(java.lang.String):20 -> a
    4:4:long total(int[],boolean):30:30 -> a
    void com.moved.Helper.run() -> b
"""
RESTORED = {
    Caller("a.b", "a", "VL"): {Caller("com.lib.Sender", "send", "VL")},
    Caller("a.b", "a", "JLZ"): {Caller("com.lib.Sender", "total", "JLZ")},
    Caller("a.b", "b", "V"): {Caller("com.moved.Helper", "run", "V")},
    Caller("a.b", "onCreate", "V"): {Caller("com.lib.Sender", "onCreate")},
}


@given(st.integers(1, len(MAPPING)), st.sampled_from([b"\n", b"\r\n"]))
def test_names_are_restored_wherever_the_pieces_break(step, newline):
    text = MAPPING.replace(b"\n", newline)
    pieces = [text[at : at + step] for at in range(0, len(text), step)]
    assert restore_names([*RESTORED, Caller("kept.Name", "m")], pieces) == RESTORED
    assert list(class_names(pieces)) == [(b"com.lib.Other", b"a.a"), (b"com.lib.Sender", b"a.b")]


def overloads(count):
    """Methods that R8 gave one name, and the shorty of each."""
    kinds = {"int": "I", "long": "J", "char": "C", "byte": "B"}
    lists = list(product(kinds, repeat=7))[:count]
    lines = [f"    void m{n}({','.join(types)}) -> a\n" for n, types in enumerate(lists)]
    shorties = ["V" + "".join(map(kinds.get, types)) for types in lists]
    return ("com.lib.Big -> a.b:\n" + "".join(lines)).encode(), shorties


def test_each_of_many_overloads_gets_its_own_name():
    text, shorties = overloads(10_000)
    assert restore_names([Caller("a.b", "a", shorty) for shorty in shorties], [text]) == {
        Caller("a.b", "a", shorty): {Caller("com.lib.Big", f"m{n}", shorty)}
        for n, shorty in enumerate(shorties)
    }


def test_overloads_that_all_fit_every_caller_meet_a_limit():
    text, shorties = overloads(1000)
    with pytest.raises(LimitError, match="names that the mapping gives"):
        restore_names([Caller("a.b", "a", shorty + "L") for shorty in shorties], [text])


def restore_names(callers, mapping):
    return Originals(callers, mapping).names


@pytest.mark.parametrize(
    ("piece", "count", "cause"),
    [
        (b"a -> b:\n" * 500_001, 1, "classes in the mapping"),
        (b"\n" * 300_001, 1, "lines of mapping"),
        (b"    void m(" + b"a," * 400_000 + b") -> a\n", 3, "parameters"),
        (b"#" * 1_000_000 + b"\n", 51, "bytes of mapping"),
    ],
    ids=["classes", "lines", "parameters", "bytes"],
)
def test_limits(piece, count, cause):
    with pytest.raises(LimitError, match=cause):
        restore_names([Caller("a.b", "a")], [b"com.lib.Big -> a.b:\n", *[piece] * count])


@pytest.mark.parametrize("line_end", [b"\r", b"\r\n"])
def test_any_line_end_is_read(line_end):
    callers = [Caller("a.b", "a", "VL"), Caller("a.a", "a")]
    saved = MAPPING.replace(b"\n", line_end)
    assert restore_names(callers, [saved]) == restore_names(callers, [MAPPING]) != {}


def as_r8_writes(body, map_id=None):
    digest = hashlib.sha256(body.encode()).hexdigest()
    stated = f"# pg_map_id: {map_id or digest[:7]}\n# pg_map_hash: SHA-256 {digest}\n"
    return f"# compiler: R8\n{stated}{body}"


@pytest.mark.parametrize(
    ("mapping", "marker", "is_its_own"),
    [
        ("com.acme.Ads -> a.b:\r    void show() -> c\r", "", True),
        ("com.acme.Ads -> a.b:\n    void show() -> d\n", "", False),
        ("com.acme.Ads -> a.c:\n", "", False),
        ("# pg_map_id: 3fa94c0\ncom.acme.Ads -> a.b:\n", "3fa94c0", True),
        ("# pg_map_id: 3fa94c0\ncom.acme.Ads -> a.b:\n", "e605cb0", False),
        ("com.acme.Kept -> com.kept.Kept:\n", "", False),
        ("# pg_map_id: 3fa94c0\ncom.acme.Kept -> com.kept.Kept:\n", "3fa94c0", False),
        (as_r8_writes(""), "", False),
        (as_r8_writes(""), "3fa94c0", False),
        (as_r8_writes("com.acme.Ads -> a.b:\n", "v1.0"), "v1.0", True),
        (as_r8_writes("com.acme.Ads -> a.b:\n", "v1.0"), "v1.1", False),
        (as_r8_writes("com.acme.Ads -> a.c:\n", "release"), "release", False),
    ],
)
def test_mapping_of_another_build_is_not_used(mapping, marker, is_its_own, write):
    strings = [f'~~R8{{"pg-map-id":"{marker}"}}']
    classes = dict.fromkeys(["a.b", "com.kept.Kept", "j$.util.a"], "java.lang.Object")
    code = build_dex(classes=classes, own=["a.b.c"], strings=strings)
    policy = write('forbidden_libraries = ["com.acme"]', "policy.toml")
    app, mapping = write(build_apk(files={"classes.dex": code})), write(mapping, "mapping.txt")
    report = apkscan.classify(app, mapping=mapping, policy=policy)
    cause = None if is_its_own else "mapping.txt is the mapping of another build"
    assert (report.exit_code, report.results[0].error) == (1 if is_its_own else 3, cause)


def test_header_alone_is_the_mapping_of_a_build_in_which_r8_renamed_nothing(write):
    code = build_dex(classes={"a.b": "java.lang.Object"}, strings=['~~R8{"pg-map-id":"e3b0c44"}'])
    app = write(build_apk(files={"classes.dex": code}))
    assert apkscan.classify(app, mapping=write(as_r8_writes(""), "mapping.txt")).exit_code == 0


@pytest.fixture
def written_by_r8():
    with zipfile.ZipFile(FIXTURES / "weak.aab") as bundle:
        return bundle.read(BUNDLE_MAPPING.decode())


def test_mapping_that_is_cut_off_anywhere_is_refused(written_by_r8, write):
    first_class = written_by_r8.index(b":\n")
    sizes = [*range(len(b"# compiler: R8\n"), first_class + 3), *range(-200, -1)]
    for size in sizes:
        with pytest.raises(apkscan.UsageError, match=r"m\.txt: the mapping is cut off"):
            check_mapping(write(written_by_r8[:size], "m.txt"))
    with pytest.raises(apkscan.UsageError, match="its last line has no end"):
        check_mapping(write("com.acme.Ads -> a.b:\n    void sh", "proguard.txt"))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.rstrip(),
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text + b"\n# L8\nj$.util.Optional -> j$.util.a:\n",
    ],
)
def test_whole_mapping_is_used_however_it_was_saved(saved, written_by_r8, write):
    mapping = write(saved(written_by_r8), "m.txt")
    (result,) = apkscan.classify(FIXTURES / "weak.aab", mapping=mapping).results
    assert (result.status, result.obfuscation) == ("ok", "mapped")


def test_hash_of_a_long_mapping_holds_wherever_its_line_ends_fall(write):
    body = "".join(f"com.acme.Class{n:07} -> a.b{n:07}:\n" for n in range(60_000))
    for padding in range(40):
        text = f"#{' ' * padding}\n{as_r8_writes(body)}".replace("\n", "\r\n").encode()
        check_mapping(write(text, "m.txt"))
    with pytest.raises(apkscan.UsageError, match="cut off"):
        check_mapping(write(text[: text.rindex(b"com.")], "m.txt"))
