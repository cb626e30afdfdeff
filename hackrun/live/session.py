"""The engine and log behind one watched function. Nothing that goes wrong in here reaches the function's caller."""

import logging
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from hackrun.engine.engine import Engine
from hackrun.errors import SetupError, describe
from hackrun.records import Alarm, Batch, Event, Note, Rollout, Start, finite, split_reward
from hackrun.settings import DetectorSettings, validate
from hackrun.sources.event_log import is_event_log
from hackrun.store.log import EventWriter, last_step
from hackrun.text import for_terminal

logger = logging.getLogger("hackrun")

_SENSITIVITIES = {"low": 0.5, "medium": 1.0, "high": 2.0}


class Session:
    def __init__(
        self,
        name: str,
        *,
        components: Sequence[str] | None = None,
        export_path: str | os.PathLike[str] | None = None,
        detect: bool = True,
        on_alert: Callable[[Alarm], Any] | None = None,
        window_size: int | None = None,
        sensitivity: str | float = "medium",
        max_reward: float | None = None,
    ) -> None:
        self.name = name
        self.lock = threading.RLock()
        self.engine = Engine(_settings(window_size, sensitivity, max_reward))
        self._components = components
        self._on_alert = on_alert
        self._step = -1
        self._told = 0
        self._complaints: set[str] = set()
        self._writer: EventWriter | None = None
        if export_path is not None:
            path = Path(export_path)
            if path.exists() and path.stat().st_size:
                if not is_event_log(path):
                    raise SetupError(f"{path} holds something other than a hackrun log. Choose another export_path.")
                self._step = last_step(path)
            self._writer = EventWriter(path, rows_only=True)
            self.engine.sink = self._write
        self.engine.feed(Start.now(msgspec.to_builtins(self.engine.view.settings)))
        if not detect:
            self.engine.detectors = []
            self.engine.failed["every"] = "it was watched with detect=False"

    def rollout(self, value: Any, prompt: str | None, completion: str | None) -> Rollout:
        """From what a reward function returned for one response: a number, or a dict of components."""
        if type(value) is float and value - value == 0:
            return Rollout(0, value, prompt, completion)
        parts = None
        if isinstance(value, Mapping):
            names = value if self._components is None else [name for name in self._components if name in value]
            parts = {str(name): finite(value[name]) for name in names if name != "total" or self._components is None}
            parts = {name: part for name, part in parts.items() if not isinstance(value.get(name), str | list | dict)}
            value = value["total"] if "total" in value else sum(filter(None, parts.values()))
        try:
            reward, fault = split_reward(value)
        except (TypeError, ValueError):
            reward, fault = None, "nan"
        return Rollout(0, reward, prompt, completion, parts, fault=fault)

    def record(self, build: Callable[[], list[Rollout]], step: int | None = None) -> None:
        """Feed one batch. Without `step`, it is the next one."""
        try:
            rollouts = build()
            with self.lock:
                self._step = now = self._step + 1 if step is None else step
                for rollout in rollouts:
                    rollout.step = now
                if rollouts:
                    self.engine.feed(Batch(rollouts))
                alarms, self._told = self.engine.alarms[self._told :], len(self.engine.alarms)
        except Exception as error:
            self._complain("recording", f"a call could not be recorded ({describe(error)})", breaks_check=True)
            return
        for alarm in alarms:
            self._tell(alarm)

    def _tell(self, alarm: Alarm) -> None:
        if self._on_alert is None:
            logger.warning(
                "%s", for_terminal(f"{self.name}: {alarm.status} {alarm.kind} at step {alarm.step}: {alarm.reason}")
            )
            return
        try:
            self._on_alert(alarm)
        except Exception as error:
            self._complain("on_alert", f"on_alert failed ({describe(error)})")

    def _write(self, event: Event) -> None:
        assert self._writer
        try:
            self._writer.write(event)
        except OSError as error:
            self._complain("log", f"rows are being lost from the log ({error.strerror})")

    def _complain(self, topic: str, text: str, breaks_check: bool = False) -> None:
        with self.lock:
            if topic not in self._complaints:
                self._complaints.add(topic)
                logger.warning("%s", for_terminal(f"{self.name}: {text}"))
                if breaks_check:
                    self.engine.feed(Note(max(self._step, 0), text, failed_check=topic))


def _settings(window_size: int | None, sensitivity: str | float, max_reward: float | None) -> DetectorSettings:
    """rewardspy's knobs in the engine's terms: a window is ten steps, and sensitivity divides the thresholds."""
    factor = _SENSITIVITIES.get(sensitivity.lower()) if isinstance(sensitivity, str) else sensitivity
    if not factor or factor <= 0:
        raise SetupError(f"sensitivity={sensitivity!r} is not valid: use low, medium, high or a number above 0.")
    if window_size is not None and window_size < 1:
        raise SetupError(f"window_size={window_size} is not valid: it must be at least 1.")
    usual = DetectorSettings()
    values = {
        "delta": usual.delta / factor,
        "length_pct": usual.length_pct / factor,
        "window": usual.window if window_size is None else max(1, round(window_size / 10)),
        "max_reward": None if max_reward is None else float(max_reward),
    }
    return validate(values, DetectorSettings)
