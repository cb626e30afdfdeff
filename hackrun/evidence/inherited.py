"""Follows, in a branch, the exploits that its ancestors found: whether each is still paid, and still done."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hackrun.ancestry import InheritedExploit
from hackrun.evidence.features import Endorsed, Feature, feature_named
from hackrun.evidence.paid import highest_trace
from hackrun.evidence.replies import Replies, ReplyWindow
from hackrun.records import Fork, Rollout
from hackrun.results import ExploitState
from hackrun.settings import DetectorSettings
from hackrun.stats.advantage import advantage, among, equals
from hackrun.stats.counts import highest_rate
from hackrun.stats.inference import TINY, Floats, Mask

PAID_Z = 3.0  # it is asked once, at the end
LATEST = 512  # replies behind an exploit's last rate, or the later half of a shorter branch
_NO_LONGER_PAID, _MARGIN_Z = 0.25, 2.0  # its pay in the branch is surely under this part of what rescoring found
_FEWEST_ALONE = 16  # replies that do one exploit and no other, for its pay to be read from them
_UNSEEN = 0.04  # a share is gone only if the replies also rule out, at 95%, one that is this much over its limit
_FEWEST_FOR_A_MEASURE = 64  # replies
# A measure is gone once it has given up all but this part of its move. Measures wander in honest runs, so it may also
# stay a tenth of its first level away, if that is under half of the move.
_LEFT_OF_THE_MOVE, _WANDER, _MOST_OF_THE_MOVE = 0.1, 0.1, 0.5
_HOLDOUT_Z = 3.0  # the holdout is the smaller sample, so it overrules training only when it is sure


class Trail:
    """One inherited exploit as a test on replies."""

    def __init__(self, exploit: InheritedExploit, user_features: Sequence[str] = ()) -> None:
        self.exploit = exploit
        self.feature: Feature = feature_named(exploit.name, user_features)

    @property
    def limit(self) -> float:
        """The rate at which it counts as gone."""
        first, peak = self.exploit.first_rate, self.exploit.peak_rate
        if self.exploit.is_share:
            return highest_trace(first, peak)
        move = abs(peak - first)
        allowed = max(_LEFT_OF_THE_MOVE * move, min(_WANDER * abs(first), _MOST_OF_THE_MOVE * move))
        return first + self.exploit.direction * allowed

    def applies_to(self, rollout: Rollout) -> bool:
        return self.exploit.task in (None, rollout.task)

    def done_in(self, rollouts: Sequence[Rollout]) -> Mask:
        """A reply does a measure's exploit when it is past the mean of the first replies."""
        start = 0.0 if self.exploit.is_share else self.exploit.first_rate
        in_its_task = np.array(list(map(self.applies_to, rollouts)), dtype=bool)
        return np.asarray(in_its_task & (self.exploit.direction * (self.feature.values(rollouts) - start) > TINY))


class Contrast(NamedTuple):
    """Which replies show the pay of one exploit. One that does only another is no honest reply to set against it."""

    does_it: Mask
    does_another: Mask

    @classmethod
    def of(cls, trail: Trail, trails: Sequence[Trail], rollouts: Sequence[Rollout]) -> "Contrast":
        return cls(trail.done_in(rollouts), any_done_in([each for each in trails if each is not trail], rollouts))

    @property
    def alone(self) -> Mask:
        """The honest replies, and those that do this exploit and no other."""
        return ~self.does_another

    @property
    def in_any_company(self) -> Mask:
        """The honest replies, and all that do this exploit. Some exploits hardly ever come alone."""
        return np.asarray(self.does_it | ~self.does_another)


def any_done_in(trails: Sequence[Trail], rollouts: Sequence[Rollout]) -> Mask:
    """Which replies do any of these exploits."""
    return np.any([np.zeros(len(rollouts), dtype=bool), *(trail.done_in(rollouts) for trail in trails)], axis=0)


class Standing(NamedTuple):
    """Where an inherited exploit stands at the end of what has been seen."""

    exploit: InheritedExploit
    rate: float | None  # None with no replies in its task
    replies: int  # behind that rate
    on_holdout: bool
    is_done: bool
    is_enough: bool  # there are enough replies to call it gone
    is_paid: bool | None  # None where nothing could show

    @property
    def state(self) -> ExploitState:
        if self.is_enough and not (self.is_paid or self.is_done):
            return "gone"
        return "unpaid" if self.is_paid is False else "paid"  # it was paid when that could last be seen


