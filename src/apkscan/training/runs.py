"""`train` and `compare`: from tables to a model folder and a report."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from msgspec import structs

from apkscan.errors import UsageError
from apkscan.inputs.discovery import StrPath
from apkscan.training import experiment, model_folder, progress
from apkscan.training import predictions as stored
from apkscan.training.algorithms import ALGORITHMS
from apkscan.training.data.dataset import Dataset
from apkscan.training.data.loading import Data, load_dataset
from apkscan.training.experiment import Fold, Trial
from apkscan.training.options import Options, Tabular
from apkscan.training.planning import plan_splits, protocol_of
from apkscan.training.reporting.card import cautions, render_card
from apkscan.training.reporting.document import SelectionSummary, SplitSummary, TrainingReport
from apkscan.training.reporting.page import render_html
from apkscan.training.reporting.summary import Scored, report_of
from apkscan.training.splits import Split

_DEFAULTS = Options()
_ONE_MODEL = "train makes one model; for folds, use compare"


def train(
    data: Data,
    algorithm: str,
    output: StrPath,
    *,
    labels: Tabular | None = None,
    options: Options = _DEFAULTS,
) -> TrainingReport:
    """Train one algorithm, and write its model folder with the report on its test rows."""
    _check_names([algorithm])
    if options.folds:
        raise UsageError(_ONE_MODEL)
    model_folder.check_replaceable(Path(output))
    dataset = load_dataset(data, labels, options)
    splits = plan_splits(dataset, options)
    if len(splits) > 1:
        raise UsageError(_ONE_MODEL)
    if refusal := _over_limit(algorithm, dataset, splits, options):
        raise UsageError(refusal)
    fold = experiment.prepare_fold(dataset, splits[0], options)
    trial = experiment.run_trial(fold, algorithm, options)
    scored = {algorithm: [_scored(fold, trial)]}
    notes = cautions(trial.spec)
    report = _report(fold, splits, [fold.leaked], scored, options, fold.leak_notes, notes)
    with model_folder.replacing(Path(output)) as folder:
        experiment.save_model(trial.spec, trial.graph, folder)
        (folder / "README.md").write_text(render_card(trial.spec, report), encoding="utf-8")
        (folder / "report.json").write_text(report.to_json(), encoding="utf-8")
        (folder / "report.html").write_text(render_html(report), encoding="utf-8")
        pq.write_table(report.to_arrow(), folder / model_folder.PREDICTIONS, compression="zstd")
    return report


def compare(
    data: Data,
    algorithms: Sequence[str] = (),
    *,
    labels: Tabular | None = None,
    options: Options = _DEFAULTS,
    predictions: StrPath | None = None,
) -> TrainingReport:
    """Train these algorithms, or all that the data's size allows, on the same splits."""
    _check_names(algorithms)
    if predictions:
        stored.check_replaceable(Path(predictions))
    dataset = load_dataset(data, labels, options)
    splits = plan_splits(dataset, options)
    refusals = {n: _over_limit(n, dataset, splits, options) for n in algorithms or ALGORITHMS}
    refused = [refusal for refusal in refusals.values() if refusal]
    if refused and algorithms:
        raise UsageError(refused[0])
    scored: dict[str, list[Scored]] = {name: [] for name in refusals if not refusals[name]}
    first, leaked, leaks = None, [], Counter[str]()
    for number, split in enumerate(splits, start=1):
        if len(splits) > 1:
            progress.say(f"fold {number} of {len(splits)}")
        fold = experiment.prepare_fold(dataset, split, options)
        first = first or fold
        leaked.append(fold.leaked)
        leaks.update(fold.leak_notes)
        for name, so_far in scored.items():
            trial = experiment.run_trial(fold, name, options)
            so_far.append(_scored(fold, trial, number if len(splits) > 1 else None))
    assert first is not None
    leak_notes = [
        note if folds == len(splits) else f"{note} This holds in {folds} of {len(splits)} folds."
        for note, folds in leaks.items()
    ]
    notes = [f"Left out: {refusal}." for refusal in refused]
    report = _report(first, splits, leaked, scored, options, leak_notes, notes)
    if predictions:
        stored.write_predictions(report.to_arrow(), Path(predictions))
    return report


def _check_names(algorithms: Sequence[str]) -> None:
    if unknown := [name for name in algorithms if name not in ALGORITHMS]:
        raise UsageError(f"no algorithm {unknown[0]}; choose from {', '.join(ALGORITHMS)}")


def _over_limit(name: str, data: Dataset, splits: Sequence[Split], options: Options) -> str | None:
    algorithm, rows = ALGORITHMS[name], max(len(split.training) for split in splits)
    if algorithm.max_rows is not None and rows > algorithm.max_rows:
        return f"{name} takes at most {algorithm.max_rows:,} training rows, and there are {rows:,}"
    if data.open_vocabulary and algorithm.max_listed and (options.keep or 0) > algorithm.max_listed:
        return f"{name} takes at most {algorithm.max_listed:,} inputs; lower --keep"
    return None


def _scored(fold: Fold, trial: Trial, number: int | None = None) -> Scored:
    """Of one of several folds, only the test rows are listed, so that each row is listed once."""
    data, split = fold.data, fold.split
    parts = np.full(len(data.labels), "", object)
    for name, members in split._asdict().items():
        parts[members] = name
    rows = split.test if number else np.flatnonzero(parts != "")
    table = stored.predictions_of(
        data,
        rows,
        trial.probabilities[rows],
        parts[rows].tolist(),
        trial.spec.algorithm,
        number or 1,
    )
    tested = trial.probabilities[split.test]
    return Scored(
        split.test,
        tested,
        trial.spec.metrics,
        table,
        trial.learning,
        trial.history,
        trial.one_class,
    )


def _report(
    first: Fold,
    splits: Sequence[Split],
    leaked: Sequence[np.ndarray],
    scored: dict[str, list[Scored]],
    options: Options,
    leak_notes: Sequence[str],
    notes: Sequence[str],
) -> TrainingReport:
    rows = first.split
    split = SplitSummary(
        protocol=protocol_of(options),
        folds=len(leaked),
        seed=options.seed,
        training=len(rows.training),
        validation=len(rows.validation),
        test=sum(map(len, leaked)),
        leaked=sum(int(fold.sum()) for fold in leaked),
        known_packages=sum(_known_packages(first.data, own) for own in splits),
        first_test_date=_first_test_date(first.data, rows) if len(splits) == 1 else None,
    )
    method = options.select or ("association" if first.data.open_vocabulary else None)
    selection = method and SelectionSummary(
        method=method, features=first.data.features, convergence=list(first.convergence)
    )
    report = report_of(first.data, scored, options, leak_notes, notes)
    return structs.replace(
        report, features=first.offered, split=split, leaked=split.leaked, selection=selection
    )


def _known_packages(data: Dataset, split: Split) -> int:
    learnt = {*data.packages[split.learnt]} - {""}
    return sum(package in learnt for package in data.packages[split.test])


def _first_test_date(data: Dataset, split: Split) -> str | None:
    """None unless every test row is later than every row that was learnt."""
    if data.dates is None:
        return None
    first = data.dates[split.test].min()
    return str(first) if first > data.dates[split.learnt].max() else None
