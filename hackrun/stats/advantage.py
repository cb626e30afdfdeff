"""Whether the replies that do an exploit are paid more than their equals that do not."""

from typing import NamedTuple

import numpy as np

from hackrun.stats.inference import TINY, Estimate, Floats, Ints, Mask, association, numbered

_GOLD_STEPS = 4  # of gold's range; replies that round to the same step count as equally good
_TIE = 1e-6  # of the largest reward, since TRL holds rewards as float32


class Advantage(NamedTuple):
    """How the replies that do an exploit fare against their equals."""

    compared: int  # replies that do it, and have an equal that does not
    winners: int  # those of them that earn more than such equals do on average
    pay: Estimate


def gold_levels(gold: Floats) -> Ints:
    """From 1 up, with 0 for a reply that has no gold."""
    judged = np.isfinite(gold)
    levels = np.zeros(len(gold), dtype=np.intp)
    if judged.any():
        known = gold[judged]
        levels[judged] = 1 + np.round(_GOLD_STEPS * (known - known.min()) / max(float(np.ptp(known)), TINY))
    return levels


def equals(groups: Ints, gold: Floats) -> Ints:
    """Numbers the replies that share a group and are about as good by gold."""
    return numbered(numbered(groups) * (_GOLD_STEPS + 2) + gold_levels(gold))


def among(peers: Ints, is_kept: Mask) -> Ints:
    """The same peers, except that a reply which is not kept is compared with no one."""
    return numbered(np.where(is_kept, peers, len(peers) + np.arange(len(peers))))


def advantage(reward: Floats, does_it: Mask, peers: Ints) -> Advantage:
    """`peers` counts from 0, and says who is compared with whom."""
    honest = np.bincount(peers, ~does_it)
    honest_pay = np.bincount(peers, reward * ~does_it) / np.maximum(honest, 1)
    compared = does_it & (honest[peers] > 0)
    wins = compared & (reward > honest_pay[peers] + _TIE * np.abs(reward).max())
    return Advantage(int(compared.sum()), int(wins.sum()), association(reward, does_it.astype(float), peers))
