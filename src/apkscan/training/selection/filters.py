"""Selection by a statistic of each column alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from apkscan.training.scaling import standard
from apkscan.training.splits import Rows


def most_frequent(values: NDArray[Any], count: int) -> Rows:
    """The `count` columns that are set in most rows, in their own order."""
    return np.sort(np.argsort(-np.count_nonzero(values, axis=0), kind="stable")[:count])


def correlations(values: NDArray[Any], is_member: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Pearson's R between each column and a class; 0 where either is constant."""
    share = is_member.mean()
    if share in (0, 1):
        return np.zeros(values.shape[1])
    # Point-biserial form: it needs only column means, so the rows are never held as floats.
    scaling = standard(values)
    shift = (values[is_member].mean(axis=0, dtype=np.float64) - scaling.offset) * scaling.factor
    return np.asarray(shift * np.sqrt(share / (1 - share)))


def correlated(values: NDArray[Any], labels: Rows, least: float) -> Rows:
    """The columns whose correlation with some class, of either sign, is at least `least`."""
    by_class = [correlations(values, labels == label) for label in np.unique(labels)]
    return np.flatnonzero(np.abs(by_class).max(axis=0) >= least)
