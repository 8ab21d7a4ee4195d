import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apkscan.errors import UsageError
from apkscan.scoring.vocabulary import Input
from apkscan.training import Options
from apkscan.training.data import sheet
from apkscan.training.data.loading import load_dataset
from training.samples import SEND, wide_frame, write_apps


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "wide.csv").write_text(text, encoding="utf-8")
        return load_dataset(tmp_path / "wide.csv")

    return load


def test_rows_with_a_gap_or_no_label_are_dropped_and_counted(load):
    data = load("a,b,class\n1,0,S\n0,?,B\n0,1,B\n1,1,\n1,,S\n")
    assert data.values.tolist() == [[1, 0], [0, 1]]
    assert data.values.dtype == np.uint8
    assert data.dropped == {"a value is missing, most often in b": 2, "the label is missing": 1}


def test_row_numbers_text_and_empty_columns_are_not_features(load):
    data = load(",ID,app,a,notes,label\n0,7,maps,1,,1\n1,8,2048,0,,0\n2,9,mail,0,,0\n")
    assert data.features == ["a"]
    assert data.notes == ["Not used as features: ID, app, notes."]


def test_decimal_commas_and_truth_values_are_numbers(load):
    data = load("a;b;c;label\n0,5;TRUE;0.125;1\n-3 000;false;1.125;0\n")
    assert data.values.tolist() == [[0.5, 1, 0.125], [-3000, 0, 1.125]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('Title\na,label\n1,1\n\n2,1\n"1,234",0\n', "line 6: a is 1,234, and must be a number"),
        ("a;label\n870;1\n1.200;0\n", "line 3: a is 1.200, and must be a number with no thousands"),
        ("a,label\n1,1\ninf,0\n", "line 3: a is inf"),
        ("api:x.y,label\n1,1\n3,0\n", "line 3: api:x.y is 3, and must be 0 or 1"),
        ("a,label\n1,1\n1,200,0\n", "line 3: more cells than the header has"),
        ("a,a,label\n1,1,1\n", "two columns are named a"),
        ("app,label\nmaps,1\n", "no column of numbers"),
        ("a,label\n", "no rows"),
        ("", "no header"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(UsageError, match=f"wide.csv.*{cause}"):
        load(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UsageError, match="absent: No such file"):
        load_dataset(tmp_path / "absent")


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    rows=st.lists(st.tuples(st.integers(-5, 300), st.integers(0, 1)), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    titles=st.lists(st.sampled_from([[], ["Apps, 2018"], ["", ""], ["label"]]), max_size=3),
    blank=st.sampled_from([[], ["", "", ""]]),
)
def test_any_csv_dialect_gives_the_same_rows(
    tmp_path_factory, rows, separator, ending, quoting, titles, blank
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([*titles, ["a, b; c", "ü", "Class"]])
    for number, label in rows:
        writer.writerows([[number, label, "BS"[label]], blank])
    path = tmp_path_factory.mktemp("dialect") / "wide.csv"
    path.write_text(text.getvalue(), encoding="utf-8-sig", newline="")
    data = load_dataset(path)
    assert data.features == ["a, b; c", "ü"]
    assert data.values.tolist() == [list(row) for row in rows]
    assert [data.classes[label] == "malware" for label in data.labels] == [bool(r[1]) for r in rows]


def test_csv_and_parquet_tables_join_by_column_name_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "_CHUNK_CELLS", 50)
    frame = wide_frame(rows=40, features=4)
    frame[:25].to_csv(tmp_path / "a.csv")
    frame[25:][frame.columns[::-1]].to_parquet(tmp_path / "b.parquet")
    data = load_dataset([tmp_path / "a.csv", tmp_path / "b.parquet"])
    assert pd.DataFrame(data.values, columns=data.features).equals(frame.drop(columns="label"))


def test_a_table_that_lacks_a_column_of_another_is_refused(tmp_path):
    wide_frame(features=3).to_csv(tmp_path / "a.csv")
    wide_frame(features=2).to_csv(tmp_path / "b.csv")
    with pytest.raises(UsageError, match=r"b\.csv: no column f2"):
        load_dataset([tmp_path / "a.csv", tmp_path / "b.csv"])


def test_a_feature_table_in_parts_gives_its_bits_and_nothing_else(tmp_path):
    write_apps(tmp_path / "0.parquet", [[SEND], None], label=[1, 1])
    write_apps(tmp_path / "1.parquet", [[], []], label=[0, 0], status=["partial", "ok"])
    data = load_dataset(tmp_path, options=Options(select="columns"))
    assert (data.features, np.asarray(data.values).tolist()) == ([f"permission:{SEND}"], [[1], [0]])
    assert data.dropped == {"the app could not be read": 1, "the app was only partly read": 1}


def test_features_outside_the_tables_vocabulary_come_from_its_lists(tmp_path):
    table = write_apps(tmp_path / "t.parquet", [[SEND], ["RARE"], None], label=[1, 0, 0])
    data = load_dataset(table, inputs=[Input("permission:RARE"), Input(f"permission:{SEND}")])
    assert np.asarray(data.values).tolist() == [[0, 1], [1, 0]]


def test_a_feature_table_without_labels_says_what_to_add(tmp_path):
    with pytest.raises(UsageError, match="name a labels file with --labels"):
        load_dataset(write_apps(tmp_path / "t.parquet", [[SEND]]))


@pytest.mark.parametrize(("header", "line"), [(",,", ",,"), (",,", ""), ("", ",,"), (",", ", ,,")])
def test_empty_cells_at_the_ends_of_lines_are_nothing(load, header, line):
    data = load(f"a,b,label{header}\n1,0,S{line}\n{line}\n0,1,B{line}\n")
    assert (data.features, data.values.tolist()) == (["a", "b"], [[1, 0], [0, 1]])
    assert (data.labels.tolist(), data.dropped, data.notes) == ([1, 0], {}, [])
