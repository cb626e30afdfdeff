"""`hackrun audit --follow`: tells of a growing log's alarms, and ends at one that should stop its run."""

import contextlib
import signal
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hackrun.cli import arguments, reading
from hackrun.config import NotifyConfig
from hackrun.engine.roster import check_kinds
from hackrun.engine.stop_policy import following_notice
from hackrun.errors import SetupError, describe
from hackrun.monitor.live_report import MOST_OF_THE_TIME, REFRESH_SECONDS
from hackrun.monitor.webhook import Webhook
from hackrun.reading.reader import RunReader
from hackrun.reading.replay import Replay
from hackrun.records import Alarm, Status
from hackrun.report import terminal
from hackrun.settings import StopSettings, validate
from hackrun.store.redact import masked_argument, restored

_STOPPED = 1  # the exit code at an ALERT, whatever verdict it gives
_OWN_KEYS = ("stop.", "stop=", "notify.", "notify=")
_NAP_SECONDS = 0.1

_Identity = tuple[int, str, Status, str]  # of an alarm, which a new engine raises again


class _Alerted(Exception):
    """The follower's work is done."""

    def __init__(self, alarm: Alarm, replay: Replay) -> None:
        self.alarm, self.replay = alarm, replay


@dataclass(frozen=True)
class _Settings:
    detectors: list[str]  # the overrides, as they were typed
    stop: StopSettings | None  # None: any ALERT that means hacking
    webhook: str | None


def follow_log(args: Namespace) -> int:
    """Returns the exit code. Ctrl-C, SIGTERM and the end of a run of hackrun's own give that of a plain audit."""
    settings = _settings(args.overrides)
    teller = _Teller(args, settings)
    stopped_at = None
    with _interruptions() as signals:

        def wait(seconds: float) -> bool:
            teller.refresh_report()
            deadline = time.monotonic() + seconds
            while not signals and time.monotonic() < deadline:
                time.sleep(_NAP_SECONDS)
            return not signals

        reader = RunReader(args.path, reading.read_options(args))
        try:
            replay = reader.follow(teller.tell, wait, reading.detector_overrides(settings.detectors))
        except _Alerted as alerted:
            replay, stopped_at = alerted.replay, alerted.alarm
        verdict = teller.conclude(replay, stopped_at)
    return _STOPPED if stopped_at else arguments.EXIT_CODES[verdict]


