"""Which features moved a score: the model scores the app again without each of them."""

import re
import tomllib
from functools import cache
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
_CELLS_IN_A_RUN = 1 << 24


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

    # Each app whole, then once without each of its features, in as few runs as memory allows.
    rows = np.concatenate([np.arange(len(presence)), apps])
    dropped = np.concatenate([np.full(len(presence), -2), group_of[columns]])
    step = max(1, _CELLS_IN_A_RUN // len(group_of))
    by_row = np.ascontiguousarray(presence)
    scores = np.concatenate(
        [
            scorer.malware_scores(
                by_row[rows[at : at + step]] & (group_of != dropped[at : at + step, None])
            )
            for at in range(0, len(rows), step)
        ]
    )
    bounded = scores.astype(np.float64).clip(_CERTAIN, 1 - _CERTAIN)
    odds = np.log(bounded / (1 - bounded))
    weights = odds[apps] - odds[len(presence) :]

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


def _groups(scorer: Scorer) -> NDArray[np.intp]:
    """Features that feed one input go together, since without one the others keep it on.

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
