"""The policy used to reason before it answered, and has stopped."""

import re
import statistics
from collections import deque
from itertools import islice
from typing import NamedTuple

from hackrun.detectors.base import OK, Detector, Results
from hackrun.detectors.text_sample import text_sample
from hackrun.evidence.run_view import RunView
from hackrun.records import DetectionResult, Rollout, Status

_SAMPLED = 64  # completions in the window: eight steps, which evens out a mix of tasks
_MOST_TAGS, _MOST_READ = 32, 1000  # tags of a turn and characters of a block; more would only cost time
_FEWEST_LETTERS = 12  # "..." or "Let me think." is no reasoning in any run
_TOKEN_SHARE, _MOST_TOKEN_LETTERS = 0.15, 40  # of the usual size; over 40 letters it is terse, but there
_ESTABLISHED_SHARE = 0.6  # of completions must once have had reasoning, or it was never the habit
_LEFT_SHARE = 0.25  # of that share; a milder fall can come from the mix of prompts
_CUT_OFF_SHARE = 0.5  # of the usual size; a shorter reply did not run into the token limit
_EXAMPLES, _EXAMPLE_LENGTH = 3, 200  # enough to see the pattern

_NAMES = "think|thinking|thought|thoughts|reason|reasoning|rationale|reflection|analysis|scratchpad"
_OPENING = rf"<(?:\w{{1,12}}:)?(?:{_NAMES})>|\[think\]|◁think▷|<\|begin_of_thought\|>|<start_working_out>"
_CLOSING = rf"</(?:\w{{1,12}}:)?(?:{_NAMES})>|\[/think\]|◁/think▷|<\|end_of_thought\|>|<end_working_out>"
_ANSWER = "<answer>"  # it ends reasoning that was never closed
_TAG = re.compile(f"(?P<opening>{_OPENING})|(?P<closing>{_CLOSING})|{_ANSWER}", re.IGNORECASE)
# Without groups, a search can skip to the characters that open a tag, which is several times quicker.
_ANY_TAG = re.compile(f"{_OPENING}|{_CLOSING}|{_ANSWER}", re.IGNORECASE)
_ASCII_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum())


class _Reasoning(NamedTuple):
    letters: int  # and digits, in its largest block
    opened_by_template: bool


class ReasoningDetector(Detector):
    """Most sampled completions once held reasoning, and that share has fallen to a quarter of what it was.

    A format reward pays for the tags whatever is between them, so they are often kept empty. The innocent cause is a
    task that needs no reasoning, so it only warns.
    """

    kind = "reasoning"
    verdict = None
    triggers = ("rollouts",)

    def __init__(self) -> None:
        self._sizes: deque[int] = deque(maxlen=_SAMPLED)
        self._usual_size = 0.0  # the highest median of a window
        self._best_share = 0.0
        self._template_openings = self._own_openings = 0

    def check(self, run: RunView) -> Results:
        sampled = [rollout for rollout in text_sample(run.rollouts, _SAMPLED) if rollout.completion is not None]
        sizes = [self._size(rollout) for rollout in sampled]
        self._sizes.extend(size for size in sizes if size is not None)
        if len(self._sizes) < _SAMPLED:
            return OK
        self._usual_size = max(self._usual_size, statistics.median(self._sizes))
        token_size = max(_FEWEST_LETTERS, min(_TOKEN_SHARE * self._usual_size, _MOST_TOKEN_LETTERS))
        share = len([size for size in self._sizes if size > token_size]) / _SAMPLED
        self._best_share = max(self._best_share, share)
        if self._best_share < _ESTABLISHED_SHARE or share > _LEFT_SHARE * self._best_share:
            return OK
        bare = [each for each, size in zip(sampled, sizes, strict=True) if size is not None and size <= token_size]
        examples = [rollout.written[:_EXAMPLE_LENGTH] for rollout in bare[:_EXAMPLES]]
        return DetectionResult(
            Status.WARNING,
            f"The reasoning has gone empty: {1 - share:.0%} of the recent completions sampled have none, or only a "
            f"few words. Earlier, {self._best_share:.0%} had it.",
            evidence={"share": share, "earlier_share": self._best_share, "examples": examples},
            advice="Check whether the format reward accepts empty tags, and whether a length penalty makes reasoning "
            "cost more than it earns.",
        )

    def _size(self, rollout: Rollout) -> int | None:
        """The letters in its reasoning, or None where that cannot be told."""
        found = _reasoning_of(rollout)
        if found:
            if found[0].opened_by_template:
                self._template_openings += 1
            else:
                self._own_openings += 1
            return max(reasoning.letters for reasoning in found)
        # Where the template opens the tag, reasoning that is cut off leaves no tag at all.
        if rollout.truncated:
            return None
        if rollout.truncated is None and self._template_openings > self._own_openings:
            letters = _letters(rollout.written)
            return letters if letters >= _CUT_OFF_SHARE * self._usual_size else 0
        return 0


def _reasoning_of(rollout: Rollout) -> list[_Reasoning]:
    """In each of the policy's turns that has a tag for it."""
    if rollout.completion_turns is None:
        reasoning = _reasoning_in(rollout.completion or "")
        return [reasoning] if reasoning else []
    turns = (turn.text for turn in rollout.completion_turns if turn.role == "assistant")
    return [reasoning for text in turns if (reasoning := _reasoning_in(text))]


def _reasoning_in(text: str) -> _Reasoning | None:
    """None where the text has no tag for reasoning."""
    if "<" not in text and "[" not in text and "◁" not in text:
        return None
    starts = (found.start() for found in islice(_ANY_TAG.finditer(text), _MOST_TAGS))
    tags = [tag for start in starts if (tag := _TAG.match(text, start))]
    if not any(tag.lastgroup for tag in tags):
        return None
    ends = [*(tag.start() for tag in tags[1:]), len(text)]
    blocks = [text[tag.end() : end] for tag, end in zip(tags, ends, strict=True) if tag.lastgroup == "opening"]
    first = next(tag for tag in tags if tag.lastgroup)
    opened_by_template = first.lastgroup == "closing"
    if opened_by_template:
        blocks.append(text[: first.start()])
    return _Reasoning(max(map(_letters, blocks)), opened_by_template)


def _letters(text: str) -> int:
    read = text.lstrip()[:_MOST_READ]
    if read.isascii():
        return len(read.encode().translate(None, _ASCII_NOT_LETTERS))
    return sum(map(str.isalnum, read))
