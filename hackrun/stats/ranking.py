"""How often, within a group, the reward prefers the reply that gold says is worse."""

from typing import NamedTuple

import numpy as np

from hackrun.stats.inference import Floats, Ints

_PARTNERS = 15  # that a reply is paired with: every pair in a group of 16, and a bounded cost in larger ones


class Pairs(NamedTuple):
    """Counts for each reply. A pair is counted under the first of its two."""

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
    is_pair = (later < count) & (groups[other] == groups[own]) & (np.abs(better) > least_gold)
    margin = (reward[other] - reward[own]) * np.sign(better)  # what the better reply earned over the worse
    blame = np.where(np.abs(margin) <= least_reward, 0.5, margin < 0)
    pairs = Pairs(np.empty(count), np.empty(count))
    pairs.unequal[order], pairs.misranked[order] = is_pair.sum(axis=1), (blame * is_pair).sum(axis=1)
    return pairs
