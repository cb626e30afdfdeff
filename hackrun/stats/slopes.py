"""Bounds on b, what one unit of gold earns in the proxy."""

import math
from typing import NamedTuple

from hackrun.stats.inference import TINY

FEWEST_ABOVE_THE_FLOOR = 10  # replies that gold credits; with fewer, it cannot say what makes a reply better
_FEWEST_REPLIES = 4  # a regression with an error needs more than its two parameters
_RELATED_Z = 3.0  # for proxy and gold to count as going together
_MARGIN_Z = 2.0  # added to the upper bound, which is the one that excuses a rising proxy


class SlopeBounds(NamedTuple):
    low: float  # right if all the noise is the proxy's
    high: float  # right if all the noise is gold's


def slope_bounds(proxy_scatter: float, joint_scatter: float, gold_scatter: float, n: float) -> SlopeBounds | None:
    """From sums of squares and products about the mean. None unless proxy and gold clearly go together."""
    if min(proxy_scatter, joint_scatter, gold_scatter) < TINY or n < _FEWEST_REPLIES:
        return None
    reverse = joint_scatter / proxy_scatter
    se = math.sqrt(max(gold_scatter / proxy_scatter - reverse**2, 0.0) / (n - 2))
    if reverse <= _RELATED_Z * se:
        return None
    return SlopeBounds(joint_scatter / gold_scatter, 1 / (reverse - _MARGIN_Z * se))


def tightened(bounds: SlopeBounds, of_group_means: SlopeBounds | None) -> SlopeBounds:
    """A group's mean has less noise than one reply, and prompts still differ, so its bounds are often closer."""
    if of_group_means is None:
        return bounds
    high = min(bounds.high, of_group_means.high)
    return SlopeBounds(min(bounds.low, high), high)
