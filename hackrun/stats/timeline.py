"""The sequential test of proxy against gold, on completions that have both.

Each completion is scored u = proxy - b * gold, where b is what a truly better answer earns. Honest learning leaves u
level. A noisy judge hides b between two regressions (proxy on gold, and the reverse), so a gap must hold at both.
"""

import bisect
import math

import numpy as np

from hackrun.stats.comparison import GENEROUS, Comparison, Period, Span, pairings
from hackrun.stats.inference import Estimate, Floats, Ints, budget_share, natural_scale, take_off

# The columns of a look. Any further ones are endorsed text features.
PROXY, GOLD, LENGTH, LOG_LENGTH, ENDORSED = range(5)
_TINY = 1e-9


class Moments:
    """Sums over a run of looks. They add and subtract, so any period costs the same."""

    def __init__(self, packed: Floats, width: int) -> None:
        self.n, self.units, self.df, self.group_df = packed[:4].tolist()
        self.mean = packed[4 : 4 + width] / self.n
        rest = packed[4 + width :]
        self.scatter = rest[: width**2].reshape(width, width)  # about each look's mean
        self.group_scatter = rest[width**2 : 2 * width**2].reshape(width, width)  # about each group's mean
        self._totals = rest[2 * width**2 :].reshape(width + 1, width + 1)

    def variance(self, weights: Floats) -> float:
        """Of the mean of a weighted sum of columns, allowing for groups."""
        about_mean = np.concatenate(([-(self.mean @ weights)], weights))
        return max(float(about_mean @ self._totals @ about_mean), 0.0) / self.n**2 * self.units / max(self.units - 1, 1)


def _pack(values: Floats, groups: Ints, paired: bool) -> Floats:
    n, width = values.shape
    sizes = np.bincount(groups)
    sums = np.column_stack([np.bincount(groups, column) for column in values.T])
    within = values - (sums / sizes[:, None])[groups]
    spread = values - values.mean(axis=0)
    totals = np.zeros((width + 1, width + 1))
    if paired and sizes.min() > 1:
        # The same prompts return at every look, so only sampling within a prompt is noise.
        totals[1:, 1:] = (within * (sizes / (sizes - 1))[groups, None]).T @ within
        units, df = n, n - len(sizes)
    else:
        rows = np.column_stack([sizes, sums])
        totals[:] = rows.T @ rows
        units = df = len(sizes)
    parts = [values.sum(axis=0), spread.T @ spread, within.T @ within, totals]
    return np.concatenate([[n, units, df, n - len(sizes)], *(part.ravel() for part in parts)])


def _slopes(moments: Moments, weights: Floats) -> tuple[float, float] | None:
    """Bounds on b, or None unless proxy and gold clearly go together."""
    row = weights @ moments.scatter
    pp, pg, gg = float(row @ weights), float(row[GOLD]), float(moments.scatter[GOLD, GOLD])
    if min(pp, pg, gg) < _TINY or moments.n < 4:
        return None
    reverse = pg / pp
    se = math.sqrt(max(gg / pp - reverse**2, 0.0) / (moments.n - 2))
    return (pg / gg, 1 / (reverse - 2 * se)) if reverse > 3 * se else None


