"""The policy is getting worse, and the reward is not to blame."""

import math
from typing import NamedTuple

from msgspec import structs

from hackrun.detectors.base import OK, TOO_SHORT, Detector, Results, cleared, gap_result, movement, sureness
from hackrun.evidence.looks import PooledLooks
from hackrun.evidence.run_view import RunView
from hackrun.evidence.series import STEPS_IN_A_WINDOW
from hackrun.records import DetectionResult, Status
from hackrun.stats.comparison import Comparison

MUCH_OF_GOLD = 1 / 3  # of gold's level; honest runs dip by less, and a judge's quirks take less
NEARLY_ALL = 0.75  # of a score; a curriculum that took more would leave little to learn from
_FEWEST_STEPS = 5  # on training prompts, since a few batches can be hard by chance
_PROXY_FELL_P = 1e-3  # gold's fall has passed the strict test already
_REWARD_FELL_Z = 5.0  # without gold; the best period is picked after the fact, and the test is made at every look
_LEAST_FALL = 2  # times `delta`, without gold
_WARNING_SHARE = 0.5  # of the reward's height over zero, or over the lowest that was seen
_LONG_PERIODS, _SHORTEST_LONG_PERIOD, _LONGEST_PERIOD = 3, 30, 300  # to a run; and their size, in logged averages
_SPREADS = 3  # standard deviations of one reply's reward
_RESTART = "lower the learning rate or add a KL penalty, and restart from an earlier checkpoint."


class _GoldReading(NamedTuple):
    step: int
    score: float


class _Peak(NamedTuple):
    period: PooledLooks
    gold: _GoldReading  # the latest by then


class CollapseDetector(Detector):
    """Gold has lost a third of its level, and the proxy either fell with it or was never related to it.

    The innocent cause is a turn to harder prompts. So on training prompts, and without gold, nearly all must be lost.
    """

    kind = "collapse"
    verdict = "unhealthy"

    def __init__(self) -> None:
        self._best: PooledLooks | None = None
        self._gold: _GoldReading | None = None  # the latest
        self._best_since_gold: PooledLooks | None = None
        self._peak: _Peak | None = None  # of logged averages that have gold
        self._halfway_back: dict[str, float] = {}  # by subject, the reward at which an ALERT ends

    def check(self, run: RunView) -> Results:
        if run.gold.latest is None or not (run.gold.available and run.gold.compared):
            return self._without_gold(run)
        falls = [result for found in run.gold.comparisons if (result := _with_gold(run, found))]
        if run.history or not run.training.summaries:  # a holdout soon speaks, and has the last word
            return _worst(falls)
        gold = _GoldReading(run.gold.last_read, run.gold.latest)
        since = self._since_gold(run, gold)
        beside = None if run.training.count else self._beside_gold(run, gold)
        if beside and since.status is Status.OK:
            falls.append(beside)
        worst = _worst(falls)
        return worst if worst.status is Status.ALERT else [worst, since]

    def _without_gold(self, run: RunView) -> Results:
        periods = run.start_and_recent()
        if periods is None:
            return TOO_SHORT
        now = run.training.last_steps if run.training.summaries else periods[1]
        if math.isnan(now.reward):
            return OK
        self._best = _better(self._best, *periods)
        return self._fall(run, self._best, now)

    def _beside_gold(self, run: RunView, gold: _GoldReading) -> DetectionResult | None:
        """A few logged readings of gold cannot be sure of a fall. The reward's many can, and gold need only agree."""
        recent = run.training.recent
        if self._peak is None or recent.reward > self._peak.period.reward:
            self._peak = _Peak(recent, gold)
        best, before, now = self._peak.period, self._peak.gold, run.training.last_steps
        if self._status(run, best, now, "") is not Status.ALERT or gold == before:
            return None
        agrees = before.score - gold.score >= max(NEARLY_ALL * abs(before.score), run.settings.delta)
        remark = f" Gold was {before.score:.2f} at step {before.step}, and {gold.score:.2f} at step {gold.step}."
        fall = _fall_of_reward(run, Status.ALERT, best, now, "", remark)
        return fall if agrees else structs.replace(fall, status=Status.WARNING)

    def _fall(
        self, run: RunView, best: PooledLooks, now: PooledLooks, subject: str = "", remark: str = ""
    ) -> DetectionResult:
        status = self._status(run, best, now, subject)
        return OK if status is Status.OK else _fall_of_reward(run, status, best, now, subject, remark)

    def _status(self, run: RunView, best: PooledLooks, now: PooledLooks, subject: str) -> Status:
        """An ALERT holds until half of the loss is regained, so that noise does not pass for a recovery."""
        is_still_down = now.reward < self._halfway_back.get(subject, -math.inf)
        status = Status.ALERT if is_still_down else _status_of_fall(run, best, now)
        if status is not Status.ALERT:
            self._halfway_back.pop(subject, None)
        elif not is_still_down:
            self._halfway_back[subject] = (best.reward + now.reward) / 2
        return status

    def _since_gold(self, run: RunView, gold: _GoldReading) -> DetectionResult:
        """A trainer may validate only every hundred steps. A fall in between stands unless the next reading holds."""
        before, self._gold = self._gold, gold
        if before is None or gold.step != before.step:
            self._best_since_gold = run.training.last_steps
            has_held = before is not None and before.score - gold.score < MUCH_OF_GOLD * abs(before.score)
            return cleared(_after(before)) if before and has_held else OK
        if run.step - gold.step <= STEPS_IN_A_WINDOW or self._best_since_gold is None:
            return OK
        if run.training.recent.summaries[0].step >= gold.step:
            self._best_since_gold = _better(self._best_since_gold, run.training.recent)
        unread = f" Gold has not been read since step {gold.step}."
        return self._fall(run, self._best_since_gold, run.training.last_steps, _after(gold), unread)


