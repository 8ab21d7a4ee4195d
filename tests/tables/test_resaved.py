"""A feature table that a user has edited or saved again."""

import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest

import apkscan
from apkscan.training.data.facts import LABEL_HEADERS
from apkscan.training.data.sheet import plain
from factories import FIXTURES, build_apk


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("apps")
    (folder / "broken.apk").write_bytes(b"junk")
    shutil.copy(FIXTURES / "notes.apk", folder)
    ours, resaved = (tmp_path_factory.mktemp("table") / "t.parquet" for _ in range(2))
    apkscan.extract(folder, ours, jobs=1)
    frame = pd.read_parquet(ours)
    assert frame["min_sdk"].dtype == frame["version_code"].dtype == float
    frame.to_parquet(resaved)
    return ours, resaved


def test_classify_gives_whole_numbers(tables):
    ours, resaved = (apkscan.classify(table, findings=True).results[1] for table in tables)
    for name in ("version_code", "min_sdk", "target_sdk"):
        assert (type(getattr(resaved, name)), getattr(resaved, name)) == (int, getattr(ours, name))


def test_similar_gives_the_same_json(tables):
    app = FIXTURES / "notes-next.apk"
    ours, resaved = (apkscan.similar(app, table, related=True) for table in tables)
    assert ours.matches
    assert ours.related
    assert resaved.to_json() == ours.to_json()


def test_similar_takes_paths_that_are_numbers(tables):
    frame = pd.read_parquet(tables[0]).assign(path=[7, 8])
    assert [m.path for m in apkscan.similar(FIXTURES / "notes-next.apk", frame).matches] == ["8"]


def test_adding_labels_changes_no_verdict(write, tmp_path):
    installer = ["android.permission.REQUEST_INSTALL_PACKAGES"]
    apkscan.extract(write(build_apk(label="Chrome", permissions=installer)), tmp_path / "t.parquet")
    frame = pd.read_parquet(tmp_path / "t.parquet")
    assert not {*LABEL_HEADERS} & {*map(plain, frame.columns)}
    (result,) = apkscan.classify(frame.assign(label=1), findings=True).results
    assert "impersonates-system-app" in {finding.id for finding in result.findings}


def test_a_null_in_a_list_is_no_name(tables):
    frame = pd.read_parquet(tables[0])[1:].assign(permissions=[[None, "android.permission.CAMERA"]])
    (result,) = apkscan.classify(frame, findings=True).results
    assert result.permissions == ("android.permission.CAMERA",)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda t: t.append_column("path", t["path"]), "two columns are named path"),
        (
            lambda t: t.drop_columns("details").append_column("details", [["a", "b"]]),
            "column details",
        ),
    ],
)
def test_a_spoilt_column_is_named(tables, edit, cause):
    table = edit(pq.read_table(tables[0]))
    with pytest.raises(apkscan.UsageError, match=cause):
        apkscan.classify(table, findings=True)
    with pytest.raises(apkscan.UsageError, match=cause):
        apkscan.similar(FIXTURES / "notes-next.apk", table)
