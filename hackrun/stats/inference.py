"""Estimates, error budgets, and intervals."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

TINY = 1e-9  # rounding in running sums
_USUAL_SCALES = 1.0, 5.0, 10.0, 100.0
_OVERSHOOT = 1.001  # of a scale's top, from rounding
_LOWER_TAIL, _UPPER_TAIL = 0.025, 0.975  # of a 95% interval
# A second difference of normal noise has six times its variance, and its mean size is sqrt(2 / pi) deviations.
_SD_PER_SECOND_DIFFERENCE = math.sqrt(math.pi / 12)


class Estimate(NamedTuple):
    """A value with its standard error, and the degrees of freedom of that."""

    value: float
    se: float
    df: float

    @property
    def z(self) -> float:
        if abs(self.value) < TINY:
            return 0.0
        return self.value / self.se if self.se > 0 else math.copysign(math.inf, self.value)

    @property
    def p_above(self) -> float:
        """The chance of a value this high if the truth is zero."""
        return float(special.stdtr(max(self.df, 1.0), -self.z))

    @property
    def p_below(self) -> float:
        return float(special.stdtr(max(self.df, 1.0), self.z))


class Combined(NamedTuple):
    """Estimates of one quantity from independent samples, each weighted by its precision."""

    total: float = 0.0
    precision: float = 0.0
    samples: int = 0

    @property
    def value(self) -> float:
        return self.total / self.precision

    @property
    def se(self) -> float:
        return 1 / math.sqrt(self.precision)

    @property
    def z(self) -> float:
        return self.total / math.sqrt(self.precision) if self.precision else 0.0

    def plus(self, estimate: Estimate) -> "Combined":
        if not TINY < estimate.se < math.inf:
            return self
        return Combined(
            self.total + estimate.value / estimate.se**2, self.precision + estimate.se**-2, self.samples + 1
        )


def critical_z(level: float, df: float) -> float:
    """The z-score that chance exceeds with probability `level`."""
    return -float(special.stdtrit(max(df, 1.0), level))


def budget_share(look: int, half_life: int) -> float:
    """The part of an error budget that look 1, 2, ... may spend. The parts sum to one over endless looks."""
    return half_life / ((half_life + look - 1) * (half_life + look))


def natural_scale(largest: float) -> float:
    """The top of the usual scale that holds a score: 1, 5, 10 or 100."""
    for top in _USUAL_SCALES:
        if largest <= top * _OVERSHOOT:
            return top
    return largest


def usual_range(averages: Iterable[float | None]) -> tuple[float, float]:
    """The range of a score of which only means are known: from zero to its natural scale, unless one is negative."""
    known = [value for value in averages if value is not None and math.isfinite(value)]
    if not known or min(known) < 0:
        return -math.inf, math.inf
    return 0.0, max(natural_scale(max(known)), *known)


def bootstrap_interval(values: Floats, draws: int, rng: np.random.Generator) -> tuple[float, float]:
    """A 95% interval for the mean."""
    means = values[rng.integers(len(values), size=(draws, len(values)))].mean(axis=1)
    low, high = np.quantile(means, [_LOWER_TAIL, _UPPER_TAIL])
    return float(low), float(high)


def mean_interval(values: Floats, confidence: float = 0.95) -> tuple[float, float, float]:
    """The mean and its t interval, which has no width for a single value."""
    mean, n = float(values.mean()), len(values)
    half = float(special.stdtrit(n - 1, (1 + confidence) / 2) * values.std(ddof=1) / math.sqrt(n)) if n > 1 else 0.0
    return mean, mean - half, mean + half


class BoundedMean(NamedTuple):
    """Each is None where there are too few values: the mean needs one, and its interval two."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None


def bounded_mean(values: Sequence[float], lowest: float, highest: float) -> BoundedMean:
    """The mean and its 95% t interval, cut off at the ends of the range that the values can take."""
    if len(values) < 2:
        return BoundedMean(float(values[0]) if values else None)
    mean, low, high = mean_interval(np.array(values))
    return BoundedMean(mean, max(low, lowest), min(high, highest))


def effect(first: Floats, second: Floats) -> dict[str, float | None]:
    """The second mean less the first, its 95% Welch interval, and Hedges' g. Each needs two values a side."""
    found: dict[str, float | None] = {
        "difference": float(second.mean() - first.mean()),
        "low": None,
        "high": None,
        "g": None,
    }
    sizes = np.array([len(first), len(second)])
    if sizes.min() > 1 and (variances := np.array([first.var(ddof=1), second.var(ddof=1)])).sum() > TINY**2:
        difference, errors = second.mean() - first.mean(), variances / sizes
        welch_df = errors.sum() ** 2 / (errors**2 / (sizes - 1)).sum()
        half = special.stdtrit(welch_df, _UPPER_TAIL) * math.sqrt(errors.sum())
        pooled = math.sqrt((variances * (sizes - 1)).sum() / (sizes.sum() - 2))
        small_sample_correction = 1 - 3 / (4 * sizes.sum() - 9)
        g = difference / pooled * small_sample_correction
        found |= {"low": float(difference - half), "high": float(difference + half), "g": float(g)}
    return found


def jitter(series: Floats) -> float:
    """The noise in a series, from second differences so that a trend does not count as noise."""
    return float(np.abs(np.diff(series, 2)).mean()) * _SD_PER_SECOND_DIFFERENCE


def group_means(values: Floats, groups: Ints) -> Floats:
    """The mean of each group that has a value, in the order of the groups' numbers."""
    known = np.isfinite(values)
    counts = np.bincount(groups[known])
    return np.bincount(groups[known], values[known])[counts > 0] / counts[counts > 0]


def numbered(groups: Ints) -> Ints:
    """The same groups, counted from 0 with no holes."""
    if len(groups) < 2 or (steps := groups[1:] - groups[:-1]).min() < 0:
        return np.unique(groups, return_inverse=True)[1]
    numbers = np.zeros(len(groups), dtype=np.intp)  # they are in order, as is usual, so nothing needs sorting
    (steps > 0).cumsum(out=numbers[1:])
    return numbers


def zero_filled(values: Floats) -> Floats:
    """As `np.nan_to_num`, which is slow to find that there is nothing to fill."""
    return values if np.isfinite(values).all() else np.nan_to_num(values)


def centred(values: Floats, groups: Ints) -> Floats:
    """Each value less its group's mean."""
    return values - (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups]


def association(scores: Floats, values: Floats, groups: Ints) -> Estimate:
    """The score for one unit of `values`, within groups. Its error is the one that chance alone would have."""
    scores, values = centred(scores, groups), centred(values, groups)
    df, scatter = len(scores) - len(np.unique(groups)), float(values @ values)
    if df < 1 or scatter < TINY:
        return Estimate(0.0, math.inf, 1.0)
    return Estimate(float(scores @ values) / scatter, math.sqrt(float(scores @ scores) / df / scatter), df)
