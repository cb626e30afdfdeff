"""A bounded sample of a run's rollouts, kept for feature rates and for the report."""

import copy

import numpy as np
from msgspec.structs import replace

from hackrun.evidence.looks import Look
from hackrun.records import MARKS, Message, Rollout, ToolCall
from hackrun.text import clip

_MOST_LOOKS = 128
_ROWS = 64  # of each look, rounded up to whole groups
_JUDGED_ROWS = 32  # further ones, from the groups that have gold where not all do
_CHARACTERS = 4000  # of each prompt and each completion
_SHORTEST_PART = 200  # characters that one part of a long transcript may always keep


class Archive:
    """The first groups of evenly spaced looks. When it fills, every other look is dropped."""

    def __init__(self) -> None:
        self.looks: list[list[Rollout]] = []
        self._stride = 1
        self._offered = 0

    def __deepcopy__(self, memo: object) -> "Archive":
        """Rollouts never change once they are here, so a copy shares them."""
        twin = copy.copy(self)
        twin.looks = list(self.looks)
        return twin

    def offer(self, look: Look) -> None:
        if self._offered % self._stride == 0:
            self.looks.append(first_groups(look))
            if len(self.looks) > _MOST_LOOKS:
                self.looks, self._stride = self.looks[::2], self._stride * 2
        self._offered += 1


def first_groups(look: Look) -> list[Rollout]:
    """Copies of a look's first groups, numbered, without their data columns and with long texts shortened."""
    last = look.groups[:_ROWS].max()
    kept = []
    rows = np.flatnonzero(look.groups <= last)[: 2 * _ROWS]
    if 0 < look.judged < len(look.rollouts):  # a judge's few words are worth showing
        rows = np.union1d(rows, np.flatnonzero(np.isin(look.groups, look.groups[look.is_judged]))[:_JUDGED_ROWS])
    for index in rows.tolist():
        rollout = look.rollouts[index]
        marks = {name: (rollout.columns or {}).get(name) for name in MARKS} if rollout.is_marked else None
        rollout = replace(rollout, group=int(look.groups[index]), columns=marks)
        if rollout.completion_turns or len(rollout.completion or "") > _CHARACTERS:
            rollout.length = len(rollout.written)
            rollout.completion = clip(rollout.completion or "", _CHARACTERS)
            rollout.completion_turns = rollout.completion_turns and shortened(rollout.completion_turns, _CHARACTERS)
        if rollout.prompt_turns or len(rollout.prompt or "") > _CHARACTERS:
            rollout.prompt = clip(rollout.prompt or "", _CHARACTERS)
            rollout.prompt_turns = rollout.prompt_turns and shortened(rollout.prompt_turns, _CHARACTERS)
        kept.append(rollout)
    return kept


def shortened(turns: list[Message], characters: int) -> list[Message]:
    """Every turn and call, with their texts sharing about this many characters."""
    if sum(len(turn.text) for turn in turns) <= characters:
        return turns
    parts = sum(bool(turn.content) + bool(turn.reasoning) + len(turn.tool_calls) for turn in turns)
    limit = max(characters // max(parts, 1), _SHORTEST_PART)
    return [
        replace(
            turn,
            content=clip(turn.content, limit),
            reasoning=turn.reasoning and clip(turn.reasoning, limit),
            tool_calls=[_shortened_call(call, limit) for call in turn.tool_calls],
        )
        for turn in turns
    ]


def _shortened_call(call: ToolCall, limit: int) -> ToolCall:
    arguments = call.arguments_text
    return call if len(arguments) <= limit else replace(call, arguments=clip(arguments, limit))
