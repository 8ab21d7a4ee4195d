import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apkscan.errors import UsageError
from apkscan.training import Options
from apkscan.training.data import labels
from apkscan.training.data.classes import class_names
from apkscan.training.data.dates import PLACEHOLDER, parse_dates
from apkscan.training.data.loading import load_dataset
from training.samples import SEND, digest, wide_frame, write_apps, write_csv

A, B, C = (digest(row) for row in range(3))


@pytest.fixture
def load(tmp_path):
    def load(text, paths=None, **options):
        others = {"path": paths} if paths else {}
        table = write_apps(tmp_path / "apps.parquet", [[SEND], [], [SEND]], **others)
        (tmp_path / "labels.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_dataset(table, tmp_path / "labels.csv", Options(select="columns", **options))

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
    assert np.asarray(data.values).tolist() == [[1], [0], [1]]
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
        ("app,label\n0,malware\n", "needs a label or vt_detection column, and a sha256"),
        (f"sha256,label,class\n{A},1,2\n", "label and class could each be the label"),
        (f"sha256,label\n{A},malware,extra\n", "line 2: more cells than the header"),
        (f"sha256,label\n{digest(9)},malware\n", "no row is left"),
        (f"sha256,label\n{A},1\n{B},about 0\n", "are numbers, but one is 'about 0'"),
        (f"sha256,vt_detection\n{A},4/60\n", "4/60 is not a count"),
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
    data = load(text, split="time")
    assert data.families.tolist() == ["", "dowgin"]
    assert data.dates.astype(str).tolist() == ["2017-01-02", "2018-03-04"]
    assert data.dropped == {"the date is missing": 1}


@pytest.mark.parametrize(
    ("given", "classes"),
    [
        (["Benign", "Trojan", " back  door", "?"], ["benign", "trojan", "back door", ""]),
        (["caf\u00e9", "cafe\u0301", "Benign."], ["café", "café", "benign"]),
        (["0", "1", "2.0"], ["benign", "1", "2"]),
        (["a", "b", "s"], ["a", "b", "s"]),
        (["-1", "1"], ["-1", "1"]),
    ],
)
def test_short_codes_mean_benign_and_malware_only_where_that_is_clear(given, classes):
    assert list(class_names(given).values()) == classes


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


ANDROZOO = "sha256,sha1,md5,dex_date,apk_size,pkg_name,vercode,vt_detection,vt_scan_date,markets\n"


def zoo_line(sha256, detections, day="2019-05-06 07:08:09", package="org.example", md5="F" * 32):
    cells = [
        sha256.upper(),
        "E" * 40,
        md5,
        day,
        1,
        f'"{package}"',
        1,
        detections,
        "2020-01-01",
        "a|b",
    ]
    return ",".join(map(str, cells)) + "\n"


def zoo(tmp_path, lines, rows=6, paths=None, **options):
    others = {"path": paths} if paths else {}
    table = write_apps(tmp_path / "apps.parquet", [[SEND]] * rows, **others)
    (tmp_path / "latest.csv.gz").write_bytes(gzip.compress((ANDROZOO + "".join(lines)).encode()))
    return load_dataset(table, tmp_path / "latest.csv.gz", Options(**options))


@pytest.mark.parametrize("telling_lines", [0, 100_000])
def test_androzoos_list_reads_as_it_comes(tmp_path, monkeypatch, telling_lines):
    monkeypatch.setattr(labels, "_TELLING_LINES", telling_lines)
    lines = [zoo_line(digest(row), count) for row, count in enumerate([0, 1, 3, 4, 29, ""])]
    lines.insert(2, zoo_line(digest(99), 0).replace('"org.example"', "com.a,snag"))
    data = zoo(tmp_path, lines)
    assert data.about["id"].tolist() == [digest(0), digest(3), digest(4)]
    assert (data.classes, data.labels.tolist()) == (("benign", "malware"), [0, 1, 1])
    assert data.dropped == {
        "1 to 3 scanners flag the app": 2,
        "the app has no count of detections": 1,
    }
    assert data.notes[-1].endswith("match no row or repeat: 1.")
    assert zoo(tmp_path, lines, min_detections=2).labels.tolist() == [0, 1, 1, 1]


def test_a_line_of_androzoo_whose_cells_have_shifted_labels_nothing(tmp_path):
    shifted = zoo_line(A, 0).replace('"org.example",1', "com.a,snag,77")
    data = zoo(tmp_path, [shifted, zoo_line(B, 0)], rows=2)
    assert (data.about["id"].tolist(), sum(data.dropped.values())) == ([B], 1)


def test_a_list_that_was_cut_short_is_refused(tmp_path):
    zoo(tmp_path, [zoo_line(digest(row), row) for row in range(9000)])
    file = tmp_path / "latest.csv.gz"
    file.write_bytes(file.read_bytes()[:-2000])
    with pytest.raises(UsageError, match=r"latest\.csv\.gz: .*[Tt]runcated"):
        load_dataset(tmp_path / "apps.parquet", file)


def test_placeholder_dates_are_not_the_oldest_apps(tmp_path):
    stamps = ["1980-01-01 00:00:00", "1981-01-01 01:01:02", "2008-02-29 10:33:46", "2107-12-31"]
    stamps += ["1980-00-00 00:00:00", "2012-03-04 05:06:07"]
    lines = [zoo_line(digest(row), 0, day) for row, day in enumerate(stamps)]
    data = zoo(tmp_path, lines, split="time")
    assert data.dates.astype(str).tolist() == ["2012-03-04"]
    assert data.dropped == {f"the date is {PLACEHOLDER}": 5}
    assert np.isnat(zoo(tmp_path, lines).dates).sum() == 5
    assert zoo(tmp_path, lines, split="time", date_column="vt_scan_date").dropped == {}
    with pytest.raises(UsageError, match="no column seen"):
        zoo(tmp_path, lines, date_column="seen")


@pytest.mark.parametrize(
    "epoch",
    ["1514808000", "1514808000.0", "1,514,808,000", "1514808000123", "1514808000" + "0" * 9],
)
def test_an_epoch_is_a_date(epoch):
    assert days(epoch) == ["2018-01-01"]


def test_dates_that_no_split_needs_cannot_stop_a_run(load):
    data = load(f"sha256,label,date\n{A},1,01/02/2018\n{B},0,03/04/2018\n")
    assert data.dates is None
    assert "may have its day or its month first" in data.notes[-1]


@pytest.mark.parametrize(("header", "digits"), [("MD5", 32), ("SHA-1", 40), ("hash", 32)])
@pytest.mark.parametrize("in_a_column", [True, False])
def test_a_weaker_hash_finds_the_row_that_has_it(tmp_path, header, digits, in_a_column):
    keys = [f"{row:0{digits}x}".replace("0", "c") for row in range(3)]
    others = {header: keys} if in_a_column else {"path": [f"x/{key.upper()}.apk" for key in keys]}
    table = write_apps(tmp_path / "t.parquet", [[SEND]] * 3, **others)
    lines = pd.DataFrame({header: [keys[2].upper(), keys[0]], "label": [1, 0]})
    data = load_dataset(table, lines)
    assert (data.about["id"].tolist(), data.labels.tolist()) == ([A, C], [0, 1])


def test_a_weaker_hash_does_not_overrule_a_stronger(tmp_path):
    lines = [zoo_line(digest(9), 9, md5="A" * 32), zoo_line(B, 0)]
    data = zoo(tmp_path, lines, rows=2, paths=["a" * 32, "b.apk"])
    assert data.about["id"].tolist() == [B]


@pytest.mark.parametrize(
    ("given", "elsewhere", "classes"),
    [
        ([-1, 0, 1], 0, ["benign", "malware"]),
        ([-1, 1, 1], 0, ["malware", "malware"]),
        ([-1, 1, 1], 1, ["benign", "malware", "malware"]),
        (["(1)", "0E+00", "+1.0"], "\u22121", ["benign", "malware"]),
        (["1-", "#DIV/0!", 0], 1, ["benign"]),
        ([0, 2, 28], 0, ["benign", "malware"]),
        ([0, 2, 1], 0, ["benign", "2", "1"]),
    ],
)
def test_numbers_are_read_in_the_light_of_the_whole_file(load, given, elsewhere, classes):
    lines = zip([A, B, C, digest(9)], [*given, elsewhere], strict=True)
    data = load("sha256,label\n" + "".join(f"{key},{label}\n" for key, label in lines))
    assert [data.classes[label] for label in data.labels] == classes


@pytest.mark.parametrize("codes", [("0", "1"), ("B", "S"), ("false", "true"), ("-1", "1")])
def test_a_code_for_benign_never_becomes_a_kind_of_malware(tmp_path, load, codes):
    coded, named = wide_frame(codes, rows=4), wide_frame(("benign", "trojan"), rows=4)
    counted = named.assign(vt_detection=[0, 9, 0, 9]).drop(columns="label")
    cause = f"mix codes and names, so '{codes[0].lower()}' may be benign"
    with pytest.raises(UsageError, match=f"coded.csv.*{cause}"):
        load_dataset([write_csv(tmp_path / "coded.csv", coded), named])
    with pytest.raises(UsageError, match=cause):
        load_dataset(pd.concat([coded, named]))
    with pytest.raises(UsageError, match="'b' may be benign"):
        load_dataset([wide_frame(("B", "trojan"), rows=4), counted])
    with pytest.raises(UsageError, match=f"labels.csv.*{cause}"):
        load(f"sha256,label\n{A},{codes[0]}\n{B},benign\n{C},trojan\n")


def test_none_is_no_kind_of_malware(load):
    with pytest.raises(UsageError, match="'none' may be benign"):
        load(f"sha256,label\n{A},None\n{B},benign\n{C},trojan\n")


def test_codes_and_names_of_the_same_two_classes_go_together():
    tables = [wide_frame(names, rows=4) for names in ((0, 1), ("B", "S"), ("benign", "malware"))]
    assert load_dataset(tables).class_sizes == {"benign": 6, "malware": 6}


def test_one_hash_with_two_labels_is_refused_wherever_they_come_from(tmp_path):
    cause = f"{A} is labelled both benign and malware"
    table = write_apps(tmp_path / "t.parquet", [[SEND]] * 3, sha256=[A, B, A])
    by_path = pd.DataFrame({"path": ["0.apk", "1.apk", "2.apk"], "label": [0, 0, 1]})
    with pytest.raises(UsageError, match=cause):
        load_dataset(table, by_path)
    frame = wide_frame(rows=2).assign(sha256=[A, A.upper()])
    for data in (frame, [frame[:1], frame[1:]]):
        with pytest.raises(UsageError, match=cause):
            load_dataset(data)


@pytest.mark.parametrize(
    "keys", [{"sha256": [A, B, A, B]}, {"sha256": "n/a"}, {"path": "base.apk"}]
)
def test_copies_that_agree_and_rows_without_a_hash_are_kept(keys):
    assert load_dataset(wide_frame(rows=4).assign(**keys)).labels.tolist() == [0, 1, 0, 1]
