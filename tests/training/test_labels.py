import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apkscan.errors import UsageError
from apkscan.training.data.classes import class_names
from apkscan.training.data.dates import parse_dates
from apkscan.training.data.loading import load_dataset
from training.samples import digest, write_apps

A, B, C = (digest(row) for row in range(3))


@pytest.fixture
def load(tmp_path):
    def load(text, paths=None, **options):
        others = {"path": paths} if paths else {}
        table = write_apps(tmp_path / "apps.parquet", [["SEND"], [], ["SEND"]], **others)
        (tmp_path / "labels.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_dataset(table, tmp_path / "labels.csv", **options)

    return load


@pytest.mark.parametrize(
    "text",
    [
        f"sha256,label\n{A},malware\n{B},benign\n{C},malware\n",
        f"\ufeffSHA256;Label\r\n{A.upper()};Malware\r\n;\r\n\r\n{B.upper()};BENIGN\r\n{C};malware",
        f"Our labels,,\n\nclass\tnote\tSHA-256\n1\tx\t{A}\n0\t\t{B}\n1.0\t\t{C}\n",
        f'sep=;\n"hash";"label";;\n"{A}";"S";;\n"{B}";"B";;\n"{C}";"S";;\n',
        f" sha256 , label ,family\r{C} , TRUE\r{B}, false \r{A},true,x\r{A},true\r",
        "path,label\n0.apk,malicious\n./apps/1.apk,goodware\nC:\\work\\apps\\2.apk,malicious\n",
        f"sha256,file,label\n{A},,malware\n,1.apk,benign\n{C},1.apk,malware\n",
    ],
)
def test_a_labels_file_reads_the_same_however_it_was_saved(load, text):
    data = load(text)
    assert data.classes == ("benign", "malware")
    assert data.labels.tolist() == [1, 0, 1]
    assert data.values.tolist() == [[1], [0], [1]]
    assert data.dropped == {}


def test_unmatched_rows_and_lines_are_counted(load):
    data = load(f"sha256,label\n{A},malware\n{B},benign\n{digest(8)},benign\n{digest(9)},benign\n")
    assert data.dropped == {"the labels file gives no label": 1}
    assert data.notes[0].endswith(": 2.")


def test_a_changed_file_does_not_get_the_label_of_its_old_content(load):
    data = load(f"sha256,path,label\n{digest(9)},apps/0.apk,benign\n{B},apps/1.apk,benign\n")
    assert data.dropped == {"the labels file gives no label": 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"sha256,label\n{A},malware\n\n{A},benign\n", "line 4: ab0+ is benign here and malware"),
        (f"sha256,verdict\n{A},malware\n", "no header with a label or class column"),
        ("app,label\n0,malware\n", "needs a label column, and a sha256 or a path"),
        (f"sha256,label,class\n{A},1,2\n", "label and class could each be the label"),
        (f"sha256,label\n{A},malware,extra\n", "Expected 2 fields in line 2"),
        (f"sha256,label\n{digest(9)},malware\n", "no row is left"),
        ("sha256,label\n", "no line follows the header"),
        ("sha256,label\n".encode("utf-16"), "saved as UTF-8"),
    ],
)
def test_an_unclear_labels_file_is_refused_with_its_cause(load, text, cause):
    with pytest.raises(UsageError, match=f"labels.csv.*{cause}"):
        load(text)


def test_a_file_name_that_fits_two_apps_is_refused(load):
    with pytest.raises(UsageError, match=r"line 2: b/app\.apk is not the only match"):
        load("path,label\napp.apk,benign\n", paths=["a/app.apk", "b/app.apk", "c.apk"])


def test_a_whole_path_wins_over_an_ending(load):
    data = load("path,label\napp.apk,0\nb/app.apk,1\n", paths=["app.apk", "b/app.apk", "c/app.apk"])
    assert data.labels.tolist() == [0, 1]


def test_families_and_dates_follow_their_rows(load):
    text = f"sha256,label,family,date\n{C},1,Dowgin,2018-03-04\n{B},0,,2017-01-02\n{A},1,x,\n"
    data = load(text, dated=True)
    assert data.families.tolist() == ["", "dowgin"]
    assert data.dates.astype(str).tolist() == ["2017-01-02", "2018-03-04"]
    assert data.dropped == {"the date is missing": 1}


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["Benign", "Trojan", " back  door", "?"], ["benign", "trojan", "back door", ""]),
        (["caf\u00e9", "cafe\u0301", "Benign."], ["café", "café", "benign"]),
        (["0", "1", "2.0"], ["benign", "1", "2"]),
        (["a", "b", "s"], ["a", "b", "s"]),
        (["-1", "1"], ["-1", "1"]),
    ],
)
def test_short_codes_mean_benign_and_malware_only_where_that_is_clear(labels, classes):
    assert list(class_names(labels).values()) == classes


def days(*spellings):
    return parse_dates(pd.Series(spellings), "f").dt.strftime("%Y-%m-%d").tolist()


SPELLINGS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%Y%m%d", "%d-%b-%y"]
SPELLINGS += ["%B %d, %Y", "%Y/%m/%d", "%Y-%m-%dT10:00:00Z", "%d-%m-%Y 10:00"]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.dates(pd.Timestamp("2008").date(), pd.Timestamp("2030").date()), st.sampled_from(SPELLINGS)
)
def test_a_date_reads_the_same_in_every_spelling(day, spelling):
    telling = day.replace(day=25)
    assert days(day.strftime(spelling), telling.strftime(spelling)) == [str(day), str(telling)]


def test_a_year_or_a_month_is_its_first_day():
    assert days("2018", "2018-03") == ["2018-01-01", "2018-03-01"]


@pytest.mark.parametrize(
    ("spellings", "cause"),
    [
        (["01/02/2018", "03/04/2018"], "01/02/2018 may have its day or its month first"),
        (["13/02/2018", "02/13/2018"], "disagree"),
        (["2018-02-30"], "2018-02-30 is not a date"),
        (["43101"], "43101 is not a date"),
        (["March 18"], "March 18 is not a date"),
    ],
)
def test_unclear_dates_are_refused(spellings, cause):
    with pytest.raises(UsageError, match=cause):
        days(*spellings)
