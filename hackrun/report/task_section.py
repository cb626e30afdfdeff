"""The report's section on a run with several tasks: each task's own proxy and gold."""

from collections import defaultdict
from dataclasses import dataclass

from hackrun.evidence.pooling import pooled
from hackrun.evidence.run_view import RunView
from hackrun.records import Rollout, Row
from hackrun.report.charts import PROXY_AND_GOLD, SCORE, Figure, lines, point
from hackrun.report.page import Section

_POINTS = 32
_SPANS = 8 * _POINTS  # of steps, that the totals are kept for
_MOST_FIGURES = 8


@dataclass(slots=True)
class _Total:
    count: int = 0
    score: float = 0.0
    steps: int = 0  # summed too, so that a point sits at the mean step of its replies


class TaskScores:
    """Sums each task's scores as a run's batches go by."""

    def __init__(self, view: RunView) -> None:
        self._tasks = view.tasks
        self._steps_a_span = view.step // _SPANS + 1
        self._totals: dict[tuple[str, str], dict[int, _Total]] = defaultdict(lambda: defaultdict(_Total))

    def add(self, batch: list[Rollout]) -> None:
        for rollout in batch:
            task, span = self._tasks.of(rollout), rollout.step // self._steps_a_span
            for series, score in (("proxy", rollout.reward), ("gold", rollout.gold)):
                if score is not None:
                    total = self._totals[task, series][span]
                    total.count += 1
                    total.score += score
                    total.steps += rollout.step

    def section(self, what: str, span: tuple[float, float] | None) -> Section:
        """`what` names the rollouts that it was given."""
        counts = {task: self._count(task, "proxy") for task in self._tasks.counts if self._count(task, "proxy")}
        tasks = sorted(counts, key=lambda task: -counts[task])
        figures = [self._figure(number, task, span) for number, task in enumerate(tasks[:_MOST_FIGURES], 1)]
        text = f"A change in the mix of tasks moves the curves of the whole run, so here are each task's own {what}."
        if len(tasks) > len(figures):
            text += f" The {len(figures)} largest are drawn."
        rows: list[Row] = [
            {"task": _name(task), "replies": f"{counts[task]:,}", "with gold": f"{self._count(task, 'gold'):,}"}
            for task in tasks
        ]
        return Section("Tasks", text, figures, {"The replies in each task": rows})

    def _count(self, task: str, series: str) -> int:
        return sum(total.count for total in self._totals[task, series].values())

    def _figure(self, number: int, task: str, span: tuple[float, float] | None) -> Figure:
        rows = []
        for series in PROXY_AND_GOLD:
            totals = [total for _, total in sorted(self._totals[task, series].items())]
            for some in pooled(totals, _POINTS, lambda total: total.count):
                count = sum(total.count for total in some)
                step = round(sum(total.steps for total in some) / count)
                rows.append(point(series, step, sum(total.score for total in some) / count))
        caption = "" if self._count(task, "gold") else "None of these replies has gold."
        return lines(f"task_{number}", f"Task {_name(task)}", caption, rows, SCORE, span=span, styles=PROXY_AND_GOLD)


def _name(task: str) -> str:
    return task or "(unnamed)"
