"""Feeds a run directory or a log file to the engine."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hackrun import plugins
from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.records import Batch, Event, Result, Start
from hackrun.settings import DetectorSettings, StopSettings, validate
from hackrun.store.importers import detect
from hackrun.store.log import Reading
from hackrun.store.rundir import RunDir

_SORTABLE_ROWS = 500_000


@dataclass
class Replay:
    path: Path
    engine: Engine
    reading: Reading
    changes: Sequence[str] = ()  # the detector overrides, as the command line takes them

    def describe(self) -> str:
        """Which format and columns were used, and how much was read."""
        view, reading = self.engine.view, self.reading
        columns = "; ".join(f"{role}: {column}" for role, column in reading.columns.items())
        counts = {
            "rollouts": self.engine.n_rollouts,
            "evaluations": len(view.history),
            "logged steps": len(view.metrics),
            "unusable rows skipped": reading.skipped,
        }
        amount = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "no rows"
        return f"Read {self.path} as {reading.format}{f' ({columns})' if columns else ''}: {amount}."

    def result(self) -> Result:
        notes = list(self.reading.notes)
        if self.path.is_dir():
            manifest = RunDir(self.path).manifest()
            if manifest.get("status") in ("running", "failed", "interrupted"):
                cause = manifest.get("error") or "it is still running, or was interrupted"
                notes.insert(
                    0, f"The run did not finish, so this covers only steps up to {self.engine.view.step}: {cause}"
                )
        return conclude(self.engine, self.reading.skipped, notes)


def replay(path: Path, overrides: Mapping[str, Any] | None = None, reading: Reading | None = None) -> Replay:
    """`overrides` change the detector settings that the log was written with."""
    asked = reading or Reading()
    reading = dataclasses.replace(asked, notes=[])
    engine, events = start_engine(detect.read(path, reading), overrides)
    step, feed = -1, engine.feed
    for event in events:
        now = event.rollouts[0].step if type(event) is Batch else event.step
        if now < step and not reading.ordered:
            # Rare, and what it means depends on the rest of the file, so the file is read again.
            reading = dataclasses.replace(asked, notes=[], progress=None)
            engine, events = start_engine(in_order(path, reading), overrides)
            for again in events:
                engine.feed(again)
            break
        step = now
        feed(event)
    changes = [f"detectors.{key}={value}".replace(" ", "") for key, value in (overrides or {}).items()]
    return Replay(path, engine, reading, changes)


def engine_for(settings: DetectorSettings, stop: StopSettings | None = None) -> Engine:
    """An engine with the user's own detectors and features loaded."""
    return Engine(
        settings, stop=stop, custom=plugins.load_detectors(settings), features=plugins.load_features(settings)
    )


def start_engine(events: Iterable[Event], overrides: Mapping[str, Any] | None = None) -> tuple[Engine, Iterator[Event]]:
    """An engine with the log's own settings. Only code that `overrides` names is run, never code that a log names."""
    events = iter(events)
    first = next(events, None)
    logged = first.detectors if isinstance(first, Start) else {}
    settings = validate({**logged, **(overrides or {})}, DetectorSettings, "detectors")
    trusted = validate(dict(overrides or {}), DetectorSettings, "detectors")
    engine = Engine(settings, custom=plugins.load_detectors(trusted), features=plugins.load_features(trusted))
    return engine, itertools.chain([] if first is None else [first], events)


def in_order(path: Path, reading: Reading) -> Iterator[Event]:
    """The log's events with each step once: after a restart, the later attempt replaces the earlier one."""
    turns: list[tuple[int, int]] = []  # (position, step) wherever the step goes back
    step, count, rows = -1, 0, 0
    survey = dataclasses.replace(reading, notes=[], progress=None)
    for count, event in enumerate(detect.read(path, survey)):
        if survey.ordered:
            break
        if event.step < step:
            turns.append((count, event.step))
        step, rows = event.step, rows + _rows(event)
    events = detect.read(path, reading)
    if not turns:
        yield from events
    elif len(turns) > max(3, count // 20) or _is_straggler(path, survey, turns):
        yield from _sorted(events, rows, reading)
    else:
        steps = ", ".join(str(step) for _, step in turns[:5])
        dropped = 0
        for position, event in enumerate(events):
            if any(position < turn and event.step >= restart for turn, restart in turns):
                dropped += _rows(event)
            else:
                yield event
        reading.note(f"Steps repeat after a restart at step {steps}; the later rows replace {dropped} earlier ones.")


def _is_straggler(path: Path, survey: Reading, turns: list[tuple[int, int]]) -> bool:
    """A row that was written late, such as a slow evaluation, is followed by the step where the log had got to."""
    wanted = {position + offset for position, _ in turns for offset in (-1, 1)}
    steps = {i: event.step for i, event in enumerate(detect.read(path, survey)) if i in wanted}
    return all(steps.get(i + 1, steps[i - 1]) >= steps[i - 1] > step + 1 for i, step in turns)


def _sorted(events: Iterator[Event], rows: int, reading: Reading) -> Iterator[Event]:
    if rows > _SORTABLE_ROWS:
        reading.note("Steps are out of order, as when several workers share a file. Rows were read in file order.")
        yield from events
        return
    reading.note("Steps were out of order, as when several workers share a file, and have been sorted.")
    for _, same in itertools.groupby(sorted(events, key=lambda event: event.step), key=lambda event: event.step):
        together = list(same)
        if rollouts := [rollout for event in together if isinstance(event, Batch) for rollout in event.rollouts]:
            yield Batch(rollouts)
        yield from (event for event in together if not isinstance(event, Batch))


def _rows(event: Event) -> int:
    return len(event.rollouts) if isinstance(event, Batch) else 1
