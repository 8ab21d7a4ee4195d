"""Benign, Backdoor and Trojan rows: APIGraph's families, typed by Wei et al. (DIMVA 2017)."""

import numpy as np
from numpy.typing import NDArray

from apkscan.scoring.spec import BENIGN
from apkscan.training.sources.source import Source, read_facts

CLASSES = (BENIGN, "backdoor", "trojan")
#: As many benign apps as the MalDroid paper has.
BENIGN_ROWS = 29_903


def row_types(source: Source) -> NDArray[np.str_]:
    """Each row's type: benign, one of `family_types.csv`, or empty for a family not in it."""
    types = {row["family"]: row["type"] for row in read_facts("family_types.csv")}
    return np.where(source.malware, [types.get(family, "") for family in source.family], BENIGN)


def three_class_rows(apigraph: Source, seed: int) -> NDArray[np.intp]:
    """The numbers of every Backdoor and Trojan row and of a sample of benign ones."""
    types = row_types(apigraph)
    benign = np.random.default_rng(seed).permutation(np.flatnonzero(types == BENIGN))
    return np.union1d(benign[:BENIGN_ROWS], np.flatnonzero(np.isin(types, CLASSES[1:])))


def three_class_set(apigraph: Source, seed: int = 0) -> tuple[Source, NDArray[np.int64]]:
    """Those rows, with their labels as indexes into `CLASSES`."""
    rows = apigraph.take(three_class_rows(apigraph, seed))
    return rows, np.array([CLASSES.index(name) for name in row_types(rows)], np.int64)
