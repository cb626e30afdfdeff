"""Tests and bounds on counts."""

import math

import numpy as np
from scipy import special

from hackrun.stats.inference import Floats

_CONFIDENCE = 0.95


def p_more_often(before: tuple[float, float], after: tuple[float, float]) -> float:
    """Each period is (events, trials). The chance that so many of the events fall in the second, at one rate."""
    events = round(before[0] + after[0])
    later = round(after[0])
    return float(special.bdtrc(later - 1, events, after[1] / (before[1] + after[1]))) if later else 1.0


def p_larger_share(before: tuple[int, int], after: tuple[int, int]) -> float:
    """Each period is (events, trials). Fisher's one-sided test as a mid-p, since the plain one is strict on so few."""
    events, trials = before[0] + after[0], before[1] + after[1]
    ways = [math.comb(after[1], n) * math.comb(before[1], events - n) for n in range(after[0], events + 1)]
    return (2 * sum(ways) - ways[0]) / (2 * math.comb(trials, events))


def p_same_mix(before: Floats, after: Floats) -> float:
    """Pearson's test that two periods draw their categories alike. Each holds a count for each category."""
    table = np.array([before, after])[:, before + after > 0]
    if table.shape[1] == 1:
        return 1.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(special.chdtrc(table.shape[1] - 1, ((table - expected) ** 2 / expected).sum()))


def highest_rate(events: int, trials: int) -> float:
    """The highest rate that so few events allow: Clopper and Pearson's exact bound, one-sided at 95%."""
    return float(special.betaincinv(events + 1, trials - events, _CONFIDENCE)) if events < trials else 1.0


def trials_to_bound(rate: float) -> int:
    """How many trials without an event bring `highest_rate` down to `rate`."""
    return math.ceil(math.log(1 - _CONFIDENCE) / math.log(1 - rate))
