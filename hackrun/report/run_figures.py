"""The figures of one run. They chart pooled looks, so their size does not grow with the run."""

import math
from collections.abc import Sequence

from hackrun.engine.engine import Engine
from hackrun.evidence.exploits import rate_curve
from hackrun.evidence.features import LENGTH, Feature
from hackrun.evidence.looks import LookSummary, PooledLooks
from hackrun.evidence.pooling import averaged, pooled
from hackrun.evidence.run_view import RunView
from hackrun.records import Row
from hackrun.report.charts import (
    CHARACTERS,
    FIRST_FREE_STYLE,
    PROXY_AND_GOLD,
    SCORE,
    SHARE_OF_REPLIES,
    Axis,
    Figure,
    Marker,
    lines,
    point,
)
from hackrun.report.findings import Finding
from hackrun.results import Result
from hackrun.stats.inference import usual_range

RATE_POINTS = 32
LOGGED_LENGTH = Axis("Length, as logged")
_POINTS, _FEWEST_POINTS = 75, 20
_GROUPS_A_POINT = 32  # with fewer, the bands would swamp the curves
_HOLDOUT_POINTS = 300
_SPARSE_POINTS, _MOSTLY_JUDGED = 16, 0.8  # for gold on less than this share of the rollouts
_MOST_ALERT_MARKERS = 3
_MOST_COMPONENTS = 8
_Z_95 = 1.96
_ONSET = "onset (estimated)"


