"""Chooses the splits of a run, as the options say, and refuses one that can't be learnt from."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from apkscan.errors import UsageError
from apkscan.scoring.spec import BENIGN
from apkscan.training import splits
from apkscan.training.data.dataset import Dataset
from apkscan.training.data.facts import HASH
from apkscan.training.options import Options
from apkscan.training.selection.listed import grouping_features
from apkscan.training.splits import Rows, Split

TEST_SIZE = 0.3
_HINTS = {
    "grouped": "; an app's versions or equal vectors count as one, unless --split is random",
    "family": "; it takes at least three families of each class of malware",
    "signer": "; it takes at least three signers of each class",
}


def protocol_of(options: Options) -> str:
    return options.split if options.split_from is None else "reused"


def plan_splits(data: Dataset, options: Options) -> list[Split]:
    source = ", ".join(data.sources)
    if len(data.classes) < 2 or data.classes[0] != BENIGN:
        found = ", ".join(data.classes[:10])
        found += "".join(f"; left out because {why}: {n:,}" for why, n in data.dropped.items())
        raise UsageError(
            f"{source}: needs a class named benign and another; the labels are {found}"
        )
    planned, protocol = _planned(data, options), protocol_of(options)
    for split in planned:
        if lack := _what_is_lacking(data, split):
            hint = _HINTS.get(protocol, "")
            raise UsageError(f"{source}: the {protocol} split leaves {lack}{hint}")
    return planned


def _planned(data: Dataset, options: Options) -> list[Split]:
    test_size = options.test_size or TEST_SIZE
    if options.split_from is not None:
        return _reused(data, options)
    if options.split == "time":
        assert data.dates is not None
        cutoff = np.datetime64(options.cutoff) if options.cutoff else None
        return [splits.by_time(data.dates, test_size, options.seed, cutoff)]
    if options.folds:
        return splits.folds(data.labels, _groups(data, options), options.folds, options.seed)
    return [splits.holdout(data.labels, _groups(data, options), test_size, options.seed)]


def _reused(data: Dataset, options: Options) -> list[Split]:
    """Folds record only their test rows, so their validation rows are dealt anew."""
    part, fold = (data.about[name].to_numpy(object) for name in ("split", "fold"))
    if (part == "validation").any():
        return [Split(*(np.flatnonzero(part == name) for name in Split._fields))]
    groups, random = _groups(data, options), np.random.default_rng(options.seed)
    folds = sorted(set(fold[part == "test"]), key=lambda name: (len(name), name)) or [""]
    return [
        splits.with_validation((part == "test") & (fold == name), data.labels, groups, random)
        for name in folds
    ]


def _groups(data: Dataset, options: Options) -> Rows:
    if options.split == "random":
        return np.arange(len(data.labels))
    if options.split == "signer":
        keys = data.about["signer"].str.findall(HASH)
        return _sharing_a_key(keys.where(keys.str.len() > 0, data.about["signer"]).explode())
    if data.open_vocabulary:
        data = data.with_listed(grouping_features(data, options))
    groups = splits.vector_ids(data.values)
    if options.split == "family":
        families = data.families
        groups = np.where(families == "", groups, len(groups) + pd.factorize(families)[0])
    # Malware borrows well-known names, so a name with several labels is not one app.
    packages = pd.Series(data.packages)
    is_one_app = pd.Series(data.labels).groupby(packages).transform("nunique") == 1
    if not (apps := packages[is_one_app & (packages != "")]).duplicated().any():
        return groups
    return _sharing_a_key(pd.concat([pd.Series(groups), apps]))


def _sharing_a_key(keys: pd.Series) -> Rows:
    """`keys` is indexed by row. A row with two keys joins their groups."""
    rows = keys.index.max() + 1
    size, edges = rows + len(keys), (keys.index, rows + pd.factorize(keys)[0])
    graph = coo_matrix((np.ones(len(keys)), edges), (size, size))
    return np.asarray(connected_components(graph, directed=False)[1][:rows], np.intp)


def _what_is_lacking(data: Dataset, split: Split) -> str | None:
    learnt = set(data.labels[split.training].tolist())
    if absent := [name for label, name in enumerate(data.classes) if label not in learnt]:
        return f"no training row of class {absent[0]}"
    if not (data.labels[split.validation] == 0).any():
        return "no benign row to set the thresholds on"
    if len(split.training) <= len(data.classes):
        return "too few training rows"
    return None if len(split.test) else "no test row"
