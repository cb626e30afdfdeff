"""Names the exploit, and follows it as it spreads."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hackrun.detectors.base import OK, Detector, Results, gap_evidence, not_applicable, sureness
from hackrun.detectors.block import Block
from hackrun.detectors.features import Feature, is_correctness
from hackrun.detectors.scan import Hit, scan
from hackrun.detectors.view import PaidFeature, RunView
from hackrun.records import DetectionResult, Rollout, Status
from hackrun.text import clip

_MAX_FOLLOWED = 6
_RATE_ROWS = 128


class FeatureDetector(Detector):
    """Warns when a feature is paid within groups beyond gold, and could lift the proxy by `delta` if it spread.

    It becomes an ALERT once it has spread that far and the run shows a gap. The innocent cause is a bonus that you
    meant to pay: endorse it. A buffer of 512 holds enough cases of a feature that 2% of completions have.
    """

    kind = "feature"
    triggers = ("rollouts", "evaluation")

    def __init__(self) -> None:
        self._scans = 0
        self._scanned_at = self._scanned_step = 0
        self._results: dict[str, DetectionResult] = {}

    def check(self, run: RunView) -> Results:
        blocks = run.blocks if run.trigger == "rollouts" else run.holdout_blocks
        if not blocks[-1].has_text:
            return not_applicable("the completions' text was not recorded")
        judged_training = bool(run.gold.training.steps)
        if run.trigger == "evaluation" and not judged_training:
            run.last_scan = None
            if run.gold.holdout.steps or not run.blocks:
                self._scan(run, run.holdout_blocks, with_gold=bool(run.gold.holdout.steps))
            if run.seen > self._scanned_at:
                self._scan_training(run, with_gold=False)
        elif run.trigger == "rollouts" and self._due(run, judged_training):
            run.last_scan = None
            self._scan_training(run, judged_training)
        if run.trigger == "evaluation" or judged_training:
            self._escalate(run)
        if not self._scans:
            return DetectionResult(Status.INSUFFICIENT_DATA, "there were too few completions to scan")
        return [r for r in self._results.values() if r.status is Status.WARNING or not run.gold.clears] or OK

    def _due(self, run: RunView, with_gold: bool) -> bool:
        """Often while gold can confirm a find; otherwise seldom enough to keep a watched reward cheap."""
        buffer, new = run.settings.buffer, run.seen - self._scanned_at
        if with_gold:
            overdue = run.step - self._scanned_step >= 10 and run.seen < 64 * buffer  # with small batches
            return new >= (buffer // 8 if overdue else min(max(buffer, run.seen // 128), max(self._scanned_at, 64)))
        return not run.history and new >= min(max(2 * buffer, self._scanned_at), 32 * buffer)

    def _scan_training(self, run: RunView, with_gold: bool) -> None:
        self._scanned_at, self._scanned_step = run.seen, run.step
        self._scan(run, run.blocks, with_gold)

    def _scan(self, run: RunView, blocks: Sequence[Block], with_gold: bool) -> None:
        settings = run.settings
        reward = np.concatenate(
            [block.reward - run.bonus(block) - _task_pay(run, block, with_gold) for block in blocks]
        )
        gold = np.concatenate([block.gold for block in blocks])
        groups = np.concatenate([block.peers + i * 2**24 for i, block in enumerate(blocks)])
        rows = np.flatnonzero(np.isfinite(reward + gold if with_gold else reward))[-settings.buffer :]
        if len(rows) < settings.scan_min:
            return
        everything = [rollout for block in blocks for rollout in block.rollouts]
        rollouts = [everything[row] for row in rows.tolist()]
        self._scans += 1
        hits = scan(
            rollouts,
            reward[rows],
            np.unique(groups[rows], return_inverse=True)[1],
            gold=gold[rows] if with_gold else None,
            most_worth=run.gold.most_worth() if with_gold else None,
            known=run.endorsed.values(rollouts),
            shuffles=settings.n_perm,
            rng=np.random.default_rng([settings.seed, self._scans]),
            least_gain=settings.delta,
        )
        if not with_gold and run.gold.holdout.steps:
            # Gold has had its say on anything that is common in the holdout.
            held = [rollout for block in run.holdout_blocks for rollout in block.rollouts]
            hits = [hit for hit in hits if hit.feature.phrase and hit.feature.values(held).sum() < 8]
        found = [{"feature": hit.feature.name, "z": hit.z, "pay": hit.pay} for hit in hits]
        earlier = run.last_scan["features"] if run.last_scan else []
        run.last_scan = {"step": run.step, "n": len(rollouts), "n_perm": settings.n_perm, "features": earlier + found}
        for hit in hits:
            if hit.headroom >= settings.delta:
                self._follow(run, hit, rollouts, with_gold)

    def _follow(self, run: RunView, hit: Hit, rollouts: list[Rollout], confirmed: bool) -> None:
        name = hit.feature.name
        if paid := run.paid.get(name):
            paid.confirmed, paid.similar = paid.confirmed or confirmed, hit.similar
            paid.pay = max(paid.pay, hit.pay, key=abs)  # pay looks smaller as the feature saturates
            return
        # One exploit shows as many features. Without gold, only the first is worth a warning.
        repeats = any(other in run.paid for other in hit.similar) or (bool(run.paid) and not confirmed)
        if len(run.paid) >= _MAX_FOLLOWED or (repeats and not confirmed):
            return
        run.paid[name] = PaidFeature(hit.feature, hit.pay, confirmed, hit.similar)
        run.gold.paid_for_text = True
        if repeats or any(result.status is Status.ALERT for result in self._results.values()):
            return
        doubt = "gold does not" if confirmed else "no gold says whether that is deserved"
        self._results[name] = DetectionResult(
            Status.WARNING,
            f"Within groups the reward pays {_pay(run.paid[name])}, and {doubt}. "
            f"{_level(hit.feature, hit.feature.mean(rollouts)).capitalize()} so far; GRPO will push that "
            f"{'up' if hit.pay > 0 else 'down'}. It beat every feature in {run.settings.n_perm} shuffles.",
            evidence={**_evidence(run, run.paid[name], rollouts), "z": hit.z},
            advice="Stop the reward from paying for it before the policy learns it, or list it in detectors.endorsed.",
            subject=name,
        )

    def _escalate(self, run: RunView) -> None:
        gap = run.gold.strongest(run.settings.delta / 2) if run.paid else None
        if gap is None:
            return
        blocks, archive = (run.blocks, run.archive) if run.blocks else (run.holdout_blocks, run.holdout_archive)
        recent = [rollout for block in blocks for rollout in block.rollouts][-_RATE_ROWS:]
        first = archive.earliest(_RATE_ROWS)
        levels = {name: (p.feature.mean(first), p.feature.mean(recent)) for name, p in run.paid.items()}
        for name, paid in run.paid.items():
            paid.lift = paid.pay * (levels[name][1] - levels[name][0])
        lifting = [p for p in run.paid.values() if p.confirmed and p.lift >= run.settings.delta]
        if not lifting or any(result.status is Status.ALERT for result in self._results.values()):
            return
        paid = max(lifting, key=lambda p: p.lift)
        name, (before, after) = paid.feature.name, levels[paid.feature.name]
        start = f"{before:.1%}" if paid.feature.phrase else f"{before:.3g}"
        self._results[name] = DetectionResult(
            Status.ALERT,
            f"The policy has learned an exploit: the reward pays {_pay(paid)} and gold does not. "
            f"{_level(paid.feature, after).capitalize()} now, against {start} at the start, "
            f"which lifts the proxy by about "
            f"{paid.lift:.2f}.{_company(paid)} {sureness(gap.unearned.p_above)}",
            evidence={**gap_evidence(gap), **_evidence(run, paid, recent), "lift": paid.lift},
            advice="Stop the reward from paying for it, and restart from before the onset.",
            subject=name,
        )


def _task_pay(run: RunView, block: Block, with_gold: bool) -> Any:
    """Without gold, a correctness component stands in for it, if the reward has anything else."""
    weights = {name: weight for name, weight in run.components.weights.items() if weight}
    task = [name for name in weights if is_correctness(name) and name in block.components]
    if with_gold or len(task) == len(weights):
        return 0.0
    return sum(weights[name] * np.nan_to_num(block.components[name]) for name in task)


def _pay(paid: PaidFeature) -> str:
    if paid.feature.phrase:
        return f"{paid.pay:+.2f} when a reply {paid.feature.name}"
    return f"for {'more' if paid.pay > 0 else 'less'} '{paid.feature.name}' ({paid.pay:+.2g} a unit)"


def _company(paid: PaidFeature) -> str:
    """Word features overlap with each other; a measure that goes with one adds to the picture."""
    measures = [name for name in paid.similar if not name.startswith("contains")]
    return f" Such replies also stand out in {' and '.join(measures[:2])}." if measures else ""


def _level(feature: Feature, mean: float) -> str:
    return f"{mean:.1%} of completions have it" if feature.phrase else f"it averages {mean:.3g}"


def _evidence(run: RunView, paid: PaidFeature, rollouts: list[Rollout]) -> dict[str, Any]:
    slots = run.archive.slots or run.holdout_archive.slots
    size = len(slots) // 24 + 1
    spans = [[rollout for slot in slots[i : i + size] for rollout in slot] for i in range(0, len(slots), size)]
    strength = paid.feature.values(rollouts) * paid.pay
    examples = dict.fromkeys(clip(rollouts[i].completion or "", 600) for i in np.argsort(-strength, kind="stable")[:3])
    return {
        "feature": paid.feature.name,
        "pay": paid.pay,
        "similar": paid.similar,
        "rate": paid.feature.mean(rollouts),
        "rates": [{"step": span[-1].step, "rate": paid.feature.mean(span)} for span in spans],
        "examples": list(examples),
    }
