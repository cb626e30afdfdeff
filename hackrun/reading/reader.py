"""The one reader of runs and logs."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from hackrun import plugins
from hackrun.engine.engine import Engine
from hackrun.reading import order
from hackrun.reading.follow import LogRewritten, follow_lines
from hackrun.reading.replay import Replay
from hackrun.records import Batch, Evaluation, Event, Json, Rollout, Start
from hackrun.settings import DetectorSettings, validate
from hackrun.sources import event_log, formats
from hackrun.sources.log_files import log_files
from hackrun.sources.source import ReadOptions
from hackrun.store import files
from hackrun.store.ids import number_rollouts, number_samples
from hackrun.store.log import ReadReport
from hackrun.store.rundir import RunDir

POLL_SECONDS = 0.5
_REST_PER_SECOND_READ = 3  # following a foreign log then takes a quarter of a core at most
_NO_OPTIONS = ReadOptions()

Overrides = Mapping[str, Json]  # changes to the detector settings that a log was written with
Show = Callable[[Replay], None]
Wait = Callable[[float], bool]  # sleeps for about this many seconds, and says whether to go on
_Stamp = list[tuple[int, int, int]]  # each file's inode, size and time of change


class _OutOfOrder(Exception):
    """A step went back in a log that was being read in file order."""


class RunReader:
    """Reads a run directory, or a log in any format. Every call reads it afresh, and every rollout has an id."""

    def __init__(self, path: Path, options: ReadOptions = _NO_OPTIONS) -> None:
        self.path = path
        self.options = options
        self._survey = order.Survey()
        self._surveyed_at: _Stamp | None = None

    def events(self, report: ReadReport | None = None) -> Iterator[Event]:
        """The events with each step once. `report`, if given, is filled in as they are taken."""
        return self._in_order(self.options, report or ReadReport())

    def rollouts(self) -> Iterator[Rollout]:
        """The training rollouts."""
        return (rollout for event in self.events() if isinstance(event, Batch) for rollout in event.rollouts)

    def evaluations(self) -> Iterator[Evaluation]:
        """The holdout's evaluations, with their samples."""
        return (event for event in self.events() if isinstance(event, Evaluation))

    def replay(self, overrides: Overrides | None = None) -> Replay:
        """Feed the whole log to a new engine."""
        stamp = self._stamp()
        if stamp == self._surveyed_at:
            report = ReadReport()
            return self._fed(self.events(report), report, overrides)
        # Steps rarely go back, so one pass is tried before the two that ordering takes.
        with contextlib.suppress(_OutOfOrder):
            report = ReadReport()
            events = formats.read(self.path, self.options, report)
            replay = self._fed(_numbered(events, require_order=not report.ordered), report, overrides)
            self._survey, self._surveyed_at = order.Survey(), stamp
            return replay
        report = ReadReport()
        return self._fed(self._in_order(self._without_progress(), report), report, overrides)

    def follow(self, show: Show, wait: Wait, overrides: Overrides | None = None) -> Replay:
        """Read the log as it grows, until its run ends or `wait` says to stop. Returns the last state.

        `show` is called whenever the reader has caught up. A log that is cut back or replaced gets a new engine.
        """
        while True:
            if file := self._growing_event_log():
                with contextlib.suppress(LogRewritten):
                    return self._follow_event_log(file, show, wait, overrides)
                continue
            # Any other log is read again from the start whenever it changes.
            stamp, ended, began = self._stamp(), self._has_ended(), time.monotonic()
            replay = self.replay(overrides)
            show(replay)
            seconds = max(POLL_SECONDS, _REST_PER_SECOND_READ * (time.monotonic() - began))
            while not ended and wait(seconds):
                if self._stamp() != stamp or self._has_ended():
                    break
                seconds = POLL_SECONDS
            else:
                return replay

    def _follow_event_log(self, file: Path, show: Show, wait: Wait, overrides: Overrides | None) -> Replay:
        report = ReadReport()
        replay = self._replay_for(None, report, overrides)  # stands in until the first line is whole

        def caught_up() -> bool:
            show(replay)
            return not self._has_ended() and wait(POLL_SECONDS)

        events = _numbered(event_log.from_lines(follow_lines(file, caught_up), self.options, report))
        for position, event in enumerate(events):
            if position == 0:
                replay = self._replay_for(event, report, overrides)
            replay.engine.feed(event)
        show(replay)
        return replay

    def _growing_event_log(self) -> Path | None:
        """The log's file, if hackrun may still be appending to it."""
        file = next(iter(log_files(self.path)), None)
        return file if file and not files.is_gzip(file) and event_log.is_as_written(file) else None

    def _has_ended(self) -> bool:
        return self.path.is_dir() and RunDir(self.path).manifest().get("status", "running") != "running"

    def _in_order(self, options: ReadOptions, report: ReadReport) -> Iterator[Event]:
        stamp = self._stamp()
        events = formats.read(self.path, options, report)
        if report.ordered:
            return _numbered(events)
        if stamp != self._surveyed_at:
            self._survey = order.survey(formats.read(self.path, self._without_progress(), ReadReport()))
            self._surveyed_at = stamp
        return _numbered(order.in_order(events, self._survey, report))

    def _fed(self, events: Iterator[Event], report: ReadReport, overrides: Overrides | None) -> Replay:
        first = next(events, None)
        replay = self._replay_for(first, report, overrides)
        feed = replay.engine.feed
        if first is not None:
            feed(first)
        for event in events:
            feed(event)
        replay.engine.finish()
        return replay

    def _replay_for(self, first: Event | None, report: ReadReport, overrides: Overrides | None) -> Replay:
        """With the log's own settings. Only code that `overrides` names is run, never code that a log names."""
        asked = dict(overrides or {})
        logged = first.detectors if isinstance(first, Start) else {}
        settings = validate({**logged, **asked}, DetectorSettings, "detectors")
        trusted = validate(asked, DetectorSettings, "detectors")
        if isinstance(own_roles := logged.get("roles"), dict):  # naming one component's role keeps the others'
            settings.roles = validate({"roles": own_roles}, DetectorSettings, "detectors").roles | trusted.roles
        engine = Engine(settings, custom=plugins.load_detectors(trusted), features=plugins.load_features(trusted))
        return Replay(self.path, engine, report, self.options)

    def _without_progress(self) -> ReadOptions:
        """For further passes over a file whose progress has been shown once."""
        return dataclasses.replace(self.options, progress=None)

    def _stamp(self) -> _Stamp:
        return [(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, log_files(self.path))]


def _numbered(events: Iterable[Event], require_order: bool = False) -> Iterator[Event]:
    """Gives ids. It also watches the order, since a second loop over a million events is felt."""
    count, step_before = 0, -1
    for event in events:
        if type(event) is Batch:
            rollouts = event.rollouts
            number_rollouts(rollouts, count)
            count += len(rollouts)
            step = rollouts[0].step
        else:
            if isinstance(event, Evaluation):
                number_samples(event.samples)
            step = event.step
        if step < step_before and require_order:
            raise _OutOfOrder
        step_before = step
        yield event
