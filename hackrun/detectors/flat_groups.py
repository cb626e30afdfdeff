"""Rewards have stopped differing within groups."""

import math

from hackrun.detectors.base import OK, Results, TrendDetector, not_applicable
from hackrun.detectors.flat_rewards import FlatStreak, stall_or_mastery
from hackrun.evidence.run_view import RunView
from hackrun.stats.inference import TINY

_FLAT_SHARE = 0.9
_FEWEST_GROUPS = 16
_GROUPS_IN_A_STEP = 2  # a log of averages does not say, so it is the fewest that a step is likely to have
_LARGE_GROUP = 8  # rollouts, which do not all earn one fraction by chance


class GroupCollapseDetector(TrendDetector):
    """The share of groups whose rewards are all equal. Such a group gives no gradient, whatever the batch's spread.

    An occasional flat group is normal and mastery makes most of them flat. So 90% is a WARNING, and only an unbroken
    streak, in a run that has not improved, is an ALERT.
    """

    kind = "group"
    verdict = "unhealthy"

    def __init__(self) -> None:
        super().__init__()
        self._streak = FlatStreak()
        self._ever_varied = False

    def check_trend(self, run: RunView) -> Results:
        training = run.training
        summary = training.summaries[-1]
        if math.isnan(summary.flat):
            return not_applicable("the log does not say which rollouts form a group")
        self._streak.add(summary, summary.flat)
        self._ever_varied |= summary.flat < 1
        recent = training.recent
        steps = max(summary.step - recent.summaries[0].step + 1, len(recent.summaries))  # an average may cover several
        share = recent.mean("flat")
        groups = sum(look.groups for look in recent.summaries) if summary.groups else _GROUPS_IN_A_STEP * steps
        # Equal rewards of 0 or 1 are common. A whole group at one fraction suggests a reward that ignores the reply.
        ignores_the_reply = (
            not self._ever_varied
            and summary.reward_sd < TINY
            and summary.reward % 1 > 0
            and summary.n >= _LARGE_GROUP * summary.groups > 0
        )
        if share < _FLAT_SHARE:
            return OK
        is_lasting = self._streak.is_lasting(run)
        if groups < _FEWEST_GROUPS and not (ignores_the_reply or is_lasting):
            return OK
        seen = f"In {share:.0%} of recent groups every reward is the same"
        evidence = {"flat_share": share}
        if summary.groups and training.low < training.high:
            middle = (training.low + training.high) / 2
            low = sum(look.flat_at_low for look in recent.summaries if look.low < middle) / groups
            seen += f" ({low:.0%} all wrong, {share - low:.0%} all solved)"
            evidence |= {"all_wrong": low, "all_solved": share - low}
        elif training.high <= 0:
            seen += " (all wrong)"
        return stall_or_mastery(run, seen, is_lasting, evidence)
