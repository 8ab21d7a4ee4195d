import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, f1_score, precision_score, roc_auc_score

from apkscan.training.metrics import confusion, measure
from apkscan.training.thresholds import threshold_at


def two_classes(scores):
    return np.column_stack([1 - np.float32(scores), np.float32(scores)])


def test_figures_match_a_worked_example():
    labels = np.array([0, 0, 0, 0, 0, 0, 1, 1, 1, 1])
    probabilities = two_classes([0.1, 0.1, 0.1, 0.2, 0.6, 0.7, 0.3, 0.8, 0.9, 0.9])
    assert confusion(labels, probabilities) == [[4, 2], [1, 3]]
    mcc = (3 * 4 - 2 * 1) / np.sqrt(5 * 4 * 6 * 5)
    expected = {
        "accuracy": 0.7,
        "balanced_accuracy": (4 / 6 + 3 / 4) / 2,
        "macro_f1": (8 / 11 + 6 / 9) / 2,
        "mcc": mcc,
        "precision": 3 / 5,
        "recall": 3 / 4,
        "f1": 6 / 9,
        "tnr": 4 / 6,
        "fpr": 2 / 6,
        "fnr": 1 / 4,
        "fdr": 2 / 5,
        "for": 1 / 5,
        "roc_auc": 22 / 24,
        "pr_auc": (3 + 4 / 6) / 4,
        "mae": 0.3,
        "mse": 0.3,
        "rmse": np.sqrt(0.3),
        "pearson_r": mcc,
        "r2": 1 - 3 / 2.4,
        "recall_at_fpr_0.01": 3 / 4,
        "recall_at_fpr_0.001": 3 / 4,
        "suspicious_recall": 1,
        "suspicious_fpr": 2 / 6,
        "malicious_recall": 2 / 4,
        "malicious_fpr": 0,
    }
    figures = measure(labels, probabilities, {"suspicious": 0.25, "malicious": 0.85})
    assert figures == pytest.approx(expected)


def test_several_classes_are_averaged_as_scikit_learn_does():
    random = np.random.default_rng(0)
    labels, probabilities = random.integers(3, size=200), random.dirichlet([1, 1, 1], 200)
    predicted, figures = probabilities.argmax(axis=1), measure(labels, probabilities, {})
    assert figures["f1"] == pytest.approx(f1_score(labels, predicted, average="macro"))
    assert figures["precision"] == pytest.approx(
        precision_score(labels, predicted, average="macro")
    )
    assert figures["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(labels, predicted))
    assert figures["roc_auc"] == pytest.approx(
        roc_auc_score(labels, probabilities, multi_class="ovr")
    )


@pytest.mark.filterwarnings("error")
def test_malware_alone_gives_recall_and_leaves_the_rest_undefined():
    figures = measure(np.ones(4, int), two_classes([0.1, 0.6, 0.7, 0.8]), {"suspicious": 0.65})
    assert (figures["recall"], figures["suspicious_recall"]) == (0.75, 0.5)
    assert (
        figures["fpr"] is figures["roc_auc"] is figures["mcc"] is figures["suspicious_fpr"] is None
    )


@pytest.mark.parametrize("levels", [5, 300, 10**6])
@pytest.mark.parametrize("rate", [0.01, 0.001])
def test_a_threshold_keeps_to_its_rate_and_gives_away_no_recall(levels, rate):
    random = np.random.default_rng(levels)
    is_benign = np.arange(6000) < 5000
    raw = np.where(is_benign, random.beta(1, 6, 6000), random.beta(4, 1, 6000))
    scores = np.float32(np.round(raw * levels) / levels)
    threshold = threshold_at(scores, is_benign, rate)
    assert (scores[is_benign] + np.float32(2e-7) >= threshold).mean() <= rate
    assert (scores[is_benign] >= scores[scores < threshold].max()).mean() > rate


def test_benign_rows_that_score_one_put_the_threshold_out_of_reach():
    assert np.float32(threshold_at(np.ones(200, np.float32), np.ones(200, bool), 0.01)) > 1


def test_a_few_benign_rows_never_set_a_threshold_below_even_odds():
    scores = np.float32([0.001, 0.002, 0.003, 0.99])
    assert threshold_at(scores, np.array([True, True, False, False]), 0.01) == 0.5
