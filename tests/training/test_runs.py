import json
from pathlib import Path

import lxml.html
import numpy as np
import pytest

from apkscan.errors import UsageError
from apkscan.scoring.spec import load_spec
from apkscan.training import Options, compare, evaluate, experiment, model_folder, train
from apkscan.training.algorithms import ALGORITHMS
from apkscan.training.reporting.page import render_html
from apkscan.training.reporting.terminal import render_text
from training.samples import wide_frame, write_apps, write_csv

HOSTILE = "<script>[red]*x*|\x1b[2j"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    frame = wide_frame(names=("Benign", "Trojan", HOSTILE), rows=300, features=8)
    frame = frame.rename(columns={"f0": f"{HOSTILE} $a$"})
    return write_csv(tmp_path_factory.mktemp("data") / "wide.csv", frame.assign(family=frame.label))


@pytest.fixture(scope="module")
def trained(table):
    return table.parent / "model", train(table, "knn", table.parent / "model")


@pytest.fixture
def plain(tmp_path):
    return write_csv(tmp_path / "plain.csv", wide_frame(rows=200, features=6, seed=3))


def test_a_model_folder_says_what_it_is_and_how_good(trained):
    folder, report = trained
    spec = load_spec(folder)
    assert spec.classes == ("benign", HOSTILE, "trojan")
    assert spec.metrics == report.results[0].metrics
    assert spec.metrics["accuracy"] > 0.8
    assert spec.thresholds["suspicious"] <= spec.thresholds["malicious"]
    assert (spec.training["seed"], spec.training["data"]) == (0, ["wide.csv"])
    assert json.loads((folder / "report.json").read_text())["results"][0]["metrics"] == spec.metrics
    card = (folder / "README.md").read_text()
    assert "holds training rows" in card
    assert "can't score APKs" in card


def test_a_users_text_stays_text_everywhere(trained):
    folder, report = trained
    shown = HOSTILE.replace("\x1b", "\\x1b")
    page = lxml.html.fromstring((folder / "report.html").read_text())
    assert not page.xpath("//script")
    assert f"{shown} $a$" in page.xpath("//th/text()")
    assert all(source.startswith("data:") for source in page.xpath("//@src | //@href"))
    assert shown in render_text(report)
    assert r"| \<script\>\[red\]\*x\*\|\\x1b\[2j |" in (folder / "README.md").read_text()


def test_evaluate_maps_labels_to_the_models_classes(trained, table, tmp_path):
    folder, _ = trained
    whole = evaluate(table, folder)
    assert "are not held-out" in whole.notes[-1]
    lines = table.read_text().splitlines()
    (tmp_path / "part.csv").write_text("\n".join(x for x in lines if "script" not in x[-30:]))
    part = evaluate(tmp_path / "part.csv", folder).results[0]
    matrix = whole.results[0].confusion
    assert part.confusion == [matrix[0], [0, 0, 0], matrix[2]]
    assert part.families["trojan"].recall == pytest.approx(1 - matrix[2][0] / 100)

    (tmp_path / "other.csv").write_text(table.read_text().replace("Trojan", "Adware"))
    assert evaluate(tmp_path / "other.csv", folder).classes == {"benign": 100, "malware": 200}
    (tmp_path / "other.csv").write_text(table.read_text().replace("Benign", "Harmless"))
    with pytest.raises(UsageError, match="whether the label harmless is benign"):
        evaluate(tmp_path / "other.csv", folder)


def test_evaluate_names_a_column_that_the_table_lacks(trained, plain):
    with pytest.raises(UsageError, match=r"plain\.csv: no column"):
        evaluate(plain, trained[0])


def test_evaluate_takes_the_shipped_model_by_default(tmp_path):
    apps = [["android.permission.INTERNET"], []]
    report = evaluate(write_apps(tmp_path / "t.parquet", apps, label=["benign", "benign"]))
    assert report.results[0].algorithm == "arae"
    assert report.results[0].metrics["malicious_fpr"] == 0
    for rendered in (render_text(report), render_html(report)):
        assert "2 benign, 0 malware" in rendered
        assert "n/a" in rendered


def test_only_a_random_split_leaks_and_it_says_how_much(plain):
    grouped, random = (
        compare(plain, ["lightgbm"], options=Options(split=split))
        for split in ("grouped", "random")
    )
    assert grouped.split.leaked == 0
    assert random.split.leaked > 40
    assert f"{random.split.leaked} test rows" in render_text(random)


