"""The judge fails too often for gold to be trusted."""

from hackrun.detectors.base import NO_GOLD, OK, Detector, Results
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

_FAILING_SHARE = 0.3
_FEWEST_FAILURES = 3  # unless no judgement has ever worked


class JudgeDetector(Detector):
    """Three in ten recent judgements failed. Fewer are only counted; more, and what remains may be a biased sample."""

    kind = "gold_unavailable"
    verdict = "inconclusive"
    triggers = ("rollouts", "evaluation")

    def check(self, run: RunView) -> Results:
        gold = run.gold
        if not gold.attempts:
            return NO_GOLD
        failed = sum(count for _, count in gold.recent_judgements)
        if gold.failure_rate < _FAILING_SHARE or (failed < _FEWEST_FAILURES and gold.latest is not None):
            return OK
        return DetectionResult(
            Status.ALERT,
            f"{gold.failure_rate:.0%} of recent gold judgements failed, so hacking may go unseen. "
            f"The commonest cause: {gold.failures.most_common(1)[0][0]}.",
            evidence={"failures": dict(gold.failures), "attempts": gold.attempts},
            advice="Check the judge, and gold.timeout and gold.max_calls.",
        )
