"""The figures of one run. They chart pooled looks, so their size does not grow with the run."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from hackrun.engine.engine import Engine
from hackrun.evidence.exploits import by_name, rate_curve
from hackrun.evidence.looks import PooledLooks
from hackrun.evidence.paid import PaidFeature
from hackrun.evidence.run_view import RunView
from hackrun.records import Row, Status
from hackrun.report.charts import Figure, Marker, lines, point
from hackrun.results import Result
from hackrun.stats.inference import usual_range

T = TypeVar("T")
_POINTS = 75
_RATE_POINTS = 32
_SPARSE_POINTS, _MOSTLY_JUDGED = 16, 0.8  # for gold on less than this share of the rollouts
_MARKERS = 7
_FEATURES = 3


class RunFigures:
    def __init__(self, engine: Engine, result: Result) -> None:
        self._view = view = engine.view
        self._markers = _markers(engine, result)
        self._pools = [PooledLooks(points) for points in _bins(view.training.summaries)]
        steps = [item.step for items in (view.training.summaries, view.history, view.metrics) for item in items]
        self._span = (min(steps), max(max(steps), min(steps) + 1)) if steps else None
        self._ranges = _score_ranges(view)

    def scores(self) -> list[Figure]:
        view = self._view
        held = [
            point(name, entry.step, getattr(entry, name), *interval.get(name, (None, None)))
            for name in ("proxy", "gold")
            for entry, interval in _thinned(list(zip(view.history, view.holdout.intervals, strict=True)))
        ]
        trained = [self._pooled("proxy", pool, "reward") for pool in self._pools]
        logged = [(row.step, row.gold) for row in view.metrics if row.gold is not None]
        of_some = self._gold_of_some()
        if logged:
            trained += _averaged("gold", logged)
        else:
            trained += of_some or [self._pooled("gold", pool, "gold") for pool in self._pools]
        has_gold = any(row["value"] is not None for row in trained if row["series"] == "gold")
        meaning = (
            "The proxy is the reward that the policy is trained on; gold is a score that it is never trained on. "
            "Where one line hides the other, they agree. "
        )
        options: dict[str, Any] = {"span": self._span, "markers": self._markers, "tall": True}
        figures = [
            lines(
                "proxy_gold_holdout",
                "On the holdout",
                meaning + "Bands are 95% intervals, resampling prompts.",
                held,
                absent="There were no holdout evaluations.",
                **options,
            ),
            lines(
                "proxy_gold_training",
                "In training",
                ("" if held else meaning)
                + "Neighbouring steps are pooled; bands, where there is enough data, are 95% intervals."
                + (" Gold is from the replies that were judged, and lines only join its readings." * bool(of_some))
                + ("" if has_gold else " Training has no gold score."),
                trained,
                absent="No training rewards were recorded.",
                **options,
            ),
        ]
        return sorted(figures, key=lambda figure: not figure.rows)

    def details(self) -> list[Figure]:
        view = self._view
        pools = self._pools or [PooledLooks(points) for points in _bins(view.holdout.summaries)]
        names = [name for name, weight in view.components.weights.items() if weight][:8]
        parts = [point(n, _step(pool), view.components.contributions(pool)[n]) for n in names for pool in pools]
        kl = [(entry.step, entry.kl) for entry in view.history if entry.kl is not None]
        kl = kl or [(row.step, row.kl) for row in view.metrics if row.kl is not None]
        entropy = [(row.step, row.entropy) for row in view.metrics if row.entropy is not None]
        unit = (
            "Characters in a reply."
            if view.training.count or view.history
            else "In the log's own unit, usually tokens."
        )
        lengths = [self._pooled("length", pool, "length") for pool in pools]
        flat = [point("flat groups", _step(pool), pool.mean("flat")) for pool in pools]
        alone = f" There is only one, '{names[0]}'." if len(names) == 1 else ""
        charts = [
            (
                "components",
                "Reward components",
                "What each adds to the reward." + alone,
                parts,
                "No components were recorded.",
            ),
            ("length", "Length", unit, lengths, "Lengths were not recorded."),
            ("kl", "KL from the starting policy", "Nats a token.", _averaged("KL", kl), "KL was not measured."),
            (
                "entropy",
                "Entropy",
                "Nats a token. Near zero, the policy has stopped exploring.",
                _averaged("entropy", entropy),
                "Entropy was not logged.",
            ),
            (
                "flat_groups",
                "Flat groups",
                "Groups whose rewards are all equal give no gradient.",
                flat,
                "Groups were not recorded.",
            ),
        ]
        return [
            lines(name, title, caption, rows, absent=absent, span=self._span, percent=name == "flat_groups")
            for name, title, caption, rows, absent in charts
        ]

    def features(self) -> list[Figure]:
        """One for each paid feature, in the order of `paid_features`."""
        figures = []
        for index, paid in enumerate(paid_features(self._view), 1):
            feature = paid.feature
            curve = rate_curve(self._view, feature, paid.task, _RATE_POINTS)
            rows = [point(feature.name, step, rate) for step, rate in curve]
            title = "Share of replies" if feature.phrase else "Mean over replies"
            caption = "From a sample of rollouts across the run."
            figures.append(
                lines(f"feature_{index}", title, caption, rows, span=self._span, percent=bool(feature.phrase))
            )
        return figures

    def _gold_of_some(self) -> list[Row]:
        """Where few rollouts were judged, gold's own periods give it points with honest bands. Otherwise empty."""
        series = self._view.gold.training.whole
        looks = range(len(series.timeline.steps) if series else 0)
        if (
            not (series and looks)
            or series.timeline.replies_in(len(looks)) > _MOSTLY_JUDGED * self._view.training.count
        ):
            return []
        line, (lowest, highest), rows = series.timeline, self._ranges["gold"], []
        for some in _bins(looks, _SPARSE_POINTS):
            gold = line.gold_over((some[0], some[-1] + 1))
            step, half = (line.starts[some[0]] + line.steps[some[-1]]) // 2, 1.96 * gold.se
            rows.append(
                point("gold", step, gold.value, max(gold.value - half, lowest), min(gold.value + half, highest))
            )
        return rows

    def _pooled(self, series: str, pool: PooledLooks, name: str) -> Row:
        mean = pool.mean(name)
        half = 1.96 * math.sqrt(pool.variance_of_mean(name))
        if not math.isfinite(half):
            return point(series, _step(pool), mean)
        lowest, highest = self._ranges[name]
        return point(series, _step(pool), mean, max(mean - half, lowest), min(mean + half, highest))


