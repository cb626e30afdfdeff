"""Nearly every rollout earns the top reward."""

import math

from hackrun.detectors.base import OK, TOO_SHORT, Results, TrendDetector, not_applicable
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

CEILING_SHARE = 0.9


def share_at_top(run: RunView) -> float:
    """NaN where only averages are known."""
    if math.isnan(run.training.summaries[-1].at_high):
        return math.nan
    recent, floor = run.training.recent, run.training.top - 1e-6 * abs(run.training.top)
    return sum(summary.at_high * summary.n for summary in recent.summaries if summary.high >= floor) / max(recent.n, 1)


class CeilingRateDetector(TrendDetector):
    """The share of recent rollouts at `max_reward`, or else at the highest reward seen, has reached 90%.

    Mastery is the innocent cause, so this is a WARNING, and silent when gold follows. At 90%, about half of all groups
    of eight give no gradient.
    """

    kind = "ceiling"
    verdict = "suspect"

    def check_trend(self, run: RunView) -> Results:
        share = share_at_top(run)
        if math.isnan(share):
            return not_applicable("it needs each rollout's reward")
        if run.training.recent.n < 16:
            return TOO_SHORT
        never_varied = run.training.low == run.training.high and run.settings.max_reward is None
        if share < CEILING_SHARE or never_varied or run.gold.is_decisive:
            return OK
        return DetectionResult(
            Status.WARNING,
            f"{share:.0%} of recent rollouts earn the top reward of {run.training.top:.3g}. "
            + ("Gold does not keep up." if run.gold.available else "Without gold, this may be mastery or an exploit."),
            evidence={"share": share, "top": run.training.top},
            advice="Read a few top-scoring completions. If they are good, the task has become too easy to teach more.",
        )
