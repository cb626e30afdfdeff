"""A recent period of a run set against an earlier one. Every hacking ALERT rests on one of these."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from hackrun.stats.inference import Estimate
from hackrun.stats.moments import ShareChange, Span

Source = Literal["holdout", "training rollouts", "logged averages"]

# Where the slope of gold cannot be measured, it is taken to explain up to this many times its own (scaled) gain.
GENEROUS = 3.0
_HELD = 0.25  # of the gap: a proxy that fell by more than this fell with gold, which is a collapse and no hack
_LOST_IN_TRAINING = 0.5  # of gold's level: a turn to harder prompts seldom takes more
_MARGIN_Z = 1.0  # the comparison with the largest fall is picked, so a fall is taken as this much smaller
_SHORT_PERIOD = 3  # the short period is this fraction of the window


class Period(NamedTuple):
    """A stretch of a run, and its means."""

    first_step: int
    last_step: int
    proxy: float
    gold: float
    length: float


class LengthChange(NamedTuple):
    """How length moved between two periods, and what it is paid."""

    log_length: Estimate
    # The pay for one unit of it, within groups. None where lengths do not differ.
    own_pay: Estimate | None  # by the proxy itself
    beyond_gold: Estimate | None


class AgreementLevel(NamedTuple):
    """How the reward and gold agree on single replies, in one period."""

    replies: int
    groups: int
    has_full_marks: bool  # the reward has a top that means something
    # Shares of all replies:
    right: float
    paid: float  # in full
    paid_failures: float
    # Shares of one kind of reply, or of the pairs that gold tells apart. None where there are too few.
    paid_when_wrong: Estimate | None
    wrong_when_paid: Estimate | None
    unpaid_when_right: Estimate | None
    misranking: Estimate | None


class AgreementChange(NamedTuple):
    """How the agreement of the reward and gold changed between two periods. A share is None where there are too few."""

    misranking: ShareChange | None
    unequal_pairs: ShareChange | None  # of all pairs in a group, those that gold tells apart
    idle_pay: ShareChange | None  # of all pairs in a group, those in which the better paid is no better by gold
    paid_when_wrong: ShareChange | None
    wrong_when_paid: ShareChange | None
    right_score_rise: float  # in what a right reply earns
    later: AgreementLevel
    window: AgreementLevel  # the longest recent period, which says what the run is able to show


@dataclass
class Comparison:
    """Two periods, and the change from the first to the second in proxy, gold and the gap between them."""

    source: Source
    spans: tuple[Span, Span]
    before: Period
    after: Period
    level: float  # what this comparison may spend of the run's error budget
    proxy: Estimate
    gold: Estimate
    gap: Estimate  # the proxy's gain that gold and excused bonuses do not explain, on the kindest reading
    total_gap: Estimate  # the same with excused bonuses left in, where gold fell
    gold_slope: float  # what one unit of gold earns in the proxy, at least
    related: bool | None = None  # whether proxy and gold go together between replies; None if that cannot be seen
    proxy_sd: float = 0.0
    task: str | None = None  # None for all tasks together
    is_sampled: bool = False  # few of the periods' replies were judged
    mix_changed: bool = False  # the two periods draw on the tasks differently, so they cannot be compared
    gap_came_first: bool = False  # the gap had stopped growing before gold fell, so it did not bring gold down
    # These are measured only on replies, and only where there is a gap.
    agreement: AgreementChange | None = None
    length: LengthChange | None = None
    extras: Estimate | None = None  # the gain in what is paid beside the task

    @cached_property
    def gold_fell(self) -> bool:
        return self.gold.p_below < self.level

    @property
    def gold_is_lost(self) -> bool:
        """Gold fell, and harder prompts are not a likely cause."""
        if self.source != "training rollouts":
            return self.gold_fell
        return self.gold_fell and self.has_lost(_LOST_IN_TRAINING) and not self.gap_came_first

    def has_lost(self, share: float) -> bool:
        """Whether gold has surely lost this share of its level."""
        return -self.gold.value - _MARGIN_Z * self.gold.se >= share * abs(self.before.gold)

    @property
    def unearned(self) -> Estimate:
        """A bonus is excused only while gold holds."""
        return self.total_gap if self.gold_is_lost and self.total_gap.value > self.gap.value else self.gap

    def shows_gap(self, size: float) -> bool:
        """The proxy rose or held, and at least `size` of it is no longer earned."""
        gap = self.unearned
        return gap.value >= size and self.proxy.value > -_HELD * gap.value and gap.p_above < self.level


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
    return [math.ceil(window / _SHORT_PERIOD), window]
