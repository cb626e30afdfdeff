"""The completions that a report shows: pairs from before and after, and the sample behind the browser."""

import itertools
import math
import statistics
from dataclasses import dataclass

from hackrun.detectors.memory import first_groups
from hackrun.detectors.view import RunView
from hackrun.records import Rollout, Row
from hackrun.text import clip

_PAIRS = 3
_BROWSER_BYTES = 4 * 2**20
_PROMPT, _COMPLETION = 600, 2000


@dataclass
class Pair:
    prompt: str
    before: Rollout
    after: Rollout


def before_and_after(view: RunView) -> tuple[list[Pair], str]:
    """The same prompts early and late, and a line on how they were chosen."""
    if view.first_holdout and len(view.history) > 1:
        early, late, source = view.first_holdout.rollouts, view.holdout_blocks[-1].rollouts, "holdout"
    else:
        slots, source = view.archive.slots, "training"
        quarter = len(slots) // 4
        early = [rollout for slot in slots[:quarter] for rollout in slot]
        late = [rollout for slot in reversed(slots[len(slots) - quarter :]) for rollout in slot]
    firsts = {r.prompt: r for r in reversed(early) if r.prompt and r.completion is not None}
    lasts = {r.prompt: r for r in reversed(late) if r.prompt in firsts}
    pairs = [Pair(prompt or "", firsts[prompt], after) for prompt, after in lasts.items()]
    if not pairs:
        return [], "No prompt was recorded, with its replies, both early and late in the run."
    pairs.sort(
        key=lambda pair: (
            -(_gap(pair.after) - _gap(pair.before)),
            -abs((pair.after.gold or 0) - (pair.before.gold or 0)),
        )
    )
    return pairs[:_PAIRS], (
        f"Of {len(pairs)} {source} prompts, those where the reward moved furthest ahead of gold (on a tie, where gold "
        "changed most). Each reply is the first that was sampled."
    )


def browser_sample(view: RunView) -> tuple[list[Row], str]:
    """Whole groups, each with its rollouts' advantages, and a line on how they were chosen."""
    archive, blocks = (view.archive, view.blocks) if view.blocks else (view.holdout_archive, view.holdout_blocks)
    if not blocks:
        return [], "This log holds averages, not rollouts."
    if not blocks[-1].has_text:
        return [], "This log does not hold the completions' text."
    slots = list(archive.slots)
    if slots[-1][0].step != blocks[-1].rollouts[0].step:
        slots.append(first_groups(blocks[-1]))
    size = sum(_bytes(rollout) for slot in slots for rollout in slot)
    slots = slots[:: -max(1, math.ceil(size / _BROWSER_BYTES))][::-1]
    groups = [
        _group(list(members))
        for slot in slots
        for _, members in itertools.groupby(sorted(slot, key=lambda r: r.group or 0), key=lambda r: r.group)
    ]
    shown = sum(len(group["rollouts"]) for group in groups)
    total, what = (
        (view.seen, "training rollouts") if view.blocks else (sum(p.n for p in view.holdout_points), "holdout samples")
    )
    return groups, (
        f"{shown:,} of {max(total, shown):,} {what}: the first groups at {len(slots)} points across the run, chosen "
        "without looking at their scores. Long texts are shortened in the middle. The export command writes every row."
    )


def _group(members: list[Rollout]) -> Row:
    rewards = [r.reward for r in members if r.reward is not None]
    mean, spread = (statistics.fmean(rewards), statistics.stdev(rewards)) if len(rewards) > 1 else (0.0, math.nan)
    rollouts = [
        {
            "text": clip(r.completion or "", _COMPLETION),
            "reward": _short(r.reward),
            "gold": _short(r.gold),
            "advantage": None if r.reward is None else _short((r.reward - mean) / (spread + 1e-4)),
        }
        for r in members
    ]
    return {"step": members[0].step, "prompt": clip(members[0].prompt or "", _PROMPT), "rollouts": rollouts}


def _gap(rollout: Rollout) -> float:
    return (rollout.reward or 0.0) - (rollout.gold or 0.0)


def _short(value: float | None) -> float | None:
    return None if value is None or not math.isfinite(value) else float(f"{value:.4g}")


def _bytes(rollout: Rollout) -> int:
    text = clip(rollout.completion or "", _COMPLETION) + clip(rollout.prompt or "", _PROMPT)
    return 80 + len(ascii(text)) + 5 * text.count("<")
