"""Turns what detectors see at each look into alarms: a lasting condition is one alarm, not one a step."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from hackrun.records import Alarm, DetectionResult, Severity, Status
from hackrun.settings import StopSettings

_RAISED = (Status.WARNING, Status.ALERT)


class AlarmBook:
    def __init__(self, onset: Callable[[], int | None]) -> None:
        self.alarms: list[Alarm] = []
        self.ran: set[str] = set()
        self.excuses: dict[str, str] = {}  # why a kind's latest check could not be made
        self._onset = onset
        self._raised: dict[tuple[str, str], Alarm] = {}
        self._held: dict[str, dict[str, int]] = {}  # kind -> subject -> evaluations for which the ALERT has held

    def record(self, step: int, kind: str, results: Iterable[DetectionResult]) -> None:
        before = self._held.pop(kind, {})
        self.excuses.pop(kind, None)
        for result in results:
            if result.status in (Status.INSUFFICIENT_DATA, Status.NOT_APPLICABLE):
                self.excuses[kind] = result.message or "it did not apply"
                continue
            self.ran.add(kind)
            if result.status not in _RAISED:
                continue
            known = self._raised.get((kind, result.subject))
            if known is None or (known.status, result.status) == _RAISED:
                self._raise(step, kind, result)
            if result.status is Status.ALERT:
                self._held.setdefault(kind, {})[result.subject] = before.get(result.subject, 0)

    def count_evaluation(self) -> None:
        for subjects in self._held.values():
            for subject in subjects:
                subjects[subject] += 1

    def reason_to_stop(self, policy: StopSettings) -> Alarm | None:
        """The earliest ALERT that the policy names and that has held for its patience."""
        for (kind, subject), alarm in sorted(self._raised.items(), key=lambda item: item[1].step):
            named = alarm.status is Status.ALERT and (kind in policy.alarms or "any" in policy.alarms)
            if named and (not policy.patience or self._held.get(kind, {}).get(subject, 0) > policy.patience):
                return alarm
        return None

    def _raise(self, step: int, kind: str, result: DetectionResult) -> None:
        severity = result.severity or (Severity.HIGH if result.status is Status.ALERT else Severity.MEDIUM)
        evidence = {**result.evidence, **({"advice": result.advice} if result.advice else {})}
        alarm = Alarm(step, kind, result.status, severity, result.message, plain(evidence))
        if alarm.verdict == "hacking":
            alarm.evidence["onset_step"] = self._onset()
        self._raised[kind, result.subject] = alarm
        self.alarms.append(alarm)


def plain(value: Any) -> Any:
    """`value` as it reads back from strict JSON: no NaN, no NumPy."""
    encoded = msgspec.json.encode(value, enc_hook=lambda odd: odd.tolist() if hasattr(odd, "tolist") else str(odd))
    return msgspec.json.decode(encoded)