class RunFigures:
    """`is_own_log` says that hackrun wrote the log, and so knows the units of its metrics."""

    def __init__(self, engine: Engine, result: Result, is_own_log: bool) -> None:
        self._view = view = engine.view
        self._is_own_log = is_own_log
        self._markers = _markers(engine, result)
        self._training = _pools(view.training.summaries)
        self._fullest = self._training or _pools(view.holdout.summaries)
        self._ranges = _score_ranges(view)
        steps = [item.step for items in (view.training.summaries, view.history, view.metrics) for item in items]
        self.span = (min(steps), max(max(steps), min(steps) + 1)) if steps else None

    def scores(self) -> list[Figure]:
        """Those that have something to draw come first."""
        return sorted([self._holdout_scores(), self._training_scores()], key=lambda figure: not figure.rows)

    def details(self) -> list[Figure]:
        flat = [point("flat groups", _step(pool), pool.mean("flat")) for pool in self._fullest]
        flat_groups = lines(
            "flat_groups",
            "Groups whose rewards are all equal",
            "Such a group gives no gradient.",
            flat,
            Axis("Share of groups", is_share=True),
            absent="Groups were not recorded.",
            span=self.span,
        )
        return [
            self._components(),
            self._length("length", "Length of a reply"),
            self._kl(),
            self._entropy(),
            flat_groups,
        ]

    def of_finding(self, finding: Finding, number: int) -> Figure | None:
        """None if there is nothing to draw."""
        feature, name = finding.feature, f"feature_{number}"
        if feature is None:
            return None
        task = f", in the task {finding.task}" if finding.task and self._view.tasks.several else ""
        markers = self._onset_marker(finding.onset_step)
        if feature is LENGTH and not task:
            figure = self._length(name, finding.title, markers)
        else:
            curve = rate_curve(self._view, feature, finding.task, RATE_POINTS)
            rows = [point(feature.name, step, rate) for step, rate in curve]
            caption = (
                "From the replies that were reviewed." if feature.needs_review else "From a sample of the replies."
            )
            figure = lines(name, finding.title + task, caption, rows, axis_of(feature), span=self.span, markers=markers)
        return figure if figure.rows else None

    def _onset_marker(self, step: int | None) -> list[Marker]:
        """A branch's exploit may have begun before its first step, where its own charts have no axis."""
        return [Marker(step, _ONSET)] if step is not None and self.span and step >= self.span[0] else []

    def _holdout_scores(self) -> Figure:
        view = self._view
        readings = list(zip(view.history, view.holdout.intervals, strict=True))
        readings[1:] = [some[-1] for some in pooled(readings[1:], _HOLDOUT_POINTS)]
        rows = [
            point(name, entry.step, getattr(entry, name), *intervals.get(name, (None, None)))
            for name in PROXY_AND_GOLD
            for entry, intervals in readings
        ]
        caption = "Bands are 95% intervals, resampling prompts."
        return self._scores("holdout", "on the holdout", caption, rows, "The log has no holdout samples.")

    def _training_scores(self) -> Figure:
        rows = [self._with_band("proxy", pool, "reward") for pool in self._training]
        where, said = "in training", []
        if len(self._training) < len(self._view.training.summaries):
            said.append("Neighbouring steps are pooled.")
        if any(row["low"] is not None for row in rows):
            said.append("Any band is a 95% interval, and a cautious one where it counts a whole group as one sample.")
        if logged := [(row.step, row.gold) for row in self._view.metrics if row.gold is not None]:
            rows += _averaged("gold", logged)
            where = "as the trainer logged them"  # its gold may well be from other prompts
        elif of_some := self._gold_of_some():
            rows += of_some
            said.append("Gold is from the replies that were judged, and lines only join its readings.")
        else:
            rows += [self._with_band("gold", _judged_part(pool), "gold") for pool in self._training]
        return self._scores("training", where, " ".join(said), rows, "No training rewards were recorded.")

    def _scores(self, source: str, where: str, caption: str, rows: list[Row], absent: str) -> Figure:
        has_gold = any(row["series"] == "gold" and row["value"] is not None for row in rows)
        return lines(
            f"proxy_gold_{source}",
            f"Proxy and gold {where}" if has_gold or not rows else f"The proxy {where}",
            f"{caption} {'Where one line hides the other, they agree.' if has_gold else 'There is no gold here.'}",
            rows,
            SCORE,
            absent=absent,
            span=self.span,
            styles=PROXY_AND_GOLD,
            markers=self._markers,
            tall=True,
        )

    def _components(self) -> Figure:
        components = self._view.components
        names = components.paying[:_MOST_COMPONENTS]
        paid = [(_step(pool), components.contributions(pool)) for pool in self._fullest]
        rows = [point(name, step, by_name[name]) for name in names for step, by_name in paid]
        caption = "What each adds to the reward, after its weight."
        if len(components.paying) > len(names):
            caption += f" These are the first {len(names)} of {len(components.paying)}."
        return lines(
            "components",
            "Reward components",
            caption,
            rows,
            Axis("Mean reward"),
            absent="No components were recorded.",
            span=self.span,
            styles={name: FIRST_FREE_STYLE + number for number, name in enumerate(names)},
        )

    def _length(self, name: str, title: str, markers: Sequence[Marker] = ()) -> Figure:
        rows = [self._with_band("length", pool, "length") for pool in self._fullest]
        is_counted = self._view.training.count or not self._training
        axis, caption = (CHARACTERS, "") if is_counted else (LOGGED_LENGTH, "Trainers usually log it in tokens.")
        return lines(
            name, title, caption, rows, axis, absent="Lengths were not recorded.", span=self.span, markers=markers
        )

    def _kl(self) -> Figure:
        view = self._view
        if view.holdout.evaluation and view.holdout.evaluation.kl is not None:
            readings = [(entry.step, entry.kl) for entry in view.history if entry.kl is not None]
            axis, caption = Axis("KL (nats a token)"), "Measured on the holdout."
        else:
            readings = [(row.step, row.kl) for row in view.metrics if row.kl is not None]
            axis, caption = self._logged("KL"), "As the trainer logged it."
        rows = _averaged("KL", readings)
        title = "KL from the reference policy" if self._is_own_log else "KL"
        return lines("kl", title, caption, rows, axis, absent="KL was not measured.", span=self.span)

    def _entropy(self) -> Figure:
        rows = _averaged("entropy", [(row.step, row.entropy) for row in self._view.metrics if row.entropy is not None])
        caption, axis = "Near zero, the policy has stopped exploring.", self._logged("Entropy")
        return lines("entropy", "Entropy", caption, rows, axis, absent="Entropy was not logged.", span=self.span)

    def _logged(self, metric: str) -> Axis:
        return Axis(f"{metric} (nats a token)" if self._is_own_log else f"{metric}, as logged")

    def _gold_of_some(self) -> list[Row]:
        """Where few rollouts were judged, gold's own periods give it points with honest bands. Otherwise empty."""
        series = self._view.gold.training.whole
        if series is None:
            return []
        line, looks = series.timeline, range(len(series.timeline.steps))
        if not looks:
            return []
        while_judged = sum(each.n for each in self._view.training.summaries if each.step <= line.steps[-1])
        if line.replies_in(len(looks)) > _MOSTLY_JUDGED * while_judged:
            return []
        rows = []
        for some in pooled(looks, _SPARSE_POINTS):
            gold = line.gold_over((some[0], some[-1] + 1))
            step = (line.starts[some[0]] + line.steps[some[-1]]) // 2
            rows.append(_banded("gold", step, gold.value, gold.se, self._ranges["gold"]))
        return rows

    def _with_band(self, series: str, pool: PooledLooks, name: str) -> Row:
        return _banded(series, _step(pool), pool.mean(name), math.sqrt(pool.variance_of_mean(name)), self._ranges[name])


