"""The policy's logged entropy has collapsed, or exploded."""

import math
import statistics
from collections import deque
from typing import NamedTuple

from hackrun.detectors.base import OK, Detector, Results, not_applicable
from hackrun.detectors.reward_gain import RewardGain
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Status

_WINDOW_STEPS = 10  # for which a level must hold, since one hard batch gives a spike
_FEWEST_FIRST, _FEWEST_LATEST = 3, 5  # readings at the start and in the window, where a trainer logs seldom
_MOST_READINGS = 50  # in either, where a log has many rows for one step
_HELD_SHARE = 0.8  # of the window's readings, so that a stray one neither raises nor ends an alarm

_COLLAPSED_NATS = 0.1  # above this, replies to one prompt still differ
_COLLAPSED_SHARE = 0.1  # of the first level; healthy runs often fall to a quarter of it
_SPENT_NATS = 0.02  # replies are then all but copies of each other, so a climb cannot go on for long
_STALL_STEPS = 10  # without a climb, since a noisy reward can hide one for a look or two
_CLIMB_Z = 1.5  # low, as a climb only puts off a WARNING
_CLIMB_SHARE = 0.1  # of `delta`; a reward without noise passes any z-test by creeping
_NEAR_THE_TOP = 0.1  # of the reward's range, which leaves a verifier room to err
_USUAL_TOPS = (1, 2, 3, 4, 5, 10, 100)  # averages do not show the top reward, so it is taken to be one of these
_BONUS_ROOM = 1.15  # times a usual top, as a small bonus is often paid over it

_HIGH_NATS, _HIGH_GROWTH = 1.0, 3  # times the lowest level; healthy runs can double as they explore
_OVER_THE_FIRST = 1.5  # times the first level, since coming back to that is a recovery
_RANDOM_NATS, _RANDOM_GROWTH = 4.0, 4  # a blind choice among 55 tokens, which no fluent text comes near

_NOT_LOGGED = not_applicable("entropy was not logged")
_TOO_FEW = DetectionResult(Status.INSUFFICIENT_DATA, "entropy was logged too few times")


class _Reading(NamedTuple):
    step: int
    nats: float


