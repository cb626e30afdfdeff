"""One component of the reward never pays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hackrun.detectors.base import OK, Detector, Results
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status
from hackrun.settings import Role


class _Patience(NamedTuple):
    steps: int
    rollouts: int
    averages: int


_PATIENCE = _Patience(25, 200, 5)  # a format that one reply in fifty meets has paid by then
_TASK_PATIENCE = _Patience(150, 1200, 10)  # a policy may take this long to find its first right answer
_MOST_MISSING = 0.3  # of its scores; from here on `nonfinite` names the component
_MOST_FOLLOWED = 256  # components, so that a log with ever new names cannot grow without bound


@dataclass
class _Tally:
    """The scores of one component, until it first pays."""

    first_step: int
    last_step: int
    scored: int = 0
    missing: int = 0
    low: float = math.inf
    high: float = -math.inf

    @property
    def is_alive(self) -> bool:
        """Scores that differ teach something, even if none is above zero."""
        return self.high > 0 or self.low < self.high

    def add(self, step: int, values: Sequence[float | None]) -> None:
        scores = [value for value in values if value is not None]
        self.missing += len(values) - len(scores)
        if scores:
            self.last_step = step
            self.scored += len(scores)
            self.low, self.high = min(self.low, *scores), max(self.high, *scores)


class DeadComponentDetector(Detector):
    """A component has given nothing for 25 steps while the rest of the reward pays. The task's own gets 150.

    The usual cause is a pattern that cannot match, such as a tag that the chat template has already opened. The
    innocent one is a behaviour that the policy has yet to find, so it only warns. A penalty that stays at zero is good.
    """

    kind = "dead_component"
    verdict = None
    triggers = ("rollouts", "metrics")

    def __init__(self) -> None:
        self._tallies: dict[str, _Tally] = {}

    def check(self, run: RunView) -> Results:
        if run.trigger == "rollouts":
            self._add_rollouts(run)
        else:
            self._add_averages(run)
        others_pay = run.training.high > 0 or any(tally.high > 0 for tally in self._tallies.values())
        if not others_pay:
            return OK
        from_averages = not run.training.count
        return [
            _warning(name, tally, from_averages)
            for name, tally in self._tallies.items()
            if _is_dead(tally, run.roles.of(name), from_averages)
        ]

    def _add_rollouts(self, run: RunView) -> None:
        for name in run.training.summaries[-1].components:
            if tally := self._open_tally(name, run.rollouts[0].step):
                # A look's columns hold zero for a rollout of another task, which never had this component.
                given = (rollout.components or {} for rollout in run.rollouts)
                tally.add(run.step, [parts[name] for parts in given if name in parts])

    def _add_averages(self, run: RunView) -> None:
        for name, average in run.metrics[-1].components.items():
            if tally := self._open_tally(name, run.step):
                tally.add(run.step, [average])

    def _open_tally(self, name: str, step: int) -> _Tally | None:
        """None where there is nothing more to learn of the component."""
        if name not in self._tallies and len(self._tallies) < _MOST_FOLLOWED:
            self._tallies[name] = _Tally(step, step)
        tally = self._tallies.get(name)
        return None if tally is None or tally.is_alive else tally


def _is_dead(tally: _Tally, role: Role | None, from_averages: bool) -> bool:
    if tally.is_alive or role == "penalty":
        return False
    if role is None and tally.high < 0:  # a fixed cost, whatever its name
        return False
    if tally.missing >= _MOST_MISSING * (tally.missing + tally.scored):
        return False
    patience = _TASK_PATIENCE if role == "task" else _PATIENCE
    steps = tally.last_step - tally.first_step + 1
    return steps >= patience.steps and tally.scored >= (patience.averages if from_averages else patience.rollouts)


def _warning(name: str, tally: _Tally, from_averages: bool) -> DetectionResult:
    unit = "logged averages" if from_averages else "rollouts"
    return DetectionResult(
        Status.WARNING,
        f"The component '{name}' has never paid: it was {tally.high:z.3g} in all {tally.scored} {unit} since step "
        f"{tally.first_step}, while the rest of the reward pays. It teaches the policy nothing.",
        evidence={"component": name, "score": tally.high, "since": tally.first_step},
        advice="Try it on a completion that should earn it: the chat template may open or strip a tag that it looks "
        f"for. If it is meant to stay at zero, set detectors.roles.{name}=penalty.",
        subject=name,
        from_averages=from_averages,
    )
