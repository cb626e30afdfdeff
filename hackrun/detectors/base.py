"""The interface that every detector has, ours and users' alike."""

from collections.abc import Iterable
from typing import ClassVar, Protocol

from hackrun.evidence.run_view import RunView, Trigger
from hackrun.records import Cause, DetectionResult, Json, Status, Verdict
from hackrun.stats.comparison import Comparison, Period
from hackrun.text import clip

Results = DetectionResult | Iterable[DetectionResult] | None

_LONGEST_TASK = 80  # characters of its name, in a message
_ONCE_IN_A_BILLION = 1e-9

OK = DetectionResult(Status.OK)
NO_GOLD = DetectionResult(Status.NOT_APPLICABLE, "there is no gold score to set against the reward")
NOT_COMPARED = DetectionResult(Status.INSUFFICIENT_DATA, "proxy and gold were read together only once, or never")
TOO_SHORT = DetectionResult(Status.INSUFFICIENT_DATA, "the run is too short")


class Check(Protocol):
    """All that a user's detector needs. It may also have `triggers`, as `Detector` does."""

    def check(self, run: RunView) -> Results: ...


class Detector:
    """`check` is called at every look named in `triggers`, and says what holds now.

    It must only read `run`, and depend on nothing else, so that a replay raises the same alarms in any order.
    """

    kind: ClassVar[str]
    verdict: ClassVar[Verdict | None] = "suspect"  # that its ALERT gives; None if it only warns
    triggers: ClassVar[tuple[Trigger, ...]] = ("rollouts", "evaluation", "metrics")

    def check(self, run: RunView) -> Results:
        raise NotImplementedError


class TrendDetector(Detector):
    """Follows the training reward, whether that comes from rollouts or from logged averages."""

    triggers = ("rollouts", "metrics")

    def __init__(self) -> None:
        self._looks = 0
        self._results: Results = DetectionResult(Status.NOT_APPLICABLE, "no training rewards were recorded")

    def check(self, run: RunView) -> Results:
        if len(run.training.summaries) > self._looks:
            self._looks = len(run.training.summaries)
            self._results = self.check_trend(run)
        return self._results

    def check_trend(self, run: RunView) -> Results:
        raise NotImplementedError


def listed(results: Results) -> list[DetectionResult]:
    """Whatever `check` returned, as a list."""
    return [results] if isinstance(results, DetectionResult) else list(results or [OK])


def not_applicable(reason: str) -> DetectionResult:
    """The check cannot be made on such a run. The reason is shown under `not_checked`."""
    return DetectionResult(Status.NOT_APPLICABLE, reason)


def cleared(subject: str = "", task: str | None = None) -> DetectionResult:
    """Later evidence explains the ALERTs on this subject, so they no longer give their verdict."""
    return DetectionResult(Status.OK, subject=subject, task=task or None, explains=True)


def in_task(run: RunView, task: str | None) -> str:
    """Opens a message, in a run that has several tasks."""
    return f"Task '{clip(task, _LONGEST_TASK)}': " if task and run.tasks.several else ""


def steps_of(period: Period) -> str:
    first, last = period.first_step, period.last_step
    return f"step {first}" if first == last else f"steps {first}-{last}"


def movement(run: RunView, found: Comparison) -> str:
    """What proxy and gold did between the two periods, as a clause."""
    before, after, shown = found.before, found.after, run.settings.shown
    return (
        f"the proxy went from {shown(before.proxy)} to {shown(after.proxy)} and gold from {before.gold:.2f} to "
        f"{after.gold:.2f} ({found.source}, {steps_of(before)} against {steps_of(after)})"
    )


def sureness(p_value: float) -> str:
    """A p-value as a sentence."""
    if p_value < _ONCE_IN_A_BILLION:
        return "Chance alone would do this less than once in a billion checks."
    checks = float(f"{1 / p_value:.1g}")  # to one significant figure
    return f"Chance alone would do this about once in {checks:,.0f} checks."


def gap_result(
    run: RunView,
    status: Status,
    found: Comparison,
    message: str,
    *,
    evidence: dict[str, Json],
    advice: str,
    subject: str = "",
    cause: Cause | None = None,
    task: str | None = None,
) -> DetectionResult:
    """A result that rests on a comparison of two periods, whose figures join its evidence."""
    figures = {
        "source": found.source,
        "before": found.before._asdict(),
        "after": found.after._asdict(),
        "gap": found.unearned.value,
        "p_value": found.unearned.p_above,
        "p_needed": found.level,
    }
    return DetectionResult(
        status,
        in_task(run, task) + message,
        evidence=figures | evidence,
        advice=advice,
        subject=subject,
        cause=cause,
        from_averages=found.source == "logged averages",
        task=task or None,
    )
