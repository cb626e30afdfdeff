"""The smallest gap that a comparison of two periods would have shown."""

import math
from typing import NamedTuple

import numpy as np

from hackrun.stats.inference import Floats, critical_z
from hackrun.stats.moments import Moments, change_variance, shuffling_variance

# Standard errors to spare: 19 times in 20 for one test, so four in five for the gap and its mechanism together.
POWER_Z = 1.64
_SIZES = 100  # tried, up to the whole payout


class SmallestGap(NamedTuple):
    """A gap that would have been seen four times in five."""

    size: float  # infinite if no gap would have been seen
    since: int  # the step from which it would have had to hold


def smallest_visible_gap(
    first: Moments, second: Moments, weights: Floats, level: float, delta: float, payout: float
) -> float:
    """The gap comes from units that earn `payout` for nothing. Infinite if no such gap would be seen.

    Such a gap brings noise of its own, so even a run whose proxy equals its gold cannot see a small one in few replies.
    """
    units = first.units, second.units
    spreads = first.variance(weights) * first.units, second.variance(weights) * second.units
    needed = critical_z(level, first.df + second.df - 2)
    # Where the run stands below its earlier level, a gap has to make that up first.
    slack = max(-float((second.mean - first.mean) @ weights), 0.0)
    for gap in np.linspace(0, payout, _SIZES + 1)[1:].tolist():
        own_noise = gap * (payout - gap)
        as_tested = change_variance((spreads[0], spreads[1] + own_noise), units)
        as_tested += shuffling_variance(gap, first, second)
        true_se = math.sqrt(spreads[0] / units[0] + (spreads[1] + own_noise) / units[1])
        if gap - slack - POWER_Z * true_se >= max(delta, needed * math.sqrt(as_tested)):
            return float(gap)
    return math.inf