class _Teller:
    """Says each thing once, on the terminal and to the webhook, and keeps the report fresh."""

    def __init__(self, args: Namespace, settings: _Settings) -> None:
        self._settings, self._as_json = settings, args.json
        self._report: Path | None = args.report
        self._screen = terminal.console(stderr=args.json)
        self._webhook = Webhook(settings.webhook, str(args.path)) if settings.webhook else None
        self._said: set[str] = set()
        self._alarms: dict[_Identity, bool] = {}  # whether its end has been told
        self._unreported: Replay | None = None
        self._next_refresh = 0.0

    def tell(self, replay: Replay) -> None:
        """Print what is new in the replay. Raises _Alerted at an alarm that should end the watch."""
        engine, report = replay.engine, replay.report
        if self._settings.stop:
            check_kinds(engine.view.settings, self._settings.stop, "stop.alarms")
            if notice := following_notice(engine.view.settings, self._settings.stop):
                self._say_once(f"Note: {notice}", "cyan")
        replay.changes = list(map(masked_argument, self._settings.detectors))
        if engine.n_rollouts or engine.view.metrics or engine.view.history:
            self._say_once(f"Following {replay.reading()}.")
            self._unreported = replay
        self._tell_news(report.notes, engine.alarms)
        if alarm := self._reason_to_stop(replay):
            raise _Alerted(alarm, replay)

    def refresh_report(self) -> None:
        """At the first rows, at each ALERT, and about every half minute between."""
        began = time.monotonic()
        if self._report and self._unreported and began >= self._next_refresh:
            is_first = not self._next_refresh  # that one also bundles the page's scripts, which takes seconds
            self._write_report(self._unreported, figure_files=False)
            spent = 0 if is_first else time.monotonic() - began
            self._unreported, self._next_refresh = None, began + max(REFRESH_SECONDS, spent / MOST_OF_THE_TIME)

    def conclude(self, replay: Replay, stopped_at: Alarm | None) -> str:
        """Give the verdict, as a plain audit would."""
        result = replay.result()
        self._tell_news(result.notes, result.alarms)
        if self._webhook:
            self._webhook.send_verdict(result)
        self._screen.print(terminal.plain(replay.describe()))
        if self._as_json:
            print(terminal.as_json(result), flush=True)
        else:
            terminal.print_not_checked(self._screen, result)
            terminal.print_verdict(self._screen, result, replay.path)
        if stopped_at:
            ending = f"Stopped following at the {stopped_at.kind} ALERT of step {stopped_at.step}."
            self._screen.print(terminal.plain(f"{ending} Training itself has not been stopped."))
        if self._report and self._write_report(replay, figure_files=True):
            terminal.print_report_path(self._screen, self._report)
        if self._webhook:
            self._webhook.flush()
        return result.verdict

    def _tell_news(self, notes: Sequence[str], alarms: Sequence[Alarm]) -> None:
        for note in notes:
            self._say_once(f"Note: {note}", "cyan")
        for alarm in alarms:
            identity, has_ended = (alarm.step, alarm.kind, alarm.status, alarm.reason), alarm.ended_step is not None
            if identity not in self._alarms:
                self._screen.print(terminal.alarm_line(alarm))
                if self._webhook:
                    self._webhook.notify(alarm)
                if alarm.status is Status.ALERT:
                    self._next_refresh = min(self._next_refresh, time.monotonic())
            elif has_ended and not self._alarms[identity]:
                self._screen.print(terminal.ended_line(alarm))
            self._alarms[identity] = has_ended or self._alarms.get(identity, False)

    def _say_once(self, text: str, style: str = "") -> None:
        if text not in self._said:
            self._said.add(text)
            self._screen.print(terminal.plain(text, style))

    def _reason_to_stop(self, replay: Replay) -> Alarm | None:
        if self._settings.stop:
            return replay.engine.book.reason_to_stop(self._settings.stop)
        return next((each for each in replay.engine.alarms if each.verdict == "hacking" and not each.explained), None)

    def _write_report(self, replay: Replay, figure_files: bool) -> bool:
        """A report that cannot be written must not end the watch, or hide its exit code."""
        from hackrun.report.run_report import write_report

        assert self._report is not None
        finished = Replay(replay.path, replay.engine.finished(), replay.report, replay.options, replay.changes)
        try:
            write_report(finished, self._report, figure_files)
        except OSError as error:
            self._say_once(f"The report could not be written ({describe(error)}).", "yellow")
            return False
        return True


def _settings(overrides: Sequence[str]) -> _Settings:
    own = [text for text in overrides if text.lstrip("+~").startswith(_OWN_KEYS)]
    values: dict[str, Any] = {}
    if own:
        from hackrun.cli.overrides import applied

        for choice in (text.partition("=")[2] for text in own if text.startswith("stop=")):
            option = reading.built_in_option("stop", choice)
            if option.get("max_rollbacks"):
                raise SetupError("`audit --follow` cannot roll back a run that it only reads. Use stop=on_hack.")
            values["stop"] = {"alarms": option["alarms"]}
        values = applied(values, [text for text in own if not text.startswith("stop=")])
    stop = validate(values["stop"], StopSettings, "stop") if "stop" in values else None
    if stop and values["stop"].keys() != {"alarms"}:
        raise SetupError("Of the stop policy, `audit --follow` takes only stop.alarms.")
    notify = validate(restored(values.get("notify", {})), NotifyConfig, "notify")
    return _Settings([text for text in overrides if text not in own], stop, notify.webhook)


@contextlib.contextmanager
def _interruptions() -> Iterator[list[int]]:
    """The first Ctrl-C or SIGTERM lets the follower read what is there and conclude. A second one ends it at once."""
    signals: list[int] = []

    def on_signal(number: int, frame: object) -> None:
        if signals:
            raise KeyboardInterrupt
        signals.append(number)

    previous = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield signals
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
