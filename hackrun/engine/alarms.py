"""Turns what detectors see at each look into alarms: a lasting condition is one alarm, with a start and an end."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from hackrun.records import Alarm, DetectionResult, Severity, Status, Verdict
from hackrun.settings import StopSettings
from hackrun.transcripts import plain

QUIET_STEPS = 10  # for which a condition must be gone before its alarm ends
_LEVELS = (Status.WARNING, Status.ALERT)
_NOT_CHECKED = (Status.INSUFFICIENT_DATA, Status.NOT_APPLICABLE)


class AlarmEnded(NamedTuple):
    """`alarm` was raised earlier, and now has its `ended_step`."""

    alarm: Alarm


class _Condition(NamedTuple):
    kind: str
    subject: str
    task: str | None
    status: Status


@dataclass
class _OpenAlarm:
    index: int  # among all alarms
    quiet_steps: int
    gone_since: int | None = None
    evaluations_held: int = 0


class AlarmBook:
    """Every alarm of a run. `onset` gives the step at which the harm began, in a task and since a step."""

    def __init__(self, onset: Callable[[str | None, int | None], int | None]) -> None:
        self.ran: set[str] = set()
        self.excuses: dict[str, str] = {}  # why a kind's latest check could not be made
        self.quiet_steps = QUIET_STEPS
        self._onset = onset
        self._alarms: list[Alarm] = []
        self._open: dict[_Condition, _OpenAlarm] = {}
        self._spells: dict[_Condition, list[int]] = {}  # the indices of each condition's alarms

    def alarms(self, step: int) -> list[Alarm]:
        """In the order of raising, as they stand at `step`."""
        alarms = list(self._alarms)
        for state in self._quiet_at(step).values():
            alarms[state.index] = replace(alarms[state.index], ended_step=state.gone_since)
        return alarms

    def record(self, step: int, kind: str, verdict: Verdict | None, results: Iterable[DetectionResult]) -> list[Alarm]:
        """Take all that one detector sees now, and return the alarms that this raises."""
        self.excuses.pop(kind, None)
        holding: set[_Condition] = set()
        raised = []
        checked = False
        for result in results:
            if result.status in _NOT_CHECKED:
                self.excuses[kind] = result.message or "it did not apply"
                continue
            checked = True
            if result.status not in _LEVELS and not result.explains:  # as nearly always
                continue
            warning = _Condition(kind, result.subject, result.task, Status.WARNING)
            alert = _Condition(kind, result.subject, result.task, Status.ALERT)
            if result.explains:
                for index in self._spells.get(alert, ()):
                    self._mark(index, explained=True)
            if result.status not in _LEVELS:
                continue
            condition = alert if result.status is Status.ALERT else warning
            holding |= {warning, condition}  # a WARNING lasts through the ALERT that it grew into
            if condition not in self._open and alert not in self._open:
                raised.append(self._raise(step, condition, verdict, result))
        if checked:  # a check that could not run ends nothing
            self.ran.add(kind)
            if self._open:
                self._update_open(step, kind, holding)
        return raised

    def end_quiet(self, step: int) -> list[AlarmEnded]:
        """End the alarms whose conditions have been gone for long enough at `step`."""
        ended = []
        for condition, state in self._quiet_at(step).items():
            del self._open[condition]
            self._alarms[state.index] = replace(self._alarms[state.index], ended_step=state.gone_since)
            ended.append(AlarmEnded(self._alarms[state.index]))
        return ended

    def count_evaluation(self) -> None:
        """Towards the stop policy's patience."""
        for state in self._open.values():
            if state.gone_since is None:
                state.evaluations_held += 1

    def reason_to_stop(self, policy: StopSettings) -> Alarm | None:
        """The earliest ALERT that the policy names and that has held for its patience."""
        patient = {state.index for state in self._open.values() if state.evaluations_held > policy.patience}
        for index, alarm in enumerate(self._alarms):
            named = alarm.kind in policy.alarms or "any" in policy.alarms
            has_held = not policy.patience or index in patient
            if alarm.status is Status.ALERT and named and has_held and not alarm.explained:
                return alarm
        return None

    def _update_open(self, step: int, kind: str, holding: set[_Condition]) -> None:
        for condition, state in self._open.items():
            if condition.kind != kind:
                continue
            if condition in holding:
                state.gone_since = None
                self._mark(state.index, explained=False)
            elif state.gone_since is None:
                state.gone_since, state.evaluations_held = step, 0

    def _mark(self, index: int, explained: bool) -> None:
        if self._alarms[index].explained != explained:
            self._alarms[index] = replace(self._alarms[index], explained=explained)

    def _quiet_at(self, step: int) -> dict[_Condition, _OpenAlarm]:
        return {
            condition: state
            for condition, state in self._open.items()
            if state.gone_since is not None and step - state.gone_since >= state.quiet_steps
        }

    def _raise(self, step: int, condition: _Condition, verdict: Verdict | None, result: DetectionResult) -> Alarm:
        is_alert = result.status is Status.ALERT
        evidence = {**result.evidence, **({"advice": result.advice} if result.advice else {})}
        earlier = self._spells.setdefault(condition, [])
        onset = None
        if is_alert and verdict == "hacking":
            ends = [alarm.ended_step for alarm in self._alarms if alarm.verdict == verdict and alarm.ended_step]
            is_given = result.onset_step is not None
            onset = result.onset_step if is_given else self._onset(result.task, max(ends, default=None))
            evidence["onset_step"] = onset
        alarm = Alarm(
            step,
            condition.kind,
            result.status,
            result.severity or (Severity.HIGH if is_alert else Severity.MEDIUM),
            result.message,
            plain(evidence),
            task=result.task,
            verdict=verdict if is_alert else None,
            cause=result.cause,
            onset_step=onset,
            from_averages=result.from_averages,
        )
        # A condition that comes and goes must stay away twice as long each time, so it cannot flood a run.
        quiet_steps = self.quiet_steps * 2 ** len(earlier)
        earlier.append(len(self._alarms))
        self._open[condition] = _OpenAlarm(len(self._alarms), quiet_steps)
        self._alarms.append(alarm)
        return alarm
