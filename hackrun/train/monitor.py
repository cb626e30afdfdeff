"""The callback that ties a trainer to the engine. Rank 0 records; every rank samples and shares its decisions."""

from collections.abc import Callable
from typing import Any

from accelerate.utils import broadcast_object_list
from transformers import TrainerCallback

from hackrun.records import Checkpoint, Event
from hackrun.sources.metrics import of_trainer_log
from hackrun.train.capture import Capture
from hackrun.train.job import Job
from hackrun.train.recorder import Recorder
from hackrun.train.trainer import MonitoredTrainer


class MonitorCallback(TrainerCallback):
    def __init__(
        self,
        trainer: MonitoredTrainer,
        job: Job,
        capture: Capture,
        recorder: Recorder | None,
        begin: Callable[[], None],
    ) -> None:
        self._trainer, self._job, self._capture, self._recorder, self._begin = trainer, job, capture, recorder, begin
        self._can_stop = bool(job.config.stop.alarms or job.followers)
        trainer.on_rollouts = lambda *batch: self._feed([capture.batch(*batch)])

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        fresh = self._job.config.holdout.enabled and self._job.resume_step is None
        events = self._capture.evaluation(0) if fresh else []  # before the log exists, so a wiring fault leaves none
        self._begin()
        self._feed(events)
        self._track(args, state, control)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        holdout, step = self._job.config.holdout, state.global_step
        if holdout.enabled and (step % holdout.every == 0 or step >= state.max_steps):
            self._feed(self._capture.evaluation(step))
        self._track(args, state, control)
        self._decide(step, control)

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if "loss" in logs:
            self._feed([of_trainer_log(state.global_step, logs)])
            self._decide(state.global_step, control)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._trainer.accelerator.wait_for_everyone()  # each rank writes its own random state
        if self._recorder:
            self._recorder.feed(Checkpoint(state.global_step))
            self._recorder.rotate(final=control.should_training_stop)

    def _feed(self, events: list[Event]) -> None:
        if self._recorder:
            for event in events:
                self._recorder.feed(event)

    def _decide(self, step: int, control: Any) -> None:
        if self._can_stop:
            save, stop = broadcast_object_list([self._recorder and self._recorder.decision(step)])[0]
            control.should_save |= save
            control.should_training_stop |= stop

    def _track(self, args: Any, state: Any, control: Any) -> None:
        """Straight to the `report_to` callbacks: the trainer's own `log` would flush TRL's running averages."""
        if values := self._recorder and self._recorder.for_trackers(state.global_step):
            for callback in self._trainer.callback_handler.callbacks:
                if type(callback).__module__.startswith("transformers.integrations"):
                    callback.on_log(args, state, control, logs=dict(values), model=self._trainer.model)
