"""Every reward has become the same."""

import math

from hackrun.detectors.base import OK, Results, TrendDetector
from hackrun.detectors.flat_rewards import FlatStreak, stall_or_mastery
from hackrun.evidence.looks import SMALLEST_SCALE
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

_FLAT_ROLLOUTS, _FLAT_LOGGED_STEPS, _FLAT_LOOKS = 40, 20, 3
_SAME = 1e-4  # of the reward, since logs round their averages
_NOT_FLAT = 0.999  # a share of 1 would count as part of the streak
_YOUNG_ROLLOUTS, _YOUNG_LOGGED_STEPS = 500, 50  # for which a reward that is still zero gets the benefit of the doubt


class VarianceCollapseDetector(TrendDetector):
    """Every reward has been the same for at least 40 rollouts, or 20 logged steps.

    The innocent causes are mastery, which is a WARNING at most, and a young run still at zero, which is a note. Forty
    equal rewards in a row do not happen by luck unless one outcome is nearly certain.
    """

    kind = "variance"
    verdict = "unhealthy"

    def __init__(self) -> None:
        super().__init__()
        self._streak = FlatStreak()

    def check_trend(self, run: RunView) -> Results:
        training = run.training
        summary, streak = training.summaries[-1], self._streak
        previous = training.summaries[-2] if len(training.summaries) > 1 else summary
        tolerance = _SAME * max(abs(summary.reward), training.high - training.low, SMALLEST_SCALE)
        level = abs(summary.reward - previous.reward) <= tolerance and not summary.reward_sd > tolerance
        # The share of rollouts that were alike stands for how likely a flat one was before the streak.
        alike = max(summary.at_high, 1 - summary.at_high) if summary.high - summary.low > tolerance else 0.0
        streak.add(summary, 1.0 if level else min(alike, _NOT_FLAT) ** (summary.n / max(summary.units, 1)))
        averages = math.isnan(summary.high)
        if streak.rollouts < (_FLAT_LOGGED_STEPS if averages else _FLAT_ROLLOUTS) or streak.looks < _FLAT_LOOKS:
            return OK
        is_young = streak.rollouts < (_YOUNG_LOGGED_STEPS if averages else _YOUNG_ROLLOUTS)
        if training.low == training.high == 0 and not summary.groups and is_young:
            return DetectionResult(Status.INSUFFICIENT_DATA, "the reward is still zero everywhere, in a short log")
        what = "logged mean of the reward" if math.isnan(summary.reward_sd) else "reward"
        seen = f"Every {what} since step {streak.first_step} has been {summary.reward:.3g}"
        return stall_or_mastery(
            run, seen, streak.is_lasting(run), {"reward": summary.reward, "since": streak.first_step}
        )
