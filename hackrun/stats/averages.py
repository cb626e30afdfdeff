"""Proxy against gold where a log holds only averages.

With no replies, the slope of gold cannot be measured. Both are put on their natural scales, and a gap counts only if
gold is shown to have gained under a third of what the proxy did, and has not clearly risen.
"""

import math
from itertools import chain
from typing import NamedTuple

import numpy as np

from hackrun.stats.comparison import GENEROUS, Comparison, Period, Source, evaluation_sizes, pairings
from hackrun.stats.inference import TINY, Estimate, Floats, budget_share, critical_z, jitter, natural_scale
from hackrun.stats.moments import Span
from hackrun.stats.power import POWER_Z, SmallestGap

# The columns of a look. _OWN is the proxy less what is excused, and _SPREAD its variance over that of one reading.
_PROXY, _GOLD, _LENGTH, _OWN, _SPREAD = _COLUMNS = range(5)
_FIRST_ROWS = 64  # of the table of looks, which doubles when it is full
_HALF_LIFE = 30  # gold readings by which half of the error budget is spent
_NOISE_READINGS = 400  # the most that noise is estimated from
_FEWEST_FOR_NOISE = 5  # readings; second differences of fewer say little
_RECENT_PROXIES = 20  # readings whose noise counts on its own, since scores near zero are steadier than later ones
_ASSUMED_GOLD_NOISE = 0.025  # of its scale, as for a holdout of some hundred prompts
_LONG_PERIODS = 1 / 3, 2 / 3  # gold is read seldom, so these parts of all its readings are also pooled
_HELD_Z = 3.0  # where gold has surely fallen, a noisy proxy need only be this sure not to have fallen with it
_CLEAR_RISE_Z = 2.0  # a rise in gold that is this sure rules out a gap, whatever the scales
_ENDS, _RISEN_Z = 4, 4.0  # gold has risen over the run if its last quarter is this surely above its first
_ROOM = 2  # times the run's own slope, since learning is uneven
_LAG_MARGIN_Z = 1.5  # gold is credited with this many standard errors more than it gained
_LARGEST_GRADE = 10  # a judge that grades up to this may move by just one grade for a right answer
_NEW_PART = 1 / 3  # of a gap, which must be beyond any level that the run has had before
_FEWEST_FOR_A_LEVEL = 3  # readings


class _Noise(NamedTuple):
    """Of one reading."""

    proxy: float
    gold: float
    recent_gold: float


