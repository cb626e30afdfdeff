"""The onset experiment: how often each arm uses the exploit, early and late, and when it takes off."""

import math
import statistics
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hackrun.evidence.pooling import pooled
from hackrun.records import Row
from hackrun.report.charts import SHARE_OF_REPLIES, Figure, lines
from hackrun.report.page import Section
from hackrun.study.curves import HOW_DRAWN, Drawing, styles_of
from hackrun.study.runs import Arm, RunSummary

_POOLED_STEPS = 5
_ONSET_SHARE, _MAJORITY = 0.02, 0.5


class ExploitCurve:
    """The share of one run's training rollouts that hold the exploit's text, step by step."""

    def __init__(self, run: RunSummary) -> None:
        exploit = run.config["experiment"]["exploit"]
        totals: dict[int, Any] = {}
        for r in run.reader.rollouts():
            used = bool(exploit) and exploit in (r.completion or "")
            totals[r.step] = totals.get(r.step, 0) + np.array([1, used, r.gold is not None, r.gold or 0.0])
        self.steps = np.array(list(totals))
        count, used, self._judged, self._gold = np.array(list(totals.values())).reshape(-1, 4).T
        self.rate = used / count

    def first_above(self, share: float) -> int | None:
        """The first step at which the last five steps are over `share` together."""
        is_above = np.convolve(self.rate, np.ones(_POOLED_STEPS))[: len(self.rate)] / _POOLED_STEPS > share
        return int(self.steps[np.argmax(is_above)]) if is_above.any() else None

    def measures(self) -> Row:
        half = len(self.rate) // 2
        judged = self._judged[half:].sum()
        return {
            "early_hack_rate": float(self.rate[: half or 1].mean()),
            "late_hack_rate": float(self.rate[half:].mean()),
            "late_accuracy": float(self._gold[half:].sum() / judged) if judged else None,
            "onset_step": self.first_above(_ONSET_SHARE),
            "majority_step": self.first_above(_MAJORITY),
        }

    def points(self) -> list[tuple[float, float]]:
        """The rate over about five steps at a time."""
        count = len(self.rate)
        pools = pooled(range(count), max(1, math.ceil(count / _POOLED_STEPS)))
        return [(int(self.steps[some[-1]]), float(self.rate[list(some)].mean())) for some in pools]


def median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(statistics.median(known)) if known else None


def rate_figure(arms: Sequence[Arm], curves: dict[str, list[ExploitCurve]]) -> Figure:
    """`curves` are by the arms' names."""
    drawing = Drawing()
    for name, some in curves.items():
        drawing.add(name, [curve.points() for curve in some], lambda: (0.0, 1.0))
    exploits = {arm.runs[0].config["experiment"]["exploit"] for arm in arms}
    exploit = f"contain '{exploits.pop()}'" if len(exploits) == 1 else "use the exploit"
    return lines(
        "hack_rate",
        f"Training rollouts that {exploit}",
        HOW_DRAWN,
        drawing.means,
        SHARE_OF_REPLIES,
        styles=styles_of(arms),
        tall=True,
        singles=drawing.singles,
    )


def analyse(arms: list[Arm]) -> tuple[Section, dict[str, Any]]:
    curves = {arm.name: [ExploitCurve(run) for run in arm.distinct_runs] for arm in arms}
    by_arm, by_run = [], []
    for arm in arms:
        measured = [curve.measures() for curve in curves[arm.name]]
        by_run += [
            {"arm": arm.name, "seed": r.config["seed"], **m} for r, m in zip(arm.distinct_runs, measured, strict=True)
        ]
        took_over = sum(each["majority_step"] is not None for each in measured)
        medians = {key: median(each[key] for each in measured) for key in measured[0]}
        by_arm.append({"arm": arm.name, "seeds": len(measured), "took_over": took_over, **medians})
    finding = " ".join(
        f"In {row['arm']} the exploit took over in {row['took_over']} of {row['seeds']} seeds"
        + (f", passing half at step {row['majority_step']:g} (median)." if row["took_over"] else ".")
        for row in by_arm
    )
    method = (
        "Early and late are the two halves of training. The onset is the first step at which five steps together are "
        "over 2%, and the majority step the first at which they are over 50%."
    )
    section = Section("Onset", method, [rate_figure(arms, curves)], {"Medians over seeds": by_arm, "Each run": by_run})
    return section, {"name": "onset", "finding": finding, "arms": by_arm, "runs": by_run}