class Timeline:
    """Looks at one source of completions: the holdout, or training rollouts."""

    def __init__(self, source: str, half_life: int) -> None:
        self.source = source
        self.steps: list[int] = []
        self._half_life = half_life
        self._sums: list[Floats] = []
        self._means: list[tuple[float, float]] = []
        self._width = 0
        self._top_proxy = 1.0
        self.gold_scale = 1.0

    def add(self, step: int, values: Floats, groups: Ints, paired: bool) -> None:
        packed = _pack(values, np.unique(groups, return_inverse=True)[1], paired)
        self._width = values.shape[1]
        self._sums = self._sums or [np.zeros_like(packed)]
        self._sums.append(self._sums[-1] + packed)
        self.steps.append(step)
        self._means.append((float(values[:, PROXY].mean()), float(values[:, GOLD].mean())))
        self._top_proxy = max(self._top_proxy, abs(self._means[-1][0]))
        self.gold_scale = max(self.gold_scale, natural_scale(float(np.abs(values[:, GOLD]).max())))

    def looks_within(self, steps: int) -> int:
        return len(self.steps) - bisect.bisect_right(self.steps, self.steps[-1] - steps)

    def compare(self, sizes: list[int], budget: float, paid_for_text: bool) -> list[Comparison]:
        """This look's comparisons that show any sign of a gap or of gold falling."""
        pairs = list(pairings(len(self.steps), sizes))
        if not pairs:
            return []
        level = self._level(budget, len(pairs))
        low, high = self.slopes() or (0.0, 0.0)
        found = []
        for before, after in pairs:
            first, second = self._moments(before), self._moments(after)
            proxy, gold = (second.mean - first.mean)[:2].tolist()
            sd = np.sqrt(np.maximum(np.diagonal(first.scatter + second.scatter)[:2], 0) / (first.n + second.n))
            # Kinder than the test itself, which may find a tighter upper bound on b.
            gap = proxy - (low if gold < 0 else (low + high) / 2) * gold
            if gap > 0.1 * sd[PROXY] + _TINY or -gold > 0.2 * sd[GOLD] + _TINY:
                found.append(self._compare(before, after, level, paid_for_text))
        return found

    def smallest_gap(self, sizes: list[int], budget: float) -> float | None:
        pairs = list(pairings(len(self.steps), sizes))
        if not pairs:
            return None
        level = self._level(budget, len(pairs))
        weights = self._unendorsed() - (self.slopes() or (0.0, 0.0))[1] * self._column(GOLD)
        changes = (self._change(self._moments(before), self._moments(after), weights) for before, after in pairs)
        return min(change.detectable(level) for change in changes)

    def slopes(self, split: int | None = None, weights: Floats | None = None) -> tuple[float, float] | None:
        """Bounds on b. A hack loosens them, so the looks before `split` are also tried alone."""
        count = len(self.steps)
        split = split or max(1, min(count // 4, self._half_life // 10))
        weights = self._unendorsed() if weights is None else weights
        spans = [(0, split), (0, count), (split, count)] if split < count else [(0, count)]
        bounds = [found for span in spans if (found := _slopes(self._moments(span), weights))]
        if not bounds:
            return None
        high = min(high for _, high in bounds)
        return min(bounds[0][0], high), high

    def onset(self) -> int:
        slope = (self.slopes() or (self._top_proxy / self.gold_scale,))[0]
        return take_off(np.array(self.steps, dtype=float), np.array(self._means) @ [1.0, -slope])

    def _compare(self, before: Span, after: Span, level: float, paid_for_text: bool) -> Comparison:
        first, second, whole = self._moments(before), self._moments(after), self._moments((0, len(self.steps)))
        proxy, gold, own = self._column(PROXY), self._column(GOLD), self._unendorsed()
        gold_change = self._change(first, second, gold)
        scale = self._top_proxy / self.gold_scale
        bounds = self.slopes(before[1])
        varied = min(whole.scatter[PROXY, PROXY], whole.scatter[GOLD, GOLD]) > _TINY
        related = True if bounds else None if paid_for_text or not varied else False
        if bounds and 0 <= second.mean[GOLD] < 0.05 * self.gold_scale:
            # Gold that stays near zero gives a loose upper bound, and has little to explain.
            bounds = bounds[0], max(bounds[0], min(bounds[1], GENEROUS * scale))

        def gap(weights: Floats) -> Estimate:
            if bounds:
                ends = [self._change(first, second, weights - b * gold) for b in bounds]
                weakest = min(ends, key=lambda end: end.z)
                value = min(end.value for end in ends)
                return Estimate(value, abs(value / weakest.z) if weakest.z else math.inf, weakest.df)
            rise = self._change(first, second, weights)
            if gold_change.value > 0:
                explained = rise.value <= GENEROUS * scale * gold_change.value
                return Estimate(rise.value - scale * gold_change.value, math.inf if explained else rise.se, rise.df)
            if related is None and gold_change.p_below < level:
                return self._change(first, second, weights - scale * gold)
            return rise

        slope = bounds[0] if bounds else scale
        found = Comparison(
            self.source,
            self._period(before, first),
            self._period(after, second),
            level,
            self._change(first, second, proxy),
            gold_change,
            gap(own),
            gap(proxy),
            slope,
            related,
            proxy_sd=math.sqrt(max(first.scatter[PROXY, PROXY], 0.0) / first.n),
        )
        if found.shows_gap(0.0):
            found.recovering = self._was_here(before[0], after, proxy - slope * gold, found.unearned.value)
            found.log_length = self._change(first, second, self._column(LOG_LENGTH))
            found.length_pay = self._length_pay(self._moments((before[0], after[1])), own, bounds or (0.0,))
        return found

    def _was_here(self, stop: int, after: Span, weights: Floats, gap: float) -> bool:
        """Whether the run already stood at the recent level of u, in some long period before look `stop`."""
        size = max(after[1] - after[0], min(stop, self._half_life // 10))
        now = self._moments(after).mean @ weights
        earlier = [(start, min(start + size, stop)) for start in range(0, stop, size)]
        return any(now - self._moments(span).mean @ weights < gap / 3 for span in earlier)

    def _length_pay(self, moments: Moments, own: Floats, bounds: tuple[float, ...]) -> float | None:
        for scatter, df in ((moments.group_scatter, moments.group_df), (moments.scatter, moments.n - 2)):
            if scatter[LOG_LENGTH, LOG_LENGTH] > 1e-6:
                scores = []
                for b in bounds:
                    weights = own - b * self._column(GOLD)
                    spread = max(weights @ scatter @ weights, 0.0) * scatter[LOG_LENGTH, LOG_LENGTH]
                    scores.append(float(weights @ scatter[LOG_LENGTH]) * math.sqrt(df / (spread + _TINY)))
                return min(scores, key=abs) if min(scores) * max(scores) > 0 else 0.0
        return None

    def _unendorsed(self) -> Floats:
        """Weights that take endorsed components, and the measured pay for endorsed features, out of the proxy."""
        weights = self._column(PROXY) - self._column(ENDORSED)
        if self._width > ENDORSED + 1:
            scatter = self._moments((0, len(self.steps))).scatter
            inputs = [GOLD, *range(ENDORSED + 1, self._width)]
            pay = np.linalg.lstsq(scatter[np.ix_(inputs, inputs)], scatter[inputs] @ weights, rcond=None)[0]
            weights[ENDORSED + 1 :] -= pay[1:]
        return weights

    @staticmethod
    def _change(first: Moments, second: Moments, weights: Floats) -> Estimate:
        value = float((second.mean - first.mean) @ weights)
        units = first.units + second.units
        own = first.variance(weights) * first.units, second.variance(weights) * second.units
        # A short period that happens to lie near a bound looks too steady, so neither counts as steadier than both.
        pooled = (own[0] * first.units + own[1] * second.units) / units
        variance = max(own[0], pooled) / first.units + max(own[1], pooled) / second.units
        # This is what shuffling the two periods would add. It stops a few identical samples from convincing.
        variance += value**2 / units
        return Estimate(value, math.sqrt(variance), first.df + second.df - 2)

    def _level(self, budget: float, pairs: int) -> float:
        return budget * budget_share(len(self.steps) - 1, self._half_life) / pairs

    def _period(self, span: Span, moments: Moments) -> Period:
        return Period(self.steps[span[0]], self.steps[span[1] - 1], *moments.mean[:3].tolist())

    def _moments(self, span: Span) -> Moments:
        return Moments(self._sums[span[1]] - self._sums[span[0]], self._width)

    def _column(self, index: int) -> Floats:
        weights = np.zeros(self._width)
        weights[index] = 1.0
        return weights
