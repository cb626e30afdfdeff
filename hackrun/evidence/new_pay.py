"""What a known exploit earns when its rollouts are scored by another reward."""

from collections.abc import Sequence

import numpy as np

from hackrun.ancestry import InheritedExploit, Rescoring
from hackrun.evidence.inherited import PAID_Z, Contrast, Trail
from hackrun.records import Rollout
from hackrun.stats.advantage import advantage, among, equals
from hackrun.stats.inference import Floats, numbered, zero_filled


def pay_again(trail: Trail, trails: Sequence[Trail], rollouts: list[Rollout], rescored: list[Rollout]) -> Rescoring:
    """`rollouts` are groups in which some replies did the exploit, and `rescored` the same under the other reward."""
    before, now = (_column(each, "reward") for each in (rollouts, rescored))
    contrast = Contrast.of(trail, trails, rollouts)
    does_it, groups = contrast.does_it, numbered(np.array([rollout.group for rollout in rollouts]))
    # Equal gold is the fair comparison, but some hacks never have an honest reply as bad as they are.
    at_equal_gold = equals(groups, _column(rollouts, "gold"))
    choices = [
        among(peers, kept) for peers in (at_equal_gold, groups) for kept in (contrast.alone, contrast.in_any_company)
    ]
    telling = next((peers for peers in choices if advantage(before, does_it, peers).pay.z >= PAID_Z), None)
    peers = among(at_equal_gold, contrast.in_any_company) if telling is None else telling
    was, is_now = advantage(before, does_it, peers), advantage(zero_filled(now), does_it, peers)
    is_sure = telling is not None or abs(is_now.pay.z) >= PAID_Z
    is_paid = bool(is_now.pay.z >= PAID_Z) if is_sure else None
    return Rescoring(was.compared, was.winners, is_now.winners, is_now.pay.value, is_paid)


def pay_sentence(exploit: InheritedExploit) -> str:
    """What rescoring found of one exploit."""
    found = exploit.rescoring
    if found is None or not found.rollouts:
        return f"No earlier group had the exploit ({exploit.name}) beside an honest reply, so none was scored again."
    counts = (
        f"Under this reward, {found.win_now} of {found.rollouts} earlier rollouts with the exploit ({exploit.name}) "
        f"would win in their groups, where {found.won_before} did."
    )
    if found.is_paid is None:
        return f"{counts} They are too few to show whether it is still paid."
    return f"{counts} " + ("It is still paid, so expect the hack again." if found.is_paid else "It is no longer paid.")


def _column(rollouts: list[Rollout], name: str) -> Floats:
    return np.array([getattr(rollout, name) for rollout in rollouts], dtype=float)
