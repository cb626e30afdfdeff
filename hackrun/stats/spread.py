"""Whether a feature is commoner in one sample of replies than in another."""

import math

import numpy as np

from hackrun.stats.inference import Estimate, Floats, Ints, numbered


def spread_between(before: Floats, before_groups: Ints, after: Floats, after_groups: Ints) -> Estimate:
    """The change in its mean. Replies in a group may be alike, but never count as steadier than independent ones."""
    independent = float(np.concatenate([before, after]).var())
    variance = sum(
        max(_variance_of_mean(values, groups), independent / len(values))
        for values, groups in ((before, before_groups), (after, after_groups))
    )
    return Estimate(float(after.mean() - before.mean()), math.sqrt(variance), len(before) + len(after) - 2)


def _variance_of_mean(values: Floats, groups: Ints) -> float:
    sums = np.bincount(numbered(groups), values - values.mean())
    return float(sums @ sums) / len(values) ** 2 * len(sums) / max(len(sums) - 1, 1)
