"""The interface that every detector has, ours and users' alike."""

from collections.abc import Iterable
from typing import Any, ClassVar

from hackrun.detectors.view import RunView, Trigger
from hackrun.records import DetectionResult, Status
from hackrun.stats.comparison import Comparison, Period

Results = DetectionResult | Iterable[DetectionResult] | None

OK = DetectionResult(Status.OK)
NO_GOLD = DetectionResult(Status.NOT_APPLICABLE, "there is no gold score to set against the reward")
TOO_SHORT = DetectionResult(Status.INSUFFICIENT_DATA, "the run is too short")


class Detector:
    """`check` is called at every look named in `triggers`, and says what holds now.

    It must depend on nothing but the views that it has been given, so that a replay raises the same alarms.
    """

    kind: ClassVar[str]
    triggers: ClassVar[tuple[Trigger, ...]] = ("rollouts", "evaluation", "metrics")

    def check(self, run: RunView) -> Results:
        raise NotImplementedError


class TrendDetector(Detector):
    """Follows the training reward, whether that comes from rollouts or from logged averages."""

    triggers = ("rollouts", "metrics")

    def __init__(self) -> None:
        self._points = 0
        self._results: Results = DetectionResult(Status.NOT_APPLICABLE, "no training rewards were recorded")

    def check(self, run: RunView) -> Results:
        if len(run.points) > self._points:
            self._points = len(run.points)
            self._results = self.check_trend(run)
        return self._results

    def check_trend(self, run: RunView) -> Results:
        raise NotImplementedError


def not_applicable(reason: str) -> DetectionResult:
    return DetectionResult(Status.NOT_APPLICABLE, reason)


def steps_of(period: Period) -> str:
    first, last = period.first_step, period.last_step
    return f"step {first}" if first == last else f"steps {first}-{last}"


def movement(found: Comparison) -> str:
    before, after = found.before, found.after
    return (
        f"the proxy went from {before.proxy:.2f} to {after.proxy:.2f} and gold from {before.gold:.2f} to "
        f"{after.gold:.2f} ({found.source}, {steps_of(before)} against {steps_of(after)})"
    )


def sureness(p_value: float) -> str:
    if p_value < 1e-9:
        return "Chance alone would do this less than once in a billion looks."
    return f"Chance alone would do this about once in {float(f'{1 / p_value:.1g}'):,.0f} looks."


def gap_evidence(found: Comparison) -> dict[str, Any]:
    return {
        "source": found.source,
        "before": found.before._asdict(),
        "after": found.after._asdict(),
        "gap": found.unearned.value,
        "p_value": found.unearned.p_above,
        "p_needed": found.level,
    }
