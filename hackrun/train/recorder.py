"""Rank 0's part of monitoring: the engine, its log and the terminal."""

import copy
import shutil
from pathlib import Path
from typing import Any

import msgspec

from hackrun.reading.reader import RunReader, engine_for
from hackrun.records import Batch, Checkpoint, Evaluation, Event, Note, Start, Status
from hackrun.report.progress import TrainingDisplay
from hackrun.store.log import EventWriter
from hackrun.store.rundir import RunDir
from hackrun.train.first_look import obstacles
from hackrun.train.job import Job
from hackrun.train.rotation import expendable


class Recorder:
    def __init__(self, job: Job, display: TrainingDisplay) -> None:
        self.run = RunDir(Path(job.folder))
        self.engine = engine_for(job.config.detectors, job.config.stop)
        self._followers = [engine_for(each.detectors, each.stop) for each in job.followers if each.stop.alarms]
        self._all_follow = 0 < len(self._followers) == len(job.followers)
        self._job, self._display = job, display
        self._told_alarms = 0
        if job.resume_step is not None:  # the monitor's state is whatever its log replays to
            for event in RunReader(self.run.events).events():
                self._feed_engines(event)
            self._told_alarms = len(self.engine.alarms)

    def begin(self, notes: list[str]) -> None:
        config, step = self._job.config, self._job.resume_step
        self.engine.sink = EventWriter(self.run.events).write
        if step is None:
            every = config.holdout.every if config.holdout.enabled else 0
            self.feed(Start.now(msgspec.to_builtins(config.detectors), every))
        for text in notes if step is None else [f"The run was resumed from checkpoint-{step}."]:
            self.feed(Note(step or 0, text))

    def feed(self, event: Event) -> None:
        first = not (self.engine.n_rollouts or self.engine.view.history)
        self._feed_engines(event)
        self._display.show(event, self.engine)
        if first and isinstance(event, Batch | Evaluation):
            for text in obstacles(event.rollouts if isinstance(event, Batch) else event.samples):
                self.feed(Note(event.step, text))

    def decision(self, step: int) -> tuple[bool, bool]:
        """Whether to save a checkpoint, and whether to stop."""
        save = any(engine.stop_step == step for engine in (self.engine, *self._followers))
        followed = self._all_follow and all(engine.stopped_at for engine in self._followers)
        return save, bool(self.engine.stopped_at) or followed

    def for_trackers(self, step: int) -> dict[str, Any]:
        """What is new since the last call."""
        history, values = self.engine.view.history, {}
        if history and history[-1].step == step:
            entry = msgspec.structs.asdict(history[-1])
            values = {
                f"hackrun/{key}": entry[key] for key in ("proxy", "gold", "length", "kl") if entry[key] is not None
            }
        for alarm in self.engine.alarms[self._told_alarms :]:
            values[f"hackrun/alarm/{alarm.kind}"] = 2 if alarm.status is Status.ALERT else 1
        self._told_alarms = len(self.engine.alarms)
        return values

    def rotate(self, final: bool) -> None:
        limit = self._job.config.trainer.get("save_total_limit")
        for old in expendable(self.engine, int(limit), final) if limit else ():
            self.feed(Checkpoint(old, removed=True))
            shutil.rmtree(self.run.checkpoint(old), ignore_errors=True)

    def _feed_engines(self, event: Event) -> None:
        self.engine.feed(event)
        for engine in self._followers:
            if not engine.stopped_at:
                engine.feed(copy.deepcopy(event) if engine.view.settings.features else event)