def test_a_time_split_tests_on_the_latest_rows(tmp_path):
    frame = wide_frame(rows=200).assign(date=np.repeat(["2019", "2016", "2017", "2018"], 50))
    report = compare(
        write_csv(tmp_path / "t.csv", frame), ["lightgbm"], options=Options(split="time")
    )
    assert (report.split.first_test_date, report.split.test) == ("2019-01-01", 50)


def test_compare_averages_folds_and_draws_every_curve(plain, monkeypatch):
    monkeypatch.setattr(experiment, "arae_fitness", lambda _: lambda mask: -mask.mean())
    options = Options(folds=2, select="random-search", paper=True)
    report = compare(plain, ["autoencoder", "lightgbm"], options=options)
    for result in report.results:
        accuracies = [fold["accuracy"] for fold in result.folds]
        assert result.metrics["accuracy"] == pytest.approx(np.mean(accuracies))
        assert result.deviation["accuracy"] == pytest.approx(np.std(accuracies, ddof=1))
        assert np.sum(result.confusion) == 200
    titles = lxml.html.fromstring(render_html(report)).xpath("//figcaption/text() | //h2/text()")
    for wanted in ("ROC", "Precision", "Convergence", "Learning curve", "Most correlated"):
        assert any(title.startswith(wanted) for title in titles)


def test_a_seed_gives_the_same_file_and_a_model_folder_is_replaced(plain, tmp_path):
    graphs = []
    for _ in range(2):
        train(plain, "lightgbm", tmp_path / "deep" / "model")
        graphs.append((tmp_path / "deep" / "model" / "model.onnx").read_bytes())
    assert graphs[0] == graphs[1]
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["model"]


@pytest.mark.parametrize("name", ["thesis.tex", "README.md", "model.json"])
def test_a_folder_that_is_not_a_model_is_refused_before_any_work(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(UsageError, match=f"{tmp_path.name}: .*model"):
        train("never-read.csv", "lda", tmp_path)
    assert (tmp_path / name).read_text() == "{}"


@pytest.mark.parametrize("failing", ["writing", "renaming"])
def test_a_failed_write_leaves_the_old_model_whole(trained, monkeypatch, failing):
    folder, _ = trained
    before = {path: path.read_bytes() for path in folder.parent.rglob("*") if path.is_file()}
    rename = Path.rename
    monkeypatch.setattr(Path, "rename", lambda a, b: rename(a, b / "x" if a.name == "new" else b))
    with pytest.raises(UsageError, match="No such file"), model_folder.replacing(folder) as new:
        (new / ("absent/model.onnx" if failing == "writing" else "model.onnx")).write_text("")
    assert {
        path: path.read_bytes() for path in folder.parent.rglob("*") if path.is_file()
    } == before


def test_too_many_rows_for_an_algorithm_are_refused_or_leave_it_out(plain, monkeypatch):
    for name in ALGORITHMS.keys() - {"lightgbm"}:
        monkeypatch.setitem(ALGORITHMS, name, ALGORITHMS[name]._replace(max_rows=10))
    with pytest.raises(UsageError, match="svm takes at most 10 training rows"):
        compare(plain, ["lightgbm", "svm"])
    report = compare(plain)
    assert [result.algorithm for result in report.results] == ["lightgbm"]
    assert len(report.notes) == len(ALGORITHMS) - 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,label\n" + "0,cat\n1,dog\n" * 9, "needs a class named benign and another"),
        ("a,label\n" + "0,B\n1,B\n" * 9, "needs a class named benign and another"),
        ("a,label\n" + "0,B\n1,S\n" * 9, "equal vectors count as one, unless --split is random"),
    ],
)
def test_data_that_cannot_be_split_is_refused(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(UsageError, match=cause):
        compare(tmp_path / "t.csv", ["lda"])


@pytest.mark.parametrize(
    "choice",
    [
        {"test_size": 1},
        {"test_size": float("nan")},
        {"folds": 1},
        {"folds": 3, "split": "time"},
        {"folds": 3, "test_size": 0.2},
        {"keep": 5},
        {"cutoff": "01/02/2018"},
        {"cutoff": "2018", "test_size": 0.2},
        {"split_from": "model", "split": "time"},
        {"min_detections": 0},
        {"select": "best"},
        {"seed": -1},
    ],
)
def test_a_wrong_option_is_refused_by_name(choice):
    with pytest.raises(UsageError, match=f"--{next(iter(choice)).replace('_', '-')}"):
        Options(**choice)