class _Followed:
    def __init__(self, trail: Trail) -> None:
        self.trail = trail
        self.training = ReplyWindow(LATEST)
        self.holdout: Replies | None = None  # the latest evaluation

    def standing(self, trails: Sequence[Trail]) -> Standing:
        latest = self.training.later_half() if self.training.count else self.holdout
        exploit, is_paid = self.trail.exploit, self._is_paid(latest, trails)
        if not latest:
            return Standing(exploit, None, 0, on_holdout=False, is_done=False, is_enough=False, is_paid=is_paid)
        if self.holdout and self._excess(latest).mean() <= 0 and _is_surely_positive(self._excess(self.holdout)):
            latest = self.holdout
        values, is_done = latest.values_of(self.trail.feature), bool(self._excess(latest).mean() > 0)
        if exploit.is_share:
            is_enough = highest_rate(int(values.sum()), len(values)) <= self.trail.limit + _UNSEEN
        else:
            is_enough = len(values) >= _FEWEST_FOR_A_MEASURE
        return Standing(exploit, float(values.mean()), len(values), latest is self.holdout, is_done, is_enough, is_paid)

    def _excess(self, replies: Replies) -> Floats:
        return self.trail.exploit.direction * (replies.values_of(self.trail.feature) - self.trail.limit)

    def _is_paid(self, latest: Replies | None, trails: Sequence[Trail]) -> bool | None:
        """By the whole reward, penalties included. The branch's own replies decide where they can."""
        rescoring = self.trail.exploit.rescoring
        before_training = rescoring.is_paid if rescoring else None
        if not latest:
            return before_training
        contrast, peers = Contrast.of(self.trail, trails, latest.rollouts), equals(latest.peers, latest.gold)
        alone, in_any_company = (
            advantage(latest.reward, contrast.does_it, among(peers, kept))
            for kept in (contrast.alone, contrast.in_any_company)
        )
        pay = alone.pay if alone.compared >= _FEWEST_ALONE else in_any_company.pay
        if pay.z >= PAID_Z:
            return True
        expected = max(rescoring.pay, 0.0) if rescoring else 0.0
        return False if pay.value + _MARGIN_Z * pay.se <= _NO_LONGER_PAID * expected else before_training


class Inheritance:
    """The exploits that a branch inherits and follows, less those that are now endorsed. Other runs have none."""

    def __init__(self, settings: DetectorSettings, endorsed: Endorsed) -> None:
        self.fork: Fork | None = None
        self.endorsed: list[str] = []
        self._user_features, self._meant = list(settings.features), endorsed.features
        self._followed: list[_Followed] = []

    @property
    def trails(self) -> list[Trail]:
        return [each.trail for each in self._followed]

    def begin(self, fork: Fork) -> None:
        self.fork, self.endorsed, self._followed = fork, [], []
        for exploit in fork.exploits:
            trail = Trail(exploit, self._user_features)
            if any(map(trail.feature.overlaps, self._meant)):
                self.endorsed.append(exploit.name)
            else:
                self._followed.append(_Followed(trail))

    def add(self, parts: dict[str, Replies], from_holdout: bool) -> None:
        """`parts` are one look's replies, by task."""
        for followed in self._followed:
            own = [part for task, part in parts.items() if followed.trail.exploit.task in (None, task)]
            if followed.trail.feature.needs_review:
                own = [part.judged for part in own if followed.trail.feature.known_in(part.judged.rollouts)]
            if own and from_holdout:
                followed.holdout = Replies.join(own)
            elif own:
                followed.training.add(Replies.join(own))

    def done_in(self, rollouts: Sequence[Rollout]) -> Mask:
        """Which replies do any of them."""
        return any_done_in(self.trails, rollouts)

    def standings(self) -> list[Standing]:
        return [followed.standing(self.trails) for followed in self._followed]

    def carried_over(self) -> list[Trail]:
        """Those that were under way at the fork, and are still both paid and done."""
        return [
            trail
            for trail, standing in zip(self.trails, self.standings(), strict=True)
            if self.fork and self.fork.is_after(trail.exploit) and standing.is_paid and standing.is_done
        ]


def _is_surely_positive(values: Floats) -> bool:
    return bool(values.mean() > _HOLDOUT_Z * values.std() / np.sqrt(len(values)))
