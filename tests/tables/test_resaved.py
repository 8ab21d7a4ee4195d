"""A feature table that pandas has saved again."""

import shutil

import pandas as pd
import pytest

import apkscan
from factories import FIXTURES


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
