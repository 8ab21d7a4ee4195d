"""What keeps a researcher from trusting a figure that a shortcut flatters."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import apkscan
from apkscan.errors import UsageError
from apkscan.model.app import TAMPERING
from apkscan.scoring.model import Model, malware_scores
from apkscan.training import Options, compare, evaluate, train
from apkscan.training.data.loading import load_dataset
from apkscan.training.reporting.page import render_html
from apkscan.training.reporting.terminal import render_text
from training.samples import digest, wide_frame
from training.test_research import LOADER, ROWS, corpus, parts_of

AGEING = "do not show ageing"


def in_versions():
    return corpus().assign(package=[f"org.example.app{row // 8}.{row % 2}" for row in range(ROWS)])


@pytest.mark.parametrize("split", ["grouped", "family"])
def test_a_packages_versions_lie_on_one_side(split):
    frame = in_versions()
    frame["family"] = [f"f{row // 4}" for row in range(ROWS)]
    report, rows = parts_of(frame, split=split)
    assert rows.groupby(frame["package"])["split"].nunique().max() == 1
    assert report.split.known_packages == 0


def test_a_package_on_both_sides_is_reported():
    frame = in_versions()
    report, rows = parts_of(frame, split="random")
    tested = rows["split"] == "test"
    known = frame["package"][tested].isin(frame["package"][~tested]).sum()
    assert report.split.known_packages == known > 0
    assert f"{known} test rows ({known / tested.sum():.1%}) have a package" in render_text(report)


def test_a_heavy_input_that_only_one_class_shows_is_named_and_a_light_one_is_not():
    frame = corpus()
    for row in range(1, 20, 2):
        frame.at[row, "hosts"] = ["rare.example"]
    report, rows = parts_of(frame)
    assert "host:rare.example" in report.selection.features
    (found,) = report.results[0].one_class_inputs
    assert (found.input, found.only_in) == (f"api:{LOADER}", "malware")
    assert found.rows == len(rows.query("split == 'training' and label == 'malware'"))
    assert found.weight > 2
    assert all("one class never shows" in show(report) for show in (render_text, render_html))
    several = render_text(compare(frame, ["lightgbm", "logistic"]))
    assert f"Heavy inputs that only one class shows: api:{LOADER}" in several


def test_shares_have_intervals_and_precision_follows_the_share_of_malware(tmp_path):
    train(wide_frame(), "logistic", tmp_path / "model")
    options = Options(malware_share=0.01)
    report = evaluate(wide_frame(rows=2000, seed=1), tmp_path / "model", options=options)
    figures, intervals = report.results[0].metrics, report.results[0].intervals
    recall, fpr = figures["suspicious_recall"], figures["suspicious_fpr"]
    assert intervals["suspicious_fpr"] == pytest.approx(
        beta.interval(0.95, 1000 * fpr + 0.5, 1000 * (1 - fpr) + 0.5)
    )
    assert figures["suspicious_precision"] == pytest.approx(recall / (recall + 99 * fpr))
    low, high = intervals["suspicious_precision"]
    assert low < figures["suspicious_precision"] < high < figures["precision"]
    assert "of which 1% are malware" in render_text(report)


@pytest.mark.parametrize(("options", "warns"), [({"split": "time"}, False), ({}, True)])
def test_a_reused_split_shows_ageing_if_it_was_by_time(options, warns):
    first, rows = parts_of(corpus(), **options)
    again, _ = parts_of(corpus(), split_from=rows)
    assert (AGEING in render_text(first)) == (AGEING in render_text(again)) == warns


def test_a_split_by_family_asks_for_the_families():
    with pytest.raises(UsageError, match="--split family needs a `family` column"):
        parts_of(corpus().drop(columns="family"), split="family")


def with_one_label(label):
    frame = wide_frame(("benign", "malware"), rows=20)
    frame.loc[0, "label"] = label
    return load_dataset(frame)


@pytest.mark.parametrize(
    "label",
    [
        "benign'",
        "benign;",
        "(benign)",
        "benignx",
        "bengin",
        "benig",
        "clean?",
        "malwar",
        "benign (checked)",
    ],
)
def test_a_label_with_a_stray_character_is_refused(label):
    with pytest.raises(UsageError, match="is nearly"):
        with_one_label(label)


@pytest.mark.parametrize(
    ("label", "classes"), [("benign\u200b", 2), ("adware", 3), ("abnormal", 3)]
)
def test_an_invisible_character_is_nothing_and_another_word_is_a_class(label, classes):
    assert len(with_one_label(label).classes) == classes


@pytest.mark.parametrize("column", ["permission:android.permission.READ_SMS", "READ_SMS"])
def test_to_a_trained_arae_a_dangerous_permission_is_never_a_good_sign(tmp_path, column):
    frame = wide_frame(rows=60, features=3).set_axis([column, "NFC", "VIBRATE", "label"], axis=1)
    options = Options(computable=":" not in column, split="random")
    train(frame, "arae", tmp_path / "model", options=options)
    rows = np.uint8([[0, 0, 0], [1, 0, 0]])
    without, given = malware_scores(Model(tmp_path / "model").probabilities(rows))
    assert given >= without - 1e-6


def noise():
    return wide_frame().drop(columns=["f0", "f1"])


@pytest.mark.parametrize("column", ["av_flag", "api:org.example.Flag.set"])
@pytest.mark.parametrize("flipped", [slice(0), slice(-8, None)])
def test_the_test_rows_labels_do_not_decide_what_is_a_leak(column, flipped):
    labels = np.arange(300) % 2
    frame = noise().assign(**{column: labels}, date=["2019-05-01"] * 200 + ["2021-05-01"] * 100)
    frame.loc[frame.index[flipped], "label"] = np.array(["S", "B"])[labels[flipped]]
    report = compare(frame, ["logistic"], options=Options(cutoff="2020-01"))
    is_kept = ":" in column
    assert report.features == 10 + is_kept
    assert report.notes[0].startswith("Possible leak" if is_kept else "Left out as a leak")


def test_a_leak_that_only_some_folds_show_is_reported_as_such():
    frame = noise().assign(av_flag=np.arange(300) % 2, sha256=list(map(digest, range(300))))
    frame.loc[:9, "av_flag"] ^= 1
    folds = pd.DataFrame(
        {"id": frame["sha256"], "split": "test", "fold": np.arange(300)[::-1] // 100}
    )
    report = compare(frame, ["logistic"], options=Options(split_from=folds))
    assert report.notes[0].endswith("av_flag. This holds in 1 of 3 folds.")


def test_the_verdicts_figures_are_those_of_classify(tmp_path):
    frame = corpus().assign(
        behaviours=[["poses-as-known-app"] * (row % 10 == 0) for row in range(ROWS)],
        anomalies=[[min(TAMPERING)] * (row % 12 == 0) for row in range(ROWS)],
    )
    trained = train(frame, "lightgbm", tmp_path / "model")
    results = apkscan.classify(frame.drop(columns="label"), model=tmp_path / "model").results
    verdicts = pd.Series([result.verdict for result in results])[frame["label"] == 0]
    tested = verdicts[trained.to_pandas()["split"] == "test"]
    for report, given in ((trained, tested), (evaluate(frame, tmp_path / "model"), verdicts)):
        figures = report.results[0].metrics
        assert figures["suspicious_fpr"] == (given != "benign").mean() > 0
        assert figures["malicious_fpr"] == (given == "malicious").mean() == 0
