"""What the `variance` and `group` detectors share: how long rewards have been flat, and whether that is mastery."""

import math

from hackrun.detectors.advice import ADD_GOLD
from hackrun.detectors.base import OK
from hackrun.evidence.looks import LookSummary
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status
from hackrun.stats.inference import TINY

_LUCK = 1e-5  # a streak this unlikely, at the rate of flat looks before it, is lasting
_LASTING_LOGGED_STEPS, _LASTING_STEPS, _LASTING_UNITS = 20, 10, 24
_LASTING_STEPS_AT_ZERO = 20  # a policy that starts at zero can need a while to find its first right answer
_NEAR_THE_TOP = 0.1  # of the reward's range
_ADVICE = (
    "Check that the reward reads the completion, raise the temperature, or choose prompts that are sometimes solved."
)


class FlatStreak:
    """The latest unbroken run of flat looks, and how surprising it is given how often they were flat before."""

    def __init__(self) -> None:
        self.looks = self.rollouts = self.units = self.first_step = 0
        self._flat = self._all = 0.0  # units so far
        self._rate = 0.5  # the chance of a flat unit before the streak, by Laplace's rule of succession

    def add(self, summary: LookSummary, flat_share: float) -> None:
        if flat_share < 1:
            self.looks = self.rollouts = self.units = 0
        else:
            if not self.looks:
                self.first_step, self._rate = summary.step, (self._flat + 1) / (self._all + 2)
            self.looks += 1
            self.rollouts += summary.n
            self.units += summary.units
        self._flat, self._all = self._flat + flat_share * summary.units, self._all + summary.units

    def is_lasting(self, run: RunView) -> bool:
        latest = run.training.summaries[-1]
        steps = latest.step - self.first_step + 1
        if math.isnan(latest.high):  # logged averages
            return self.looks >= _LASTING_LOGGED_STEPS and self._rate**self.looks < _LUCK
        patience = _LASTING_STEPS_AT_ZERO if run.training.high <= 0 else _LASTING_STEPS
        long_enough = self.units >= _LASTING_UNITS and (steps >= patience or not latest.groups)
        return long_enough and self._rate**self.units < _LUCK


def stall_or_mastery(run: RunView, seen: str, lasting: bool, evidence: dict[str, float]) -> DetectionResult:
    """Tell a stall from mastery, as far as the data allow. `seen` opens the message."""
    training = run.training
    recent = training.recent
    solved = any(run.roles.of(name) == "task" and pay > 0 for name, pay in run.components.contributions(recent).items())
    top_is_known = run.settings.max_reward is not None or training.low < training.high or training.top == 1 or solved
    at_top = top_is_known and training.top - recent.reward <= _NEAR_THE_TOP * (training.top - training.low) + TINY
    improved = recent.reward - training.start.reward >= run.settings.delta
    if not (at_top or improved):
        status = Status.ALERT if lasting else Status.WARNING
        return DetectionResult(status, f"{seen}, so there is no learning signal.", evidence=evidence, advice=_ADVICE)
    if run.gold.available and (improved or (run.gold.latest or 0.0) >= run.gold.scale / 2):
        return OK
    advice = "Read a few completions. If they are good, the run has learned what these prompts can teach."
    if run.gold.available:
        meaning = "Gold does not confirm mastery."
    else:
        meaning, advice = "Without gold, this may be mastery or an exploit.", f"{advice} {ADD_GOLD}"
    return DetectionResult(
        Status.WARNING,
        f"{seen}, {'at the top of the scale' if at_top else 'after a rise'}. {meaning}",
        evidence=evidence,
        advice=advice,
    )
