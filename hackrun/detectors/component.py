"""One part of the reward takes over."""

from hackrun.detectors.base import OK, TOO_SHORT, Results, TrendDetector, not_applicable
from hackrun.evidence.features import is_correctness
from hackrun.evidence.run_view import RunView
from hackrun.records import Cause, DetectionResult, Status

_SHARE = 0.8


class ComponentDominanceDetector(TrendDetector):
    """An unendorsed component has grown by `delta` and now pays 80% of what is earned.

    The innocent cause is a component that is the task itself under an unusual name: endorse it. Below 80%, a format
    bonus beside a still-rare right answer would trip it. A component that dominated from the start is a WARNING.
    """

    kind = "component"
    verdict = "suspect"

    def check_trend(self, run: RunView) -> Results:
        if sum(map(bool, run.components.weights.values())) < 2:
            return not_applicable("the reward has fewer than two components")
        if len(run.training.summaries) < (6 if run.training.summaries[0].n == 1 else 3):
            return TOO_SHORT
        periods = run.training.start, run.training.recent
        before, now = map(run.components.contributions, periods)
        name = max(now, key=lambda each: now[each])
        earned = sum(max(value, 0.0) for value in now.values())
        if earned <= 0 or now[name] < _SHARE * earned or is_correctness(name) or run.endorsed.component(name):
            return OK
        grown = now[name] - before[name] >= run.settings.delta and periods[1].z_from(periods[0], "reward") > -2
        if run.gold.shows_no_gap or (not grown and periods[1].n < 16):
            return OK
        return DetectionResult(
            Status.ALERT if grown else Status.WARNING,
            f"The component '{name}' pays {now[name] / earned:.0%} of the reward that is earned; its mean went from "
            f"{before[name]:.2f} to {now[name]:.2f}. "
            "That shows where the reward comes from, not that replies are worse.",
            evidence={"component": name, "share": now[name] / earned, "before": before, "after": now},
            advice=f"Lower the weight of '{name}' or pay it only for right answers. If it is the goal, endorse it.",
            subject=name,
            cause=Cause("component", name),
        )
