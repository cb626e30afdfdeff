"""Listeners that pass a run's news to the user's own code and tools."""

import inspect
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Protocol

import msgspec

from hackrun.engine.alarms import AlarmEnded
from hackrun.engine.engine import Engine
from hackrun.errors import describe
from hackrun.judges.judging import submit
from hackrun.monitor.monitor import News, logger
from hackrun.records import Alarm, Evaluation, Json, Note, Status, Stop
from hackrun.report.terminal import alarm_line, ended_line
from hackrun.store.redact import redacted
from hackrun.text import for_terminal

_ALARM_LEVELS = {Status.WARNING: 1, Status.ALERT: 2}  # as a tracker charts them; 0 once they have ended


class AlarmLogger:
    """Sends alarms to the `hackrun` logger."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix

    def notify(self, news: News) -> None:
        if isinstance(news, Alarm):
            logger.warning("%s", for_terminal(self._prefix) + alarm_line(news).plain)
        elif isinstance(news, AlarmEnded):
            logger.info("%s", for_terminal(self._prefix) + ended_line(news.alarm).plain)


class FaultLogger:
    """Warns of each check that cannot be made, as soon as that is known."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._warned: set[str] = set()

    def notify(self, news: News) -> None:
        if isinstance(news, Note) and news.failed_check and news.failed_check not in self._warned:
            self._warned.add(news.failed_check)
            logger.warning("%s", for_terminal(f"{self._prefix}Not checked: {news.failed_check} ({news.text})"))


class OnAlert:
    """Calls the user's function with each alarm as it is raised."""

    name = "on_alert"

    def __init__(self, function: Callable[[Alarm], object]) -> None:
        self._function = function

    def notify(self, news: News) -> None:
        if isinstance(news, Alarm) and inspect.iscoroutine(pending := self._function(news)):
            submit(pending).add_done_callback(_report_failure)  # not waited for: this thread may be that loop's own


def _report_failure(call: Future[object]) -> None:
    if error := call.exception():
        logger.warning("%s", for_terminal(redacted(f"on_alert failed ({describe(error)})")))


class RunObject(Protocol):
    """What `HackMonitor` takes in place of a folder."""

    def log(self, step: int, **values: float) -> object: ...
    def note(self, **values: Json) -> object: ...
    def finish(self, status: str, *, summary: Mapping[str, Json], error: str) -> object: ...


class RunObjectCalls:
    """Tells the user's run object of evaluations, alarms and a stop."""

    name = "the run object"

    def __init__(self, run: RunObject, engine: Engine, summary: Callable[[], Mapping[str, Json]]) -> None:
        self._run, self._engine, self._summary = run, engine, summary

    def notify(self, news: News) -> None:
        if isinstance(news, Evaluation):
            entry = msgspec.structs.asdict(self._engine.view.history[-1])
            self._run.log(entry.pop("step"), **{key: value for key, value in entry.items() if value is not None})
        elif isinstance(news, Alarm):
            self._run.note(alarm=msgspec.to_builtins(news))
        elif isinstance(news, Stop):
            alarm = news.alarm
            self._run.finish(
                "stopped", summary=self._summary(), error=f"{alarm.kind} at step {alarm.step}: {alarm.reason}"
            )


class TrackerValues:
    """Gathers curves and alarm levels for the trainer's trackers, which take them once a step."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._values: dict[str, float] = {}

    def notify(self, news: News) -> None:
        if isinstance(news, Evaluation):
            entry = self._engine.view.history[-1]
            curves = {"proxy": entry.proxy, "gold": entry.gold, "length": entry.length, "kl": entry.kl}
            self._values |= {f"hackrun/{name}": value for name, value in curves.items() if value is not None}
        elif isinstance(news, Alarm | AlarmEnded):
            kind = (news if isinstance(news, Alarm) else news.alarm).kind
            lasting = [alarm for alarm in self._engine.alarms if alarm.kind == kind and alarm.ended_step is None]
            self._values[f"hackrun/alarm/{kind}"] = max((_ALARM_LEVELS[alarm.status] for alarm in lasting), default=0)

    def take(self) -> dict[str, float]:
        """What is new since the last call."""
        values, self._values = self._values, {}
        return values
