"""The terminal dashboard: curves, components, alarms and recent completions."""

import contextlib
import math
import time
from collections.abc import Sequence

import numpy as np
from rich.console import Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from hackrun.engine.engine import Engine
from hackrun.evidence.run_view import RunView
from hackrun.reading.follow import WAITING
from hackrun.reading.reader import RunReader
from hackrun.reading.replay import Overrides, Replay
from hackrun.report.terminal import VERDICT_STYLES, alarm_line, console, figure, plain
from hackrun.results import Result
from hackrun.stats.inference import TINY
from hackrun.text import clip, counted

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 32
_SECONDS = 0.5
_COMPONENTS, _ALARMS, _REPLIES = 8, 5, 4  # the most that are shown
_LONGEST_NAME, _LONGEST_REPLY, _LONGEST_ALARM = 24, 110, 220  # characters


class Screen(contextlib.AbstractContextManager["Screen"]):
    """Draws in place on a terminal. Elsewhere it prints each new state, so a pipe gets plain text."""

    def __init__(self, follow: bool) -> None:
        self._console, self._follow = console(), follow
        self._console.soft_wrap = False
        self._live = Live(console=self._console, auto_refresh=False) if follow and self._console.is_terminal else None
        self._drawn: object = None

    def draw(self, title: str, engine: Engine, result: Result) -> None:
        state = engine.n_rollouts, len(engine.view.metrics), len(result.history), result.notes
        if state == self._drawn:
            return
        self._drawn, panel = state, _dashboard(title, engine, result)
        if self._live:
            self._live.start()
            self._live.update(panel, refresh=True)
        else:
            self._console.print(panel)

    def wait(self, seconds: float = _SECONDS) -> bool:
        if self._follow:
            time.sleep(seconds)
        return self._follow

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        if self._live:
            self._live.stop()
        return self._follow and kind is KeyboardInterrupt  # the usual way to leave


def show_log(reader: RunReader, overrides: Overrides, follow: bool) -> None:
    """Following ends when a run directory's run does, or at Ctrl-C."""
    with Screen(follow) as screen:

        def draw(replay: Replay) -> None:
            screen.draw(str(reader.path), replay.engine, replay.result())

        if follow:
            reader.follow(draw, screen.wait, overrides)
        else:
            draw(reader.replay(overrides))


def _curves(view: RunView, result: Result) -> Table:
    curves = Table.grid(padding=(0, 2))
    series: dict[str, Sequence[float | None]] = {
        "reward": [point.reward for point in view.training.summaries],
        "gold": [point.gold for point in view.training.summaries],
        "holdout proxy": [entry.proxy for entry in result.history],
        "holdout gold": [entry.gold for entry in result.history],
        "length": [point.length for point in view.training.summaries or view.holdout.summaries],
        "KL": [entry.kl for entry in result.history] or [row.kl for row in view.metrics],
        "flat groups": [point.flat for point in view.training.summaries],
    }
    for name in view.components.paying[:_COMPONENTS]:
        label = f"component {clip(name, _LONGEST_NAME)}"
        series[label] = [point.components.get(name) for point in view.training.summaries]
    for name, values in series.items():
        if known := [value for value in values if value is not None and math.isfinite(value)]:
            means = [float(part.mean()) for part in np.array_split(np.array(known), min(len(known), _WIDTH))]
            curves.add_row(plain(name), Text(_sparkline(means), "cyan"), f"{figure(means[0])} → {figure(means[-1])}")
    return curves


def _dashboard(title: str, engine: Engine, result: Result) -> RenderableType:
    view = engine.view
    recent = Table("reward", "gold", "recent completions", box=None, padding=(0, 2, 0, 0), header_style="bold")
    looks = view.fullest.latest
    for rollout in looks[-1].rollouts[-_REPLIES:] if looks and looks[-1].has_text else ():
        recent.add_row(figure(rollout.reward), figure(rollout.gold), plain(clip(rollout.written, _LONGEST_REPLY)))
    alarms = [alarm_line(alarm) for alarm in result.alarms]
    for line in alarms:
        line.truncate(_LONGEST_ALARM, overflow="ellipsis")
    verdict = Text.assemble((result.verdict, f"bold {VERDICT_STYLES[result.verdict]}"), "  ", plain(result.headline))
    parts: list[RenderableType] = [verdict, "", _curves(view, result), ""]
    if earlier := alarms[:-_ALARMS]:
        parts.append(Text(f"({counted(len(earlier), 'earlier alarm')}: see `hackrun audit`)", "dim"))
    parts += alarms[-_ALARMS:] or [Text("No alarms.", "dim")]
    parts += [plain(note, "cyan") for note in result.notes if note.startswith(WAITING)]
    subtitle = f"step {view.step}, {result.n_rollouts:,} rollouts"
    parts += ["", recent] if recent.rows else []
    return Panel(Group(*parts), title=plain(title), subtitle=subtitle)


def _sparkline(values: list[float]) -> str:
    low, span = min(values), max(values) - min(values)
    top = len(_BARS) - 1
    return "".join(_BARS[round((value - low) / span * top) if span > TINY else 0] for value in values)
