"""One experiment's steps: split the rows, select features, fit, export, and score the export."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from apkscan.errors import UsageError
from apkscan.features.vocabulary import Input
from apkscan.scoring.model import Model, malware_scores
from apkscan.scoring.spec import BENIGN, ModelSpec
from apkscan.training import progress, splits
from apkscan.training.algorithms import ALGORITHMS
from apkscan.training.algorithms.interface import Task
from apkscan.training.data.dataset import Dataset
from apkscan.training.loop import Epoch, Examples, training_device
from apkscan.training.metrics import Figures, Probabilities, mean_of, measure, timed_probabilities
from apkscan.training.options import Options
from apkscan.training.selection import filters, swarm
from apkscan.training.selection.fitness import arae_fitness
from apkscan.training.splits import Split
from apkscan.training.thresholds import verdict_thresholds

TEST_SIZE = 0.3
#: Paper 3's number of features, and paper 2's cut. That cut leaves very few, so ours is lower.
_KEEP = 350
_PAPER_CORRELATION, _MIN_CORRELATION = 0.5, 0.1


class Fold(NamedTuple):
    """A split with the features selected on it, ready for any algorithm."""

    data: Dataset
    split: Split
    #: For each test row, whether its vector also occurs among the other rows.
    leaked: NDArray[np.bool_]
    convergence: Sequence[float]


class Trial(NamedTuple):
    """A model, and its output for a fold's test rows."""

    spec: ModelSpec
    graph: bytes
    probabilities: Probabilities
    history: Sequence[Epoch]


def plan_splits(data: Dataset, options: Options) -> list[Split]:
    source = ", ".join(data.sources)
    if len(data.classes) < 2 or data.classes[0] != BENIGN:
        found = ", ".join(data.classes[:10])
        raise UsageError(
            f"{source}: needs a class named benign and another; the labels are {found}"
        )
    test_size = options.test_size or TEST_SIZE
    if options.split == "time":
        assert data.dates is not None
        planned = [splits.by_time(data.dates, test_size, options.seed)]
    elif options.folds:
        planned = splits.folds(data.labels, _groups(data, options), options.folds, options.seed)
    else:
        planned = [splits.holdout(data.labels, _groups(data, options), test_size, options.seed)]
    for split in planned:
        if lack := _what_is_lacking(data, split):
            hint = "; equal vectors count as one, unless --split is random"
            raise UsageError(
                f"{source}: the {options.split} split leaves {lack}"
                + (hint if options.split == "grouped" else "")
            )
    return planned


def prepare_fold(data: Dataset, split: Split, options: Options) -> Fold:
    data, convergence = _select(data, split, options)
    ids = splits.vector_ids(data.values)
    leaked = np.isin(ids[split.test], np.delete(ids, split.test))
    return Fold(data, split, leaked, convergence)


def run_trial(fold: Fold, algorithm: str, options: Options) -> Trial:
    data, split = fold.data, fold.split
    task = _task(data, split, options)
    progress.say(f"{algorithm}: learning from {len(split.training):,} rows")
    started = time.perf_counter()
    fit = ALGORITHMS[algorithm].fit(task)
    training_seconds = time.perf_counter() - started
    graph = fit.export()
    spec = ModelSpec(
        algorithm=algorithm,
        classes=data.classes,
        thresholds={},
        training=_provenance(fold, options) | {"settings": fit.settings},
        metrics={},
        vocabulary=tuple(map(Input, data.features)),
    )
    model = _load(spec, graph)
    scores = malware_scores(model.probabilities(task.validation.inputs))
    thresholds = verdict_thresholds(scores, task.validation.targets == 0)
    probabilities, scoring_seconds = timed_probabilities(model, data.values[split.test])
    truth = data.labels[split.test]
    figures: Figures = measure(truth, probabilities, thresholds) | {
        "unseen_accuracy": mean_of((probabilities.argmax(axis=1) == truth)[~fold.leaked]),
        "training_seconds": training_seconds,
        "scoring_seconds": scoring_seconds,
    }
    spec = msgspec.structs.replace(spec, thresholds=thresholds, metrics=figures)
    return Trial(spec, graph, probabilities, fit.history)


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
    return Task(training, validation, len(data.classes), options.seed, options.paper)


def _groups(data: Dataset, options: Options) -> splits.Rows:
    every_row = np.arange(len(data.labels))
    if options.split == "random":
        return every_row
    if options.select == "frequency" and data.open_vocabulary:
        # The table's own columns won't be the model's. These are as near as can be known yet.
        data = data.with_most_listed(every_row, options.keep or _KEEP)
    return splits.vector_ids(data.values)


def _what_is_lacking(data: Dataset, split: Split) -> str | None:
    learnt = set(data.labels[split.training].tolist())
    if absent := [name for label, name in enumerate(data.classes) if label not in learnt]:
        return f"no training row of class {absent[0]}"
    if not (data.labels[split.validation] == 0).any():
        return "no benign row to set the thresholds on"
    if len(split.training) <= len(data.classes):
        return "too few training rows"
    return None if len(split.test) else "no test row"


def _select(data: Dataset, split: Split, options: Options) -> tuple[Dataset, Sequence[float]]:
    """The data over the chosen features, and the search's convergence where there is one."""
    match options.select:
        case None:
            return data, ()
        case "frequency" if data.open_vocabulary:
            return data.with_most_listed(split.training, options.keep or _KEEP), ()
        case "frequency":
            columns = filters.most_frequent(data.values[split.training], options.keep or _KEEP)
            return data.with_columns(columns), ()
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


def _provenance(fold: Fold, options: Options) -> dict[str, Any]:
    data, split = fold.data, fold.split
    return {
        "data": list(data.sources),
        **{name: value for name, value in asdict(options).items() if value is not None},
        "rows": {part: len(rows) for part, rows in split._asdict().items()},
        "benign_validation_rows": int((data.labels[split.validation] == 0).sum()),
        "leaked_test_rows": int(fold.leaked.sum()),
        "device": training_device().type,
    }
