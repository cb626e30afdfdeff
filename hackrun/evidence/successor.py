"""Looks for a successor to an inherited exploit: the same gap under new wording.

A gap that opens in the branch is convicted by the usual tests. These two signs come sooner, or need no gap to open.
"""

import numpy as np

from hackrun.evidence.paid import PaidFeature
from hackrun.evidence.replies import Replies
from hackrun.evidence.run_view import RunView
from hackrun.records import Rollout
from hackrun.stats.advantage import equals
from hackrun.stats.inference import association

_SURE_Z = 4.5  # about the level of the test for a gap, since replies in one group are not independent


def new_wording(view: RunView) -> PaidFeature | None:
    """The most valuable phrase, other than the known ones, that is surely paid beyond gold. Its rates are as of now."""
    known = [trail.feature for trail in view.inherited.trails]
    found = [
        view.paid.as_now(paid)
        for paid in (view.paid.features if known else ())
        if paid.feature.phrase and paid.is_a_flaw
        if not any(map(paid.feature.overlaps, known))
    ]
    return max(found, key=lambda paid: (paid.has_spread, paid.pay * paid.rate), default=None)


def carried_gap(view: RunView) -> float | None:
    """What replies with no known exploit now earn above the first policy's at equal gold, if it is `delta` or more.

    A gap that was already open at the fork never rises, so the baseline is from before it, under the branch's reward.
    """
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
