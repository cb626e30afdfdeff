"""Lets training go on while a slow judge works. Events wait here, and reach the monitor in their own order."""

import queue
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from hackrun.judges.build import give_gold, judgements_of
from hackrun.judges.judging import Judge, Judgement, row_for_judge
from hackrun.monitor.scoring import is_drawn
from hackrun.records import Batch, Evaluation, Event, Note, Rollout, Row, Usage

# Further ones go unjudged, so that a judge that is slower than training delays an alarm by only so much.
_MOST_WAITING: dict[type, int] = {Batch: 10, Evaluation: 2}
_BEHIND = "The judge fell behind training, so some replies went unjudged. Raise gold.concurrency, or judge fewer."


@dataclass
class _Held:
    event: Event
    rollouts: list[Rollout]  # of the event, that are to be judged
    rows: list[Row]  # the same, as the judge takes them
    judgements: list[Judgement] = field(default_factory=list)
    is_ready: threading.Event = field(default_factory=threading.Event)


class BackgroundJudge:
    """For rank 0. `record` takes each event once it, and all before it, are judged."""

    def __init__(self, judge: Judge, share: float, record: Callable[[Event], None]) -> None:
        self._judge, self._share, self._record = judge, share, record
        self._held: deque[_Held] = deque()
        self._to_judge: queue.SimpleQueue[_Held] = queue.SimpleQueue()
        self._has_fallen_behind = False
        # A daemon, because an executor would wait for a hung judge when the process exits.
        threading.Thread(target=self._work, daemon=True, name="hackrun-judge").start()

    def add(self, event: Event, is_last: bool = False) -> None:
        """The evaluation at the last step is judged however far behind the judge is."""
        rollouts = self._due_in(event)
        if rollouts and not is_last and self._waiting(type(event)) >= _MOST_WAITING[type(event)]:
            rollouts = []
            if not self._has_fallen_behind:
                self._has_fallen_behind = True
                self.add(Note(event.step, _BEHIND))
        self._held.append(held := _Held(event, rollouts, list(map(row_for_judge, rollouts))))
        if rollouts:
            self._to_judge.put(held)
        else:
            held.is_ready.set()

    def pass_on_judged(self) -> None:
        """Record the events that are ready, without waiting for any other."""
        while self._held and self._held[0].is_ready.is_set():
            self._pass_on(self._held.popleft())

    def wait(self) -> None:
        """Record every event, however long the judge takes."""
        while self._held:
            self._held[0].is_ready.wait()
            self._pass_on(self._held.popleft())

    def give_up(self) -> None:
        """Training has ended early. What is still waiting is recorded without gold."""
        while self._held:
            self._pass_on(self._held.popleft())

    def _due_in(self, event: Event) -> list[Rollout]:
        if isinstance(event, Batch):
            return [each for each in event.rollouts if is_drawn(each, self._share)]
        return event.samples if isinstance(event, Evaluation) else []

    def _waiting(self, kind: type) -> int:
        return sum(type(held.event) is kind and not held.is_ready.is_set() for held in self._held)

    def _pass_on(self, held: _Held) -> None:
        if held.judgements and (cost := give_gold(held.rollouts, held.judgements)).calls:
            self._record(Usage.of(held.event.step, cost))
        self._record(held.event)

    def _work(self) -> None:
        while True:
            held = self._to_judge.get()
            held.judgements = judgements_of(held.rows, self._judge)
            held.is_ready.set()
