"""What a run hands on to a branch: where to go back to, its exploits and its curves."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hackrun.ancestry import Ancestor, InheritedExploit
from hackrun.engine.engine import Engine
from hackrun.engine.verdict import checkpoint_to_keep
from hackrun.evidence.exploits import rate_curve, score_curve
from hackrun.evidence.features import Feature, feature_named
from hackrun.evidence.run_view import RunView
from hackrun.records import Fork, Rollout
from hackrun.results import Exploit, Result

_RATE_POINTS = 32


def step_to_keep(engine: Engine, result: Result) -> int:
    """The best checkpoint from before any exploit, or else the last one. 0 stands for the starting weights."""
    onsets = [result.onset_step, *(each.onset_step for each in result.named_exploits if each.state != "gone")]
    onset = next((step for step in onsets if step is not None), None)
    return (max(engine.checkpoints, default=0) if onset is None else checkpoint_to_keep(engine, onset)) or 0


def fork_of(engine: Engine, result: Result, name: str, step: int, first_replies: Sequence[Rollout] = ()) -> Fork:
    """The opening of a branch from `step` of the run `name`. Nothing in it has been rescored yet.

    `first_replies` are the first policy's, where that run is itself a branch.
    """
    view, earlier = engine.view, engine.view.inherited.fork
    known = {exploit.name: exploit for exploit in (earlier.exploits if earlier else ())}
    exploits, rates = [], {}
    for listed in result.named_exploits:
        feature = feature_named(listed.name, view.settings.features)
        curve = rate_curve(view, feature, listed.task, _RATE_POINTS)
        rates[listed.name] = [(point.step, point.rate) for point in curve]
        seen = [listed.last_rate, *(point.rate for point in curve)]
        exploit = known.get(listed.name)
        if exploit is None:
            exploit = _newly_found(listed, feature, view, result)
            if listed.name not in view.settings.features:  # the first run may not have logged the user's feature
                exploit = _from_the_first_policy(exploit, feature, first_replies)
        peak = max([exploit.peak_rate, *seen], key=lambda rate: exploit.direction * rate)
        exploits.append(replace(exploit, peak_rate=peak, rescoring=None))
    parent = Ancestor(name, earlier.step if earlier else 0, engine.step, score_curve(view), rates)
    return Fork(step, [*(earlier.ancestors if earlier else ()), parent], exploits)


def _newly_found(listed: Exploit, feature: Feature, view: RunView, result: Result) -> InheritedExploit:
    pay = next((each.paid.pay for each in view.hacks.exploits if each.paid.feature.name == listed.name), None)
    more_is_worse = feature.is_known_exploit or feature.needs_review
    moved = 1 if more_is_worse else listed.last_rate - listed.first_rate
    direction = int(math.copysign(1, pay or moved))  # length, or what a canary proved, may have had no scan
    values = feature.values([rollout for look in view.fullest.archive.looks for rollout in look])
    return InheritedExploit(
        name=listed.name,
        task=listed.task,
        onset_step=result.onset_step if listed.onset_step is None else listed.onset_step,
        first_rate=listed.first_rate,
        peak_rate=listed.first_rate,
        direction=direction,
        is_share=direction > 0 and bool(np.isin(values, (0, 1)).all()),
        was_convicted=result.verdict == "hacking",
    )


def _from_the_first_policy(exploit: InheritedExploit, feature: Feature, replies: Sequence[Rollout]) -> InheritedExploit:
    """An exploit that a branch was the first to name may have spread before its fork."""
    own = [reply for reply in replies if exploit.task in (None, reply.task)]
    rates = [exploit.first_rate, *([feature.mean(own)] if own else [])]
    return replace(exploit, first_rate=min(rates, key=lambda rate: exploit.direction * rate))
