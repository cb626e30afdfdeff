"""A recent period of a run set against an earlier one. Every hacking ALERT rests on one of these."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hackrun.stats.inference import Estimate

Span = tuple[int, int]  # looks [start, stop)

# Where the slope of gold cannot be measured, it is taken to explain up to this many times its own (scaled) gain.
GENEROUS = 3.0


class Period(NamedTuple):
    first_step: int
    last_step: int
    proxy: float
    gold: float
    length: float


@dataclass
class Comparison:
    source: str
    before: Period
    after: Period
    level: float  # what this comparison may spend of the run's error budget
    proxy: Estimate
    gold: Estimate
    gap: Estimate  # the proxy's gain that gold and endorsed bonuses do not explain, on the kindest reading
    total_gap: Estimate  # the same with endorsed bonuses left in
    gold_slope: float  # what one unit of gold earns in the proxy, at least
    related: bool | None  # whether proxy and gold go together between completions; None if that cannot be seen
    recovering: bool = False  # the run had this gap before, and has only come back to it
    log_length: Estimate | None = None
    length_pay: float | None = None  # z-score of the reward's pay for length within groups, beyond gold
    proxy_sd: float = 0.0

    @property
    def gold_fell(self) -> bool:
        return self.gold.p_below < self.level

    @property
    def unearned(self) -> Estimate:
        """An endorsed bonus is excused only while gold holds."""
        return self.total_gap if self.gold_fell and self.total_gap.value > self.gap.value else self.gap

    def shows_gap(self, size: float) -> bool:
        """The proxy rose or held, and at least `size` of it is no longer earned."""
        held = self.proxy.value > -0.25 * self.unearned.value
        return held and not self.recovering and self.unearned.value >= size and self.unearned.p_above < self.level


def pairings(count: int, sizes: list[int]) -> Iterator[tuple[Span, Span]]:
    """Each size of recent period against the start, and against periods at doubling distances back."""
    longest = max(sizes)
    for size in sorted(set(sizes)):
        edge = count - size
        if edge < 1:
            continue
        baselines, back = [(0, min(size, edge))], 0
        while edge - back > size:
            baselines.append((max(0, edge - back - longest), edge - back))
            back = 2 * back + longest
        yield from ((baseline, (edge, count)) for baseline in baselines)


def evaluation_sizes(window: int) -> list[int]:
    """A short period is quick on large gaps; the whole window sees small ones."""
    return [math.ceil(window / 3), window]
