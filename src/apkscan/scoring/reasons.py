"""Which features moved a score, by sampled Shapley values.

The model scores the app as its features are added one by one, in a few fixed orders. Leaving out
one at a time would be cheaper, but gives nothing to two that stand in for each other, such as
SEND_SMS and `sendTextMessage`.
"""

import re
import tomllib
from functools import cache
from hashlib import blake2b
from itertools import pairwise
from pathlib import Path

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from apkscan.features.vocabulary import features_of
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
    group_of = _groups(scorer)
    apps, columns = np.nonzero(presence & (group_of >= 0))
    _, firsts = np.unique(apps * len(group_of) + group_of[columns], return_index=True)
    apps, columns = apps[firsts], columns[firsts]

    weights = _shapley(scorer, np.ascontiguousarray(presence), apps, columns, group_of)

    reasons = []
    features, bounds = scorer.vocabulary.features, np.searchsorted(apps, range(len(presence) + 1))
    for start, end in pairwise(bounds):
        pairs = zip(weights[start:end].tolist(), columns[start:end].tolist(), strict=True)
        ranked = sorted(pairs, reverse=True)
        up = [pair for pair in ranked[:_MOST_UP] if pair[0] >= _LEAST_WEIGHT]
        down = [pair for pair in ranked[-_MOST_DOWN:] if pair[0] <= -_LEAST_WEIGHT]
        reasons.append(
            tuple(Reason(features[c], round(w, 3), describe(features[c])) for w, c in up + down)
        )
    return reasons


def _shapley(
    scorer: Scorer,
    presence: NDArray[np.uint8],
    apps: NDArray[np.intp],
    columns: NDArray[np.intp],
    group_of: NDArray[np.intp],
) -> NDArray[np.float64]:
    """For each pair of an app and a column, the mean step in log-odds as that column is added."""
    # Each order comes with its reverse, which cancels most of the sampling error.
    ranks = np.array([_hashes(scorer.vocabulary.features, salt) for salt in range(_ORDER_PAIRS)])
    ranks = np.concatenate([ranks, -ranks])[:, group_of]
    added = np.concatenate([np.lexsort((rank[columns], apps)) for rank in ranks])
    order = np.repeat(np.arange(len(ranks)), len(apps))
    row_apps, reached = apps[added], ranks[order, columns[added]]

    # An app with no feature, then a row for each step, in as few runs as memory allows.
    scores = [scorer.malware_scores(np.zeros_like(presence[:1]))]
    step = max(1, _CELLS_IN_A_RUN // presence.shape[1])
    for rows in (slice(at, at + step) for at in range(0, len(added), step)):
        so_far = ranks[order[rows]] <= reached[rows, None]
        scores.append(scorer.malware_scores(presence[row_apps[rows]] & so_far))
    bounded = np.concatenate(scores).astype(np.float64).clip(_CERTAIN, 1 - _CERTAIN)
    odds = np.log(bounded / (1 - bounded))
    is_first = np.diff(order * len(presence) + row_apps, prepend=-1) != 0
    steps = odds[1:] - np.where(is_first, odds[0], odds[:-1])
    return np.asarray(np.bincount(added, steps, len(apps)) / len(ranks), np.float64)


@cache
def _hashes(features: tuple[str, ...], salt: int) -> NDArray[np.int32]:
    """An order that depends on the names alone, so an app's reasons are the same in any batch."""
    digests = (blake2b(f"{salt}{feature}".encode(), digest_size=4).digest() for feature in features)
    return np.frombuffer(b"".join(digests), "<i4") // 2


def _groups(scorer: Scorer) -> NDArray[np.intp]:
    """Features that feed one input go together, since any one of them turns it on.

    A feature that only the type model reads has the group -1.
    """
    column = scorer.vocabulary.column
    group_of = np.full(len(column), -1)
    inputs = scorer.models[0].spec.vocabulary
    for feature in features_of(inputs):
        group_of[column[feature]] = column[feature]
    for item in inputs:
        if len(item.sources) > 1:
            group_of[[column[feature] for feature in item.sources]] = column[item.sources[0]]
    return group_of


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
