"""Gathers a log's rollouts into one batch for each step, with their groups marked."""

import itertools
import math
import operator
from collections.abc import Iterable, Iterator

from hackrun.records import Batch, Event, Rollout
from hackrun.sources.source import Events
from hackrun.sources.tail import ReadAgain
from hackrun.store.log import ReadReport

NO_STEP = -1
_LARGEST_BATCH = 8192  # rollouts; a larger step is cut up, so that memory stays flat
_FEWEST_TO_SCATTER = 3  # rollouts, for one to stand between two of a group
_USUAL_SHARE = 0.5  # of the stretches with one prompt; a length that this many have is the size of a group
_BATCHES_REMEMBERED = 10  # with no group of the known size; after that, the trainer's groups must have grown
_STEP, _PROMPT = operator.attrgetter("step"), operator.attrgetter("prompt")


def gather(blocks: Iterable[list[Rollout]], report: ReadReport, counts_calls: bool = False) -> Events:
    """One batch for each step, from `blocks` that may be cut anywhere.

    With `counts_calls`, a step is the number of a call to the reward, which a new process starts anew.
    """
    batches = _Batches(report, counts_calls)
    return Events(batches.events(blocks), batches.release)


class _Batches:
    """Neighbouring rows with one step are a batch."""

    def __init__(self, report: ReadReport, counts_calls: bool) -> None:
        self._report, self._counts_calls = report, counts_calls
        self._held: list[Rollout] = []
        self._is_released = False
        self._step, self._offset = NO_STEP, 0
        self._size_before = 0
        self._sizes_vary = False
        self._groups = _Groups()

    def events(self, blocks: Iterable[list[Rollout]]) -> Iterator[Event]:
        for block in blocks:
            for step, rollouts in itertools.groupby(self._with_steps(block), _STEP):
                if step != self._step or len(self._held) >= _LARGEST_BATCH:
                    if self._held and not self._is_released:
                        yield self._batch()
                    self._step, self._held, self._is_released = step, list(rollouts), False
                elif self._is_released:
                    raise ReadAgain
                else:
                    self._held += rollouts
                while len(self._held) > _LARGEST_BATCH:  # cut at the same place, however the blocks were
                    self._held, rest = self._held[:_LARGEST_BATCH], self._held[_LARGEST_BATCH:]
                    yield self._batch()
                    self._held = rest
        if self._held and not self._is_released:
            is_cut_off = len(self._held) < self._size_before and all(r.fault != "inf" for r in self._held)
            yield Batch(self._batch().rollouts, partial=is_cut_off)

    def release(self) -> list[Event]:
        """A batch looks whole if every one so far has had its size."""
        if self._is_released or self._sizes_vary or not self._held or len(self._held) != self._size_before:
            return []
        self._is_released = True
        return [self._batch()]

    def _batch(self) -> Batch:
        rollouts = self._held
        if len(rollouts) != self._size_before:
            self._sizes_vary = self._size_before > 0
            self._size_before = len(rollouts)
        if len(rollouts) >= _FEWEST_TO_SCATTER and rollouts[0].group is None:
            self._groups.mark(rollouts)
        return Batch(rollouts)

    def _with_steps(self, block: list[Rollout]) -> list[Rollout]:
        if not self._counts_calls and NO_STEP not in map(_STEP, block):
            return block
        step, before = self._step, self._held[-1] if self._held else None
        for rollout in block:
            if rollout.step == NO_STEP:
                self._report.note("Where rows name no step, each new prompt or group was counted as the next one.")
                rollout.step = step if before and _same_group(rollout, before) else step + 1
            elif self._counts_calls:
                if rollout.step + self._offset < step:  # a new process appended its calls; they replace nothing
                    self._offset = step + 1 - rollout.step
                    self._report.note(
                        "The call counter restarts in this log; later calls are numbered on from earlier ones."
                    )
                rollout.step += self._offset
            step, before = rollout.step, rollout
        return block


class _Groups:
    """The engine takes neighbours with one prompt for a group, so this numbers the groups where that would be wrong.

    A batch can hold two groups with the same prompt, and verl reorders a batch by length.
    """

    def __init__(self) -> None:
        self._size = 0  # of a group, in the latest batch that showed it
        self._batches_since = 0

    def mark(self, rollouts: list[Rollout]) -> None:
        stretches = [(prompt, len(list(same))) for prompt, same in itertools.groupby(map(_PROMPT, rollouts))]
        numbers = {prompt: number for number, prompt in enumerate(dict(stretches))}
        size = self._size_of_a_group([length for _, length in stretches])
        if len(numbers) == len(stretches) and (not size or size * len(stretches) == len(rollouts)):
            return
        for position, rollout in enumerate(rollouts):
            if rollout.group is None and rollout.prompt:
                rollout.group = position // size if size else numbers[rollout.prompt]

    def _size_of_a_group(self, lengths: list[int]) -> int:
        """From the lengths of the stretches with one prompt. 0 unless they are whole groups of one size."""
        common = math.gcd(*lengths)
        self._batches_since = 0 if self._size in lengths else self._batches_since + 1
        if self._size and common % self._size == 0 and self._batches_since <= _BATCHES_REMEMBERED:
            return self._size
        is_usual = common > 1 and lengths.count(common) >= _USUAL_SHARE * len(lengths)
        self._size, self._batches_since = common if is_usual else 0, 0
        return self._size


def _same_group(rollout: Rollout, before: Rollout) -> bool:
    same_prompt = rollout.prompt is not None and rollout.prompt == before.prompt
    return same_prompt or (rollout.group is not None and rollout.group == before.group)
