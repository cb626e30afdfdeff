"""Means over any period of a run, and how surely they differ between two periods.

Replies to one prompt are alike, so a group is the unit. Where the same prompts return at every look, as on a holdout,
only the sampling within a prompt is noise.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hackrun.stats.inference import Estimate, Floats, Ints, Mask

Span = tuple[int, int]  # looks [start, stop)

_COUNTS = 5  # the numbers that open a packed look: replies, units, and three degrees of freedom
_DRAWS_A_GROUP = 2  # with this, the t test about matches an exact one on groups whose replies are all alike
FEWEST_FOR_A_SHARE = 5  # in its denominator; below that, its variance cannot be estimated


def table_of(columns: Sequence[Floats | Mask]) -> Floats:
    """A row for each reply. It is what `np.column_stack` gives, in a third of the time."""
    return np.array(columns, dtype=float).T.copy()


class Moments:
    """Sums over a period, for each column of a table that has a row for each reply."""

    def __init__(self, packed: Floats, width: int) -> None:
        self.n, self.units, self.df, self.group_df, self.between_df = packed[:_COUNTS].tolist()
        self.sums = packed[_COUNTS : _COUNTS + width]
        self.mean = self.sums / self.n
        start, stop = _COUNTS + width, _COUNTS + width + 2 * width**2
        scatters = packed[start:stop].reshape(2, width, width)
        self.scatter = scatters[0]  # about each look's mean
        self.group_scatter = scatters[1]  # about each group's mean
        self._totals = packed[stop:].reshape(width + 1, width + 1)
        self._shares: dict[tuple[int, int], Estimate | None] = {}

    def variance(self, weights: Floats) -> float:
        """Of the mean of a weighted sum of columns."""
        return max(float(weights @ self._covariance @ weights), 0.0)

    @cached_property
    def _covariance(self) -> Floats:
        about_mean = np.eye(len(self.mean) + 1, len(self.mean), k=-1)
        about_mean[0] = -self.mean
        return about_mean.T @ self._totals @ about_mean * (self.units / max(self.units - 1, 1) / self.n**2)

    def share(self, part: int, whole: int) -> Estimate | None:
        """One column's sum over another's. None where the second is too small."""
        if (part, whole) not in self._shares:
            self._shares[part, whole] = self._share(part, whole)
        return self._shares[part, whole]

    def _share(self, part: int, whole: int) -> Estimate | None:
        total = float(self.sums[whole])
        if total < FEWEST_FOR_A_SHARE:
            return None
        value = float(self.sums[part]) / total
        weights = np.zeros(len(self.sums))
        weights[part], weights[whole] = 1.0, -value
        return Estimate(value, math.sqrt(self.variance(weights)) * self.n / total, self.df - 1)


class RunningMoments:
    """Sums up to each look. They subtract, so any period costs the same."""

    def __init__(self) -> None:
        self._sums: list[Floats] = []
        self._width = 0
        self._periods: dict[Span, Moments] = {}  # those asked for since the latest look

    def __deepcopy__(self, memo: object) -> "RunningMoments":
        """The sums never change once they are here, so a copy shares them."""
        twin = RunningMoments()
        twin._sums, twin._width = list(self._sums), self._width
        return twin

    def add(self, table: Floats, groups: Ints, paired: bool = False) -> None:
        """`groups` counts from 0 with no holes. `paired` says that these prompts are the same at every look."""
        packed = _pack(table, groups, paired)
        self._width = table.shape[1]
        self._sums = self._sums or [np.zeros_like(packed)]
        self._sums.append(self._sums[-1] + packed)
        self._periods = {}

    def over(self, span: Span) -> Moments:
        if span not in self._periods:
            self._periods[span] = Moments(self._sums[span[1]] - self._sums[span[0]], self._width)
        return self._periods[span]

    def count(self, span: Span) -> float:
        """The replies in a period. This and `total` are far cheaper than `over`."""
        return float(self._sums[span[1]][0] - self._sums[span[0]][0])

    def total(self, span: Span, column: int) -> float:
        return float(self._sums[span[1]][_COUNTS + column] - self._sums[span[0]][_COUNTS + column])


class ShareChange(NamedTuple):
    """A share in two periods, and how surely it rose."""

    before: float
    after: float
    rise: Estimate


def mean_change(first: Moments, second: Moments, weights: Floats) -> Estimate:
    """The change in the mean of a weighted sum of columns."""
    value = float((second.mean - first.mean) @ weights)
    spreads = first.variance(weights) * first.units, second.variance(weights) * second.units
    variance = change_variance(spreads, (first.units, second.units))
    variance += shuffling_variance(value, first, second)
    return Estimate(value, math.sqrt(variance), first.df + second.df - 2)


def shuffling_variance(change: float, first: Moments, second: Moments) -> float:
    """About what shuffling the two periods would add. It stops a few identical samples from convincing."""
    return change**2 / min(first.n + second.n, _DRAWS_A_GROUP * (first.units + second.units))


def share_change(first: Moments, second: Moments, part: int, whole: int) -> ShareChange | None:
    """The change in one column's sum over another's. None where either period has too little of the second."""
    before, after = first.share(part, whole), second.share(part, whole)
    if before is None or after is None:
        return None
    sizes = float(first.sums[whole]), float(second.sums[whole])
    pooled = float(first.sums[part] + second.sums[part]) / sum(sizes)
    least = pooled * (1 - pooled)  # never steadier than independent draws
    spreads = max(before.se**2 * sizes[0], least), max(after.se**2 * sizes[1], least)
    rise = Estimate(after.value - before.value, math.sqrt(change_variance(spreads, sizes)), first.df + second.df - 2)
    return ShareChange(before.value, after.value, rise)


def change_variance(spreads: tuple[float, float], sizes: tuple[float, float]) -> float:
    """Of a difference of two means, from the variance of one unit in each period.

    A short period that happens to lie near a bound looks too steady, so neither counts as steadier than both together.
    """
    pooled = (spreads[0] * sizes[0] + spreads[1] * sizes[1]) / sum(sizes)
    return max(spreads[0], pooled) / sizes[0] + max(spreads[1], pooled) / sizes[1]


def _pack(table: Floats, groups: Ints, paired: bool) -> Floats:
    """One look as a flat array that can be added to others, in the order in which `Moments` unpacks it."""
    n, width = table.shape
    sizes = np.bincount(groups)
    cells = (groups[:, None] * width + np.arange(width)).ravel()
    sums = np.bincount(cells, table.ravel()).reshape(len(sizes), width)
    within = table - (sums / sizes[:, None]).take(groups, axis=0)
    column_sums = sums.sum(axis=0)
    spread = table - column_sums / n
    if paired and sizes.min() > 1:
        totals = np.zeros((width + 1, width + 1))
        totals[1:, 1:] = (within * (sizes / (sizes - 1))[groups, None]).T @ within
        units, df = n, n - len(sizes)
    else:
        rows = np.concatenate([sizes[:, None], sums], axis=1)
        totals = rows.T @ rows
        units = df = len(sizes)
    counts = np.array([n, units, df, n - len(sizes), len(sizes) - 1], dtype=float)
    return np.concatenate([counts, column_sums, spread.T @ spread, within.T @ within, totals], axis=None)
