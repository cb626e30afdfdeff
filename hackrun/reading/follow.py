"""Feeds an engine from a log that is still being written, and starts a new one when the log calls for it."""

import contextlib
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from hackrun.errors import InputError
from hackrun.reading.appended_runs import chosen_run, is_a_run_number
from hackrun.reading.order import Orderer, Plan, Survey
from hackrun.reading.own_log import follow_lines
from hackrun.reading.replay import Overrides, Replay
from hackrun.records import Event, Start
from hackrun.sources import event_log, formats
from hackrun.sources.log_files import HEAD_ROWS
from hackrun.sources.source import FEWEST_STEPS, Events, ReadOptions, Unsettled
from hackrun.sources.tail import ReadAgain, Stamp, Tail, stamp
from hackrun.store import files
from hackrun.store.ids import Numbering
from hackrun.store.log import ReadReport
from hackrun.store.rundir import RunDir

_POLL_SECONDS = 0.5
WAITING = "Waiting:"  # opens the note on why nothing can be read yet
_REST_PER_SECOND_SPENT = 3  # on drawing, or on reading again, which then take a quarter of a core at most
_LONGEST_REST = 10.0  # seconds
_HEAD_STEPS = 12  # of a log of averages, whose later columns are seen as they come

Show = Callable[[Replay], None]
Wait = Callable[[float], bool]  # sleeps for about this many seconds, and says whether to go on


