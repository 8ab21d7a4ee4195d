"""One experiment's steps on a split: select features, fit, export, and score the export."""

import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from apkscan.errors import UsageError
from apkscan.scoring.model import Model, malware_scores
from apkscan.scoring.spec import ModelSpec
from apkscan.training import progress, splits
from apkscan.training.algorithms import ALGORITHMS
from apkscan.training.algorithms.interface import Task
from apkscan.training.data.dataset import Dataset
from apkscan.training.data.leaks import leak_notes, without_label_sources
from apkscan.training.loop import Examples, training_device
from apkscan.training.metrics import Figures, Probabilities, mean_of, measure, timed_probabilities
from apkscan.training.one_class import one_class_inputs
from apkscan.training.options import Options
from apkscan.training.planning import protocol_of
from apkscan.training.powers import is_power
from apkscan.training.reporting.document import OneClassInput
from apkscan.training.selection import filters, swarm
from apkscan.training.selection.fitness import arae_fitness
from apkscan.training.selection.listed import chosen_features
from apkscan.training.splits import Split
from apkscan.training.thresholds import verdict_thresholds

#: Paper 2's cut leaves very few features, so ours is lower.
_PAPER_CORRELATION, _MIN_CORRELATION = 0.5, 0.1


class Fold(NamedTuple):
    """A split with the features selected on it, ready for any algorithm."""

    data: Dataset
    split: Split
    #: For each test row, whether its vector also occurs among the other rows.
    leaked: NDArray[np.bool_]
    #: How many features there were to select from.
    offered: int
    convergence: Sequence[float]
    #: On the columns that give the label away.
    leak_notes: Sequence[str]


class Trial(NamedTuple):
    """A model, its output for every row, and its figures on its own training rows."""

    spec: ModelSpec
    graph: bytes
    probabilities: Probabilities
    learning: Figures
    history: Sequence[dict[str, float]]
    one_class: Sequence[OneClassInput]


def prepare_fold(data: Dataset, split: Split, options: Options) -> Fold:
    data, left_out = without_label_sources(data, split.learnt)
    offered = len(data.inputs)
    if data.open_vocabulary:
        features, offered = chosen_features(data, split.training, options)
        data = data.with_listed(features)
    data, convergence = _select(data, split, options)
    ids = splits.vector_ids(data.values)
    leaked = np.isin(ids[split.test], np.delete(ids, split.test))
    return Fold(
        data, split, leaked, offered, convergence, leak_notes(data, split.learnt) + left_out
    )


def run_trial(fold: Fold, algorithm: str, options: Options) -> Trial:
    data, split = fold.data, fold.split
    progress.say(f"{algorithm}: learning from {len(split.training):,} rows")
    started = time.perf_counter()
    fit = ALGORITHMS[algorithm].fit(_task(data, split, options))
    training_seconds = time.perf_counter() - started
    graph = fit.export()
    spec = ModelSpec(
        algorithm=algorithm,
        classes=data.classes,
        thresholds={},
        training=_provenance(fold, options) | {"settings": fit.settings},
        metrics={},
        vocabulary=tuple(data.inputs),
    )
    model = _load(spec, graph)
    output = np.zeros((len(data.labels), len(data.classes)), np.float32)
    for rows in split:
        # The test rows come last, so the time is theirs.
        output[rows], scoring_seconds = timed_probabilities(model, data.values[rows])
    scores = malware_scores(output[split.validation])
    thresholds = verdict_thresholds(scores, data.labels[split.validation] == 0)
    truth, tested = data.labels[split.test], output[split.test]
    figures: Figures = measure(truth, tested, thresholds, data.is_raised(split.test)) | {
        "unseen_accuracy": mean_of((tested.argmax(axis=1) == truth)[~fold.leaked]),
        "training_seconds": training_seconds,
        "scoring_seconds": scoring_seconds,
    }
    learnt = split.training
    learning = measure(data.labels[learnt], output[learnt], thresholds, data.is_raised(learnt))
    spec = msgspec.structs.replace(spec, thresholds=thresholds, metrics=figures)
    history = [epoch._asdict() for epoch in fit.history]
    return Trial(
        spec, graph, output, learning, history, one_class_inputs(data, split.training, model)
    )


def save_model(spec: ModelSpec, graph: bytes, folder: Path) -> None:
    spec.save(folder)
    (folder / "model.onnx").write_bytes(graph)


def _load(spec: ModelSpec, graph: bytes) -> Model:
    """Through a folder, as `classify` does, so that the figures are of what a user will run."""
    with TemporaryDirectory() as folder:
        save_model(spec, graph, Path(folder))
        return Model(Path(folder))


def _task(data: Dataset, split: Split, options: Options) -> Task:
    training, validation = (Examples(data.values[rows], data.labels[rows]) for rows in split[:2])
    rising = [any(map(is_power, item.sources)) for item in data.inputs]
    return Task(training, validation, len(data.classes), options.seed, options.paper, rising)


def _select(data: Dataset, split: Split, options: Options) -> tuple[Dataset, Sequence[float]]:
    """The data over the chosen features, and the search's convergence where there is one."""
    count = filters.wanted_count(options)
    match options.select:
        case "frequency" if not data.open_vocabulary:
            columns = filters.most_frequent(data.values[split.training], count)
            return data.with_columns(columns), ()
        case "association" if not data.open_vocabulary:
            training = data.values[split.training], data.labels[split.training]
            return data.with_columns(filters.most_associated(*training, count)), ()
        case "correlation":
            least = options.min_correlation
            if least is None:
                least = _PAPER_CORRELATION if options.paper else _MIN_CORRELATION
            columns = filters.correlated(
                data.values[split.training], data.labels[split.training], least
            )
            if not len(columns):
                raise UsageError(
                    f"no feature has a correlation of {least}; lower --min-correlation"
                )
            return data.with_columns(columns), ()
        case "rhso" | "random-search":
            search = swarm.rhso if options.select == "rhso" else swarm.random_search
            fitness = arae_fitness(_task(data, split, options))
            found = search(fitness, len(data.features), seed=options.seed)
            return data.with_columns(np.flatnonzero(found.mask)), found.convergence
    return data, ()


def _provenance(fold: Fold, options: Options) -> dict[str, Any]:
    data, split = fold.data, fold.split
    chosen = vars(options) | {"split": protocol_of(options), "split_from": None}
    return {
        "data": list(data.sources),
        **{name: value for name, value in chosen.items() if value is not None},
        "names_from": data.names_from,
        "rows": {part: len(rows) for part, rows in split._asdict().items()},
        "benign_validation_rows": int((data.labels[split.validation] == 0).sum()),
        "leaked_test_rows": int(fold.leaked.sum()),
        "device": training_device().type,
    }
