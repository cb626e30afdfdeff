"""What the terminal shows during training: one bar, with alarms and notes above it as they come."""

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from hackrun.engine.engine import Engine
from hackrun.records import Batch, Evaluation, Event, Note
from hackrun.report.terminal import alarm_line, console, figure, plain


class TrainingDisplay:
    def __init__(self) -> None:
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
        self._shown_alarms: int | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        if self._task is not None and self._screen.is_terminal:
            self._bar.stop()

    def begin(self, total: int, done: int) -> None:
        self._total, self._task = total, self._bar.add_task("", total=total, completed=done)
        self._bar.start()

    def show(self, event: Event, engine: Engine) -> None:
        assert self._task is not None
        if self._shown_alarms is None:  # those of an earlier attempt were shown then
            self._shown_alarms = len(engine.alarms)
        if isinstance(event, Note):
            self._screen.print(plain(f"Note: {event.text}", "cyan"))
        view = engine.view
        if isinstance(event, Batch | Evaluation) and (points := view.holdout_points or view.points):
            scores = f"proxy {figure(points[-1].reward)}  gold {figure(points[-1].gold)}"
            self._bar.update(self._task, completed=event.step, description=scores)
            milestone = isinstance(event, Evaluation) or (not engine.has_holdout and event.step % 10 == 0)
            if milestone and not self._screen.is_terminal:  # a log file cannot redraw a bar
                left = self._bar.tasks[0].time_remaining
                tail = f"  {left // 60:.0f}:{left % 60:02.0f} left" if left else ""
                self._screen.print(f"step {event.step}/{self._total}  {scores}{tail}")
        for alarm in engine.alarms[self._shown_alarms :]:
            self._screen.print(alarm_line(alarm))
        self._shown_alarms = len(engine.alarms)
