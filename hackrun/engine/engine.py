"""The one engine. Training, watching and auditing all feed it the same events, and so get the same alarms."""

import copy
from collections.abc import Callable, Mapping

from hackrun.detectors.base import Check, Detector, listed
from hackrun.detectors.divergence import DivergenceDetector
from hackrun.detectors.paid_feature import FeatureDetector
from hackrun.detectors.takeover import TakeoverDetector
from hackrun.engine.alarms import AlarmBook, AlarmEnded
from hackrun.engine.roster import in_usual_order, is_about_training, reads_gold, roster
from hackrun.engine.schedule import LookSchedule
from hackrun.engine.user_code import TextFeature, UserCode, failure
from hackrun.evidence.run_view import RunView
from hackrun.evidence.series import STEPS_IN_A_WINDOW
from hackrun.records import (
    Alarm,
    Batch,
    Checkpoint,
    DetectionResult,
    End,
    Evaluation,
    Event,
    Finding,
    Fork,
    JudgeUsage,
    Metrics,
    Note,
    Rescored,
    Start,
    Stop,
    Usage,
)
from hackrun.settings import DetectorSettings, StopSettings

# Events that the engine makes itself. They belong in the log, right after the event that led to them.
OwnEvent = Finding | Note | Stop
Outcome = Alarm | AlarmEnded | OwnEvent
_READ_THE_SCANS = DivergenceDetector.kind, FeatureDetector.kind, TakeoverDetector.kind


