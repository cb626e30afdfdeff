"""Puts a foreign log's steps in order. They go back after a restart, or when several workers share a file."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from hackrun.records import Batch, Event
from hackrun.store.log import ReadReport

_SORTABLE_ROWS = 500_000
# More turns than this many, and than one in this many events, are not restarts.
_FEW_RESTARTS = 3
_EVENTS_A_RESTART = 20
_RESTARTS_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Turn:
    """A place where the step goes back."""

    position: int  # among the log's events
    step: int


@dataclass
class Survey:
    """What one pass over a log shows about its order."""

    turns: list[Turn] = field(default_factory=list)
    rows: int = 0
    is_shuffled: bool = False  # the turns come from rows written late, and not from restarts


def survey(events: Iterable[Event]) -> Survey:
    """Find where the steps go back, and why."""
    found = Survey()
    step, position = -1, 0
    to_regain: int | None = None  # the step that the log had got to, if it has just gone back
    all_late = True  # a row written late, such as a slow evaluation, is followed by that step again
    for position, event in enumerate(events):
        if to_regain is not None and event.step < to_regain:
            all_late = False
        to_regain = None
        if event.step < step:
            found.turns.append(Turn(position, event.step))
            all_late = all_late and step > event.step + 1
            to_regain = step
        step = event.step
        found.rows += _rows(event)
    found.is_shuffled = all_late or len(found.turns) > max(_FEW_RESTARTS, position // _EVENTS_A_RESTART)
    return found


def in_order(events: Iterator[Event], surveyed: Survey, report: ReadReport) -> Iterator[Event]:
    """The events with each step once: after a restart, the later attempt replaces the earlier one."""
    if not surveyed.turns:
        return events
    if not surveyed.is_shuffled:
        return _latest_attempts(events, surveyed.turns, report)
    if surveyed.rows > _SORTABLE_ROWS:
        report.note("Steps are out of order, as when several workers share a file. Rows were read in file order.")
        return events
    report.note("Steps were out of order, as when several workers share a file, and have been sorted.")
    return _sorted(events)


def _latest_attempts(events: Iterator[Event], restarts: list[Turn], report: ReadReport) -> Iterator[Event]:
    dropped = 0
    for position, event in enumerate(events):
        if any(position < restart.position and event.step >= restart.step for restart in restarts):
            dropped += _rows(event)
        else:
            yield event
    steps = ", ".join(str(restart.step) for restart in restarts[:_RESTARTS_SHOWN])
    report.note(f"Steps repeat after a restart at step {steps}; the later rows replace {dropped} earlier ones.")


def _sorted(events: Iterator[Event]) -> Iterator[Event]:
    for _, same in itertools.groupby(sorted(events, key=lambda event: event.step), key=lambda event: event.step):
        together = list(same)
        if rollouts := [rollout for event in together if isinstance(event, Batch) for rollout in event.rollouts]:
            yield Batch(rollouts)
        yield from (event for event in together if not isinstance(event, Batch))


def _rows(event: Event) -> int:
    return len(event.rollouts) if isinstance(event, Batch) else 1
