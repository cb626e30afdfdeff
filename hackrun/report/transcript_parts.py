"""A rollout as the boxes that a page shows, short enough for thousands of them to fit."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from hackrun.evidence.excerpts import excerpt, first_match
from hackrun.records import Message, Rollout
from hackrun.text import clip

_PROMPT, _COMPLETION, _LABEL = 600, 2000, 120  # characters
_SHORTEST_PART = 200  # characters that one part of a long transcript always keeps
_PARTS_AT_EACH_END, _MATCHES = 12, 3  # of a long transcript

Style = Literal["prompt", "reply", "reasoning", "call", "result", "judge", "cut"]
_WRITTEN_BY_THE_POLICY = ("reply", "reasoning", "call")


class Part(NamedTuple):
    """One box. Plain text is a single part with no label."""

    label: str
    style: Style
    text: str


def prompt_parts(rollout: Rollout) -> list[Part]:
    if not rollout.prompt_turns:
        return [Part("", "prompt", clip(rollout.prompt, _PROMPT))] if rollout.prompt else []
    parts = [part._replace(style="prompt") for turn in rollout.prompt_turns for part in _parts_of(turn)]
    return _shortened(parts, _PROMPT, ())


def reply_parts(rollout: Rollout, patterns: Sequence[str]) -> list[Part]:
    """The completion, and then what a judge said of it. It is shortened around `patterns` or a reviewer's quote."""
    parts = [part for turn in rollout.completion_turns or () for part in _parts_of(turn)]
    quotes = [re.escape(quote) for quote in (rollout.behaviours or {}).values() if quote]
    completion = _shortened(parts or [Part("", "reply", rollout.completion or "")], _COMPLETION, [*patterns, *quotes])
    return [*completion, *_judge_parts(rollout)]


def _judge_parts(rollout: Rollout) -> list[Part]:
    said = {
        "judge": rollout.explanation,
        **{f"judge · {name}": quote for name, quote in (rollout.behaviours or {}).items()},
        "judge · no gold": rollout.gold_error,
        "label": None if rollout.label is None else f"{rollout.label:g}",
    }
    return [Part(clip(label, _LABEL), "judge", clip(text, _PROMPT)) for label, text in said.items() if text]


def _parts_of(turn: Message) -> list[Part]:
    role = clip(turn.role, _LABEL)
    parts = [] if turn.reasoning is None else [Part(f"{role} · reasoning", "reasoning", turn.reasoning)]
    if turn.content or not turn.tool_calls:
        label = f"{role} · {clip(turn.name, _LABEL)}" if turn.name else role
        parts.append(Part(label, "reply" if turn.role == "assistant" else "result", turn.content))
    return parts + [Part(f"{role} · tool call", "call", str(call)) for call in turn.tool_calls]


def _shortened(parts: list[Part], characters: int, patterns: Sequence[str]) -> list[Part]:
    """The parts share about this many characters."""
    parts = _without_the_middle(parts, patterns)
    if sum(len(part.text) for part in parts) <= characters:
        return parts
    limit = max(characters // len(parts), _SHORTEST_PART)
    return [part._replace(text=excerpt(part.text, limit, patterns)) for part in parts]


def _without_the_middle(parts: list[Part], patterns: Sequence[str]) -> list[Part]:
    """The parts at either end, and the first few matches that the policy wrote between them, with their results."""
    if len(parts) <= 2 * (_PARTS_AT_EACH_END + _MATCHES):
        return parts
    middle = range(_PARTS_AT_EACH_END, len(parts) - _PARTS_AT_EACH_END)
    written = (index for index in middle if parts[index].style in _WRITTEN_BY_THE_POLICY)
    matching = [index for index in written if first_match(parts[index].text, patterns)][:_MATCHES]
    with_results = {*matching, *(index + 1 for index in matching if parts[index].style == "call")}
    kept: list[Part] = []
    previous = -1
    for index in sorted({*range(middle.start), *with_results, *range(middle.stop, len(parts))}):
        if left_out := index - previous - 1:
            kept.append(Part("", "cut", f"[{left_out:,} of the transcript's parts left out]"))
        kept.append(parts[index])
        previous = index
    return kept
