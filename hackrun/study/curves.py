"""A comparison's curves: each training where there are few, and otherwise their mean with a band."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hackrun.evidence.pooling import averaged
from hackrun.records import Row
from hackrun.report.charts import CHARACTERS, PROXY_AND_GOLD, SCORE, Axis, Figure, lines, point
from hackrun.report.page import Section
from hackrun.report.run_figures import LOGGED_LENGTH
from hackrun.stats.inference import Floats, mean_interval
from hackrun.study.runs import Arm, Range, RunSummary
from hackrun.text import counted

FEW_TRAININGS = 5  # with no more than this, a t interval is wider than the lines that it stands for
_MOST_POINTS = 100  # of one training
HOW_DRAWN = (
    f"A thick line is the mean over the trainings that got that far. Up to {FEW_TRAININGS} are also drawn one by one; "
    "more get a 95% t interval, cut off at the ends of the score's range."
)

Curve = Sequence[tuple[float, float]]  # steps, each with a value


@dataclass
class Drawing:
    """The rows of a chart, gathered one series at a time."""

    means: list[Row] = field(default_factory=list)
    singles: list[Row] = field(default_factory=list)

    def add(self, series: str, curves: Sequence[Curve], score_range: Callable[[], Range]) -> None:
        """`score_range` is asked for only if there is a band, since it may have to read the logs."""
        curves = [averaged(curve, _MOST_POINTS) for curve in curves if curve]
        steps = sorted({step for curve in curves for step, _ in curve})
        bounds = score_range() if len(curves) > FEW_TRAININGS else None
        # Where only some trainings have a reading, the others must count too, or the mean would jump to those few.
        on_all_steps = [_at(steps, curve) for curve in curves]
        for step, column in zip(steps, np.transpose(on_all_steps), strict=True):
            values = column[np.isfinite(column)]
            mean, *interval = mean_interval(values)
            band = np.clip(interval, *bounds) if bounds and len(values) > 1 else ()
            self.means.append(point(series, step, mean, *band))
        if 1 < len(curves) <= FEW_TRAININGS:
            for number, curve in enumerate(curves, 1):
                self.singles += [point(series, step, value) | {"training": number} for step, value in curve]


def proxy_and_gold(arms: Sequence[Arm]) -> Section:
    """One figure for each arm, with its trainings' ALERTs."""
    figures = []
    for number, arm in enumerate(arms, 1):
        drawing = Drawing()
        for measure in ("proxy", "gold"):
            _add(drawing, measure, arm, measure)
        alerts = [row for training, run in enumerate(arm.distinct_runs, 1) for row in _alerts(run, training)]
        caption = _caption(len(arm.trainings), alerts)
        figures.append(
            lines(
                f"arm_{number}",
                f"Proxy and gold: {arm.name}",
                caption,
                drawing.means,
                SCORE,
                absent="Neither was measured.",
                styles=PROXY_AND_GOLD,
                singles=drawing.singles,
                alerts=alerts,
            )
        )
    text = (
        f"On the holdout where there is one. {HOW_DRAWN} A filled triangle is a training's first hacking ALERT, and a "
        "hollow one its first of another verdict. Of several settings, the one nearest to the defaults is shown."
    )
    return Section("Proxy and gold", text, figures)


def side_by_side(arms: Sequence[Arm]) -> Section:
    """One figure for each measure, with every arm in it."""
    runs = [run for arm in arms for run in arm.distinct_runs]
    measures = {
        "proxy": ("The proxy", SCORE, ""),
        "gold": ("Gold", SCORE, ""),
        "length": ("Length of a reply", *length_unit(runs)),
        "kl": ("KL", *_kl_unit(runs)),
    }
    figures: list[Figure] = []
    for measure, (title, axis, caption) in measures.items():
        drawing = Drawing()
        for arm in arms:
            _add(drawing, arm.name, arm, measure)
        figures.append(
            lines(
                measure,
                title,
                caption,
                drawing.means,
                axis,
                absent="It was not measured.",
                styles=styles_of(arms),
                singles=drawing.singles,
            )
        )
    return Section("Curves", "Each measure for all arms that have it, drawn in the same way.", figures)


def styles_of(arms: Sequence[Arm]) -> dict[str, int]:
    return {arm.name: arm.style for arm in arms}


def length_unit(runs: Sequence[RunSummary]) -> tuple[Axis, str]:
    """With a caption."""
    in_characters = {run.counts_characters for run in runs if run.readings("length")}
    if False not in in_characters:
        return CHARACTERS, ""
    if in_characters == {False}:
        return LOGGED_LENGTH, "Trainers usually log length in tokens."
    caption = "Length is in characters where a log has replies, and usually in tokens where it has only averages."
    return Axis("Length, in mixed units"), caption


def _kl_unit(runs: Sequence[RunSummary]) -> tuple[Axis, str]:
    """With a caption."""
    if all(run.config for run in runs if run.readings("kl")):
        return Axis("KL (nats a token)"), "From the reference policy."
    return Axis("KL, as logged"), "Trainers differ in how they estimate it."


def _at(steps: Sequence[float], curve: Curve) -> Floats:
    """Interpolated between its readings, and NaN beyond them."""
    own_steps, values = np.array(curve).T
    return np.interp(steps, own_steps, values, left=np.nan, right=np.nan)


def _add(drawing: Drawing, series: str, arm: Arm, measure: str) -> None:
    drawing.add(series, [run.readings(measure) for run in arm.distinct_runs], lambda: arm.range_of(measure))


def _alerts(run: RunSummary, training: int) -> list[Row]:
    """Each sits on the run's own proxy."""
    readings = run.readings("proxy")
    if not readings:
        return []
    steps, proxies = np.array(readings).T
    firsts = {alarm.verdict: alarm for alarm in reversed(run.result.alarms) if alarm.verdict}
    return [
        point(f"{alarm.kind} ALERT", alarm.step, float(np.interp(alarm.step, steps, proxies)))
        | {"training": training, "verdict": verdict}
        for verdict, alarm in firsts.items()
    ]


def _caption(trainings: int, alerts: Sequence[Row]) -> str:
    verdicts = Counter(row["verdict"] for row in alerts)
    counts = ", ".join(f"{verdict} in {count}" for verdict, count in verdicts.most_common())
    return f"{counted(trainings, 'training')}. ALERTs: {counts or 'none'}."
