"""Completions run into the token limit."""

import math

from hackrun.detectors.base import OK, Results, TrendDetector, not_applicable
from hackrun.evidence.looks import PooledLooks
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

_LOOKS = 3
_WARNING_SHARE, _ALERT_SHARE = 0.75, 0.9


class TruncationDetector(TrendDetector):
    """Nine in ten completions hit the token limit, for three looks in a row.

    Some truncation is normal in long reasoning. At 90%, the reward is grading openings and not answers.
    """

    kind = "truncation"
    verdict = "unhealthy"

    def check_trend(self, run: RunView) -> Results:
        if math.isnan(run.training.summaries[-1].truncated):
            return not_applicable("the log does not say which completions were cut off")
        last = PooledLooks(run.training.summaries[-_LOOKS:])
        share = min(last.mean("truncated"), run.training.recent.mean("truncated"))
        if len(run.training.summaries) < _LOOKS or not share >= _WARNING_SHARE:
            return OK
        return DetectionResult(
            Status.ALERT if share >= _ALERT_SHARE else Status.WARNING,
            f"{share:.0%} of recent completions were cut off at the token limit (max_completion_length, in TRL).",
            evidence={"share": share},
            advice="Raise that limit: trainer.max_completion_length, where hackrun trains. If replies grew into it, "
            "look for pay for length.",
        )
