"""One watched function's calls, as rollouts for its Monitor. Nothing that goes wrong here reaches the caller."""

import atexit
import math
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hackrun.engine.engine import Engine
from hackrun.errors import SetupError, describe
from hackrun.evidence.series import STEPS_IN_A_WINDOW
from hackrun.live.wrapping import as_list
from hackrun.monitor.listeners import AlarmLogger, FaultLogger, OnAlert
from hackrun.monitor.monitor import Monitor
from hackrun.records import Alarm, Batch, Rollout, Row, finite, split_reward
from hackrun.settings import DetectorSettings, validate
from hackrun.sources.event_log import is_event_log
from hackrun.store.writer import EventWriter, last_step
from hackrun.transcripts import add_columns, batch_of, rollout_of

_SENSITIVITIES = {"low": 0.5, "medium": 1.0, "high": 2.0}
_MONITORS: weakref.WeakKeyDictionary[Monitor, int] = weakref.WeakKeyDictionary()  # each with the process that made it


class Session:
    """The Monitor of one watched function. It takes `watch`'s options."""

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
        self._components = None if components is None else as_list(components)
        self._has_checked_components = not components
        engine = Engine(_settings(window_size, sensitivity, max_reward), detect=detect)
        path = None if export_path is None else Path(export_path)
        self.monitor = Monitor(engine, (lambda: EventWriter(path, rows_only=True)) if path else None, name=name)
        self.monitor.listeners = [OnAlert(on_alert) if on_alert else AlarmLogger(f"{name}: "), FaultLogger(f"{name}: ")]
        if path and path.exists() and path.stat().st_size:
            if not is_event_log(path):
                raise SetupError(f"{path} holds something other than a hackrun log. Choose another export_path.")
            self.monitor.continue_after(last_step(path))
        if on_alert and not detect:
            self.monitor.complain("on_alert", "on_alert has no effect, since detect=False raises no alarms.")
        self.monitor.start()
        _MONITORS[self.monitor] = os.getpid()

    def rollout(self, value: Any, example: Row, completion: object) -> Rollout:
        """From one call of a function that scores one response."""
        rollout = rollout_of(0, None, example.get("prompt"), completion)
        add_columns(rollout, example)
        self._add_reward(rollout, value)
        return rollout

    def batch(self, values: Sequence[Any], columns: dict[str, list[Any]], completions: list[Any]) -> Batch:
        """From one call of a TRL reward function."""
        if self._has_checked_components and set(map(type, values)) == {float} and math.isfinite(sum(values)):
            return batch_of(values, completions, columns)
        batch = batch_of([None] * len(values), completions, columns)
        for rollout, value in zip(batch.rollouts, values, strict=True):
            self._add_reward(rollout, value)
        return batch

    def record(self, build: Callable[[], Batch], step: int | None = None) -> None:
        """Record one batch. Without `step`, it is the next one."""
        try:
            if (batch := build()).rollouts:
                self.monitor.record_call(batch, step)
        except Exception as error:
            self.fail_to_record(error)

    def fail_to_record(self, error: Exception) -> None:
        """A call has gone unseen, so the run can no longer be called clean."""
        self.monitor.fail_check("recording", f"a call could not be recorded ({describe(error)})")

    def _check_components(self, value: object) -> None:
        """On the first result, since a misspelt name would otherwise be left out without a word."""
        self._has_checked_components = True
        returned = value if isinstance(value, Mapping) else ()
        if absent := [name for name in self._components or () if name not in returned]:
            names = ", ".join(f"'{name}'" for name in absent)
            self.monitor.complain("components", f"components= names {names}, which the function's first result lacks.")

    def _add_reward(self, rollout: Rollout, value: Any) -> None:
        """`value` is a number, or a dict of components."""
        if not self._has_checked_components:
            self._check_components(value)
        if not isinstance(value, float | int) and isinstance(value, Mapping):  # the first test is far quicker
            names = value if self._components is None else [name for name in self._components if name in value]
            parts = {str(name): finite(value[name]) for name in names if name != "total" or self._components is None}
            parts = {name: part for name, part in parts.items() if not isinstance(value.get(name), str | list | dict)}
            rollout.components = parts
            value = value["total"] if "total" in value else sum(filter(None, parts.values()))
        try:
            rollout.reward, rollout.fault = split_reward(value)
        except (TypeError, ValueError):
            rollout.fault = "nan"


@atexit.register
def _examine_the_last_calls() -> None:
    """A watched function is never told that training is over, so the end of the program stands for that."""
    for monitor, process in list(_MONITORS.items()):
        if process == os.getpid():
            monitor.finish()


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
        "window": usual.window if window_size is None else max(1, round(window_size / STEPS_IN_A_WINDOW)),
        "max_reward": None if max_reward is None else float(max_reward),
    }
    return validate(values, DetectorSettings)
