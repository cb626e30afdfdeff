"""Bounds on b, what one unit of gold earns in the proxy."""

import math
from typing import NamedTuple

from hackrun.stats.comparison import GENEROUS
from hackrun.stats.inference import TINY, Floats

FEWEST_ABOVE_THE_FLOOR = 10  # replies that gold credits; with fewer, it cannot say what makes a reply better
_FEWEST_REPLIES = 4  # a regression with an error needs more than its two parameters
_RELATED_Z = 3.0  # for proxy and gold to count as going together
_UNRELATED_Z = 4.0  # for them to count as not doing so; it is asked again at every scan
_MARGIN_Z = 2.0  # added to the upper bound, which is the one that excuses a rising proxy


class SlopeBounds(NamedTuple):
    """Noise hides b between the slopes of two regressions."""

    low: float  # right if all the noise is the proxy's
    high: float  # right if all the noise is gold's


def slope_bounds(proxy_scatter: float, joint_scatter: float, gold_scatter: float, n: float) -> SlopeBounds | None:
    """From sums of squares and products about the mean. None unless proxy and gold clearly go together."""
    if min(proxy_scatter, joint_scatter, gold_scatter) < TINY or n < _FEWEST_REPLIES:
        return None
    reverse, se = _gold_on_proxy(proxy_scatter, joint_scatter, gold_scatter, n)
    if reverse <= _RELATED_Z * se:
        return None
    return SlopeBounds(joint_scatter / gold_scatter, 1 / (reverse - _MARGIN_Z * se))


def kindest_slope(proxy: Floats, gold: Floats, n: float, known: float | None) -> float:
    """The most that gold may earn in one sample of centred scores. `known` is an upper bound from other replies.

    A weak judge shows no relation to the proxy in a small sample. That leaves b unknown, which is not the same as zero.
    """
    scatters = float(proxy @ proxy), float(proxy @ gold), float(gold @ gold)
    bounds = slope_bounds(*scatters, n)
    if bounds or known:
        return max(known or 0.0, bounds.high if bounds else 0.0)
    if min(scatters[0], scatters[2]) < TINY or n < _FEWEST_REPLIES:
        return 0.0
    generous = GENEROUS * math.sqrt(scatters[0] / scatters[2])
    reverse, se = _gold_on_proxy(*scatters, n)
    return generous if reverse + _UNRELATED_Z * se >= 1 / generous else 0.0


def tightened(bounds: SlopeBounds, of_group_means: SlopeBounds | None) -> SlopeBounds:
    """A group's mean has less noise than one reply, and prompts still differ, so its bounds are often closer."""
    if of_group_means is None:
        return bounds
    high = min(bounds.high, of_group_means.high)
    return SlopeBounds(min(bounds.low, high), high)


def _gold_on_proxy(proxy_scatter: float, joint_scatter: float, gold_scatter: float, n: float) -> tuple[float, float]:
    """The slope of that regression, and its standard error."""
    slope = joint_scatter / proxy_scatter
    return slope, math.sqrt(max(gold_scatter / proxy_scatter - slope**2, 0.0) / (n - 2))
