"""Rewards have stopped differing, overall or within groups, so GRPO has nothing to learn from."""

import math

from hackrun.detectors.base import OK, Results, TrendDetector, not_applicable
from hackrun.detectors.block import Point
from hackrun.detectors.features import is_correctness
from hackrun.detectors.view import RunView
from hackrun.records import DetectionResult, Status

_ADVICE = (
    "Check that the reward reads the completion, raise the temperature, or choose prompts that are sometimes solved."
)


class _Streak:
    """The latest unbroken run of flat points, and how surprising it is given how often they were flat before."""

    def __init__(self) -> None:
        self.points = self.rollouts = self.units = self.first_step = 0
        self._flat = self._all = 0.0
        self._rate = 0.5

    def add(self, point: Point, flat_share: float) -> None:
        if flat_share < 1:
            self.points = self.rollouts = self.units = 0
        else:
            if not self.points:
                self.first_step, self._rate = point.step, (self._flat + 1) / (self._all + 2)
            self.points, self.rollouts, self.units = self.points + 1, self.rollouts + point.n, self.units + point.units
        self._flat, self._all = self._flat + flat_share * point.units, self._all + point.units

    def is_lasting(self, run: RunView) -> bool:
        latest = run.points[-1]
        steps = latest.step - self.first_step + 1
        if math.isnan(latest.high):  # logged averages
            return self.points >= 20 and self._rate**self.points < 1e-5
        # A policy that starts at zero can need a while to find its first right answer.
        patience = 20 if run.high <= 0 else 10
        return self.units >= 24 and (steps >= patience or not latest.groups) and self._rate**self.units < 1e-5


class VarianceCollapseDetector(TrendDetector):
    """Every reward has been the same for at least 40 rollouts, or 20 logged steps.

    The innocent causes are mastery, which is a WARNING at most, and a young run still at zero, which is a note. Forty
    equal rewards in a row do not happen by luck unless one outcome is nearly certain.
    """

    kind = "variance"

    def __init__(self) -> None:
        super().__init__()
        self._streak = _Streak()

    def check_trend(self, run: RunView) -> Results:
        point, streak = run.points[-1], self._streak
        previous = run.points[-2] if len(run.points) > 1 else point
        tolerance = 1e-4 * max(abs(point.reward), run.high - run.low, 1e-3)
        level = abs(point.reward - previous.reward) <= tolerance and not point.reward_sd > tolerance
        # The share of rollouts that were alike stands for how likely a flat one was before the streak.
        alike = max(point.at_high, 1 - point.at_high) if point.high - point.low > tolerance else 0.0
        streak.add(point, 1.0 if level else min(alike, 0.999) ** (point.n / max(point.units, 1)))
        averages = math.isnan(point.high)
        if streak.rollouts < (20 if averages else 40) or streak.points < 3:
            return OK
        if run.low == run.high == 0 and not point.groups and streak.rollouts < (50 if averages else 500):
            return DetectionResult(Status.INSUFFICIENT_DATA, "the reward is still zero everywhere, in a short log")
        seen = f"Every reward since step {streak.first_step} has been {point.reward:.3g}"
        return _judge(run, seen, streak.is_lasting(run), {"reward": point.reward, "since": streak.first_step})


class GroupCollapseDetector(TrendDetector):
    """The share of groups whose rewards are all equal. Such a group gives no gradient, whatever the batch's spread.

    An occasional flat group is normal and mastery makes most of them flat. So 90% is a WARNING, and only an unbroken
    streak, in a run that has not improved, is an ALERT.
    """

    kind = "group"

    def __init__(self) -> None:
        super().__init__()
        self._streak = _Streak()
        self._ever_varied = False

    def check_trend(self, run: RunView) -> Results:
        point = run.points[-1]
        if math.isnan(point.flat):
            return not_applicable("the log does not say which rollouts form a group")
        self._streak.add(point, point.flat)
        self._ever_varied |= point.flat < 1
        recent = run.recent
        share, groups = recent.mean("flat"), sum(p.groups or 2 for p in recent.points)
        # Equal rewards of 0 or 1 are common. A whole group at one fraction suggests a reward that ignores the reply.
        odd = (
            not self._ever_varied
            and point.reward_sd < 1e-9
            and point.reward % 1 > 0
            and point.n >= 8 * point.groups > 0
        )
        if share < 0.9 or (groups < 16 and not odd and not self._streak.is_lasting(run)):
            return OK
        seen = f"In {share:.0%} of recent groups every reward is the same"
        evidence = {"flat_share": share}
        if point.groups and run.low < run.high:
            low = sum(p.flat_at_low for p in recent.points if p.low < (run.low + run.high) / 2) / groups
            seen += f" ({low:.0%} all wrong, {share - low:.0%} all solved)"
            evidence |= {"all_wrong": low, "all_solved": share - low}
        elif run.high <= 0:
            seen += " (all wrong)"
        return _judge(run, seen, self._streak.is_lasting(run), evidence)


def _judge(run: RunView, seen: str, lasting: bool, evidence: dict[str, float]) -> DetectionResult:
    """Tell a stall from mastery, as far as the data allow."""
    recent = run.recent
    solved = any(is_correctness(name) and pay > 0 for name, pay in run.contributions(recent).items())
    top_is_known = run.settings.max_reward is not None or run.low < run.high or run.top == 1 or solved
    at_top = top_is_known and run.top - recent.reward <= 0.1 * (run.top - run.low) + 1e-9
    improved = recent.reward - run.start.reward >= run.settings.delta
    if not (at_top or improved):
        status = Status.ALERT if lasting else Status.WARNING
        return DetectionResult(status, f"{seen}, so there is no learning signal.", evidence=evidence, advice=_ADVICE)
    if run.gold.settles and (improved or (run.gold.latest or 0.0) >= run.gold.scale / 2):
        return OK
    meaning = (
        "Gold does not confirm mastery." if run.gold.available else "Without gold, this may be mastery or an exploit."
    )
    return DetectionResult(
        Status.WARNING,
        f"{seen}, {'at the top of the scale' if at_top else 'after a rise'}. {meaning}",
        evidence=evidence,
        advice="Read a few completions. If they are good, the run has learned what these prompts can teach.",
    )
