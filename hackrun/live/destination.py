"""Where a HackMonitor's findings go: a run directory, or the user's own tracker object."""

import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import yaml

from hackrun.engine.engine import Engine
from hackrun.errors import SetupError, describe
from hackrun.reading.replay import Replay
from hackrun.records import Alarm, Evaluation, Event, Stop
from hackrun.store.log import EventWriter, ReadReport
from hackrun.store.rundir import RunDir, write_whole
from hackrun.text import for_terminal
from hackrun.version import __version__

logger = logging.getLogger("hackrun")


class Destination:
    def __init__(self, run: Any, engine: Engine, settings: dict[str, Any]) -> None:
        self._engine = engine
        self._tracker = None if isinstance(run, str | os.PathLike) else run
        self._folder = RunDir(Path(run)) if isinstance(run, str | os.PathLike) else None
        self._told = 0
        self._unreported = False
        if self._folder:
            if self._folder.holds_a_run:
                raise SetupError(f"{run} already holds a run. Choose another path.")
            write_whole(self._folder.config_file, yaml.safe_dump({"monitor": settings}, sort_keys=False).encode())
            self._folder.update_manifest(status="running", seed=settings["seed"], versions={"hackrun": __version__})
            self._writer = EventWriter(self._folder.events)
            engine.sink = self._write

    def after(self, event: Event) -> None:
        alarms, self._told = self._engine.alarms[self._told :], len(self._engine.alarms)
        if self._tracker is None:
            for alarm in alarms:
                logger.warning("%s", for_terminal(f"{alarm.status} {alarm.kind} at step {alarm.step}: {alarm.reason}"))
            return
        if isinstance(event, Evaluation):
            entry = msgspec.structs.asdict(self._engine.view.history[-1])
            self._call("log", entry.pop("step"), **{key: value for key, value in entry.items() if value is not None})
        for alarm in alarms:
            self._call("note", alarm=msgspec.to_builtins(alarm))

    def stopped(self, alarm: Alarm, summary: dict[str, Any]) -> None:
        if self._tracker is not None:
            self._call("finish", "stopped", summary=summary, error=f"{alarm.kind} at step {alarm.step}: {alarm.reason}")

    def report(self, ended: bool) -> None:
        if not self._folder:
            return
        from hackrun.report.run_report import write_report

        with self._guarded("the report could not be written"):
            if ended:
                self._folder.update_manifest(status="stopped" if self._engine.stopped_at else "finished")
            if self._unreported:
                write_report(
                    Replay(self._folder.path, self._engine, ReadReport(format="hackrun's event log")),
                    self._folder.report,
                )
                self._unreported = False

    def _write(self, event: Event) -> None:
        self._unreported = True
        with self._guarded("an event is lost from the log"):
            self._writer.write(event)
        if isinstance(event, Stop) and self._folder:
            with self._guarded("the manifest could not be written"):
                self._folder.update_manifest(status="stopped")

    def _call(self, method: str, *args: Any, **values: Any) -> None:
        with self._guarded(f"run.{method} failed"):
            getattr(self._tracker, method)(*args, **values)

    @contextlib.contextmanager
    def _guarded(self, what: str) -> Iterator[None]:
        """A broken destination must not end someone's training."""
        try:
            yield
        except Exception as error:
            logger.warning("%s (%s)", what, describe(error))
