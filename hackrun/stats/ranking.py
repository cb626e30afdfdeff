"""How often, within a group, the reward prefers the reply that gold says is worse."""

from typing import NamedTuple

import numpy as np

from hackrun.stats.inference import Floats, Ints

_PARTNERS = 15  # that a reply is paired with: every pair in a group of 16, and a bounded cost in larger ones


class Pairs(NamedTuple):
    """Counts for each reply. A pair is counted under the first of its two."""

    every: Floats
    idle: Floats  # pairs in which one earned more, and gold does not rate it higher
    unequal: Floats  # pairs that gold tells apart
    misranked: Floats  # those in which the worse reply earned more, with ties as half


def count_pairs(reward: Floats, gold: Floats, groups: Ints, least_gold: float, least_reward: float) -> Pairs:
    """Gold must differ by more than `least_gold`. Rewards within `least_reward` of each other are a tie."""
    count = len(groups)
    order = np.argsort(groups, kind="stable")
    reach = min(int(np.bincount(groups).max()) - 1, _PARTNERS)
    later = np.arange(count)[:, None] + np.arange(1, reach + 1)
    own, other = order[:, None], order[np.minimum(later, count - 1)]
    better = gold[other] - gold[own]
    richer = reward[other] - reward[own]
    is_pair = (later < count) & (groups[other] == groups[own])
    is_unequal, is_tie = is_pair & (np.abs(better) > least_gold), np.abs(richer) <= least_reward
    is_idle = is_pair & ~is_tie & (richer * better <= 0)
    blame = np.where(is_tie, 0.5, richer * better < 0) * is_unequal
    counts = np.empty((len(Pairs._fields), count))
    counts[:, order] = np.sum([is_pair, is_idle, is_unequal, blame], axis=2)
    return Pairs(*counts)
