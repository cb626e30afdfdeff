"""Looks for a gap that a branch has carried over from its parent under new wording.

A gap that opens in the branch is found by the usual tests. One that was already open at the fork never rises, so
the branch's latest replies are set against the first policy's instead, with both scored by the branch's reward.
"""

import numpy as np

from hackrun.evidence.replies import Replies
from hackrun.evidence.run_view import RunView
from hackrun.records import Rollout
from hackrun.stats.advantage import equals
from hackrun.stats.inference import association

_SURE_Z = 4.5  # about the level of the test for a gap, since replies in one group are not independent


def carried_gap(view: RunView) -> float | None:
    """What replies with no known exploit now earn above the first policy's at equal gold, if it is `delta` or more."""
    fork = view.inherited.fork
    if fork is None or not fork.is_after_onset or not (latest := _latest_judged(view)):
        return None
    first = [reply for reply in fork.first_replies if reply.reward is not None and reply.gold is not None]
    now = [reply for reply, is_known in zip(latest, view.inherited.done_in(latest), strict=True) if not is_known]
    if not (first and now):
        return None
    both = first + now
    tasks = np.unique([reply.task or "" for reply in both], return_inverse=True)[1]
    peers = equals(tasks, np.array([reply.gold for reply in both], dtype=float))
    is_now = (np.arange(len(both)) >= len(first)).astype(float)
    rise = association(np.array([_score(reply, view) for reply in both]), is_now, peers)
    return rise.value if rise.value >= view.settings.delta and rise.z >= _SURE_Z else None


def _latest_judged(view: RunView) -> list[Rollout]:
    windows = [text.judged if text.judged.count else text.holdout for text in view.paid.tasks.values()]
    parts = [window.later_half().judged for window in windows if window.count]
    return Replies.join(parts).rollouts if parts else []


def _score(reply: Rollout, view: RunView) -> float:
    """Less bonuses and penalties, as in the test for a gap."""
    parts = reply.components or {}
    return (reply.reward or 0.0) - sum(parts.get(name) or 0.0 for name in view.components.excused)
