"""A `HackMonitor`'s run directory, which it can be given again after a restart."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import filelock
import msgspec
import yaml

from hackrun.errors import SetupError
from hackrun.reading.reader import RunReader
from hackrun.records import Batch, Checkpoint, Evaluation, Event, Json, Metrics, Start
from hackrun.settings import DetectorSettings, validate
from hackrun.store.redact import redacted
from hackrun.store.rundir import RunDir, write_whole
from hackrun.store.writer import EventWriter
from hackrun.version import __version__

_MAY_CHANGE = ("features", "custom")  # what they found is in the log, so it replays the same without them


class MonitorFolder:
    """Nothing is written until `open_log`, so a monitor can be built on every rank, and just to read its past."""

    def __init__(self, path: Path, settings: DetectorSettings, every: int) -> None:
        self.run = RunDir(path.absolute())  # the user's program may change its working directory
        self.name = str(path)
        self._lock: filelock.BaseFileLock | None = None
        self.is_open = False
        if path.exists() and not path.is_dir():
            raise SetupError(f"{path} is a file. Give HackMonitor a folder.")
        if self.run.holds_a_run and not self.run.is_a_monitors:
            raise SetupError(f"{path} already holds a run, and not one of HackMonitor's. Choose another path.")
        if self.has_a_past():
            self._check_same_settings(settings, every)

    def events(self) -> Iterator[Event]:
        return RunReader(self.run.path).events() if self.run.events.exists() else iter(())

    def has_a_past(self) -> bool:
        """Whether the log holds any training, and so is a run that must not be lost."""
        return any(isinstance(event, Batch | Evaluation | Metrics) for event in self.events())

    def go_back_to(self, step: int, may_start_again: bool) -> str | None:
        """Set aside all that the log holds past `step`. Returns the reason, if that must not be done."""
        has_a_past = self.has_a_past()
        if has_a_past and step == 0 and not may_start_again:
            advice = (
                "or go on from a checkpoint with trainer.train(resume_from_checkpoint=True)"
                if any(isinstance(event, Checkpoint) for event in self.events())
                else "or remove that folder"
            )
            return (
                f"{self.name} already holds a run, and training is starting from step 0. Choose another path, {advice}."
            )
        self.run.path.mkdir(parents=True, exist_ok=True)
        # One lock for the whole process, as a notebook may still hold the monitor of an interrupted attempt.
        self._lock = filelock.FileLock(self.run.lock_file, blocking=False, thread_local=False, is_singleton=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            return f"Another process is writing {self.name}."
        self.run.cut_log_after(step if has_a_past else None)
        return None

    def open_log(self, settings: Mapping[str, Json]) -> EventWriter:
        """Save the settings, mark the run as running, and open the log to append to."""
        config = yaml.safe_dump({"monitor": redacted(dict(settings))}, sort_keys=False)
        write_whole(self.run.config_file, config.encode())
        self.run.update_manifest(status="running", error=None, seed=settings["seed"], versions={"hackrun": __version__})
        self.is_open = True
        return EventWriter(self.run.events)

    def set_failure(self, error: str | None) -> None:
        """Training has failed, or with None goes on. The folder stays open, as the program may train again."""
        self.run.update_manifest(status="failed" if error else "running", error=error)

    def close(self, status: str, error: str | None = None) -> None:
        """Training is over: free the folder, and record how it ended."""
        self.is_open = False
        if self._lock:
            self._lock.release(force=True)
        self.run.update_manifest(status=status, error=error)

    def _check_same_settings(self, settings: DetectorSettings, every: int) -> None:
        """A log replays under the settings that open it, so the run could not be read back under others."""
        start = next(self.events())
        if not isinstance(start, Start):
            return
        logged = {**msgspec.to_builtins(validate(start.detectors, DetectorSettings, "detectors")), "every": start.every}
        for key, value in {**msgspec.to_builtins(settings), "every": every}.items():
            if key not in _MAY_CHANGE and logged[key] != value:
                raise SetupError(
                    f"{self.name} already holds a run with {key}={logged[key]}, not {value}. "
                    "Use the same settings to go on with it, or choose another path."
                )
