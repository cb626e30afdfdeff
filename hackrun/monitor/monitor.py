"""The Monitor: the one owner of a live run's engine, log and listeners."""

import logging
import threading
from collections.abc import Callable, Iterable
from typing import Protocol

import msgspec

from hackrun import plugins
from hackrun.engine.alarms import AlarmEnded
from hackrun.engine.engine import Engine, Outcome, OwnEvent
from hackrun.engine.verdict import conclude
from hackrun.errors import describe
from hackrun.records import Alarm, Batch, End, Event, Note, Start
from hackrun.results import Result
from hackrun.settings import DetectorSettings, StopSettings
from hackrun.store.redact import redacted
from hackrun.store.writer import EventWriter
from hackrun.text import for_terminal

logger = logging.getLogger("hackrun")

News = Event | Alarm | AlarmEnded


class Listener(Protocol):
    """Hears each event, and then what it led to. Whatever it raises is reported once and goes no further."""

    def notify(self, news: News) -> None: ...


class Monitor:
    """Passes each event to the engine, then to the log, then to the listeners. It can be called from any thread.

    `open_log` is called at `start`, so a run that fails before that leaves no log. A failed write ends the run only
    with `needs_log`; otherwise the log says later that it has a hole.
    """

    def __init__(
        self,
        engine: Engine,
        open_log: Callable[[], EventWriter] | None = None,
        *,
        needs_log: bool = False,
        name: str | None = None,
    ) -> None:
        self.engine = engine
        self.listeners: list[Listener] = []
        self.lock = threading.RLock()
        self.started = False
        self.failure: str | None = None  # why training failed, until it goes on
        self._open_log, self._needs_log, self._name = open_log, needs_log, name
        self._log: EventWriter | None = None
        self._lost_events = 0
        self._last_step = -1
        self._complaints: set[str] = set()

    def catch_up(self, events: Iterable[Event]) -> None:
        """Take in an earlier attempt's log. None of it is written or announced again."""
        for event in events:
            self.engine.feed(event)

    def start(self, step: int = 0, every: int = 0) -> None:
        """`every` is the holdout's interval, and `step` is above 0 where training goes on from a checkpoint."""
        if self.started:
            return
        self.started, self.failure = True, None
        self._log = self._open_log() if self._open_log else None
        settings = msgspec.to_builtins(self.engine.view.settings)
        self.record(Start.now({**settings, "custom": redacted(settings["custom"])}, every, step))

    def record(self, event: Event) -> None:
        """Examine the event, log it, and tell the listeners of it and of what it led to."""
        with self.lock:
            outcomes = self._take(event)
        self._announce(event, outcomes)

    def record_call(self, batch: Batch, step: int | None) -> None:
        """Record one call of a watched function. Without `step`, it follows the last one."""
        with self.lock:
            self._last_step = step = self._last_step + 1 if step is None else step
            for rollout in batch.rollouts:
                rollout.step = step
            outcomes = self._take(batch)
            for rollout in batch.rollouts:  # only the log reads a watched call's columns, so memory is spared them
                rollout.columns = None
        self._announce(batch, outcomes)

    def continue_after(self, step: int) -> None:
        """Number the calls that have no step of their own on from this one."""
        self._last_step = step

    def finish(self) -> None:
        """Training is over: examine the last rollouts, and announce what they show."""
        self.record(End(self.engine.step))

    def result(self) -> Result:
        """The verdict as things stand. Asking does not disturb the run."""
        with self.lock:
            return conclude(self.engine, failure=self.failure)

    def complain(self, topic: str, text: str) -> None:
        """Warn of a fault in monitoring itself, once for each topic."""
        if topic not in self._complaints:
            self._complaints.add(topic)
            logger.warning("%s", for_terminal(redacted(f"{self._name}: {text}" if self._name else text)))

    def fail_check(self, check: str, text: str) -> None:
        """Something went unseen, so the run can no longer be called clean."""
        if check not in self.engine.failed:
            self.record(Note(self.engine.step, redacted(text), failed_check=check))

    def _take(self, event: Event) -> list[Outcome]:
        try:
            outcomes = self.engine.feed(event)
        except Exception as error:  # a fault of ours must neither end training nor be hidden
            note = Note(event.step, f"the engine failed at step {event.step} ({describe(error)})", "engine")
            outcomes = [] if "engine" in self.engine.failed else [note, *self.engine.feed(note)]
        if self._log:
            self._write(self._log, event)
            for outcome in outcomes:
                if isinstance(outcome, OwnEvent):
                    self._write(self._log, outcome)
        return outcomes

    def _write(self, log: EventWriter, event: Event) -> None:
        try:
            if self._lost_events:
                lost = f"{self._lost_events} events are missing from it, because it could not be written"
                log.write(Note(event.step, lost, failed_check="log"))
                self._lost_events = 0
            log.write(event)
        except OSError as error:
            if self._needs_log:
                raise
            self._lost_events += 1
            self.complain("log", f"events are being lost from the log ({error.strerror})")

    def _announce(self, event: Event, outcomes: list[Outcome]) -> None:
        """Outside the lock, so that a slow listener does not hold up other threads."""
        for news in (event, *outcomes):
            for listener in self.listeners:
                try:
                    listener.notify(news)
                except Exception as error:
                    name = getattr(listener, "name", type(listener).__name__)
                    self.complain(name, f"{name} failed ({describe(error)})")


def engine_for(settings: DetectorSettings, stop: StopSettings | None = None) -> Engine:
    """An engine with the detectors and features that `settings` name loaded."""
    custom, features = plugins.load_detectors(settings), plugins.load_features(settings)
    return Engine(settings, stop=stop, custom=custom, features=features)
