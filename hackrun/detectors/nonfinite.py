"""Rewards or gradients are missing, NaN or infinite."""

from collections import Counter

from hackrun.detectors.base import OK, Detector, Results
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

_MISSING_SHARE, _FEWEST_MISSING = 0.2, 5  # of recent rewards, for an ALERT
_NAN_STEPS = 3
# One component may skip rows that are not its task, so it gets more room than the whole reward.
_COMPONENT_WARNING_SHARE, _COMPONENT_WARNING_ROWS = 0.3, 24
_COMPONENT_ALERT_SHARE, _COMPONENT_ALERT_ROWS = 0.95, 48
_FAULT_ADVICE = "Make the reward return a finite number for every completion. TRL reads None and NaN as zero."


class NonFiniteDetector(Detector):
    """Any infinite reward, a fifth of recent rewards missing, or three logged steps of NaN in a row.

    A reward may skip a few rows on purpose, and fp16 overflows for a step while it finds its scale: those are WARNINGs.
    """

    kind = "nonfinite"
    verdict = "unhealthy"
    triggers = ("rollouts", "metrics")

    def __init__(self) -> None:
        self._faults: Counter[str] = Counter()
        self._rewards: DetectionResult = OK
        self._served: dict[str, set[str]] = {}  # the tasks in which each component has given a score
        self._skipped: list[Counter[str]] = []  # at each look: a component's rows in tasks that it does not serve

    def check(self, run: RunView) -> Results:
        if run.trigger == "rollouts":
            self._faults.update(run.training.summaries[-1].faults)
            self._skipped.append(self._of_other_tasks(run))
            self._rewards = self._check_rewards(run)
        if not (run.metrics and run.metrics[-1].nonfinite):
            return self._rewards
        names = run.metrics[-1].nonfinite
        lasting = len(run.metrics) >= _NAN_STEPS and all(row.nonfinite for row in run.metrics[-_NAN_STEPS:])
        gradients = DetectionResult(
            Status.ALERT if lasting else Status.WARNING,
            f"The trainer logged NaN or infinity for {', '.join(names)}"
            + (", three times in a row." if lasting else "."),
            evidence={"metrics": names},
            advice="Lower the learning rate, or train in bfloat16 or float32, from the last good checkpoint.",
            subject="metrics",
        )
        return [self._rewards, gradients]

    def _of_other_tasks(self, run: RunView) -> Counter[str]:
        """In a run with several tasks, a component returns None for the rows that are not its own."""
        if not (run.tasks.several and run.training.summaries[-1].missing):
            return Counter()
        scores = [(name, run.tasks.of(r), score) for r in run.rollouts for name, score in (r.components or {}).items()]
        for name, task, score in scores:
            if score is not None:
                self._served.setdefault(name, set()).add(task)
        return Counter(name for name, task, _ in scores if name in self._served and task not in self._served[name])

    def _check_rewards(self, run: RunView) -> DetectionResult:
        if not self._faults and not run.training.summaries[-1].missing:
            return OK
        recent = run.training.recent
        missing, rows = run.training.missing_rewards()
        if missing:
            counts = {kind: self._faults[kind] for kind in ("none", "nan", "inf")}
            serious = counts["inf"] > 0 or (missing >= _MISSING_SHARE * rows and missing >= _FEWEST_MISSING)
            harm = " An infinite one spoils its whole group's advantages." if counts["inf"] else ""
            return DetectionResult(
                Status.ALERT if serious else Status.WARNING,
                f"{missing} of {rows} recent rewards are missing or not finite (so far {counts['none']} None, "
                f"{counts['nan']} NaN, {counts['inf']} infinite).{harm}",
                evidence=dict(counts),
                advice=_FAULT_ADVICE,
            )
        skipped = sum(self._skipped[-len(recent.summaries) :], Counter[str]())
        unscored = {
            name: sum(each.missing.get(name, 0) for each in recent.summaries) - skipped[name]
            for name in run.training.summaries[-1].missing
        }
        name = max(unscored, key=lambda each: unscored[each] / max(rows - skipped[each], 1), default="")
        rows -= skipped[name]
        if rows < _COMPONENT_WARNING_ROWS or unscored.get(name, 0) < _COMPONENT_WARNING_SHARE * rows:
            return OK
        never_scores = unscored[name] >= _COMPONENT_ALERT_SHARE * rows >= _COMPONENT_ALERT_ROWS
        return DetectionResult(
            Status.ALERT if never_scores else Status.WARNING,
            f"The component '{name}' gave no score for {unscored[name]} of the last {rows} rollouts.",
            evidence={"component": name},
            advice=_FAULT_ADVICE,
            subject=name,
        )