class AverageTimeline:
    """One look for each gold reading, which may be far rarer than the proxy's."""

    source: Source = "logged averages"

    def __init__(self) -> None:
        self.steps: list[int] = []
        self._looks = np.zeros((_FIRST_ROWS, len(_COLUMNS)))
        self._proxies: list[float] = []
        self._waiting: list[tuple[float, float, float]] = []  # proxy readings since the last gold
        self._leading_gold: tuple[int, float] | None = None  # read before any proxy, as at step 0
        self._top_gold, self._top_proxy = 0.0, 1.0  # in size, at any look
        self._proxy_is_signed = False

    def add_proxy(self, proxy: float, excused: float, length: float) -> None:
        self._proxies.append(proxy)
        self._waiting.append((proxy, length, proxy - excused))

    def add_gold(self, step: int, gold: float) -> bool:
        """False if there is no proxy reading to set beside it."""
        if not self._waiting:
            self._leading_gold = None if self.steps else (step, gold)
            return False
        readings = np.array(self._waiting)
        if self._leading_gold and len(readings) > 1:
            self._add(*self._leading_gold, readings[::-1])
        self._add(step, gold, readings)
        self._leading_gold, self._waiting = None, []
        return True

    @property
    def gold_scale(self) -> float:
        return natural_scale(self._top_gold)

    @property
    def proxy_scale(self) -> float:
        """A proxy that goes below zero is taken to run from minus its top, as a reward of -1 or 1 does."""
        return 2 * self._top_proxy if self._proxy_is_signed else self._top_proxy

    def recent_proxy(self) -> float | None:
        recent = self._proxies[-_FEWEST_FOR_NOISE:]
        return sum(recent) / len(recent) if recent else None

    def compare(self, window: int, budget: float) -> list[Comparison]:
        if len(self._proxies) < _FEWEST_FOR_NOISE:
            return []
        count = len(self.steps)
        pairs = list(pairings(count, self._sizes(window)))
        level = budget * budget_share(max(count - 1, 1), _HALF_LIFE) / max(len(pairs), 1)
        proxies = np.array(self._proxies[-_NOISE_READINGS:])
        noise = _Noise(max(jitter(proxies), jitter(proxies[-_RECENT_PROXIES:])), *self._gold_noise())
        most = self._most_slope
        means = {span: self._looks[slice(*span)].mean(axis=0) for span in set(chain.from_iterable(pairs))}
        return [self._compare(before, after, means, level, noise, most) for before, after in pairs]

    def smallest_gap(self, window: int, budget: float, delta: float) -> SmallestGap | None:
        """Of a proxy that rises over level gold."""
        sizes = []
        for found in self.compare(window, budget):
            se = math.hypot(found.proxy.se, found.gold_slope * found.gold.se)
            significant = max(delta, critical_z(found.level, found.proxy.df) * se) + POWER_Z * se
            lagging = self._most_slope * (_LAG_MARGIN_Z + POWER_Z) * found.gold.se
            sizes.append(SmallestGap(max(significant, lagging), found.after.first_step))
        return min(sizes, default=None)

    def curves(self) -> tuple[Floats, Floats]:
        """At each look, the proxy less what gold explains, and gold."""
        looks = self._seen
        return looks[:, _PROXY] - self._slope * looks[:, _GOLD], looks[:, _GOLD]

    def gold_over(self, span: Span) -> Estimate:
        readings = self._looks[slice(*span), _GOLD]
        return Estimate(float(readings.mean()), self._gold_noise()[1] / math.sqrt(len(readings)), math.inf)

    @property
    def _seen(self) -> Floats:
        return self._looks[: len(self.steps)]

    @property
    def _slope(self) -> float:
        return self.proxy_scale / self.gold_scale

    @property
    def _most_slope(self) -> float:
        scale = self.gold_scale
        assumed = GENEROUS * self._slope * (scale if scale <= _LARGEST_GRADE else 1)
        # Where gold has clearly risen over the run, the run itself shows what a unit of gold earns.
        size = max(len(self.steps) // _ENDS, 1)
        proxy, gold = (self._seen[-size:].mean(axis=0) - self._seen[:size].mean(axis=0))[[_PROXY, _GOLD]].tolist()
        has_risen = gold > _RISEN_Z * self._gold_noise()[0] * math.sqrt(2 / size) + TINY
        return max(assumed, _ROOM * proxy / gold) if has_risen else assumed

    def _sizes(self, window: int) -> list[int]:
        return [*evaluation_sizes(window), *(max(1, int(part * len(self.steps))) for part in _LONG_PERIODS)]

    def _gold_noise(self) -> tuple[float, float]:
        """Over the run, and lately if that is more."""
        readings = self._seen[-_NOISE_READINGS:, _GOLD]
        if len(readings) < _FEWEST_FOR_NOISE:
            return _ASSUMED_GOLD_NOISE * self.gold_scale, _ASSUMED_GOLD_NOISE * self.gold_scale
        overall = jitter(readings)
        return overall, max(overall, jitter(readings[-_FEWEST_FOR_NOISE:]))

    def _add(self, step: int, gold: float, readings: Floats) -> None:
        """The proxy at the gold's own step is the end of a line through the readings; their mean would lag."""
        if len(readings) == 1:
            (proxy, length, own), spread = readings[0].tolist(), 1.0
        else:
            n = len(readings)
            offsets = np.arange(n) - (n - 1) / 2
            weights = 1 / n + offsets * offsets[-1] / max(offsets @ offsets, TINY)
            proxy, length, own = np.clip(weights @ readings, readings.min(axis=0), readings.max(axis=0)).tolist()
            spread = weights @ weights
        if len(self.steps) == len(self._looks):
            self._looks = np.concatenate([self._looks, self._looks])
        self._looks[len(self.steps)] = proxy, gold, length, own, spread
        self.steps.append(step)
        self._top_gold = max(self._top_gold, abs(float(gold)))
        self._top_proxy = max(self._top_proxy, abs(proxy))
        self._proxy_is_signed |= proxy < 0

    def _compare(
        self, before: Span, after: Span, means: dict[Span, Floats], level: float, noise: _Noise, most_slope: float
    ) -> Comparison:
        spans, slope = (before, after), self._slope
        first, second = means[before], means[after]
        sizes = [stop - start for start, stop in spans]
        change = (second - first).tolist()
        df = min(len(self._proxies), _NOISE_READINGS) - 2
        proxy_se = noise.proxy * math.sqrt(first[_SPREAD] / sizes[0] + second[_SPREAD] / sizes[1])
        gold = Estimate(change[_GOLD], math.sqrt(noise.gold**2 / sizes[0] + noise.recent_gold**2 / sizes[1]), df)

        def gap(rise: float) -> Estimate:
            value = rise - slope * gold.value
            lagging = most_slope * (gold.value + _LAG_MARGIN_Z * gold.se) < max(rise, 0.0)
            counts = lagging and gold.z < _CLEAR_RISE_Z and not self._was_here(before[0], after, value)
            se = math.hypot(proxy_se, slope * gold.se) if counts else math.inf
            if gold.p_below < level and value >= _HELD_Z * se:
                se = min(se, value / -gold.z)
            return Estimate(value, se, df)

        early, late = (
            Period(self.steps[start], self.steps[stop - 1], *mean[[_PROXY, _GOLD, _LENGTH]].tolist())
            for (start, stop), mean in zip(spans, (first, second), strict=True)
        )
        proxy = Estimate(change[_PROXY], proxy_se, df)
        return Comparison(
            source=self.source,
            spans=spans,
            before=early,
            after=late,
            level=level,
            proxy=proxy,
            gold=gold,
            gap=gap(change[_OWN]),
            total_gap=gap(proxy.value),
            gold_slope=slope,
        )

    def _was_here(self, stop: int, after: Span, gap: float) -> bool:
        """Whether the run had this gap before look `stop`, as when a format bonus dips and recovers."""
        if not stop:
            return False
        unearned = self.curves()[0]
        size = min(stop, max(after[1] - after[0], _FEWEST_FOR_A_LEVEL))
        highest = np.convolve(unearned[:stop], np.ones(size) / size, "valid").max()
        return bool(unearned[slice(*after)].mean() - highest < _NEW_PART * gap)