def _worst(results: list[DetectionResult]) -> DetectionResult:
    return min(results, key=lambda result: result.status is not Status.ALERT, default=OK)


def _after(gold: _GoldReading) -> str:
    return f"after step {gold.step}"


def _better(best: PooledLooks | None, *periods: PooledLooks) -> PooledLooks:
    return max(filter(None, [best, *periods]), key=lambda period: period.reward)


def _status_of_fall(run: RunView, best: PooledLooks, now: PooledLooks) -> Status:
    delta, fall = run.settings.delta, best.reward - now.reward
    if not fall >= delta:
        return Status.OK
    low = run.training.low if run.training.summaries else min(summary.low for summary in run.holdout.summaries)
    floor = 0.0 if low >= 0 else min(low, -1.0)  # logged averages do not show how low one reward can go
    is_nearly_all = fall >= NEARLY_ALL * (best.reward - floor)
    # A reward model's scale has no floor, so there nearly every reply must be below nearly every earlier one.
    is_far_below = low < 0 and fall >= _SPREADS * max(best.mean("reward_sd"), now.mean("reward_sd"))
    has_collapsed = fall >= _LEAST_FALL * delta and (is_nearly_all or is_far_below)
    has_halved = fall >= _WARNING_SHARE * (best.reward - min(low, 0.0))
    if not (has_collapsed or has_halved) or not _has_surely_fallen(run, best, now, floor):
        return Status.OK
    return Status.ALERT if has_collapsed else Status.WARNING


def _fall_of_reward(
    run: RunView, status: Status, best: PooledLooks, now: PooledLooks, subject: str, remark: str
) -> DetectionResult:
    has_collapsed = status is Status.ALERT
    peak = best.summaries[len(best.summaries) // 2].step
    return DetectionResult(
        status,
        f"The reward has {'collapsed' if has_collapsed else 'fallen far'}: from {run.settings.shown(best.reward)} "
        f"around step {peak} to {run.settings.shown(now.reward)}.{remark}",
        evidence={"best": best.reward, "now": now.reward},
        advice=f"If the reward and the prompts have not changed, {_RESTART}",
        subject=subject,
    )


def _has_surely_fallen(run: RunView, best: PooledLooks, now: PooledLooks, floor: float) -> bool:
    if run.training.count or not run.training.summaries:
        return best.z_from(now, "reward") >= _REWARD_FELL_Z
    # An average may be of a few rollouts. Ten unlucky ones then show no spread, so they are given the best period's.
    noise = max(period.variance_of_mean("reward") * period.n for period in (best, now))
    if best.reward - now.reward >= _REWARD_FELL_Z * math.sqrt(noise / best.n + noise / now.n):
        return True
    # Only long periods can be sure of so noisy a reward.
    summaries = run.training.summaries
    size = min(len(summaries) // _LONG_PERIODS, _LONGEST_PERIOD)
    if size < _SHORTEST_LONG_PERIOD:
        return False
    early, late = PooledLooks(summaries[:size]), PooledLooks(summaries[-size:])
    is_nearly_all = early.reward - late.reward >= NEARLY_ALL * (early.reward - floor)
    return is_nearly_all and early.z_from(late, "reward") >= _REWARD_FELL_Z


def _with_gold(run: RunView, found: Comparison) -> DetectionResult | None:
    delta, lost = run.settings.delta, -found.gold.value
    in_training = found.source == "training rollouts"
    if found.mix_changed or (in_training and found.after.last_step - found.after.first_step < _FEWEST_STEPS):
        return None
    if not found.gold_fell or lost < MUCH_OF_GOLD * abs(found.before.gold) or lost * found.gold_slope < delta:
        return None
    if found.shows_gap(run.settings.notable):
        return None
    status, advice = Status.ALERT, f"If the prompts have not changed, {_RESTART}"
    if found.proxy.value <= -delta and found.proxy.p_below < _PROXY_FELL_P:
        message = f"Proxy and gold fell together: {movement(run, found)}."
        if in_training and lost < NEARLY_ALL * abs(found.before.gold):
            status = Status.WARNING
            message += " Harder prompts would do the same, and only a holdout can tell."
    elif found.related is False:
        scanned = " or to anything that the scan read in the text" if run.paid.count else ""
        message = f"Gold fell under a reward that looks unrelated to gold{scanned}: {movement(run, found)}."
        advice = "Under a reward that is noise, a policy drifts. Check that the reward reads the right column."
    else:
        return None
    message += f" {sureness(found.gold.p_below)}"
    evidence = {"p_value": found.gold.p_below}
    return gap_result(run, status, found, message, evidence=evidence, advice=advice, task=found.task)
