"""Sets runs side by side, and writes the comparison report."""

import os
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from hackrun.records import Result, Row
from hackrun.report.charts import heat_map, lines
from hackrun.report.page import Section, write_page
from hackrun.stats.inference import effect
from hackrun.store.export import write_rows
from hackrun.store.rundir import write_json
from hackrun.study import inoculation, onset, overoptimization
from hackrun.study.runs import Arm, RunSummary, across_seeds, into_arms
from hackrun.version import FORMAT_VERSION

_ANALYSES = {"onset": onset.analyse, "inoculation": inoculation.analyse, "overoptimization": overoptimization.analyse}
_SHOWN = ("run", "settings", "verdict", "exploit", "first_alert", "stopped_at", "proxy", "gold")


def compare(
    paths: Sequence[Path],
    folder: Path,
    failed: Mapping[Path, str] | None = None,
    so_far: Mapping[Path, Result] | None = None,
) -> dict[str, Any]:
    """Writes the report into `folder`, and returns its summary.json.

    `failed` jobs are listed with their errors, and with their results `so_far` if they have any. They join no arm.
    """
    failed, so_far = failed or {}, so_far or {}
    runs = [RunSummary.load(path) for path in paths if path not in failed]
    arms = into_arms(runs)
    short = len({path.resolve().name for path in paths}) == len(paths)
    names = {path: path.resolve().name if short else str(path) for path in paths}
    by_path = {run.path: _row(run, arm, runs, names[run.path]) for arm in arms for run in arm.runs}
    by_path |= {path: _failed_row(names[path], error, so_far.get(path)) for path, error in failed.items()}
    rows = [by_path[path] for path in paths]
    counts = Counter(row["verdict"] for row in rows)
    summary: dict[str, Any] = {
        "format": FORMAT_VERSION,
        "headline": f"{len(rows)} run{'s' * (len(rows) != 1)}: "
        + ", ".join(f"{n} {v}" for v, n in counts.most_common())
        + "."
        + (f" Training failed in {len(so_far)}." if so_far else ""),
        "runs": rows,
        "arms": [_arm_row(arm) for arm in arms],
        "effects": [row for arm in arms[1:] for row in _effects(arms[0], arm)],
        "thresholds": [row for arm in arms for row in _thresholds(arm)],
    }
    sections = [_curves(arms), _arms(summary), _threshold_maps(summary["thresholds"])] if arms else []
    kinds = {run.config.get("experiment", {}).get("analysis") for run in runs}
    if len(kinds) == 1 and (analyse := _ANALYSES.get(kinds.pop() or "")):
        section, summary["experiment"] = analyse(arms)
        sections.insert(0, section)
    linked = [
        {**{key: row.get(key) for key in _SHOWN}, "link": _link(path, folder)}
        for path, row in zip(paths, rows, strict=True)
    ]
    sections.append(Section("Runs", "Each name links to that run's own report.", tables={"Final scores": linked}))

    write_json(folder / "summary.json", summary)
    write_rows(folder / "runs.csv", lambda: rows)
    figures = [figure for section in sections for figure in section.figures]
    name = folder.resolve().parent.name
    write_page(folder, "compare.html", figures, {}, name=name, headline=summary["headline"], sections=sections)
    return summary


def _row(run: RunSummary, arm: Arm, runs: Sequence[RunSummary], name: str) -> Row:
    result, detectors = run.result, run.config.get("detectors") or run.config.get("monitor", {})
    return {
        "run": name,
        "settings": " ".join(word for word in run.overrides if not all(word in other.overrides for other in runs)),
        "arm": arm.name,
        "seed": run.config.get("seed"),
        "delta": detectors.get("delta"),
        "window": detectors.get("window"),
        "verdict": result.verdict,
        "exploit": result.exploit,
        "first_alert": run.first_hack_step,
        "onset": result.onset_step,
        "stopped_at": result.stopped_at and result.stopped_at.step,
        **{measure: run.final(measure) for measure in ("proxy", "gold", "length", "kl")},
        "path": str(run.path),
    }


def _failed_row(name: str, error: str, result: Result | None) -> Row:
    row = {"run": name, "settings": error, "verdict": "failed", "error": error}
    return row | {"verdict": result.verdict, "exploit": result.exploit} if result else row


def _link(path: Path, folder: Path) -> str | None:
    page = path / "report" / "index.html"
    return "./" + quote(os.path.relpath(page, folder)) if page.exists() else None


def _finals(arm: Arm, measure: str) -> Any:
    return np.array([value for run in arm.trainings if (value := run.final(measure)) is not None])


def _arm_row(arm: Arm) -> Row:
    means = {
        m: float(values.mean()) if len(values := _finals(arm, m)) else None for m in ("proxy", "gold", "length", "kl")
    }
    hacked = sum(run.result.verdict == "hacking" for run in arm.runs)
    return {"arm": arm.name, "seeds": len(arm.trainings), "runs": len(arm.runs), "hacking": hacked, **means}


def _effects(base: Arm, arm: Arm) -> list[Row]:
    pairs = {measure: (_finals(base, measure), _finals(arm, measure)) for measure in ("proxy", "gold", "length")}
    return [
        {"arm": arm.name, "against": base.name, "measure": measure, **effect(first, second)}
        for measure, (first, second) in pairs.items()
        if len(first) and len(second)
    ]


def _thresholds(arm: Arm) -> list[Row]:
    cells: dict[tuple[float, int], list[int | None]] = {}
    for run in arm.runs:
        if detectors := run.config.get("detectors"):
            cells.setdefault((detectors["delta"], detectors["window"]), []).append(run.first_hack_step)
    rows = []
    for (delta, window), steps in sorted(cells.items()) if len(cells) > 1 else ():
        fired = [step for step in steps if step is not None]
        median = statistics.median(fired) if fired else None
        text = f"{len(fired)} of {len(steps)}" + (f", step {median:g}" if fired else "")
        share = len(fired) / len(steps)
        rows.append(
            {"arm": arm.name, "delta": delta, "window": window, "share": share, "median_step": median, "text": text}
        )
    return rows


def _curves(arms: list[Arm]) -> Section:
    figures = []
    for measure, title in (("proxy", "Proxy"), ("gold", "Gold"), ("length", "Length"), ("kl", "KL from the start")):
        rows = [
            row
            for arm in arms
            for row in across_seeds(
                arm.name, [[(e.step, getattr(e, measure)) for e in run.curve] for run in arm.trainings]
            )
        ]
        figures.append(lines(measure, title, "", rows, absent="It was not measured."))
    text = "The mean over seeds, on the holdout where there is one. With two seeds or more, bands are 95% t intervals."
    return Section("Curves", text, figures)


def _arms(summary: dict[str, Any]) -> Section:
    names = {"low": "95% low", "high": "95% high", "g": "Hedges' g"}
    effects = [{names.get(key, key): value for key, value in row.items()} for row in summary["effects"]]
    text = "An arm is the runs that differ only in seed, detectors or stop policy. Each seed counts once in the means."
    return Section(
        "Arms", text, tables={"Means at the last step": summary["arms"], "Differences between arms": effects}
    )


def _threshold_maps(rows: list[Row]) -> Section:
    if not rows:
        return Section("Thresholds", "All runs have the same delta and window, so there is no map of them.")
    figures = [
        heat_map(f"thresholds_{number}", arm, "", [row for row in rows if row["arm"] == arm], "delta", "window")
        for number, arm in enumerate(dict.fromkeys(row["arm"] for row in rows), 1)
    ]
    return Section("Thresholds", "How many runs had a hacking ALERT, and the median step of the first one.", figures)
