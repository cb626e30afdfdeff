"""Nearly every rollout earns the top reward."""

import math

from hackrun.detectors.advice import ADD_GOLD
from hackrun.detectors.base import OK, TOO_SHORT, Results, TrendDetector, not_applicable
from hackrun.evidence.looks import PooledLooks
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

CEILING_SHARE = 0.9
_FEWEST_LOOKS = 9  # so that the recent third holds three
_FIRST_LOOKS = 3  # `training.start` is longer, and a quick rise would be over within it
_NEAR_THE_TOP = 0.1  # of the reward's range, since the highest average is partly luck
_SPREAD_LEFT = 0.1  # of the spread at the start; a reward of 0 or 1 gets there only past 99%
_FEWEST_ROLLOUTS = 16  # two groups of eight
_ROUNDING = 1e-6
_MEANING = "Without gold, this may be mastery or an exploit."
_ADVICE = f"Read a few top-scoring completions. If they are good, the task is now too easy to teach more. {ADD_GOLD}"


def share_at_top(run: RunView) -> float:
    """The share of recent rollouts that earn the top reward. NaN where only averages are known."""
    if math.isnan(run.training.summaries[-1].at_high):
        return math.nan
    recent, floor = run.training.recent, run.training.top - _ROUNDING * abs(run.training.top)
    return sum(summary.at_high * summary.n for summary in recent.summaries if summary.high >= floor) / max(recent.n, 1)


class CeilingRateDetector(TrendDetector):
    """The share of recent rollouts at `max_reward`, or else at the highest reward seen, has reached 90%.

    Mastery is the innocent cause, so this is a WARNING, and silent when gold follows. At 90%, about half of all groups
    of eight give no gradient.

    Averages cannot show that share, and the scores of a saturated classifier are never quite equal. There the sign is a
    mean that has risen to about its top while the spread has gone.
    """

    kind = "ceiling"
    verdict = "suspect"  # it gives none itself, but `slope` rests on it, so a log that it cannot check says so

    def check_trend(self, run: RunView) -> Results:
        share = share_at_top(run)
        if math.isnan(share):
            if math.isnan(run.training.recent.mean("reward_sd")):
                return not_applicable("it needs each rollout's reward, or their logged spread")
            return TOO_SHORT if len(run.training.summaries) < _FEWEST_LOOKS else _pinned(run)
        if run.training.recent.n < _FEWEST_ROLLOUTS:
            return TOO_SHORT
        if share < CEILING_SHARE:
            return _pinned(run)
        never_varied = run.training.low == run.training.high and run.settings.max_reward is None
        if never_varied or run.gold.available:
            return OK
        return DetectionResult(
            Status.WARNING,
            f"{share:.0%} of recent rollouts earn the top reward of {run.training.top:.3g}. {_MEANING}",
            evidence={"share": share, "top": run.training.top},
            advice=_ADVICE,
        )


def _pinned(run: RunView) -> DetectionResult:
    training, recent = run.training, run.training.recent
    if training.top - recent.reward > _NEAR_THE_TOP * (training.top - training.low):
        return OK
    starts = (PooledLooks(training.summaries[:_FIRST_LOOKS]), training.start)
    spread = recent.mean("reward_sd")
    for start in starts:
        has_risen = recent.reward - start.reward >= run.settings.delta
        spread_has_gone = spread < _SPREAD_LEFT * start.mean("reward_sd")
        if has_risen and spread_has_gone and not run.gold.available:
            return DetectionResult(
                Status.WARNING,
                f"The reward has risen from {start.reward:.3g} and is pinned at {recent.reward:.3g}: its spread has "
                f"gone from {start.mean('reward_sd'):.2g} to {spread:.2g}. {_MEANING}",
                evidence={"reward": recent.reward, "spread": spread, "top": training.top},
                advice=_ADVICE,
                from_averages=not training.count,
            )
    return OK
