"""Which features moved a score, by sampled Shapley values.

The model scores the app as its features are added one by one, in a few fixed orders. Leaving out
one at a time would be cheaper, but gives nothing to two that stand in for each other, such as
SEND_SMS and `sendTextMessage`.
"""

import re
import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path
from random import Random

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from apkscan.scoring.scorer import Scorer

_MOST_UP, _MOST_DOWN = 5, 3
_LEAST_WEIGHT = 0.01
# float32 can't tell a score closer to 0 or 1 than this.
_CERTAIN = 1e-7
_ORDER_PAIRS = 3
_CELLS_IN_A_RUN = 1 << 21


class Reason(Struct, frozen=True):
    """A feature that the app has. `weight` is the log-odds that it adds to the malware score."""

    feature: str
    weight: float
    description: str


def explain(scorer: Scorer, presence: NDArray[np.uint8]) -> list[tuple[Reason, ...]]:
    """Each app's strongest reasons, from the most incriminating to the most reassuring."""
    inputs, column_of = scorer.models[0].spec.vocabulary, scorer.vocabulary.column
    values = np.ascontiguousarray(scorer.vocabulary.derive(presence, inputs))
    apps, columns = np.nonzero(values)
    by_feature = [defaultdict[str, float](float) for _ in presence]
    weights = _shapley(scorer, values, apps, columns)
    for app, column, weight in zip(apps.tolist(), columns.tolist(), weights.tolist(), strict=True):
        # An input's weight goes to the feature that turned it on.
        sources = inputs[column].sources
        by_feature[app][next(f for f in sources if presence[app, column_of[f]])] += weight
    return list(map(_strongest, by_feature))


def _strongest(weights: dict[str, float]) -> tuple[Reason, ...]:
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    up = [feature for feature in ranked[:_MOST_UP] if weights[feature] >= _LEAST_WEIGHT]
    down = [feature for feature in ranked[-_MOST_DOWN:] if weights[feature] <= -_LEAST_WEIGHT]
    return tuple(Reason(f, round(weights[f], 3), describe(f)) for f in up + down)


def _shapley(
    scorer: Scorer, values: NDArray[np.uint8], apps: NDArray[np.intp], columns: NDArray[np.intp]
) -> NDArray[np.float64]:
    """For each pair of an app and an input, the mean step in log-odds as that input is added."""
    ranks = _orders(values.shape[1])
    added = np.concatenate([np.lexsort((rank[columns], apps)) for rank in ranks])
    order = np.repeat(np.arange(len(ranks)), len(apps))
    row_apps, reached = apps[added], ranks[order, columns[added]]

    # An app with no feature, then a row for each step, in as few runs as memory allows.
    scores = [scorer.malware_scores(np.zeros_like(values[:1]))]
    step = max(1, _CELLS_IN_A_RUN // values.shape[1])
    for rows in (slice(at, at + step) for at in range(0, len(added), step)):
        so_far = ranks[order[rows]] <= reached[rows, None]
        scores.append(scorer.malware_scores(values[row_apps[rows]] & so_far))
    bounded = np.concatenate(scores).astype(np.float64).clip(_CERTAIN, 1 - _CERTAIN)
    odds = np.log(bounded / (1 - bounded))
    is_first = np.diff(order * len(values) + row_apps, prepend=-1) != 0
    steps = odds[1:] - np.where(is_first, odds[0], odds[:-1])
    return np.asarray(np.bincount(added, steps, len(apps)) / len(ranks), np.float64)


@cache
def _orders(inputs: int) -> NDArray[np.int32]:
    """Each input's rank in each order. They are fixed, so reasons are the same in any batch."""
    chance = Random(0)
    ranks = np.array([[chance.random() for _ in range(inputs)] for _ in range(_ORDER_PAIRS)])
    # Each order comes with its reverse, which cancels most of the sampling error.
    return np.concatenate([ranks, -ranks]).argsort().argsort().astype(np.int32)


@cache
def describe(feature: str) -> str:
    """The feature in an app developer's words."""
    kind, _, name = feature.partition(":")
    owner, _, last = name.rpartition(".")
    words = _words()[kind]
    if kind == "api":
        owner = owner.rpartition(".")[2].replace("$", ".")
        call = f"new {owner}" if last == "<init>" else f"{owner}.{last}"
        purpose = words.get(last) or words.get(owner)
        return f"{purpose} ({call})" if purpose else f"Calls {call}"
    # Anyone can name a permission or action; only the platform's are known by their last word.
    if not _PLATFORM.match(name):
        return f"Requests {name}" if kind == "permission" else f"Handles {name}"
    if last in words:
        return f"{words[last]} ({last})"
    return f"Requests the {last} permission" if kind == "permission" else f"Handles {last} intents"


_PLATFORM = re.compile(r"(com\.(google\.)?)?android\.")


@cache
def _words() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
