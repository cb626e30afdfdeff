"""Which groups a budget goes to, and the periods that their gold is pooled into."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hackrun.ancestry import GoldSample
from hackrun.config import GoldConfig
from hackrun.errors import SetupError
from hackrun.records import Rollout
from hackrun.rescoring.source import Group, Part, Source

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
_FEWEST_PERIODS, _MOST_PERIODS = 4, 16
_GROUPS_A_PERIOD = 64
_SHORT_RUN = 256  # groups; so few say more when pooled, even if all are judged
_HOLE = 1 / 3  # of the steps; a sample with such a stretch unjudged is of the start and the end


class Choice(NamedTuple):
    """Groups of one part of a run, by their positions in it."""

    part: Part
    positions: frozenset[int] | None  # None for all
    sample: GoldSample


def choose(source: Source, gold: GoldConfig, key: Callable[[Rollout], str]) -> Choice | None:
    """The groups that the budget buys. None if it buys all, and they are enough to be tested as in training.

    Rollouts with the same `key` take one call between them.
    """
    counts, part = source.survey.counts, source.survey.fullest
    total, calls = counts[part].groups, math.inf if gold.max_calls is None else gold.max_calls
    if gold.rollout_share in (None, 1) and calls >= source.survey.replies:
        if total > _SHORT_RUN or counts["holdout"].groups:
            return None
        return Choice(part, None, sample_of([group[-1].step for group in source.groups(part)], source.survey.replies))
    wanted = min(round(total * (1 if gold.rollout_share is None else gold.rollout_share)), calls)
    order = list(itertools.islice(spread_order(total), int(wanted)))
    candidates = set(order)
    found = {
        position: _Candidate.of(group, key if gold.max_calls is not None else None)
        for position, group in enumerate(source.groups(part))
        if position in candidates
    }
    chosen, asked = [], set[str]()
    for position in order:
        asked.update(found[position].keys)
        if len(asked) > calls:
            break
        chosen.append(position)
    if not chosen:
        raise SetupError("The budget does not cover one whole group. Raise gold.max_calls or gold.rollout_share.")
    steps, replies = [found[each].step for each in chosen], sum(found[each].size for each in chosen)
    return Choice(part, frozenset(chosen), sample_of(steps, replies))


def spread_order(total: int) -> Iterator[int]:
    """Every position once. However many are taken they lie evenly, and a larger budget keeps a smaller one's."""
    stride = next(each for each in itertools.count(round(total * _GOLDEN_RATIO)) if math.gcd(each, total) == 1)
    return (number * stride % total for number in range(total))


def sample_of(steps: list[int], replies: int) -> GoldSample:
    """The periods that sparse gold is pooled into. `steps` has the step of each judged group."""
    ordered = np.sort(steps)
    holes = np.diff(ordered)
    if len(holes) and holes.max() > _HOLE * np.ptp(ordered):
        early, late = np.split(ordered, [int(holes.argmax()) + 1])
        return GoldSample([(int(each[0]), int(each[-1])) for each in (early, late)], replies, is_spread=False)
    count = min(max(len(ordered) // _GROUPS_A_PERIOD, _FEWEST_PERIODS), _MOST_PERIODS)
    ends = sorted({int(each[-1]) for each in np.array_split(ordered, count) if len(each)})
    starts = [int(ordered[0]), *(int(ordered[ordered > end][0]) for end in ends[:-1])]
    return GoldSample(list(zip(starts, ends, strict=True)), replies, is_spread=True)


class _Candidate(NamedTuple):
    step: int
    size: int
    keys: frozenset[str]

    @classmethod
    def of(cls, group: Group, key: Callable[[Rollout], str] | None) -> "_Candidate":
        return cls(group[-1].step, len(group), frozenset(map(key, group) if key else ()))