class Engine:
    """Adds each event to the evidence, asks the detectors, and applies the stop policy.

    `custom` and `features` are the user's detectors and feature functions. With `detect` off, nothing is asked.
    """

    def __init__(
        self,
        settings: DetectorSettings,
        *,
        stop: StopSettings | None = None,
        custom: Mapping[str, Check] | None = None,
        features: Mapping[str, TextFeature] | None = None,
        detect: bool = True,
    ) -> None:
        self.view = RunView(settings)
        self.book = AlarmBook(self.view.onset)
        self.detectors: list[Detector] = roster(settings) if detect else []
        self.n_rollouts = 0
        self.step = 0  # of the latest rollouts, evaluation or metrics
        self.judge_usage = JudgeUsage()
        self.notes: list[str] = []
        self.failed: dict[str, str] = {} if detect else {"every": "it was watched with detect=False"}  # by check
        self.checkpoints: list[int] = []
        self.stopped_at: Alarm | None = None
        self.stop_step: int | None = None
        self.has_holdout = False
        self.trained_to = 0  # where events wait for a judge, the step at which a stop would take effect
        self._stop = stop if stop and stop.alarms else None
        self._user_code = UserCode(custom or {}, features or {})
        self._scans = any(isinstance(detector, FeatureDetector) for detector in self.detectors)
        self._weighs = self._scans
        self._schedule = LookSchedule()
        self._looked_at_step = 0
        # Of the event in hand:
        self._outcomes: list[Outcome] = []
        self._user_events: list[Finding | Note] = []
        self._counts_as_evaluation = False

    @property
    def alarms(self) -> list[Alarm]:
        return self.book.alarms(self.view.step)

    def feed(self, event: Event) -> list[Outcome]:
        """Returns what the event led to, in order."""
        outcomes: list[Outcome] = []
        self._outcomes = outcomes
        stop_was_lifted = False
        if type(event) is Batch:  # by far the commonest, so it skips the match
            self._add_batch(event)
        else:
            stop_was_lifted = isinstance(event, Start) and self.stopped_at is not None
            self._add(event)
        if self._user_events:
            self._take_user_events()
        if self._counts_as_evaluation:
            self._counts_as_evaluation = False
            self.book.count_evaluation()
        if self._stop and not self.stopped_at and (stop_was_lifted or self._may_stop_at(event)):
            self._apply(self._stop, event.step)
        return outcomes

    def finish(self) -> list[Outcome]:
        """Examine the rollouts that are still waiting for a look."""
        return self.feed(End(self.step))

    def finished(self) -> "Engine":
        """This engine as it would be after `finish`. It is a copy if need be, so that a live run is not disturbed."""
        if not (self._schedule.waiting or self._owes_a_scan or self.view.waits_for_the_end):
            return self
        view = self.view
        unchanged = (view.metrics, view.history, view.rollouts, view.holdout)
        memo: dict[int, object] = {id(part): part for part in unchanged}
        memo[id(self._user_code)] = UserCode({}, {})  # it may not be copyable, and a replay would not run it
        twin = copy.deepcopy(self, memo)
        twin.finish()
        return twin

    @property
    def _owes_a_scan(self) -> bool:
        return self._scans and self.view.paid.unscanned

    def _add(self, event: Event) -> None:
        match event:
            case Evaluation(samples=[_, *_]):
                self._add_evaluation(event)
            case Metrics():
                self._begin_look(event.step)
                self.step = event.step
                self.view.add_metrics(event)
                if event.gold is not None:
                    self._weigh_the_evidence()
                self._ask_detectors()
            case Start():
                self.stopped_at = self.stop_step = None  # after a restart, the policy of the day decides again
                if event.every:
                    self.view.gold.holdout_every, self.has_holdout = event.every, True
                    self.book.quiet_steps = max(self.book.quiet_steps, event.every)
            case Fork():
                self.step = self.view.step = event.step
                self.view.inherited.begin(event)
            case Rescored():
                self.view.add_rescored(event)
                if event.has_new_reward:
                    self.detectors = [each for each in self.detectors if not is_about_training(each)]
            case Checkpoint():
                self.checkpoints = [step for step in self.checkpoints if step != event.step]
                if not event.removed:
                    self.checkpoints.append(event.step)
            case Note(failed_check=str(check)):
                self.failed.setdefault(check, event.text)
            case Note() if event.text not in self.notes:
                self.notes.append(event.text)
            case Finding() if event.kind not in self._user_code.kinds:  # a detector that is loaded speaks for itself
                self._record_finding(event)
            case Usage():
                self.judge_usage += event.cost
            case Stop():
                self.stopped_at, self.stop_step = event.alarm, event.step
            case End():
                self._end()

    def _add_batch(self, batch: Batch) -> None:
        rollouts = batch.rollouts
        if not rollouts:
            return
        if self._user_code.features:
            self._user_events += self._user_code.measure(rollouts)
        self.n_rollouts += len(rollouts)
        if batch.partial:
            return
        self.step = rollouts[-1].step
        if self._schedule.add(rollouts):
            self._look_at_rollouts()

    def _add_evaluation(self, evaluation: Evaluation) -> None:
        self._user_events += self._user_code.measure(evaluation.samples)
        if self._schedule.waiting:
            self._look_at_rollouts()
        self._begin_look(evaluation.step)
        self.step = evaluation.step
        self.view.add_evaluation(evaluation)
        self._scan(self.view.paid.after_evaluation)
        self._ask_detectors()
        self._counts_as_evaluation = True

    def _look_at_rollouts(self, last: bool = False) -> None:
        view, look = self.view, self._schedule.take()
        self._begin_look(look.step)
        view.add_rollouts(look)
        self._schedule.plan_next(view.training.count, with_gold=bool(view.gold.training.tasks))
        self._scan(lambda: view.paid.after_rollouts(last))
        self._ask_detectors()
        if not (self.has_holdout or view.history):  # then ten steps stand for an evaluation in the policy's patience
            self._counts_as_evaluation = look.step // STEPS_IN_A_WINDOW > self._looked_at_step // STEPS_IN_A_WINDOW
        self._looked_at_step = look.step

    def _end(self) -> None:
        if self._schedule.waiting:
            self._look_at_rollouts(last=True)
        elif self._owes_a_scan:
            self._scan(lambda: self.view.paid.after_rollouts(last=True))
            self._ask([detector for detector in self.detectors if detector.kind in _READ_THE_SCANS])
        if self.view.waits_for_the_end:
            self.view.add_end()
            self._weigh_the_evidence()
            self._ask(list(filter(reads_gold, self.detectors)))

    def _begin_look(self, step: int) -> None:
        """Alarms end only once a step is over, when every detector has had its say on it."""
        if step > self.view.step:
            self._outcomes += self.book.end_quiet(self.view.step)

    def _scan(self, scan: Callable[[], None]) -> None:
        try:
            if self._scans:
                scan()
        except Exception as error:
            self._scans = False
            self.failed[FeatureDetector.kind] = failure(self.view.step, error)
        self._weigh_the_evidence()

    def _weigh_the_evidence(self) -> None:
        try:
            if self._weighs:
                self.view.hacks.update(self.view.fullest.archive)
        except Exception as error:
            self._weighs = False
            self.failed[DivergenceDetector.kind] = failure(self.view.step, error)

    def _ask_detectors(self) -> None:
        self._ask([detector for detector in self.detectors if self.view.trigger in detector.triggers])
        self._user_events += self._user_code.check(self.view)

    def _ask(self, detectors: list[Detector]) -> None:
        step = self.view.step
        answers: dict[Detector, list[DetectionResult] | Exception] = {}
        for detector in detectors:
            if detector.kind not in self.failed:
                try:
                    answers[detector] = listed(detector.check(self.view))
                except Exception as error:  # a fault here must neither end training nor pass for a clean check
                    answers[detector] = error
        for detector in in_usual_order(answers):
            answer = answers[detector]
            if isinstance(answer, Exception):
                self.failed[detector.kind] = failure(step, answer)
            else:
                self._outcomes += self.book.record(step, detector.kind, detector.verdict, answer)

    def _take_user_events(self) -> None:
        """They take effect after the event that led to them, which is where a replay finds them."""
        events, self._user_events = self._user_events, []
        for event in events:
            self._outcomes.append(event)
            if isinstance(event, Finding):
                self._record_finding(event)
            else:
                self._add(event)

    def _record_finding(self, finding: Finding) -> None:
        self._outcomes += self.book.record(finding.step, finding.kind, "suspect", finding.results)

    def _may_stop_at(self, event: Event) -> bool:
        """Stops happen at evaluations, or at once where there is no holdout."""
        moments = Evaluation if self.has_holdout else (Batch, Metrics, Evaluation)
        return isinstance(event, moments) and event.step > 0

    def _apply(self, policy: StopSettings, step: int) -> None:
        if alarm := self.book.reason_to_stop(policy):
            stop = Stop(max(step, self.trained_to), alarm)
            self._outcomes.append(stop)
            self._add(stop)
