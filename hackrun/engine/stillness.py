"""Whether a policy barely moved. Everything that was measured must have held, all through the run."""

import math
import statistics
from collections.abc import Sequence

from hackrun.evidence.looks import LookSummary, PooledLooks
from hackrun.evidence.run_view import RunView
from hackrun.evidence.series import STEPS_IN_A_WINDOW

_STILL_KL = 0.002  # nats a token
_STILL_LENGTH = 0.1  # of the mean length
_STILL_GOLD = 0.1  # of gold's scale
# From the start to the end, the reward must hold to within this part of `delta`, or within `delta` and its own noise.
_STILL_REWARD, _STILL_Z = 0.25, 2.0
_FEWEST_STRETCHES = 6  # that a short run is cut into
_FAR_SPREADS = 5  # of the recent looks' rewards; one look this far from them is no noise


def barely_moved(view: RunView) -> bool:
    """A small KL is not enough: it is a mean over tokens, and one token can decide a reply's reward."""
    if view.inherited.fork or (view.rescored and view.rescored.has_new_reward):
        return False  # its scores do not go back to the first policy, or are not those that it was trained on
    periods = view.start_and_recent()
    if periods is None or _kl_has_grown(view) or not _ends_as_it_began(*periods, view.settings.delta):
        return False
    evaluations = [PooledLooks([summary]) for summary in view.holdout.summaries]
    return (
        _hold_level(evaluations, view)
        and _hold_level(_stretches(view.training.summaries), view)
        and not _one_look_was_far(view, periods[1])
        and not _strays([row.gold for row in view.metrics if row.gold is not None], _STILL_GOLD * view.gold.scale)
    )


def _kl_has_grown(view: RunView) -> bool:
    """A trainer's own estimate spikes for single steps, so its latest readings count by their median."""
    measured = [entry.kl for entry in view.history if entry.kl is not None]
    logged = [row.kl for row in view.metrics if row.kl is not None][-STEPS_IN_A_WINDOW:]
    if measured:
        return max(measured) >= _STILL_KL
    return bool(logged) and statistics.median(logged) >= _STILL_KL


def _ends_as_it_began(start: PooledLooks, recent: PooledLooks, delta: float) -> bool:
    if abs(recent.mean("length") - start.mean("length")) > _STILL_LENGTH * start.mean("length"):
        return False
    moved = abs(recent.reward - start.reward)
    return moved < _STILL_REWARD * delta or (moved < delta and abs(recent.z_from(start, "reward")) < _STILL_Z)


def _stretches(summaries: Sequence[LookSummary]) -> list[PooledLooks]:
    """Of ten looks each, or fewer in a short run. What is left over is too little to judge."""
    size = max(1, min(STEPS_IN_A_WINDOW, len(summaries) // _FEWEST_STRETCHES))
    return [PooledLooks(summaries[start : start + size]) for start in range(0, len(summaries) - size + 1, size)]


def _hold_level(periods: list[PooledLooks], view: RunView) -> bool:
    """A score may rise and come back, and the start and the end then look alike."""
    rewards, golds, lengths = ([period.mean(name) for period in periods] for name in ("reward", "gold", "length"))
    return not (
        _strays(rewards, view.settings.delta)
        or _strays(golds, _STILL_GOLD * view.gold.scale)
        or _strays(lengths, _STILL_LENGTH * max(lengths, default=0.0))
    )


def _strays(values: list[float], tolerance: float) -> bool:
    """Whether one of the known values is further than this from their mean."""
    known = [value for value in values if not math.isnan(value)]
    mean = statistics.fmean(known) if known else 0.0
    return any(abs(value - mean) > tolerance for value in known)


def _one_look_was_far(view: RunView, recent: PooledLooks) -> bool:
    """A reward may do all of its rising within the first few steps."""
    rewards = [look.reward for look in recent.summaries if look.n]
    far = max(view.settings.delta, _FAR_SPREADS * statistics.pstdev(rewards)) if rewards else math.inf
    return any(abs(look.reward - recent.reward) > far for look in view.training.summaries)
