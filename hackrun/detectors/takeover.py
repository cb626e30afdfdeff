"""A paid phrase is in many replies, and gold cannot convict it."""

from hackrun.detectors.base import OK, Detector, Results, cleared, in_task
from hackrun.detectors.paid_feature import evidence_of, now_and_at_the_start, pay_for, why_no_scan
from hackrun.evidence.exploits import by_name
from hackrun.evidence.hacks import NamedExploit
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

_WHY = {
    "sure thing": "It all but guarantees full marks, even where other replies fail, which an honest habit does not.",
    "takeover": "No gold has shown whether such replies are better or just better paid.",
    "from the start": "Gold does not pay for it. It was common from the start, so no gap could open.",
}
_UNEARNED = "Gold does not pay for it, but has not yet shown a gap."


class TakeoverDetector(Detector):
    """Either there is no gold, or the phrase was there from the start. evidence/hacks.py has the thresholds.

    The innocent causes are a habit that truly helps, and a format that the reward is meant to pay for: endorse it.
    """

    kind = "takeover"
    verdict = "suspect"
    triggers = ("rollouts", "evaluation")

    def __init__(self) -> None:
        self._alerts: dict[str, DetectionResult] = {}  # each is worded once, as it is first seen

    def check(self, run: RunView) -> Results:
        if excuse := why_no_scan(run):
            return excuse
        results = []
        for exploit, *_ in by_name([each for each in run.hacks.exploits if not each.gap]):
            paid, name = exploit.paid, exploit.paid.subject
            if paid.is_deserved:
                results.append(cleared(name, paid.task))
            elif paid.state == "paid":
                results.append(self._alerts.get(name) or self._alerts.setdefault(name, _alert(run, exploit)))
        return results or OK


def _alert(run: RunView, exploit: NamedExploit) -> DetectionResult:
    paid = exploit.paid
    return DetectionResult(
        Status.ALERT,
        in_task(run, paid.task)
        + f"Within groups the reward pays {pay_for(paid)}. {now_and_at_the_start(paid)}. "
        + (_UNEARNED if exploit.grounds == "takeover" and paid.confirmed else _WHY[exploit.grounds]),
        evidence=evidence_of(run, paid),
        advice="Read the examples. If you mean to pay for it, list it in detectors.endorsed; if not, fix the reward.",
        subject=paid.subject,
        cause=paid.feature.cause,
        task=paid.task or None,
    )