class Follower:
    """A pass reads the log from its start, and then only what is new, until what it has read no longer stands."""

    def __init__(self, path: Path, options: ReadOptions, show: Show, wait: Wait, overrides: Overrides | None) -> None:
        self._path, self._options, self._overrides = path, options, overrides
        self._show, self._wait = show, wait
        self._tail = Tail(self._pause)
        self._plan = Plan()  # what the last pass learnt of the order
        self._is_under_way = False  # some events have been shown
        self._runs_at_last_search = 1
        self._remarks: list[str] = []
        self._begin_pass()

    def run(self) -> Replay:
        """Until the log's run ends, or `wait` says to stop. Returns the last state."""
        with contextlib.closing(self._tail):
            while True:
                self._begin_pass()
                with contextlib.suppress(ReadAgain):
                    self._read()
                    if self._unreadable:  # and now it will stay so
                        raise self._unreadable
                    self._replay.engine.finish()
                    self._show_replay()
                    return self._replay

    def _begin_pass(self) -> None:
        self._report = ReadReport(notes=list(self._remarks))
        self._replay = self._new_replay(None)
        self._events = Events(iter(()))
        self._survey: Survey | None = None  # hackrun's own log needs none
        self._orderer = Orderer(self._plan, self._report)
        self._numbering = Numbering()
        self._unreadable: InputError | None = None
        self._shown_events = -1
        self._busy_since: float | None = time.monotonic()

    def _read(self) -> None:
        self._stamp = self._stamp_now()
        self._tail.refresh()
        self._tail.begin_pass()
        if file := self._own_log():
            lines = follow_lines(file, self._show_and_wait)
            self._feed(event_log.from_lines(lines, self._options, self._report))
            return
        if self._open():
            self._survey = None if self._report.ordered else Survey(self._report.restarts)
            for event in self._events.stream:
                self._take(event)
        self._check_order()
        self._feed(self._orderer.finish())
        while self._tail.wait():  # a document, or a log that cannot be read yet: `_pause` sees it change
            pass

    def _open(self) -> bool:
        """False while there is nothing to read."""
        if not self._path.exists() and self._path.parent.is_dir():
            self._unreadable = InputError(f"There is no file or folder {self._path}.")
            self._report.note(f"{WAITING} there is no {self._path} yet.")
            return False
        try:
            self._events = formats.read(self._path, self._options, self._report, self._tail)
        except Unsettled as error:
            if error.likeliest and self._is_under_way:
                self._options = error.likeliest
                self._remarks.append(f"{error.problem} Following goes on with: {error.likeliest}")
                raise ReadAgain from None
            if not error.may_pass:
                raise
            self._unreadable = error
            self._report.note(f"{WAITING} {' '.join(str(error).split())}")
            return False
        return True

    def _take(self, event: Event) -> None:
        if self._survey is None:
            self._feed([event])
            return
        self._survey.add(event)
        due = self._orderer.push(event)
        if not self._orderer.is_spoilt:  # if it is, the pass goes on only to learn the order
            self._feed(due)

    def _feed(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Start) and not self._numbering.events:
                self._replay = self._new_replay(event)
            self._numbering.add(event)
            self._replay.engine.feed(event)

    def _check_order(self) -> None:
        """Raises ReadAgain if the rows since the last pass call for another order."""
        if self._survey is None:
            return
        plan = self._survey.plan(self._run_to_follow(self._survey), is_growing=True)
        is_sortable = plan.lateness > self._plan.lateness or plan.last_late > self._plan.last_late
        if plan != self._plan or (self._orderer.is_spoilt and is_sortable):
            self._plan = plan
            raise ReadAgain

    def _run_to_follow(self, survey: Survey) -> int:
        """Its index. The run that --run asks for may be still to come, and a lone run's name is not known."""
        asked, runs = self._options.run, survey.runs
        if asked and self._report.run is None and not is_a_run_number(asked, survey):
            if len(runs) == 1 or (self._is_under_way and runs[-1].steps < FEWEST_STEPS):
                if runs[0].steps:
                    self._report.note(
                        f"--run {asked} has no effect yet: no such run can be told from others in {self._path}. "
                        "Until then, its first run is followed."
                    )
                return 0
            if len(runs) > self._runs_at_last_search:  # the source looks for runs' names only when a pass begins
                self._runs_at_last_search = len(runs)
                raise ReadAgain
        return chosen_run(survey, self._path, self._options, self._report, is_growing=True)

    def _pause(self) -> bool:
        """Called at the end of what has been written. Shows the state, waits, and says whether to go on."""
        for event in self._events.release():
            self._take(event)
        self._check_order()
        goes_on = self._show_and_wait()
        if not self._tail.refresh():
            raise self._again(goes_on)
        # A log's first rows decide its format and columns, so it is read afresh until they are all there.
        engine = self._replay.engine
        has_its_head = engine.n_rollouts >= HEAD_ROWS or len(engine.view.metrics) >= _HEAD_STEPS
        is_settled = self._tail.is_growing and has_its_head
        if not is_settled and self._stamp_now() != self._stamp:
            raise self._again(goes_on)
        return goes_on

    def _again(self, goes_on: bool) -> ReadAgain:
        self._tail.has_stopped = not goes_on
        return ReadAgain()

    def _show_and_wait(self) -> bool:
        began = self._busy_since or time.monotonic()
        has_ended = self._has_ended()
        if self._numbering.events != self._shown_events:
            self._shown_events = self._numbering.events
            if self._numbering.events:
                self._is_under_way = True
            self._show_replay()
        self._busy_since = None
        rest = min(_REST_PER_SECOND_SPENT * (time.monotonic() - began), _LONGEST_REST)
        return not has_ended and self._wait(max(_POLL_SECONDS, rest))

    def _show_replay(self) -> None:
        if self._tail.has_rotated:
            self._report.note(
                f"{self._path} began afresh while it was followed. Its earlier rows were kept, "
                "and an audit of the file as it is now will not have them."
            )
        self._show(self._replay)

    def _new_replay(self, first: Event | None) -> Replay:
        return Replay.begin(self._path, self._options, self._report, first, self._overrides)

    def _own_log(self) -> Path | None:
        """The log's file, if hackrun may still be appending to it."""
        found, asked = self._files(), self._options.format
        if not found or (asked and formats.source_named(asked) is not event_log):
            return None
        return found[0] if event_log.is_as_written(found[0]) and not files.is_gzip(found[0]) else None

    def _files(self) -> list[Path]:
        try:
            return formats.locate(self._path, self._options, ReadReport()).files
        except InputError:
            return []

    def _stamp_now(self) -> list[Stamp | None]:
        return list(map(stamp, self._files()))

    def _has_ended(self) -> bool:
        run = RunDir(self._path)
        return run.config_file.is_file() and run.manifest().get("status", "running") != "running"
