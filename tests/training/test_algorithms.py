"""Each exported graph against the library model that it stands for."""

import numpy as np
import onnxruntime as ort
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from apkscan.scoring.spec import GRAPH_INPUT, GRAPH_OUTPUT
from apkscan.training.algorithms import ALGORITHMS
from apkscan.training.export import export_network
from apkscan.training.loop import predict_logits
from apkscan.training.networks.arae import Arae
from apkscan.training.scaling import min_max
from training.samples import noisy_bits, task_of


def run(graph, rows):
    session = ort.InferenceSession(graph, providers=["CPUExecutionProvider"])
    return session.run([GRAPH_OUTPUT], {GRAPH_INPUT: np.float32(rows)})[0]


def uneven_columns(classes):
    """Real values on very different scales, so that a graph without its scaling fails."""
    bits, labels = noisy_bits(rows=200, features=5, classes=classes)
    noise = np.random.default_rng(1).normal(0, 0.4, bits.shape)
    return np.float32((bits + noise) * [1, 100, 0.01, 5, 1000] + 3), labels


@pytest.mark.parametrize(
    ("name", "classes", "reference"),
    [
        ("logistic", 2, LogisticRegression(max_iter=1000)),
        ("lda", 3, LinearDiscriminantAnalysis()),
        ("knn", 3, KNeighborsClassifier(5)),
    ],
)
def test_a_graph_gives_scikit_learns_probabilities(name, classes, reference):
    task = task_of(*uneven_columns(classes), paper=True)
    pipeline = make_pipeline(MinMaxScaler(), reference).fit(*task.training[:2])
    exported = run(ALGORITHMS[name].fit(task).export(), task.validation.inputs)
    assert exported == pytest.approx(pipeline.predict_proba(task.validation.inputs), abs=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_svm_decides_as_scikit_learn_does_on_rows_with_copies(classes):
    values, labels = uneven_columns(classes)
    rows = np.r_[np.arange(200) % 20, :200]
    task = task_of(values[rows], labels[rows], paper=True)
    pipeline = make_pipeline(MinMaxScaler(), OneVsRestClassifier(SVC())).fit(*task.training[:2])
    exported = run(ALGORITHMS["svm"].fit(task).export(), values)
    assert exported.argmax(axis=1).tolist() == pipeline.predict(values).tolist()


@pytest.mark.parametrize("classes", [2, 3])
def test_the_forest_gives_scikit_learns_probabilities(classes):
    task = task_of(*noisy_bits(rows=60, classes=classes))
    fit = ALGORITHMS["random-forest"].fit(task)
    forest = RandomForestClassifier(**fit.settings, random_state=0).fit(*task.training[:2])
    rows = task.validation.inputs
    assert run(fit.export(), rows) == pytest.approx(forest.predict_proba(rows), abs=1e-5)


def test_lightgbm_learns_three_classes():
    task = task_of(*noisy_bits(classes=3))
    exported = run(ALGORITHMS["lightgbm"].fit(task).export(), task.validation.inputs)
    assert exported.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert (exported.argmax(axis=1) == task.validation.targets).mean() > 0.85


def test_a_network_exports_for_any_batch_without_its_decoder_or_local_paths():
    rows, _ = uneven_columns(2)
    network = Arae(5, 3, min_max(rows), units=8)
    graph = export_network(network, 5)
    for batch in (rows[:1], rows):
        expected = predict_logits(network, batch).softmax(dim=1).numpy()
        assert run(graph, batch) == pytest.approx(expected, abs=1e-5)
    assert b".py" not in graph
    assert b"decoder" not in graph