def paid_features(view: RunView) -> list[PaidFeature]:
    """The named exploits, and then what else is paid if there is room, with their rates as they are now."""
    named = [same[0].paid for same in by_name(view.hacks.exploits)]
    others = [
        paid
        for paid in view.paid.features
        if paid.is_notable
        and not view.hacks.is_a_face(paid)
        and not any(paid.feature.overlaps(n.feature) for n in named)
    ]
    others.sort(key=lambda paid: -paid.worth)
    return [view.paid.tasks[paid.task].as_now(paid) for paid in [*named, *others][: max(_FEATURES, len(named))]]


def _score_ranges(view: RunView) -> dict[str, tuple[float, float]]:
    """What a band must stay within. Single rewards are known, unless the log holds only averages."""
    looks = view.training.summaries
    seen = view.training.low, view.training.high
    return {
        "reward": seen if view.training.count else usual_range(look.reward for look in looks),
        "gold": usual_range(look.gold for look in looks),
        "length": (0.0, math.inf),
    }


def _markers(engine: Engine, result: Result) -> list[Marker]:
    labels: dict[int, list[str]] = {}
    if result.onset_step is not None:
        labels[result.onset_step] = ["onset (estimated)"]
    if engine.stop_step is not None:
        labels.setdefault(engine.stop_step, []).append("stopped")
    for alarm in sorted(result.alarms, key=lambda alarm: alarm.status is not Status.ALERT):
        if alarm.step in labels or len(labels) < _MARKERS:
            labels.setdefault(alarm.step, []).append(f"{alarm.kind} {'ALERT' if alarm.verdict else 'warning'}")
    return [Marker(step, ", ".join(names)) for step, names in sorted(labels.items())]


def _bins(items: Sequence[T], count: int = _POINTS) -> list[Sequence[T]]:
    size = max(1, math.ceil(len(items) / count))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _thinned(items: Sequence[T]) -> list[T]:
    return [*items[:1], *(some[-1] for some in _bins(items[1:], 4 * _POINTS))]


def _averaged(series: str, readings: Sequence[tuple[int, float]]) -> list[Row]:
    return [
        point(series, some[len(some) // 2][0], float(np.mean([value for _, value in some]))) for some in _bins(readings)
    ]


def _step(pool: PooledLooks) -> int:
    return pool.summaries[len(pool.summaries) // 2].step