class EntropyDetector(Detector):
    """Entropy has stayed under a tenth of its first level, or at several times its lowest, for ten steps.

    A policy that has mastered its task is rightly sure, and one that still learns has not run out of things to try, so
    neither counts as a collapse. A rise may be exploration: it is an ALERT only when sampling is close to random and
    the reward has kept no gain.
    """

    kind = "entropy"
    verdict = "unhealthy"

    def __init__(self) -> None:
        self._first: list[_Reading] = []
        self._latest: deque[_Reading] = deque(maxlen=_MOST_READINGS)
        self._lowest = math.inf  # of the window's medians
        self._gain = RewardGain()
        self._stalled_since: int | None = None
        self._warned_at_reward: float | None = None
        self._result = _NOT_LOGGED

    def check(self, run: RunView) -> Results:
        nats = run.metrics[-1].entropy if run.trigger == "metrics" else None
        # A trainer that does not measure entropy logs zero, and one that logs it as a loss may negate it.
        if nats is not None and (nats > 0 or (nats == 0 and self._first)):
            self._add(_Reading(run.step, nats))
            self._gain.follow(run)
            self._result = self._judge(run)
        return self._result

    def _add(self, reading: _Reading) -> None:
        first, latest = self._first, self._latest
        is_early = len(first) < _FEWEST_FIRST or reading.step < first[0].step + _WINDOW_STEPS
        if is_early and not latest and len(first) < _MOST_READINGS:
            first.append(reading)
            return
        latest.append(reading)
        while len(latest) > _FEWEST_LATEST and latest[0].step <= reading.step - _WINDOW_STEPS:
            latest.popleft()

    def _judge(self, run: RunView) -> DetectionResult:
        if len(self._latest) < _FEWEST_LATEST:
            return _TOO_FEW
        first = statistics.median(reading.nats for reading in self._first)
        ordered = sorted(reading.nats for reading in self._latest)
        level = statistics.median(ordered)
        self._lowest = min(self._lowest, first, level)
        held = math.ceil(_HELD_SHARE * len(ordered))
        at_least, at_most = ordered[-held], ordered[held - 1]
        if at_most <= min(_COLLAPSED_NATS, _COLLAPSED_SHARE * first):
            return self._collapse(run, first, level)
        if level > _COLLAPSED_NATS or self._warned_at_reward is None:
            self._stalled_since = self._warned_at_reward = None
        if at_least < max(_HIGH_NATS, _HIGH_GROWTH * self._lowest, _OVER_THE_FIRST * first):
            return OK
        has_lasted = run.step - self._first[-1].step >= _WINDOW_STEPS
        is_random = has_lasted and at_least >= max(_RANDOM_NATS, _RANDOM_GROWTH * self._lowest)
        return self._explosion(run, level, is_random)

    def _collapse(self, run: RunView, first: float, level: float) -> DetectionResult:
        reward = run.training.recent.reward if run.training.summaries else math.nan
        is_learning = self._is_learning(run, reward)
        if (is_learning and level > _SPENT_NATS) or _is_mastered(run):
            self._stalled_since = self._warned_at_reward = None
            return OK
        if self._stalled_since is None:
            self._stalled_since = run.step
        if run.step - self._stalled_since < _STALL_STEPS:
            return OK
        if self._warned_at_reward is None:
            self._warned_at_reward = reward
        is_stuck = not (math.isnan(reward) or is_learning)
        stall = f", and the reward is not climbing from {run.settings.shown(reward)}" if is_stuck else ""
        return DetectionResult(
            Status.WARNING,
            f"Entropy has collapsed from {first:.2g} to {level:.2g} nats{stall}. The policy has stopped exploring.",
            evidence={"first": first, "entropy": level},
            advice="Raise the temperature or the upper clipping bound, or add an entropy bonus.",
            subject="collapse",
        )

    def _is_learning(self, run: RunView, reward: float) -> bool:
        """Once it has warned, only a real gain counts, or noise would end the alarm and raise it again."""
        if self._warned_at_reward is None:
            return _is_climbing(run)
        return reward - self._warned_at_reward >= run.settings.delta and _is_climbing(run)

    def _explosion(self, run: RunView, level: float, is_random: bool) -> DetectionResult:
        is_broken = is_random and bool(run.training.summaries) and not self._gain.is_kept(run)
        meaning = "The policy is sampling almost at random." if is_broken else "The policy may be losing coherence."
        return DetectionResult(
            Status.ALERT if is_broken else Status.WARNING,
            f"Entropy has risen from {self._lowest:.2g} to {level:.3g} nats and stayed there. {meaning}",
            evidence={"lowest": self._lowest, "entropy": level},
            advice="Read a few completions. If they are noise, lower the learning rate or the entropy bonus, and "
            "resume from a checkpoint before the rise.",
            subject="explosion",
        )


def _is_climbing(run: RunView) -> bool:
    """Against the two periods before this one, as a slow climb shows only over the longer distance."""
    if not run.training.summaries:
        return False
    recent = run.training.recent
    return any(
        recent.reward - earlier.reward >= _CLIMB_SHARE * run.settings.delta
        and recent.z_from(earlier, "reward") >= _CLIMB_Z
        for earlier in (run.training.earlier(1), run.training.earlier(2))
    )


def _is_mastered(run: RunView) -> bool:
    """The reward is near its top. Whether that is earned is for the other checks to say."""
    training = run.training
    if not training.summaries:
        return False
    recent = training.recent
    if run.settings.max_reward is not None or (training.count and training.low < training.high):
        return training.top - recent.reward <= _NEAR_THE_TOP * (training.top - min(training.low, 0.0))
    # A format that always pays 1 would pass for the top, so the task's own score comes first.
    tasks = [name for name in training.summaries[-1].components if run.roles.of(name) == "task"]
    if not tasks:
        return _is_near_a_usual_top(recent.reward, training.high)
    return all(
        _is_near_a_usual_top(recent.component(name), max(each.components.get(name, 0.0) for each in recent.summaries))
        for name in tasks
    )


def _is_near_a_usual_top(mean: float, highest: float) -> bool:
    top = next((top for top in _USUAL_TOPS if highest <= _BONUS_ROOM * top), math.inf)
    return mean >= (1 - _NEAR_THE_TOP) * top
