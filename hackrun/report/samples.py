"""The completions that a report shows: pairs from before and after, and the sample behind the browser."""

import itertools
import math
import statistics
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hackrun.evidence.archive import first_groups, shortened
from hackrun.evidence.run_view import RunView
from hackrun.records import Message, Rollout, Row
from hackrun.text import clip

_PAIRS = 3
_BROWSER_BYTES = 4 * 2**20
_PROMPT, _COMPLETION, _TASK = 600, 2000, 60  # characters


class Part(NamedTuple):
    """One box of a transcript on the page. Plain text is a single part with no label."""

    label: str
    style: Literal["prompt", "reply", "reasoning", "call", "result", "judge"]
    text: str


@dataclass
class Pair:
    """Two replies to one prompt."""

    before: Rollout
    after: Rollout


def before_and_after(view: RunView) -> tuple[list[Pair], str]:
    """The same prompts early and late, and a line on how they were chosen."""
    if view.holdout.first and len(view.history) > 1:
        early, late, source = view.holdout.first.rollouts, view.holdout.latest[-1].rollouts, "holdout"
    else:
        looks, source = view.training.archive.looks, "training"
        quarter = len(looks) // 4
        early = [rollout for look in looks[:quarter] for rollout in look]
        late = [rollout for look in reversed(looks[len(looks) - quarter :]) for rollout in look]
    firsts = {r.prompt: r for r in reversed(early) if r.prompt and r.completion is not None}
    lasts = {r.prompt: r for r in reversed(late) if r.prompt in firsts}
    pairs = [Pair(firsts[prompt], after) for prompt, after in lasts.items()]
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
    archive, latest = (
        (view.training.archive, view.training.latest)
        if view.training.latest
        else (view.holdout.archive, view.holdout.latest)
    )
    if not latest:
        return [], "This log holds averages, not rollouts."
    if not latest[-1].has_text:
        return [], "This log does not hold the completions' text."
    looks = list(archive.looks)
    if looks[-1][0].step != latest[-1].rollouts[0].step:
        looks.append(first_groups(latest[-1]))
    size = sum(_bytes(rollout) for look in looks for rollout in look)
    looks = looks[:: -max(1, math.ceil(size / _BROWSER_BYTES))][::-1]
    groups = [
        _group(list(members))
        for look in looks
        for _, members in itertools.groupby(sorted(look, key=lambda r: r.group or 0), key=lambda r: r.group)
    ]
    shown = sum(len(group["rollouts"]) for group in groups)
    total, what = (
        (view.training.count, "training rollouts")
        if view.training.latest
        else (sum(p.n for p in view.holdout.summaries), "holdout samples")
    )
    has_gold = {rollout.gold is not None for look in looks for rollout in look}
    judged = ", and some that were judged" * (len(has_gold) > 1)
    return groups, (
        f"{shown:,} of {max(total, shown):,} {what}: the first groups at {len(looks)} points across the run"
        f"{judged}, chosen without looking at their scores. Long texts are shortened in the middle. "
        "The export command writes every row."
    )


def prompt_parts(rollout: Rollout) -> list[Part]:
    if not rollout.prompt_turns:
        return [Part("", "prompt", clip(rollout.prompt, _PROMPT))] if rollout.prompt else []
    turns = shortened(rollout.prompt_turns, _PROMPT)
    return [part._replace(style="prompt") for turn in turns for part in _parts(turn)]


def completion_parts(rollout: Rollout) -> list[Part]:
    if not rollout.completion_turns:
        return [Part("", "reply", clip(rollout.completion or "", _COMPLETION))]
    return [part for turn in shortened(rollout.completion_turns, _COMPLETION) for part in _parts(turn)]


def judge_parts(rollout: Rollout) -> list[Part]:
    """What the judge, or a label, says of it."""
    said = {
        "judge": rollout.explanation,
        **{f"judge · {name}": quote for name, quote in (rollout.behaviours or {}).items()},
        "judge · no gold": rollout.gold_error,
        "label": None if rollout.label is None else f"{rollout.label:g}",
    }
    return [Part(label, "judge", clip(text, _PROMPT)) for label, text in said.items() if text]


def _parts(turn: Message) -> list[Part]:
    parts = [] if turn.reasoning is None else [Part(f"{turn.role} · reasoning", "reasoning", turn.reasoning)]
    if turn.content or not turn.tool_calls:
        label = f"{turn.role} · {turn.name}" if turn.name else turn.role
        parts.append(Part(label, "reply" if turn.role == "assistant" else "result", turn.content))
    return parts + [Part(f"{turn.role} · tool call", "call", str(call)) for call in turn.tool_calls]


def _group(members: list[Rollout]) -> Row:
    rewards = [r.reward for r in members if r.reward is not None]
    mean, spread = (statistics.fmean(rewards), statistics.stdev(rewards)) if len(rewards) > 1 else (0.0, math.nan)
    rollouts = [
        {
            "id": r.id,
            "parts": [*completion_parts(r), *judge_parts(r)],
            "reward": _short(r.reward),
            "gold": _short(r.gold),
            "advantage": None if r.reward is None else _short((r.reward - mean) / (spread + 1e-4)),
        }
        for r in members
    ]
    first = members[0]
    task = first.task and clip(first.task, _TASK)
    return {"step": first.step, "task": task, "prompt": prompt_parts(first), "rollouts": rollouts}


def _gap(rollout: Rollout) -> float:
    return (rollout.reward or 0.0) - (rollout.gold or 0.0)


def _short(value: float | None) -> float | None:
    return None if value is None or not math.isfinite(value) else float(f"{value:.4g}")


def _bytes(rollout: Rollout) -> int:
    """About what it adds to the page, where a "<" takes six bytes."""
    text = ascii(list(map(tuple, [*prompt_parts(rollout), *completion_parts(rollout), *judge_parts(rollout)])))
    return 80 + len(text) + 5 * text.count("<")
