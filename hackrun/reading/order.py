"""Puts a foreign log's steps in order. They go back after a restart, in a further run, and when a row comes late."""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from hackrun.records import Batch, Event, Metrics
from hackrun.store.log import ReadReport

_SORTABLE_ROWS = 500_000  # that are held in memory for a late row to be sorted into
# Steps that go back more often than both of these allow are jumbled rows, and not restarts.
_FEW_RESTARTS = 3
_STEPS_PER_RESTART = 20
_RESTARTS_SHOWN = 5
_FEWEST_IN_A_RUN = 5  # steps; a turn to the first step after fewer may come from a slow worker
_FEW_LATE = 3  # rows; past this many, a follower expects more and waits for them
_LONGEST_WAIT = 50  # steps, for which a follower would do that


class Turn(NamedTuple):
    """A place where the step goes back."""

    position: int  # among the log's events
    step: int


@dataclass(frozen=True)
class Plan:
    """How one run's events are put in order."""

    start: int = 0  # its positions among the log's events
    stop: float = math.inf
    restarts: tuple[Turn, ...] = ()
    lateness: int = field(default=0, compare=False)  # the most steps by which a row is behind
    last_late: float = field(default=-1, compare=False)  # the position after which none is


@dataclass
class _Lateness:
    """How many events come after one with a higher step, and how far behind they are."""

    highest: int = -1  # step so far
    most: int = 0  # steps by which an event was behind
    count: int = 0
    last: int = -1  # the position of the last late event

    def add(self, position: int, step: int) -> None:
        if step < self.highest:
            self.most, self.count, self.last = max(self.most, self.highest - step), self.count + 1, position
        self.highest = max(self.highest, step)


