"""The one engine. Training, watching and auditing all feed it the same events, and so get the same alarms."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from hackrun.detectors.base import OK, Detector, Results
from hackrun.detectors.block import Block
from hackrun.detectors.view import RunView
from hackrun.engine.alarms import AlarmBook, plain
from hackrun.engine.roster import roster
from hackrun.errors import describe
from hackrun.records import (
    Alarm,
    Batch,
    Checkpoint,
    DetectionResult,
    Evaluation,
    Event,
    Finding,
    Metrics,
    Note,
    Rollout,
    Start,
    Stop,
    finite,
)
from hackrun.settings import DetectorSettings, StopSettings

_LARGEST_LOOK = 4096


class Engine:
    """`sink` receives every event before it is acted on, so a log of them replays to the same result.

    `custom` and `features` are the user's detectors and feature functions. Their output goes into events too.
    """

    def __init__(
        self,
        settings: DetectorSettings,
        *,
        stop: StopSettings | None = None,
        custom: Mapping[str, Any] | None = None,
        features: Mapping[str, Callable[[str], float]] | None = None,
        sink: Callable[[Event], None] | None = None,
    ) -> None:
        self.view = RunView(settings)
        self.book = AlarmBook(self.view.gold.onset)
        self.detectors = roster(settings)
        self.sink = sink
        self.n_rollouts = 0
        self.notes: list[str] = []
        self.failed: dict[str, str] = {}  # checks that broke
        self.checkpoints: list[int] = []
        self.stopped_at: Alarm | None = None
        self.stop_step: int | None = None
        self.has_holdout = False
        self._stop = stop if stop and stop.alarms else None
        self._custom = dict(custom or {})
        self._features = dict(features or {})
        self._findings: dict[str, list[DetectionResult]] = {}
        self._pending: list[list[Rollout]] = []
        self._waiting = 0
        self._needed = 0
        self._checked_step = 0

    @property
    def alarms(self) -> list[Alarm]:
        return self.book.alarms

    def feed(self, event: Event) -> None:
        if self._features and isinstance(event, Batch | Evaluation):
            self._measure(event.rollouts if isinstance(event, Batch) else event.samples)
        if self.sink:
            self.sink(event)
        if isinstance(event, Batch):
            self._add_batch(event)
        else:
            self._add(event)
        if self._stop and not self.stopped_at:
            self._apply(self._stop, event)

    def _apply(self, policy: StopSettings, event: Event) -> None:
        """Stops happen at evaluations, or at once where there is no holdout."""
        moment = Evaluation if self.has_holdout else (Batch, Metrics, Evaluation)
        if isinstance(event, moment) and event.step > 0 and (alarm := self.book.reason_to_stop(policy)):
            self.feed(Stop(event.step, alarm))

    def _add(self, event: Event) -> None:
        match event:
            case Evaluation(samples=[_, *_]):
                self._look_at_rollouts()
                self.view.add_evaluation(event)
                self._check()
                self.book.count_evaluation()
            case Metrics():
                self.view.add_metrics(event)
                self._check()
            case Start(every=every) if every:
                self.view.gold.every, self.has_holdout = every, True
            case Checkpoint(step=step):
                self.checkpoints = [kept for kept in self.checkpoints if kept != step] + [step] * (not event.removed)
            case Note(failed_check=str(check)):
                self.failed.setdefault(check, event.text)
            case Note() if event.text not in self.notes:
                self.notes.append(event.text)
            case Finding() if event.kind not in self._custom:
                self.book.record(event.step, event.kind, event.results)
            case Stop():
                self.stopped_at, self.stop_step = event.alarm, event.step

    def _add_batch(self, batch: Batch) -> None:
        rollouts = batch.rollouts
        self.n_rollouts += len(rollouts)
        if batch.partial or not rollouts:
            return
        self._pending.append(rollouts)
        self._waiting += len(rollouts)
        if len(rollouts) == 1:
            due = self._waiting >= max(self._needed, 8) or rollouts[0].fault == "inf"
        else:
            due = self._waiting >= self._needed or "inf" in [rollout.fault for rollout in rollouts]
        if due:
            self._look_at_rollouts()

    def _look_at_rollouts(self) -> None:
        """Looks grow with the run, so that they cost little per rollout. Gold earns more frequent ones."""
        if not self._pending:
            return
        block = Block(self._pending)
        self._pending, self._waiting = [], 0
        self.view.add_rollouts(block)
        self._needed = min(self.view.seen // (512 if self.view.gold.training.steps else 24), _LARGEST_LOOK)
        self._check()
        if not self.has_holdout and not self.view.history and block.step // 10 > self._checked_step // 10:
            self.book.count_evaluation()  # without a holdout, ten steps stand for one in the stop policy's patience
        self._checked_step = block.step

    def _check(self) -> None:
        view = self.view
        for detector in self.detectors:
            if view.trigger in detector.triggers and detector.kind not in self.failed:
                try:
                    results = _listed(detector.check(view))
                except Exception as error:  # a fault here must neither end training nor pass for a clean check
                    self.failed[detector.kind] = f"the detector failed at step {view.step} ({describe(error)})"
                else:
                    self.book.record(view.step, detector.kind, results)
        for kind, custom in self._custom.items():
            if view.trigger in getattr(custom, "triggers", Detector.triggers) and kind not in self.failed:
                self._check_custom(kind, custom)

    def _check_custom(self, kind: str, detector: Any) -> None:
        step = self.view.step
        try:
            results = msgspec.convert(plain(_listed(detector.check(self.view))), list[DetectionResult])
        except Exception as error:
            self.feed(Note(step, f"the detector failed at step {step} ({describe(error)})", failed_check=kind))
            return
        if results != self._findings.get(kind):
            self._findings[kind] = results
            self.feed(Finding(step, kind, results))
            self.book.record(step, kind, results)

    def _measure(self, rollouts: list[Rollout]) -> None:
        for name, function in list(self._features.items()):
            try:
                for rollout in rollouts:
                    value = finite(float(function(rollout.completion or "")))
                    rollout.features = {**(rollout.features or {}), name: value or 0.0}
            except Exception as error:
                del self._features[name]
                self.feed(Note(rollouts[0].step, f"the function failed ({describe(error)})", f"feature {name}"))


def _listed(results: Results) -> list[DetectionResult]:
    return [results] if isinstance(results, DetectionResult) else list(results or [OK])
