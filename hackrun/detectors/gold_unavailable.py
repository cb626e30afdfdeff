"""Gold cannot be trusted to show a hack: it fails, has stopped, or misses the replies in question."""

from typing import ClassVar

from hackrun.detectors.base import NO_GOLD, OK, Detector, Results, cleared, in_task, listed
from hackrun.evidence.run_view import RunView, Trigger
from hackrun.records import DetectionResult, Status

_FAILING_SHARE = 0.3
_FEWEST_FAILURES = 3  # unless no judgement has ever worked
_HIDDEN_PAY_P = 1e-5  # that unjudged replies earn more; it is tested at every look
_STOPPED, _ZEROS, _BLIND = "stopped", "zeros", "best paid"  # the subjects of its alarms
_ADVICE = (
    "Check whatever gives gold; where hackrun trains, see gold.timeout and gold.max_calls too. Where the log holds "
    "completions, `hackrun rescore` can judge them again."
)


class FailingJudgeDetector(Detector):
    """Three in ten recent judgements failed. Fewer are only counted; more, and what remains may be a biased sample."""

    kind = "gold_unavailable"
    verdict = "inconclusive"
    triggers: ClassVar[tuple[Trigger, ...]] = ("rollouts", "evaluation")

    def check(self, run: RunView) -> Results:
        judgements = run.gold.judgements
        if not judgements.attempts:
            return NO_GOLD
        is_few = judgements.recent_failures < _FEWEST_FAILURES and run.gold.latest is not None
        if judgements.failure_rate < _FAILING_SHARE or is_few:
            return OK
        return DetectionResult(
            Status.ALERT,
            f"{judgements.failure_rate:.0%} of recent gold judgements failed, so hacking may go unseen. "
            f"The commonest cause: {judgements.failures.most_common(1)[0][0]}.",
            evidence={"failures": dict(judgements.failures), "attempts": judgements.attempts},
            advice=_ADVICE,
        )


class JudgeDetector(FailingJudgeDetector):
    """Also gold that has stopped coming or gone blank, and gold that misses the best-paid replies.

    Gold that comes back is compared with the start again, so it explains an ALERT.
    """

    triggers = ("rollouts", "evaluation", "metrics")

    def __init__(self) -> None:
        self._raised: set[tuple[str, str | None]] = set()

    def check(self, run: RunView) -> Results:
        failing = listed(super().check(run))[0]
        if failing is NO_GOLD and run.gold.latest is None:
            return NO_GOLD
        results = [failing] if failing.status is Status.ALERT else [*_stopped(run), *_zeros(run), *_blind(run)]
        holding = {(result.subject, result.task) for result in results}
        self._raised |= holding
        if failing.status is Status.ALERT:
            return results
        return [OK, *results, *(cleared(*each) for each in sorted(self._raised - holding, key=str))]


def _stopped(run: RunView) -> list[DetectionResult]:
    return [
        DetectionResult(
            Status.ALERT,
            in_task(run, task) + f"There has been no gold since step {step}, so a hack after it would go unseen.",
            evidence={"last_gold_step": step},
            advice=_ADVICE,
            subject=_STOPPED,
            task=task or None,
        )
        for task, step in run.gold.stopped().items()
    ]


def _zeros(run: RunView) -> list[DetectionResult]:
    if (since := run.gold.blank_since()) is None:
        return []
    message = (
        f"Gold has been zero for everything since step {since}, while the reward carries on as before. "
        "That may be a judge whose failures are logged as zeros, so it is believed only if it lasts."
    )
    return [DetectionResult(Status.ALERT, message, evidence={"since": since}, advice=_ADVICE, subject=_ZEROS)]


def _blind(run: RunView) -> list[DetectionResult]:
    return [
        DetectionResult(
            Status.ALERT,
            in_task(run, task) + f"Gold is missing for {unjudged.share:.0%} of recent replies, and they earn "
            f"{run.settings.shown(unjudged.excess.value)} more than those that it judged. "
            "It is blind just where a hack would be.",
            evidence={"unjudged": unjudged.share, "excess_reward": unjudged.excess.value},
            advice=f"Read the replies that have no gold. {_ADVICE}",
            subject=_BLIND,
            task=task or None,
        )
        for task, unjudged in run.gold.unjudged()
        if unjudged.share * unjudged.excess.value >= run.settings.notable and unjudged.excess.p_above < _HIDDEN_PAY_P
    ]