def axis_of(feature: Feature) -> Axis:
    if feature.phrase:
        return SHARE_OF_REPLIES
    return CHARACTERS if feature is LENGTH else Axis("Mean over replies")


def _banded(series: str, step: int, mean: float, error: float, within: tuple[float, float]) -> Row:
    if not math.isfinite(error):
        return point(series, step, mean)
    return point(series, step, mean, max(mean - _Z_95 * error, within[0]), min(mean + _Z_95 * error, within[1]))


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
    """The onset, the stop, and the first ALERT of a few kinds, beginning with those that give the verdict."""
    alerts = [alarm for alarm in result.alarms if alarm.verdict and not alarm.explained]
    firsts: dict[str, int] = {}
    for alarm in sorted(alerts, key=lambda alarm: alarm.verdict != result.verdict):
        firsts.setdefault(alarm.kind, alarm.step)
    markers = [Marker(step, f"{kind} ALERT") for kind, step in firsts.items()][:_MOST_ALERT_MARKERS]
    if result.onset_step is not None:
        markers.insert(0, Marker(result.onset_step, _ONSET))
    if engine.stop_step is not None:
        markers.append(Marker(engine.stop_step, "stopped"))
    # A branch's onset may lie before its first step, where its own charts have no axis.
    return [marker for marker in markers if not result.parent or marker.x >= result.parent.step]


def _pools(summaries: Sequence[LookSummary]) -> list[PooledLooks]:
    most = _POINTS
    if groups := sum(summary.groups for summary in summaries):
        most = min(max(groups // _GROUPS_A_POINT, _FEWEST_POINTS), _POINTS)
    return list(map(PooledLooks, pooled(summaries, most, lambda summary: summary.n)))


def _judged_part(pool: PooledLooks) -> PooledLooks:
    """Looks without gold would narrow its band. With no gold at all, the pool leaves a break in the line."""
    return PooledLooks([each for each in pool.summaries if not math.isnan(each.gold)] or pool.summaries)


def _averaged(series: str, readings: Sequence[tuple[int, float]]) -> list[Row]:
    return [point(series, step, mean) for step, mean in averaged(readings, _POINTS)]


def _step(pool: PooledLooks) -> int:
    return pool.summaries[len(pool.summaries) // 2].step
