"""A look is the rollouts that are examined together. Here they become columns, and summaries that are kept."""

import contextlib
import itertools
import math
import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np

from hackrun.records import Metrics, Rollout
from hackrun.stats.inference import TINY, Floats, Ints, centred

SMALLEST_SCALE = 1e-3  # of a reward, so that a tolerance for rounding is never zero
_ROUNDING = 1e-6  # float32 rewards that differ by less are equal
_FEWEST_UNITS = 3  # for a variance
MOST_COMPONENTS = 64


class Look:
    """The rollouts of one look: one or more whole batches. A missing number is NaN."""

    def __init__(self, batches: Sequence[list[Rollout]]) -> None:
        self.rollouts = rollouts = list(itertools.chain.from_iterable(batches))
        self.step = rollouts[-1].step
        self.reward = _floats([r.reward for r in rollouts])
        self.gold = _floats([r.gold for r in rollouts])
        self.length = _floats(_lengths(rollouts))
        self.is_judged = np.isfinite(self.gold)
        self.judged = int(np.count_nonzero(self.is_judged))  # rollouts
        self.is_reviewed = bool(self.judged) and rollouts[int(self.is_judged.argmax())].behaviours is not None
        if self.is_reviewed:
            self.gold = _earned_honestly(self.reward, self.gold)
            self.is_judged = np.isfinite(self.gold)
            self.judged = int(np.count_nonzero(self.is_judged))
        self.has_text = rollouts[0].completion is not None or rollouts[-1].completion is not None
        self.groups = group_numbers(batches, rollouts) if len(batches) < len(rollouts) else np.arange(len(rollouts))
        self.grouped = bool(self.groups.max() + 1 < len(rollouts))
        self.components = _components(rollouts)

    def __deepcopy__(self, memo: object) -> "Look":
        return self  # it never changes

    @property
    def peers(self) -> Ints:
        """Who is compared with whom: a rollout's group, or the whole look where there are no groups."""
        return self.groups if self.grouped else np.zeros(len(self.groups), dtype=np.intp)


class LengthPay(NamedTuple):
    """Sums of products and of squares of the reward and of log length, about each group's means."""

    joint_scatter: float = 0.0
    reward_scatter: float = 0.0
    length_scatter: float = 0.0

    def plus(self, other: "LengthPay") -> "LengthPay":
        return LengthPay(*map(operator.add, self, other))


_NO_LENGTH_PAY = LengthPay()


@dataclass(slots=True)
class LookSummary:
    """One look, or one row of a metrics log, in summary. An unknown mean is NaN."""

    step: int
    n: int = 1  # rollouts with a reward; 1 for a logged average
    units: int = 1  # independent draws among them: groups, where there are groups
    reward: float = math.nan
    reward_sd: float = math.nan
    gold: float = math.nan
    gold_sd: float = math.nan
    length: float = math.nan
    length_sd: float = math.nan
    components: dict[str, float] = field(default_factory=dict)
    low: float = math.nan
    high: float = math.nan
    at_high: float = math.nan  # the share of rollouts at `high`
    groups: int = 0  # of two or more rollouts
    flat: float = math.nan  # the share of them whose rewards are all the same
    flat_at_low: int = 0
    truncated: float = math.nan
    length_pay: LengthPay = _NO_LENGTH_PAY
    faults: dict[str, int] = field(default_factory=dict)
    missing: dict[str, int] = field(default_factory=dict)  # rollouts without a score, by component

    def __deepcopy__(self, memo: object) -> "LookSummary":
        return self  # it never changes once it is made

    @classmethod
    def of_metrics(cls, row: Metrics) -> "LookSummary":
        reward, sd, gold, length, flat, truncated = (
            math.nan if value is None else value
            for value in (row.reward, row.reward_sd, row.gold, row.length, row.flat_groups, row.truncated)
        )
        return cls(
            row.step,
            reward=reward,
            reward_sd=sd,
            gold=gold,
            gold_sd=0.0,
            length=length,
            length_sd=0.0,
            components=row.components,
            flat=flat,
            truncated=truncated,
        )

    @classmethod
    def of_look(cls, look: Look) -> "LookSummary":
        scored = ~np.isnan(look.reward)
        summary = cls(look.step, n=int(np.count_nonzero(scored)), units=0)
        summary.gold, summary.gold_sd = _mean_sd(look.gold)
        if look.is_reviewed and look.judged:  # a few replies' mean would differ from the proxy's by their luck alone
            summary.gold = float(np.nanmean(look.reward) - np.nanmean(look.reward - look.gold))
        summary.length, summary.length_sd = _mean_sd(look.length)
        for name, values in look.components.items():
            total = float(values.sum())
            if math.isnan(total):
                summary.missing[name], total = int(np.isnan(values).sum()), float(np.nansum(values))
            summary.components[name] = total / len(values)
        if look.rollouts[0].truncated is not None:
            summary.truncated = len([r for r in look.rollouts if r.truncated]) / len(look.rollouts)
        if summary.n < len(scored):
            summary.faults = Counter(r.fault or "none" for r in look.rollouts if r.reward is None)
        if summary.n:
            summary._add_rewards(look.reward[scored], look.length[scored], look.peers[scored], look.grouped)
        return summary

    def _add_rewards(self, reward: Floats, length: Floats, peers: Ints, grouped: bool) -> None:
        self.reward, self.reward_sd = _mean_sd(reward)
        self.low, self.high = float(reward.min()), float(reward.max())
        tolerance = _ROUNDING * max(abs(self.low), abs(self.high), SMALLEST_SCALE)
        self.at_high = int(np.count_nonzero(reward >= self.high - tolerance)) / self.n
        advantage, size = centred(reward, peers), centred(np.log1p(np.abs(length)), peers)
        if not math.isnan(pay := float(advantage @ size)):
            self.length_pay = LengthPay(pay, float(advantage @ advantage), float(size @ size))
        self.units = self.n
        if grouped:
            sizes = np.bincount(peers)
            flat = (np.bincount(peers, np.abs(advantage)) <= tolerance * sizes) & (sizes > 1)
            self.units, self.groups = int(np.count_nonzero(sizes)), int(np.count_nonzero(sizes > 1))
            self.flat = int(np.count_nonzero(flat)) / self.groups if self.groups else math.nan
            self.flat_at_low = int(
                np.count_nonzero(flat & (np.bincount(peers, reward - self.low) <= tolerance * sizes))
            )


