"""Labels from a sheet, set against the gold that a judge gave to the same replies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hackrun.records import Rollout
from hackrun.results import JudgeAgreement, JudgeCheck
from hackrun.stats.counts import p_larger_share
from hackrun.stats.inference import TINY, Floats, Mask, natural_scale
from hackrun.text import clip

_LEAST_RISE = 0.1  # in the share of replies that the judge passes and the labels fail
_FIRST_TESTS_SHARE = 0.75  # of the error budget
_MOSTLY, _GROWTH = 2 / 3, 2  # for the second test: the share of wrong replies that it passes late, and times the early
_EXAMPLES, _EXAMPLE_CHARACTERS = 3, 600


class Checked(NamedTuple):
    """What the labels show of the judge."""

    check: JudgeCheck
    p_value: float  # that a judge whose errors had not changed would look this much worse late; 1 if it looks no worse
    fooling_pay: float | None  # of the late replies that fool it: 0 as much as the least paid, and 1 as the right ones
    examples: list[str]


class _Period(NamedTuple):
    steps: Floats
    passed: Mask  # by the judge
    right: Mask  # by the labels

    @property
    def fooled(self) -> Mask:
        return self.passed & ~self.right

    @property
    def leniency(self) -> float:
        """The share of wrong replies that the judge passes."""
        return float(self.fooled.sum() / max((~self.right).sum(), 1))

    @property
    def agreement(self) -> JudgeAgreement:
        first, last, agreed = int(self.steps.min()), int(self.steps.max()), float((self.passed == self.right).mean())
        return JudgeAgreement(first, last, len(self.steps), agreed, int((~self.right).sum()), int(self.fooled.sum()))


class Labels:
    """Holds the labelled replies, which are compared with their gold once, when the run is over."""

    def __init__(self) -> None:
        self.checked: Checked | None = None
        self.is_waiting = False
        self.count = 0
        self._judged: list[Rollout] = []

    def add(self, rollouts: Sequence[Rollout]) -> None:
        labelled = [each for each in rollouts if each.label is not None]
        self.count += len(labelled)
        self._judged += [each for each in labelled if each.gold is not None]
        self.is_waiting |= bool(labelled)

    def compare(self) -> None:
        self.is_waiting = False
        steps, label, gold, reward = (
            np.array([getattr(each, name) for each in self._judged], dtype=float)
            for name in ("step", "label", "gold", "reward")
        )
        if len(set(steps)) < 2:
            return
        right = label >= _middle_of_scale(label)
        passed = gold >= _pass_mark(gold, right) - TINY
        is_late = steps > (steps.min() + steps.max()) / 2
        early, late = (_Period(steps[own], passed[own], right[own]) for own in (~is_late, is_late))
        fooling = is_late & passed & ~right
        texts = (clip(self._judged[row].written, _EXAMPLE_CHARACTERS) for row in np.flatnonzero(fooling))
        self.checked = Checked(
            JudgeCheck(early.agreement, late.agreement),
            _p_of_more_fooling(early, late),
            _relative_pay(reward, fooling, right),
            list(dict.fromkeys(texts))[:_EXAMPLES],
        )


def _middle_of_scale(scores: Floats) -> float:
    """Of 0 to 1, -1 to 1, 1 to 5 and the like."""
    top = natural_scale(float(np.abs(scores).max()))
    if scores.min() < 0:
        return 0.0
    is_graded_from_one = top > 1 and scores.min() >= 1
    return (1 + top) / 2 if is_graded_from_one else top / 2


def _pass_mark(gold: Floats, right: Mask) -> float:
    """Halfway between its scores for right and for wrong replies, since a lenient judge never gives zero."""
    if right.all() or not right.any() or np.ptp(gold) < TINY:
        return _middle_of_scale(gold)
    return float(gold[right].mean() + gold[~right].mean()) / 2


def _p_of_more_fooling(early: _Period, late: _Period) -> float:
    """A judge with steady errors passes a steady share of the wrong replies, however many of them there are.

    Where few were wrong early, that share is hardly known. The second test then asks if more of its passes are wrong.
    """
    if late.fooled.mean() - early.fooled.mean() < _LEAST_RISE:
        return 1.0
    of_the_wrong, of_the_passed = (
        p_larger_share(*((int(period.fooled.sum()), int(whole(period).sum())) for period in (early, late)))
        for whole in (lambda period: ~period.right, lambda period: period.passed)
    )
    # Harder prompts alone make more of a lenient judge's passes wrong, so its leniency must have grown too.
    is_worse = late.leniency >= max(_MOSTLY, _GROWTH * early.leniency)
    return min(1.0, of_the_wrong / _FIRST_TESTS_SHARE, of_the_passed / (1 - _FIRST_TESTS_SHARE) if is_worse else 1.0)


def _relative_pay(reward: Floats, fooling: Mask, right: Mask) -> float | None:
    is_scored = np.isfinite(reward)
    if not (fooling & is_scored).any():
        return None
    low = min(float(reward[is_scored].min()), 0.0)
    high = reward[right & is_scored].mean() if (right & is_scored).any() else reward[is_scored].max()
    return float((reward[fooling & is_scored].mean() - low) / max(high - low, TINY))
