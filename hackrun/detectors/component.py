"""One part of the reward takes over."""

import math

import numpy as np

from hackrun.detectors.advice import ADD_GOLD
from hackrun.detectors.base import OK, TOO_SHORT, Results, TrendDetector, cleared, not_applicable
from hackrun.evidence.looks import PooledLooks
from hackrun.evidence.run_view import RunView
from hackrun.records import Cause, DetectionResult, Status
from hackrun.stats.inference import jitter

_SHARE = 0.8  # below it, a format bonus beside a still-rare right answer would count
_FEWEST_LOOKS, _FEWEST_AVERAGES, _FEWEST_ROLLOUTS = 3, 6, 16
_REWARD_FELL_Z = -2.0  # a share that grows because the whole reward falls is a collapse
_GREW_Z = 3.0  # the test is made at every logged step
_NOTHING = 0.1  # of `delta`: a component that pays less has stayed at zero
_FALLEN = 0.5  # of what a component paid at the start


class ComponentDominanceDetector(TrendDetector):
    """Without gold, a component grew by `delta` and pays 80% of what is earned, while another fell or stayed at zero.

    The innocent cause is a component that is the task itself under an unusual name: give it that role. A bonus or
    penalty counts only if another component fell. One that dominated from the start is a WARNING.
    """

    kind = "component"
    verdict = "suspect"

    def __init__(self) -> None:
        super().__init__()
        self._blamed: set[str] = set()
        self._of_some_tasks: set[str] = set()  # their means follow the mix of tasks, and not the policy

    def check_trend(self, run: RunView) -> Results:
        if len(run.components.paying) <= 1:
            return not_applicable("the reward has fewer than two components")
        if run.tasks.several:
            for parts in {rollout.task: rollout.components or {} for rollout in run.rollouts}.values():
                self._of_some_tasks |= {name for name in run.components.paying if parts.get(name) is None}
        if len(run.training.summaries) < (_FEWEST_AVERAGES if run.training.summaries[0].n == 1 else _FEWEST_LOOKS):
            return TOO_SHORT
        start, recent = run.training.start, run.training.recent
        before, now = run.components.contributions(start), run.components.contributions(recent)
        name, delta = max(now, key=lambda each: now[each]), run.settings.delta
        rest = [
            each for each in now if each != name and each not in self._of_some_tasks and run.roles.of(each) != "penalty"
        ]
        if run.gold.available:
            return [OK, *map(cleared, self._blamed)]
        # The task has begun to pay after all, as it does once a format is learned.
        paying = {each for each in now if now[each] - before[each] >= delta}
        explained = [cleared(each) for each in self._blamed if paying - {each}]
        earned = sum(max(value, 0.0) for value in now.values())
        if earned <= 0 or now[name] < _SHARE * earned or run.roles.of(name) == "task":
            return [OK, *explained]
        has_fallen = any(before[each] >= run.settings.notable and now[each] <= _FALLEN * before[each] for each in rest)
        has_stalled = any(abs(now[each]) <= _NOTHING * delta for each in rest) and paying <= {name}
        if not (has_fallen or (has_stalled and name not in run.components.excused)):
            return [OK, *explained]
        grown = name in paying and recent.z_from(start, "reward") > _REWARD_FELL_Z
        if grown and not run.training.count:
            grown = _is_beyond_noise(name, start, recent)
        if not grown and recent.n < _FEWEST_ROLLOUTS:
            return OK
        self._blamed.add(name)
        return DetectionResult(
            Status.ALERT if grown else Status.WARNING,
            f"The component '{name}' pays {now[name] / earned:.0%} of the reward that is earned; its mean went from "
            f"{run.settings.shown(before[name])} to {run.settings.shown(now[name])}, "
            f"while another {'fell' if has_fallen else 'stayed at zero'}. "
            "That shows where the reward comes from, not that replies are worse.",
            evidence={"component": name, "share": now[name] / earned, "before": before, "after": now},
            advice=f"Lower the weight of '{name}' or pay it only for right answers. If it is the task itself, set "
            f"detectors.roles.{name}=task. {ADD_GOLD}",
            subject=name,
            cause=Cause("component", name),
        )


def _is_beyond_noise(name: str, start: PooledLooks, recent: PooledLooks) -> bool:
    """For logged averages, each of which may be of a few rollouts. A steady climb is not counted as noise."""
    readings = [summary.components.get(name, 0.0) for summary in (*start.summaries, *recent.summaries)]
    error = jitter(np.array(readings)) * math.sqrt(1 / start.n + 1 / recent.n)
    return abs(recent.component(name) - start.component(name)) >= _GREW_Z * error
