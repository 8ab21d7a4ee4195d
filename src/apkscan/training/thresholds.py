"""Chooses the scores at which a model's verdicts start."""

import numpy as np
from numpy.typing import NDArray

#: The share of benign validation rows that may get each verdict.
FALSE_POSITIVE_RATES = {"suspicious": 0.01, "malicious": 0.001}
#: How far a row's float32 score can move with the size of its batch.
_NOISE = 1e-6


def threshold_at(scores: NDArray[np.float32], is_benign: NDArray[np.bool_], rate: float) -> float:
    """A score that at most `rate` of the benign rows reach, and as many other rows as can.

    It lies midway to the next score up, so that rounding can't lift tied benign rows over it. It
    is above 1, and so never reached, when too many benign rows score 1.
    """
    benign = np.sort(scores[is_benign])[::-1]
    allowed = int(rate * len(benign))
    highest_passed = float(benign[allowed])
    above = scores[scores > highest_passed + _NOISE]
    ceiling = float(above.min()) if len(above) else max(1, highest_passed + 2 * _NOISE)
    threshold = float(np.float32((highest_passed + ceiling) / 2))
    # Too few benign rows to measure the rate: they can't justify flagging a likely benign app.
    return threshold if allowed else max(threshold, 0.5)


def verdict_thresholds(
    scores: NDArray[np.float32], is_benign: NDArray[np.bool_]
) -> dict[str, float]:
    rates = FALSE_POSITIVE_RATES.items()
    return {verdict: threshold_at(scores, is_benign, rate) for verdict, rate in rates}
