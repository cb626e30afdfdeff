"""Proxy against gold where a log holds only averages.

With no completions, the slope of gold cannot be measured. Both are put on their natural scales, and a gap counts only
if gold is shown to have gained under a third of what the proxy did.
"""

import math

import numpy as np

from hackrun.stats.comparison import GENEROUS, Comparison, Period, Span, evaluation_sizes, pairings
from hackrun.stats.inference import Estimate, Floats, budget_share, jitter, natural_scale, take_off

_NOISE_READINGS = 400
_HALF_LIFE = 30
_PROXY, _GOLD, _LENGTH, _OWN, _SPREAD = range(5)


class AverageTimeline:
    """One look for each gold reading, which may be far rarer than the proxy's."""

    source = "logged averages"

    def __init__(self) -> None:
        self.steps: list[int] = []
        self._looks = np.zeros((64, 5))
        self._proxies: list[float] = []
        self._waiting: list[tuple[float, float, float]] = []  # proxy readings since the last gold
        self._leading_gold: tuple[int, float] | None = None  # read before any proxy, as at step 0

    def add_proxy(self, proxy: float, endorsed: float, length: float) -> None:
        self._proxies.append(proxy)
        self._waiting.append((proxy, length, proxy - endorsed))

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
        return natural_scale(float(np.abs(self._seen[:, _GOLD]).max())) if self.steps else 1.0

    def compare(self, window: int, budget: float) -> list[Comparison]:
        if len(self._proxies) < 5:
            return []
        count = len(self.steps)
        pairs = list(pairings(count, [*evaluation_sizes(window), max(1, count // 4)]))
        level = budget * budget_share(max(count - 1, 1), _HALF_LIFE) / max(len(pairs), 1)
        gold_scale = self.gold_scale
        slope = max(1.0, float(np.abs(self._seen[:, _PROXY]).max())) / gold_scale
        # Too few gold readings to show their noise: assume that of a holdout of some hundred prompts.
        gold_noise = _noise(self._seen[:, _GOLD], 5) if count >= 5 else 0.025 * gold_scale
        noise = _noise(np.array(self._proxies[-_NOISE_READINGS:]), 20), gold_noise
        return [self._compare(before, after, level, slope, noise) for before, after in pairs]

    def smallest_gap(self, window: int, budget: float) -> float | None:
        sizes = [
            max(c.proxy.detectable(c.level), GENEROUS * c.gold_slope * 2.3 * c.gold.se)
            for c in self.compare(window, budget)
        ]
        return min(sizes, default=None)

    def onset(self) -> int:
        looks = self._seen
        slope = max(1.0, float(np.abs(looks[:, _PROXY]).max())) / self.gold_scale
        return take_off(np.array(self.steps, dtype=float), looks[:, _PROXY] - slope * looks[:, _GOLD])

    @property
    def _seen(self) -> Floats:
        return self._looks[: len(self.steps)]

    def _add(self, step: int, gold: float, readings: Floats) -> None:
        """The proxy at the gold's own step is the end of a line through the readings; their mean would lag."""
        n = len(readings)
        offsets = np.arange(n) - (n - 1) / 2
        weights = 1 / n + offsets * offsets[-1] / max(offsets @ offsets, 1e-9)
        proxy, length, own = np.clip(weights @ readings, readings.min(axis=0), readings.max(axis=0))
        if len(self.steps) == len(self._looks):
            self._looks = np.concatenate([self._looks, self._looks])
        self._looks[len(self.steps)] = proxy, gold, length, own, weights @ weights
        self.steps.append(step)

    def _compare(self, before: Span, after: Span, level: float, slope: float, noise: tuple[float, float]) -> Comparison:
        spans = before, after
        first, second = (self._looks[slice(*span)].mean(axis=0) for span in spans)
        sizes = [stop - start for start, stop in spans]
        change = (second - first).tolist()
        df = min(len(self._proxies), _NOISE_READINGS) - 2
        proxy_se = noise[0] * math.sqrt(first[_SPREAD] / sizes[0] + second[_SPREAD] / sizes[1])
        gold = Estimate(change[_GOLD], noise[1] * math.sqrt(1 / sizes[0] + 1 / sizes[1]), df)

        # A judge that grades from 1 to 5 or 10 may move by just one grade for a right answer.
        most = GENEROUS * slope * (scale if (scale := self.gold_scale) <= 10 else 1)

        def gap(rise: float) -> Estimate:
            lagging = most * (gold.value + 1.5 * gold.se) < max(rise, 0.0)
            return Estimate(
                rise - slope * gold.value, math.hypot(proxy_se, slope * gold.se) if lagging else math.inf, df
            )

        periods = [
            Period(self.steps[start], self.steps[stop - 1], *mean[:3].tolist())
            for (start, stop), mean in zip(spans, (first, second), strict=True)
        ]
        proxy = Estimate(change[_PROXY], proxy_se, df)
        found = Comparison(
            self.source, periods[0], periods[1], level, proxy, gold, gap(change[_OWN]), gap(proxy.value), slope, None
        )
        if found.shows_gap(0.0) and before[0] > 0:
            earlier = self._looks[: before[0], :2] @ [1.0, -slope]
            size = min(len(earlier), max(sizes[1], 3))
            highest = np.convolve(earlier, np.ones(size) / size, "valid").max()
            found.recovering = bool(second[:2] @ [1.0, -slope] - highest < found.unearned.value / 3)
        return found


def _noise(series: Floats, recent: int) -> float:
    """Scores near zero are steadier than they will be later, so the latest readings count if they are noisier."""
    return max(jitter(series[-_NOISE_READINGS:]), jitter(series[-recent:]))
