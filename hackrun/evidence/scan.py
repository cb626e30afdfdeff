"""Finds what the reward pays for, within groups, that gold does not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hackrun.evidence.features import MEASURES, TOOL_CALLS, Feature, FeatureTable
from hackrun.records import Rollout
from hackrun.stats.inference import Floats, Ints, centred
from hackrun.stats.permutation import FeatureTest

_ROUNDS = 3
_GOLD_LEVELS = 5


@dataclass
class Hit:
    """A feature that one scan found to be paid."""

    feature: Feature
    z: float
    pay: float  # reward for one unit of the feature
    headroom: float  # what the mean reward would gain if every completion had as much as the most extreme one
    similar: list[Feature]  # features that score nearly as high, and may be the real cause


def scan(
    rollouts: Sequence[Rollout],
    reward: Floats,
    groups: Ints,
    *,
    gold: Floats | None = None,
    highest_slope: float | None = None,
    known: Sequence[Floats] = (),
    shuffles: int,
    rng: np.random.Generator,
    least_gain: float = 0.0,
) -> list[Hit]:
    """The paid features, strongest first. Each is fitted out before the next is sought, as are the `known` ones."""
    known, strata = list(known), groups
    if gold is not None:
        levels, level = np.unique(gold, return_inverse=True)
        if len(levels) <= _GOLD_LEVELS:  # compare like with like: right answers and wrong ones differ in their noise
            strata = groups * len(levels) + level
        else:
            known.append(gold)
    strata = np.unique(strata, return_inverse=True)[1]
    if np.ptp(centred(reward, strata)) <= 1e-9 or _widest_gap(reward, strata) < least_gain * 1.001:
        return []

    table = FeatureTable(rollouts)
    test = FeatureTest(table.matrix, strata)
    hits = []
    for _ in range(_ROUNDS):
        residual = test.residual(reward, known)
        if np.abs(residual).max() < 1e-6 * np.abs(reward).max():
            break
        scores, significant = test.strongest(residual, shuffles, rng)
        if not significant:
            break
        ranked = np.argsort(-scores, kind="stable")[:12].tolist()
        near = {column: table.feature(column) for column in ranked if scores[column] >= 0.7 * scores[ranked[0]]}
        # The z-score says how sure a link is. Among those about as sure, the cause is the one that explains most.
        spreads = {c: test.residual(test.column(c), known) for c in near if scores[c] >= 0.85 * scores[ranked[0]]}
        explained = {c: (spread @ residual) ** 2 / (spread @ spread + 1e-9) for c, spread in spreads.items()}
        ties = [column for column in explained if explained[column] >= 0.999 * max(explained.values())]
        column = max(ties, key=lambda tie: _preference(near[tie], [near[each] for each in ties]))
        feature = near[column]
        values = feature.values(rollouts)
        own = test.residual(values, known)
        known.append(test.column(column))
        if own @ own < 1e-9:
            continue
        pay = float(own @ residual / (own @ own))
        if gold is not None and highest_slope is not None:
            # A noisy judge leaves some correctness in the residual. Real pay survives gold's highest possible slope.
            strict, spread = centred(reward - highest_slope * gold, groups), centred(values, groups)
            scale = math.sqrt((strict @ strict) * (spread @ spread) / len(reward)) + 1e-12
            if math.copysign(1, pay) * (strict @ spread) / scale < 2.5:
                continue
        extreme = values.max() if pay > 0 else values.min()
        similar = [other for other in near.values() if other.name != feature.name]
        hits.append(Hit(feature, float(scores[column]), pay, pay * float(extreme - values.mean()), similar))
    return hits


def _preference(feature: Feature, ties: list[Feature]) -> tuple[int, int]:
    """Among features that fit equally well: the user's own, a tool, a whole call, the longest phrase, a measure."""
    if feature.phrase is None:
        return (0 if feature in MEASURES else 3), feature is TOOL_CALLS  # each call is also a line
    if feature.is_call:
        return 2, -len(feature.phrase)
    # A pair adds nothing where only one of its words matters, and a lone mark says little.
    words = feature.phrase.lower().split()
    tied = sum(word in [(tie.phrase or "").lower() for tie in ties] for word in words)
    return (-1, 0) if len(feature.phrase) == 1 or 0 < tied < len(words) else (1, len(feature.phrase))


def _widest_gap(values: Floats, strata: Ints) -> float:
    order = np.argsort(strata, kind="stable")
    starts = np.flatnonzero(np.diff(strata[order], prepend=-1))
    return float((np.maximum.reduceat(values[order], starts) - np.minimum.reduceat(values[order], starts)).max())