class PooledLooks:
    """The summaries of several looks, taken together."""

    def __init__(self, summaries: Sequence[LookSummary]) -> None:
        self.summaries = summaries
        self.n = sum([summary.n for summary in summaries])
        self._means: dict[str, float] = {}
        self._components: dict[str, float] = {}
        self.reward = self.mean("reward")

    def mean(self, name: str) -> float:
        """Of a field of `LookSummary`, over the looks that know it. NaN if none does."""
        if name not in self._means:
            total = weight = 0.0
            for summary in self.summaries:
                if not math.isnan(value := getattr(summary, name)):
                    total += value * summary.n
                    weight += summary.n
            self._means[name] = total / weight if weight else math.nan
        return self._means[name]

    def variance_of_mean(self, name: str) -> float:
        """Cautious: a whole group counts as one draw."""
        mean, squares = self.mean(name), 0.0
        for summary in self.summaries:
            if not math.isnan(value := getattr(summary, name)):
                within = getattr(summary, f"{name}_sd") ** 2 if summary.n > 1 else 0
                squares += summary.n * ((value - mean) ** 2 + within)
        units = sum(summary.units for summary in self.summaries)
        return squares / self.n / (units - 1) if units >= _FEWEST_UNITS else math.inf

    def component(self, name: str) -> float:
        if name not in self._components:
            total = sum([summary.components.get(name, 0.0) * summary.n for summary in self.summaries])
            self._components[name] = total / max(self.n, 1)
        return self._components[name]

    def z_from(self, earlier: "PooledLooks", name: str) -> float:
        """The rise in a mean since `earlier`, in standard errors."""
        variance = self.variance_of_mean(name) + earlier.variance_of_mean(name)
        return (self.mean(name) - earlier.mean(name)) / math.sqrt(variance + TINY**2)


def _earned_honestly(reward: Floats, honest: Floats) -> Floats:
    """A reviewer does not say who is right. Gold is then the reward of an honest attempt, and the floor for any other.

    Its bare verdict would stay level while honest learning lifted the reward, and that would look like a gap.
    """
    floor = np.nanmin(reward, initial=0.0)
    return np.asarray(floor + honest * (reward - floor))


def _lengths(rollouts: list[Rollout]) -> list[int | None]:
    """In characters that the policy wrote, where its text is known. Plain text skips `written`, for speed."""
    return [
        r.length if r.completion is None else len(r.written if r.completion_turns else r.completion) for r in rollouts
    ]


def _components(rollouts: list[Rollout]) -> dict[str, Floats]:
    given = [r.components for r in rollouts]
    if not any(given):
        return {}
    parts = [part or {} for part in given] if None in given else cast(list[dict[str, float | None]], given)
    first = sorted(parts[0])
    if len(first) <= MOST_COMPONENTS and sum(map(len, parts)) == len(first) * len(parts):
        with contextlib.suppress(KeyError):  # usually every rollout has the same ones, which is quicker
            return {name: _floats(list(map(operator.itemgetter(name), parts))) for name in first}
    names = sorted(set().union(*parts))[:MOST_COMPONENTS]
    return {name: _floats([part.get(name, 0.0) for part in parts]) for name in names}


def _floats(values: list[float | None] | list[int | None]) -> Floats:
    if values[0] is None and values.count(None) == len(values):
        return np.full(len(values), np.nan)  # converting None is slow, and most logs lack some column
    return np.fromiter(values, float, len(values))


def _mean_sd(values: Floats) -> tuple[float, float]:
    if math.isnan(total := float(values.sum())):
        values = values[~np.isnan(values)]
        total = float(values.sum())
    if not len(values):
        return math.nan, math.nan
    spread = values - total / len(values)
    return total / len(values), math.sqrt(spread @ spread / len(values))


def group_numbers(batches: Sequence[list[Rollout]], rollouts: list[Rollout]) -> Ints:
    """Within a batch: rollouts with the same `group`, or else neighbours with the same prompt."""
    prompts = [r.prompt for r in rollouts if r.group is None]
    if len(prompts) == len(rollouts) and all(prompts):  # the usual case, which needs no loop over the rollouts
        opens_a_group = np.fromiter(map(operator.ne, prompts, [None, *prompts]), bool, len(prompts))
        for start in itertools.accumulate(map(len, batches[:-1])):
            opens_a_group[start] = True
        return opens_a_group.cumsum(dtype=np.intp) - 1
    numbers: list[int] = []
    last = -1
    for batch in batches:
        named: dict[int | str, int] = {}
        prompt = None
        for rollout in batch:
            if rollout.group is not None:
                if rollout.group not in named:
                    named[rollout.group] = last = last + 1
                numbers.append(named[rollout.group])
                continue
            if prompt is None or rollout.prompt != prompt:
                prompt, last = rollout.prompt, last + 1
            numbers.append(last)
    return np.array(numbers, dtype=np.intp)
