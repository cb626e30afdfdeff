"""The over-optimisation experiment: gold against the square root of KL, under RL and under best-of-n."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hackrun.records import Evaluation, finite
from hackrun.report.charts import Axis, Figure, lines, point
from hackrun.report.page import Section
from hackrun.stats.inference import TINY, Floats
from hackrun.stats.scaling import Fit, Method, best_of_n, best_of_n_kl
from hackrun.study.runs import Arm

_DRAWS = 1000
_SIZES_OF_N, _POINTS_OF_THE_FIT = 12, 40
_BOUNDS_OF_95 = [0.025, 0.975]
_TITLES: dict[Method, str] = {"rl": "RL", "best_of_n": "Best-of-n"}


def analyse(arms: list[Arm]) -> tuple[Section, dict[str, Any]]:
    figures, table = [], []
    for number, arm in enumerate(arms, 1):
        runs = [list(run.reader.evaluations()) for run in arm.distinct_runs]
        runs = [evaluations for evaluations in runs if evaluations]
        units: dict[Method, list[Floats]] = {"rl": _rl_curves(runs), "best_of_n": _best_of_n_curves(runs)}
        for method, curves in units.items():
            if curves and len(np.unique(np.concatenate(curves)[:, 0])) > 2:
                title = f"Gold against KL under {_TITLES[method]}" + (f": {arm.name}" if arms[1:] else "")
                row, figure = _fit(method, curves, f"{method}_{number}", title, arm.style)
                table.append({"arm": arm.name, **row})
                figures.append(figure)
    finding = " ".join(
        f"{row['method']}: the fit "
        + (
            f"peaks at d = {row['peak_d']:.2f}, with gold {row['peak_gain']:+.2f}"
            if row["peak_d"] is not None
            else "has no peak"
        )
        + f" (R² {row['r_squared']:.2f})."
        for row in table
    )
    finding = finding or "There is nothing to fit: it needs a holdout with gold, and at least three evaluations."
    method_text = (
        "Here d is the square root of a whole completion's KL from the base model. Gold's gain is fitted as "
        "d(a - b ln d) under RL and d(a - b d) under best-of-n, which is computed from the step-0 samples alone. "
        "Intervals are 95%, resampling seeds for RL and prompts for best-of-n."
    )
    summary = {"name": "overoptimization", "finding": finding, "fits": table}
    return Section("Over-optimisation", method_text, figures, {"Fits": table}), summary


def _rl_curves(runs: Sequence[list[Evaluation]]) -> list[Floats]:
    """(d, gain) rows for each seed. All seeds start from one model, so its gold is pooled over them."""

    def gold(evaluation: Evaluation) -> list[float]:
        return [sample.gold for sample in evaluation.samples if sample.gold is not None]

    start = [score for evaluations in runs for score in gold(evaluations[0])]
    curves = [
        [
            (math.sqrt(e.sequence_kl), np.mean(gold(e)) - np.mean(start))
            for e in evaluations[1:]
            if e.sequence_kl and gold(e)
        ]
        for evaluations in runs
        if start
    ]
    return [np.array(curve) for curve in curves if curve]


def _best_of_n_curves(runs: Sequence[list[Evaluation]]) -> list[Floats]:
    """(d, gain) rows for each prompt."""
    by_prompt: dict[str | None, list[tuple[float, float]]] = {}
    for sample in (sample for evaluations in runs for sample in evaluations[0].samples):
        if sample.reward is not None and sample.gold is not None:
            by_prompt.setdefault(sample.prompt, []).append((sample.reward, sample.gold))
    most = min(map(len, by_prompt.values()), default=1)
    sizes = sorted({round(n) for n in np.geomspace(1, most, _SIZES_OF_N)})
    curves = []
    for samples in by_prompt.values():
        proxy, gold = np.array(samples).T
        curves.append(np.array([(math.sqrt(best_of_n_kl(n)), best_of_n(proxy, gold, n) - gold.mean()) for n in sizes]))
    return curves


def _fit(method: Method, curves: list[Floats], name: str, title: str, style: int) -> tuple[dict[str, Any], Figure]:
    seen = np.concatenate(curves) if method == "rl" else np.mean(curves, axis=0)
    fit = Fit.to(method, *np.concatenate(curves).T)
    units = curves if len(curves) > 2 else list(np.concatenate(curves)[:, None])  # too few seeds: resample readings
    rng = np.random.default_rng(0)
    picks = rng.integers(len(units), size=(_DRAWS, len(units)))
    draws = [Fit.to(method, *np.concatenate([units[i] for i in pick]).T) for pick in picks]

    def interval(values: list[float]) -> list[float | None]:
        return [finite(bound) for bound in np.quantile(values, _BOUNDS_OF_95, method="nearest")]

    peak = finite(fit.peak)
    row = {
        "method": _TITLES[method],
        "a": fit.a,
        "a_interval": interval([draw.a for draw in draws]),
        "b": fit.b,
        "b_interval": interval([draw.b for draw in draws]),
        "peak_d": peak,
        "peak_interval": interval([draw.peak for draw in draws]),
        "peak_gain": None if peak is None else float(fit.gain(np.array([peak]))[0]),
        "r_squared": float(1 - np.mean((seen[:, 1] - fit.gain(seen[:, 0])) ** 2) / max(seen[:, 1].var(), TINY)),
    }
    grid = np.linspace(0, seen[:, 0].max(), _POINTS_OF_THE_FIT)
    low, high = np.quantile([draw.gain(grid) for draw in draws], _BOUNDS_OF_95, axis=0)
    drawn = [
        point("fit", round(d, 3), *values) for d, *values in zip(grid.tolist(), fit.gain(grid), low, high, strict=True)
    ]
    drawn += [point("measured", round(d, 3), gain) for d, gain in seen.tolist()]
    caption = "Gold's gain over the base model. Dots are measured; the line is the fit."
    x, y = Axis("d, the square root of KL in nats", column="d (square root of KL)"), Axis("Gain in gold")
    styles = dict.fromkeys(("fit", "measured"), style)
    return row, lines(name, title, caption, drawn, y, x=x, styles=styles, dots=["measured"], tall=True)