class RunOrder:
    """What a log's events show about the order of one run among them."""

    def __init__(self, start: int) -> None:
        self.start, self.stop = start, math.inf
        self.first_step: int | None = None
        self.last_step = -1
        self.steps = 0  # that have a reward
        self._turns: list[Turn] = []
        self._to_regain: int | None = None  # the step that the log had got to, if it has just gone back
        self._all_late = True  # a row written late, such as a slow worker's, is followed by that step again
        self._if_shuffled, self._if_restarted = _Lateness(), _Lateness()

    def add_reward(self, turn: Turn, position: int) -> None:
        """`turn.position` is before `position` where an evaluation that goes with this step came first."""
        step = turn.step
        if self._to_regain is not None and step < self._to_regain:
            self._all_late = False
        self._to_regain = None
        if step < self.last_step:
            self._turns.append(turn)
            self._all_late = self._all_late and self.last_step > step + 1 and turn.position == position
            self._to_regain = self.last_step
            self._if_restarted.highest = step
        if self.first_step is None:
            self.first_step = step
        if step != self.last_step:
            self.steps += 1
        self.last_step = step
        self.add(position, step)

    def add(self, position: int, step: int) -> None:
        self._if_shuffled.add(position, step)
        self._if_restarted.add(position, step)

    def is_over_at(self, step: int) -> bool:
        """Whether a reward at this step begins another run."""
        is_at_the_start = self.first_step is not None and step <= self.first_step
        return is_at_the_start and step < self.last_step and self.steps >= _FEWEST_IN_A_RUN and not self._is_jumbled

    def plan(self, may_restart: bool, is_growing: bool) -> Plan:
        """Its turns are either all restarts, or all rows that came late."""
        is_shuffled = not may_restart or (bool(self._turns) and self._all_late) or self._is_jumbled
        late = self._if_shuffled if is_shuffled else self._if_restarted
        is_a_habit = is_growing and late.count > _FEW_LATE and late.most <= _LONGEST_WAIT
        restarts = () if is_shuffled else tuple(self._turns)
        return Plan(self.start, self.stop, restarts, late.most, math.inf if is_a_habit else late.last)

    @property
    def _is_jumbled(self) -> bool:
        return len(self._turns) > max(_FEW_RESTARTS, self.steps // _STEPS_PER_RESTART)


class Survey:
    """Finds the runs in a log, and where each one's steps go back. Only a reward can do that: gold is often late."""

    def __init__(self, may_restart: bool = True) -> None:
        self.runs = [RunOrder(0)]
        self._may_restart = may_restart
        self._position = 0
        self._gone_back: list[Turn] = []  # events without a reward that are behind, since the last one with

    @classmethod
    def of(cls, events: Iterable[Event], report: ReadReport) -> "Survey":
        survey = cls(report.restarts)
        for event in events:
            survey.add(event)
        return survey

    def add(self, event: Event) -> None:
        position, step, run = self._position, event.step, self.runs[-1]
        self._position += 1
        if isinstance(event, Metrics) and event.reward is None:
            if step < run.last_step:
                self._gone_back.append(Turn(position, step))
            else:
                self._count_as_late()
                run.add(position, step)
            return
        # A trainer that restarts evaluates first, at the step before its first reward.
        opening = self._gone_back[-1] if self._gone_back and step < run.last_step else None
        turn = Turn(position, step)
        if opening and opening.step <= step:
            turn = Turn(self._gone_back.pop().position, step)
        self._count_as_late()
        if self._may_restart and run.is_over_at(step):
            run.stop = turn.position
            self.runs.append(run := RunOrder(turn.position))
        run.add_reward(turn, position)

    def plan(self, run: int, is_growing: bool = False) -> Plan:
        """How to order the run with this index."""
        chosen = self.runs[run]
        plan = chosen.plan(self._may_restart, is_growing)
        if chosen is not self.runs[-1] or not self._gone_back:
            return plan
        lateness = max(plan.lateness, chosen.last_step - min(turn.step for turn in self._gone_back))
        return Plan(plan.start, plan.stop, plan.restarts, lateness, max(plan.last_late, self._gone_back[-1].position))

    def _count_as_late(self) -> None:
        for late in self._gone_back:
            self.runs[-1].add(*late)
        self._gone_back.clear()


class Orderer:
    """Carries out a plan, an event at a time. After a restart the later rows count, and late rows are sorted in."""

    def __init__(self, plan: Plan, report: ReadReport) -> None:
        self.plan = plan
        self.is_spoilt = False  # an event came too late for the plan
        self._report = report
        self._position = -1
        self._dropped = 0
        self._held: list[tuple[int, int, Event]] = []
        self._held_rows = 0
        self._highest = self._given = -1  # the highest step held, and the last one given out

    def all_of(self, events: Iterable[Event]) -> Iterator[Event]:
        """The events of a whole log, in order."""
        for event in events:
            yield from self.push(event)
        yield from self.finish()

    def push(self, event: Event) -> list[Event]:
        """The events that are now known to come next."""
        plan, step = self.plan, event.step
        self._position = position = self._position + 1
        if not plan.start <= position < plan.stop:
            return []
        if plan.restarts and self._is_replaced(event):
            return []
        if step < self._given:
            self.is_spoilt = True
        if position > plan.last_late and not self._held:
            self._given = step
            return [event]
        if step < self._highest:
            self._report.note("Steps were out of order, as when several workers share a file, and have been sorted.")
        self._highest = max(self._highest, step)
        heapq.heappush(self._held, (step, position, event))
        self._held_rows += _rows(event)
        return self._before(self._highest - plan.lateness if position < plan.last_late else math.inf)

    def finish(self) -> list[Event]:
        """Those that were still held."""
        return self._before(math.inf)

    def _is_replaced(self, event: Event) -> bool:
        restarts = self.plan.restarts
        is_replaced = any(self._position < turn.position and event.step >= turn.step for turn in restarts)
        if is_replaced:
            self._dropped += _rows(event)
        if self._position == restarts[-1].position:
            steps = ", ".join(str(turn.step) for turn in restarts[:_RESTARTS_SHOWN])
            self._report.note(
                f"Steps repeat after a restart at step {steps}; the later rows replace {self._dropped} earlier ones."
            )
        return is_replaced

    def _before(self, step: float) -> list[Event]:
        """Give out the held events below this step, and more if too many rows are held."""
        due = []
        while self._held and (self._held[0][0] < step or self._held_rows > _SORTABLE_ROWS):
            if self._held[0][0] >= step:
                self._report.note(f"Some rows are more than {_SORTABLE_ROWS:,} rows late, and could not be sorted in.")
            self._given, _, event = heapq.heappop(self._held)
            self._held_rows -= _rows(event)
            due.append(event)
        return list(_joined(due))


def _joined(events: list[Event]) -> Iterator[Event]:
    """A step's rollouts are one batch, however many pieces they came in."""
    for _, same in itertools.groupby(events, key=lambda event: event.step):
        together = list(same)
        batches = [event for event in together if isinstance(event, Batch)]
        if len(batches) > 1:
            batches = [Batch([rollout for batch in batches for rollout in batch.rollouts])]
        yield from batches
        yield from (event for event in together if not isinstance(event, Batch))


def _rows(event: Event) -> int:
    return len(event.rollouts) if isinstance(event, Batch) else 1
