"""`train` and `compare`: from tables to a model folder and a report."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from apkscan.batch.discovery import Paths, StrPath
from apkscan.errors import UsageError
from apkscan.training import experiment, model_folder, progress
from apkscan.training.algorithms import ALGORITHMS
from apkscan.training.data.dataset import Dataset
from apkscan.training.data.loading import load_dataset
from apkscan.training.experiment import Fold, Trial
from apkscan.training.options import Options
from apkscan.training.reporting.card import cautions, render_card
from apkscan.training.reporting.document import Report, SelectionSummary, SplitSummary
from apkscan.training.reporting.page import render_html
from apkscan.training.reporting.summary import Outcome, report_of, result_of
from apkscan.training.splits import Split

_DEFAULTS = Options()


def train(
    data: Paths,
    algorithm: str,
    output: StrPath,
    *,
    labels: StrPath | None = None,
    options: Options = _DEFAULTS,
) -> Report:
    """Train one algorithm, and write its model folder with the report on its test rows."""
    _check_names([algorithm])
    if options.folds:
        raise UsageError("train makes one model; for folds, use compare")
    model_folder.check_replaceable(Path(output))
    dataset = load_dataset(data, labels, dated=options.split == "time")
    splits = experiment.plan_splits(dataset, options)
    if refusal := _over_limit(algorithm, splits):
        raise UsageError(refusal)
    fold = experiment.prepare_fold(dataset, splits[0], options)
    trial = experiment.run_trial(fold, algorithm, options)
    outcomes = {algorithm: [_outcome(fold, trial)]}
    report = _report(dataset, fold, int(fold.leaked.sum()), outcomes, options, cautions(trial.spec))
    with model_folder.replacing(Path(output)) as folder:
        experiment.save_model(trial.spec, trial.graph, folder)
        (folder / "README.md").write_text(render_card(trial.spec, report), encoding="utf-8")
        (folder / "report.json").write_text(report.to_json(), encoding="utf-8")
        (folder / "report.html").write_text(render_html(report), encoding="utf-8")
    return report


def compare(
    data: Paths,
    algorithms: Sequence[str] = (),
    *,
    labels: StrPath | None = None,
    options: Options = _DEFAULTS,
) -> Report:
    """Train these algorithms, or all that the data's size allows, on the same splits."""
    _check_names(algorithms)
    dataset = load_dataset(data, labels, dated=options.split == "time")
    splits = experiment.plan_splits(dataset, options)
    refusals = {name: _over_limit(name, splits) for name in algorithms or ALGORITHMS}
    refused = [refusal for refusal in refusals.values() if refusal]
    if refused and algorithms:
        raise UsageError(refused[0])
    outcomes: dict[str, list[Outcome]] = {name: [] for name in refusals if not refusals[name]}
    first, leaked = None, 0
    for number, split in enumerate(splits, start=1):
        if options.folds:
            progress.say(f"fold {number} of {options.folds}")
        fold = experiment.prepare_fold(dataset, split, options)
        first, leaked = first or fold, leaked + int(fold.leaked.sum())
        for name, so_far in outcomes.items():
            so_far.append(_outcome(fold, experiment.run_trial(fold, name, options)))
    assert first is not None
    return _report(dataset, first, leaked, outcomes, options, [f"Left out: {r}." for r in refused])


def _check_names(algorithms: Sequence[str]) -> None:
    if unknown := [name for name in algorithms if name not in ALGORITHMS]:
        raise UsageError(f"no algorithm {unknown[0]}; choose from {', '.join(ALGORITHMS)}")


def _over_limit(algorithm: str, splits: Sequence[Split]) -> str | None:
    limit, rows = ALGORITHMS[algorithm].max_rows, max(len(split.training) for split in splits)
    if limit is None or rows <= limit:
        return None
    return f"{algorithm} takes at most {limit:,} training rows, and there are {rows:,}"


def _outcome(fold: Fold, trial: Trial) -> Outcome:
    return Outcome(fold.split.test, trial.probabilities, trial.spec.metrics, trial.history)


def _report(
    dataset: Dataset,
    first: Fold,
    leaked: int,
    outcomes: dict[str, list[Outcome]],
    options: Options,
    notes: Sequence[str],
) -> Report:
    dates, rows = dataset.dates, first.split
    split = SplitSummary(
        protocol=options.split,
        folds=options.folds or 1,
        seed=options.seed,
        training=len(rows.training),
        validation=len(rows.validation),
        test=len(dataset.labels) if options.folds else len(rows.test),
        leaked=leaked,
        first_test_date=None if dates is None else str(dates[rows.test].min()),
    )
    selection = options.select and SelectionSummary(
        method=options.select,
        features=list(first.data.features),
        convergence=list(first.convergence),
    )
    results = [result_of(name, dataset, its) for name, its in outcomes.items()]
    return msgspec.structs.replace(
        report_of(first.data, results, notes),
        features=len(dataset.features),
        split=split,
        selection=selection,
    )
