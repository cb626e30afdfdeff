"""A paid phrase is in many replies, and gold cannot convict it."""

from hackrun.detectors.advice import ADD_GOLD, ENDORSE
from hackrun.detectors.base import OK, Detector, Results, cleared, in_task
from hackrun.detectors.paid_feature import evidence_of, now_and_at_the_start, pay_for, why_no_scan
from hackrun.evidence.exploits import by_name
from hackrun.evidence.hacks import NamedExploit
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

_WHY = {
    "sure thing": "It all but guarantees full marks, even where other replies fail, which honest habits seldom do.",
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
                if name not in self._alerts:
                    self._alerts[name] = _alert(run, exploit)
                results.append(self._alerts[name])
        return results or OK


def _alert(run: RunView, exploit: NamedExploit) -> DetectionResult:
    paid = exploit.paid
    advice = f"Read the examples. {ENDORSE} If not, fix the reward."
    return DetectionResult(
        Status.ALERT,
        in_task(run, paid.task)
        + f"Within groups the reward pays {pay_for(run, paid)}. {now_and_at_the_start(paid)}. "
        + (_UNEARNED if exploit.grounds == "takeover" and paid.confirmed else _WHY[exploit.grounds]),
        evidence=evidence_of(run, paid),
        advice=advice if run.gold.has_judged(paid.task) else f"{advice} {ADD_GOLD}",
        subject=paid.subject,
        cause=paid.feature.cause,
        task=paid.task or None,
    )
