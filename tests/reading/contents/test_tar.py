"""The streaming reader against archives that `tarfile` writes."""

import io
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apkscan.errors import PackageError
from apkscan.reading.contents import tar
from apkscan.reading.limits import Budget

NAMES = st.lists(st.text("abc", min_size=1, max_size=60), min_size=1, max_size=3).map("/".join)
SIZES = st.sampled_from([0, 1, 511, 512, 513, 1024, 3000])
FORMATS = st.sampled_from([tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])


def content(size):
    return bytes(n % 251 for n in range(size))


def in_pieces(sizes, form, step, cut=None):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=form) as archive:
        for name, size in sizes.items():
            (member := tarfile.TarInfo(name)).size = size
            archive.addfile(member, io.BytesIO(content(size)))
    whole = file.getvalue()[:cut]
    return (whole[at : at + step] for at in range(0, len(whole), step))


@given(st.dictionaries(NAMES, SIZES, max_size=6), FORMATS, st.integers(50, 5000), SIZES, SIZES)
def test_wanted_members_are_whole_whatever_came_before(sizes, form, step, unwanted, unread):
    members = tar.members(in_pieces(sizes, form, step), Budget(), lambda _, size: size != unwanted)
    found = [(m.name, m.head, m.size == unread or b"".join(m.pieces)) for m in members]
    assert found == [
        (name, content(size)[:512], size == unread or content(size))
        for name, size in sizes.items()
        if size not in (0, unwanted)
    ]


@pytest.mark.parametrize("cut", [100, 512, 700, 2000, 3550])
def test_a_cut_is_noticed_in_a_member_that_nobody_wants(cut):
    pieces = in_pieces({"a": 3000}, tarfile.USTAR_FORMAT, 300, cut)
    with pytest.raises(PackageError, match="cut off"):
        list(tar.members(pieces, Budget(), lambda *_: False))
