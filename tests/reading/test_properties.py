from contextlib import suppress
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apkscan.errors import PackageError
from apkscan.reading.archive.region import Region
from apkscan.reading.archive.zip import Archive
from apkscan.reading.context import Context
from apkscan.reading.reader import open_source
from dex_factory import build_dex
from factories import build_apk, manifest
from fuzzing import TARGETS
from xml_factory import binary_xml, proto_xml
from zip_factory import Member, build_zip

EDGES = [bytes(4), b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0\x80", b"\1", b"\x08\0"]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from(EDGES) | st.binary(min_size=1, max_size=4)),
    min_size=1,
    max_size=6,
)
WORDS = st.text(st.characters(categories=["L", "Nd"]), min_size=1, max_size=140)


def region(data):
    return Region(BytesIO(data), 0, len(data))


@pytest.mark.parametrize("parser", TARGETS)
@settings(max_examples=300)
@given(seed=st.integers(0, 9), edits=EDITS, kept=st.just(1) | st.floats(0, 1))
def test_mutated_input_gives_a_result_or_our_own_error(parser, seed, edits, kept):
    target, seeds = TARGETS[parser]
    data = bytearray(seeds[seed % len(seeds)])
    for share, patch in edits:
        at = int(share * (len(data) - len(patch)))
        data[at : at + len(patch)] = patch
    # Any other exception fails the test.
    with suppress(PackageError):
        target(bytes(data[: int(kept * len(data))]))


@given(
    st.sets(WORDS, max_size=5),
    st.sets(WORDS, max_size=5),
    st.sets(WORDS, max_size=5),
    st.booleans(),
)
def test_names_survive_both_manifest_forms(permissions, intents, methods, utf8):
    tree, apis = manifest("a.b", permissions, intents), [f"java.A.{name}" for name in methods]
    apk = build_apk(apis=apis, files={"AndroidManifest.xml": binary_xml(tree, utf8=utf8)})
    aab = {
        "base/manifest/AndroidManifest.xml": proto_xml(tree),
        "base/dex/classes.dex": build_dex(apis),
    }
    for content in (apk, build_zip(aab)):
        wanted = [tuple(sorted(names)) for names in (permissions, intents, apis)]
        with open_source(BytesIO(content), "app") as (app, _):
            assert [app.permissions, app.intents, app.apis] == wanted


@given(
    st.binary(max_size=300), st.integers(1, 40), st.integers(1, 600), st.booleans(), st.booleans()
)
def test_entry_reads_the_same_whole_and_in_pieces(data, repeats, step, deflate, zip64):
    archive = Archive(
        region(build_zip([Member("a", data * repeats, deflate)], zip64=zip64)), Context()
    )
    entry = archive.entry(b"a")
    assert archive.read(entry) == b"".join(archive.stream(entry, step)) == data * repeats
