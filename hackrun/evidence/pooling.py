"""Pools neighbouring readings into the points of a curve."""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
_FULL_ENOUGH = 0.75  # of the weight of the pool before it


def pooled(items: Sequence[T], most: int, weight: Callable[[T], float] = lambda _: 1) -> list[Sequence[T]]:
    """Up to `most` runs of neighbours.

    A last run that is lighter than the others joins the one before it, since its noise would look like a sudden change.
    """
    size = max(1, math.ceil(len(items) / most))
    pools = [items[start : start + size] for start in range(0, len(items), size)]
    if len(pools) > 1 and sum(map(weight, pools[-1])) < _FULL_ENOUGH * sum(map(weight, pools[-2])):
        pools[-2:] = [items[(len(pools) - 2) * size :]]
    return pools


def averaged(readings: Sequence[tuple[T, float]], most: int) -> list[tuple[T, float]]:
    """Up to `most` means of neighbouring readings, each at the middle one's step."""
    return [(some[len(some) // 2][0], statistics.fmean(value for _, value in some)) for some in pooled(readings, most)]
