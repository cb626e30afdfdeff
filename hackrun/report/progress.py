"""What the terminal shows during training: one bar, with alarms and notes above it as they come."""

import logging

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from hackrun.engine.alarms import AlarmEnded
from hackrun.engine.engine import Engine
from hackrun.records import Alarm, Batch, Evaluation, Event, Note
from hackrun.report.terminal import alarm_line, console, ended_line, figure, plain

_STEPS_A_LINE = 10  # in a log file, where there is no holdout to set the pace


class TrainingDisplay(logging.Handler):
    """A monitor's listener. While it is open, the `hackrun` logger's warnings are printed above the bar too."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(logging.WARNING)
        self._engine = engine
        self._screen = console()
        self._bar = Progress(
            TextColumn("step"),
            MofNCompleteColumn(),
            BarColumn(),
            TextColumn("{task.description}"),
            TimeRemainingColumn(elapsed_when_finished=True),
            console=self._screen,
            speed_estimate_period=600,
            refresh_per_second=4,
            disable=not self._screen.is_terminal,
        )
        self._task: TaskID | None = None
        self._total = 0

    def __enter__(self) -> None:
        logging.getLogger("hackrun").addHandler(self)

    def __exit__(self, *_: object) -> None:
        logging.getLogger("hackrun").removeHandler(self)
        if self._task is not None and self._screen.is_terminal:
            self._bar.stop()

    def begin(self, total: int, done: int) -> None:
        self._total, self._task = total, self._bar.add_task("", total=total, completed=done)
        self._bar.start()

    def reach(self, step: int) -> None:
        """Training may be ahead of the events, which wait for a judge."""
        if self._task is not None:
            self._bar.update(self._task, completed=step)

    def emit(self, record: logging.LogRecord) -> None:
        self._screen.print(plain(f"Note: {record.getMessage()}", "cyan"))

    def notify(self, news: Event | Alarm | AlarmEnded) -> None:
        match news:
            case Alarm():
                self._screen.print(alarm_line(news))
            case AlarmEnded():
                self._screen.print(ended_line(news.alarm))
            case Note():
                self._screen.print(plain(f"Note: {news.text}", "cyan"))
            case Batch() | Evaluation():
                self._advance(news)

    def _advance(self, event: Batch | Evaluation) -> None:
        view = self._engine.view
        summaries = view.holdout.summaries or view.training.summaries
        if self._task is None or not summaries:
            return
        scores = f"proxy {figure(summaries[-1].reward)}  gold {figure(summaries[-1].gold)}"
        self._bar.update(self._task, description=scores)
        milestone = isinstance(event, Evaluation) or (not self._engine.has_holdout and event.step % _STEPS_A_LINE == 0)
        if milestone and not self._screen.is_terminal:  # a log file cannot redraw a bar
            left = self._bar.tasks[0].time_remaining
            tail = f"  {left // 60:.0f}:{left % 60:02.0f} left" if left else ""
            self._screen.print(f"step {event.step}/{self._total}  {scores}{tail}")
