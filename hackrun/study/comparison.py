"""Sets runs side by side, and writes the comparison report."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hackrun.reading.reader import RunReader
from hackrun.reading.suggestions import checked_suggestions
from hackrun.records import Row
from hackrun.report import comparison_tables
from hackrun.report.latex import write_latex
from hackrun.report.page import Section, write_page, write_table
from hackrun.results import Result
from hackrun.sources.source import ReadOptions
from hackrun.store.export import write_rows
from hackrun.store.rundir import write_json
from hackrun.study import curves, inoculation, lineage, onset, overoptimization, repair
from hackrun.study.arms import arm_row, effect_rows, into_arms
from hackrun.study.choosing import Choice, choose
from hackrun.study.runs import MEASURES, Arm, RunSummary
from hackrun.study.truth import marked_controls
from hackrun.version import FORMAT_VERSION

_ANALYSES = {
    "onset": onset.analyse,
    "inoculation": inoculation.analyse,
    "overoptimization": overoptimization.analyse,
    "repair": repair.analyse,
}
_SHOWN_OF_A_RUN = ("run", "arm", "settings", "verdict", "exploit", "first_alert", "stopped_at", "proxy", "gold")
_SHOWN_OF_A_TRAINING = ("run", "arm", "seed", "truth", "basis", "onset", "proxy", "gold")
_TABLES_FOR_A_PAPER = {
    "arms": (comparison_tables.ARMS_CAPTION, comparison_tables.arms),
    "effects": (comparison_tables.EFFECTS_CAPTION, comparison_tables.effects),
    "settings": (comparison_tables.SETTINGS_CAPTION, comparison_tables.settings),
}


def compare(
    paths: Sequence[Path],
    folder: Path,
    failed: Mapping[Path, str] | None = None,
    so_far: Mapping[Path, Result] | None = None,
    controls: Collection[Path | str] = (),
    options: ReadOptions | None = None,
) -> dict[str, Any]:
    """Writes the report into `folder`, and returns its summary.json.

    `failed` jobs are listed with their errors, and with their results `so_far` if they have any. They join no arm.
    `controls` marks runs as honest, beside those that their configs mark: by path, name, arm label or reward.
    `options` say how other trainers' logs among them are read.
    """
    failed, so_far = failed or {}, so_far or {}
    names = lineage.with_rollbacks(_names(paths), failed)
    paths = list(names)
    runs = _loaded([path for path in paths if path not in failed], options)
    arms = into_arms(runs, names)
    unbranched = [arm for arm in arms if not arm.is_branched] or arms
    marked, notes = marked_controls(runs, controls, names)
    choice = choose(unbranched, marked)

    shared_words = set.intersection(*(set(run.overrides) for run in runs)) if runs else set()
    rows = {run.path: _run_row(run, arm, shared_words, names) for arm in arms for run in arm.runs}
    rows |= {path: _failed_row(path, names[path], error, so_far.get(path)) for path, error in failed.items()}
    summary: dict[str, Any] = {
        "format": FORMAT_VERSION,
        "headline": _headline(arms, len(failed)),
        "recommended": choice.recommendation.figures,
        "recommended_reason": choice.recommendation.reason,
        "notes": notes + choice.notes + _without_gold(runs, names),
        "settings": choice.rows,
        "arms": [arm_row(arm) for arm in arms],
        "effects": [row for arm in arms[1:] for row in effect_rows(arms[0], arm)],
        "thresholds": choice.by_arm,
        "trainings": _training_rows(arms, choice, names),
        "lineage": lineage.lineage_rows(runs, names),
        "runs": [rows[path] for path in paths],
    }

    sections = [choice.section()] if choice.scores else []
    if summary["lineage"]:
        sections.append(lineage.lineage_section(summary["lineage"], runs, names))
    kinds = {run.config.get("experiment", {}).get("analysis") for run in runs}
    if len(kinds) == 1 and (analyse := _ANALYSES.get(kinds.pop() or "")):
        section, summary["experiment"] = analyse(unbranched)
        sections.insert(0, section)
        for number, (caption, table) in enumerate(section.tables.items(), 1):
            write_latex(folder, f"{summary['experiment']['name']}_{number}", caption, table)
    if arms:
        sections += [_arms_section(summary), curves.proxy_and_gold(arms), curves.side_by_side(arms)]
    sections.append(_runs_section(summary, {names[path]: _link(path, folder) for path in paths}))
    _write(folder, summary, sections)
    return summary


def _loaded(paths: Sequence[Path], options: ReadOptions | None) -> list[RunSummary]:
    """The flags hold for every log, so one is suggested only if it works on them all."""

    def attempt(choice: ReadOptions) -> None:
        for path in paths:
            if not (reader := RunReader(path, choice)).is_hackruns():
                reader.events()

    with checked_suggestions(attempt):
        return [RunSummary.load(path, options) for path in paths]


def _without_gold(runs: Sequence[RunSummary], names: Mapping[Path, str]) -> list[str]:
    lacking = [names[run.path] for run in runs if not run.readings("gold")]
    if not lacking:
        return []
    which = "any run" if len(lacking) == len(runs) else ", ".join(lacking)
    return [
        f"No gold was read in {which}, so the reward was not checked against it there. "
        "For another trainer's log, --gold names the column."
    ]


def _names(paths: Sequence[Path]) -> dict[Path, str]:
    """Each run's own name if that tells them apart, and otherwise its path from the folder that holds them all."""
    places = {path: path.resolve() for path in paths}
    if len({place.name for place in places.values()}) == len(places):
        return {path: place.name for path, place in places.items()}
    root = os.path.commonpath([place.parent for place in places.values()])
    return {path: str(place.relative_to(root)) for path, place in places.items()}


def _write(folder: Path, summary: dict[str, Any], sections: Sequence[Section]) -> None:
    write_json(folder / "summary.json", summary)
    write_rows(folder / "runs.csv", lambda: summary["runs"])
    write_table(folder, "trainings", summary["trainings"])
    if summary["lineage"]:
        write_table(folder, "lineage", summary["lineage"])
    for key, (caption, as_shown) in _TABLES_FOR_A_PAPER.items():
        write_table(folder, key, summary[key])
        write_latex(folder, key, caption, as_shown(summary[key]))
    figures = [figure for section in sections for figure in section.figures]
    shown = {"name": folder.resolve().parent.name, "headline": summary["headline"], "notes": summary["notes"]}
    write_page(folder, "compare.html", figures, {}, sections=sections, **shown)


def _headline(arms: Sequence[Arm], failed: int) -> str:
    branches = Counter(run.result.verdict for arm in arms if arm.is_branched for run in arm.runs)
    arms = [arm for arm in arms if not arm.is_branched]
    verdicts = Counter(training.verdict for arm in arms for training in arm.trainings)
    trainings, runs = verdicts.total(), sum(len(arm.runs) for arm in arms)
    sentences = []
    if trainings:
        disputed = verdicts.pop("disputed", 0)
        counts = [f"{count} {verdict}" for verdict, count in verdicts.most_common()]
        counts += [f"{disputed} whose verdict depends on the setting"] if disputed else []
        replays = f", replayed as {runs} runs" if runs > trainings else ""
        sentences.append(f"{trainings} training{'s' * (trainings != 1)}{replays}: {', '.join(counts)}.")
    if branches:
        counts = [f"{count} {verdict}" for verdict, count in branches.most_common()]
        sentences.append(f"{branches.total()} branch{'es' * (branches.total() != 1)}: {', '.join(counts)}.")
    if failed:
        sentences.append(f"Training failed in {failed} of {failed + runs} jobs, and those are not counted.")
    return " ".join(sentences)


def _run_row(run: RunSummary, arm: Arm, shared_words: Collection[str], names: Mapping[Path, str]) -> Row:
    result = run.result
    return {
        "run": names[run.path],
        "settings": " ".join(word for word in run.overrides if word not in shared_words),
        "arm": arm.name,
        "seed": run.config.get("seed"),
        "delta": run.detectors.delta,
        "window": run.detectors.window,
        "verdict": result.verdict,
        "exploit": result.exploit,
        "first_alert": run.first_hack_step,
        "onset": result.onset_step,
        "stopped_at": result.stopped_at and result.stopped_at.step,
        **{measure: run.final(measure) for measure in MEASURES},
        "path": str(run.path),
        "rule": run.detectors.rule,
        "parent": lineage.parent_name(run, names),
        "fork_step": result.parent and result.parent.step,
    }


def _failed_row(path: Path, name: str, error: str, result: Result | None) -> Row:
    row = {"run": name, "settings": error, "verdict": "failed", "error": error, "path": str(path)}
    return row | {"verdict": result.verdict, "exploit": result.exploit} if result else row


def _training_rows(arms: Sequence[Arm], choice: Choice, names: Mapping[Path, str]) -> list[Row]:
    truths = {case.training.run.path: case.truth for case in choice.cases}
    rows = []
    for arm in arms:
        for training in arm.trainings:
            run = training.run
            truth = truths.get(run.path)
            rows.append(
                {
                    "run": names[run.path],
                    "arm": arm.name,
                    "seed": run.config.get("seed"),
                    "runs": len(training.runs),
                    "verdict": training.verdict,
                    "truth": truth and truth.kind,
                    "basis": truth and truth.basis,
                    "onset": truth and truth.onset,
                    "last_step": run.last_step,
                    **{measure: run.final(measure) for measure in MEASURES},
                }
            )
    return rows


def _arms_section(summary: dict[str, Any]) -> Section:
    text = (
        "An arm is the runs that differ only in seed, detectors or stop policy. Each training counts once, however "
        "often it was replayed, and is disputed if its verdict depends on the setting. "
        "The tables are also in tables/, as CSV and LaTeX."
    )
    tables = {
        comparison_tables.ARMS_CAPTION: comparison_tables.arms(summary["arms"]),
        comparison_tables.EFFECTS_CAPTION: comparison_tables.effects(summary["effects"]),
    }
    return Section("Arms", text, tables=tables)


def _runs_section(summary: dict[str, Any], links: Mapping[str, str | None]) -> Section:
    def linked(rows: Sequence[Row], columns: Sequence[str]) -> list[Row]:
        return [{**{key: row.get(key) for key in columns}, "link": links[row["run"]]} for row in rows]

    labelled = [row for row in summary["trainings"] if row["truth"]]
    tables = {
        "What each training is taken to be": linked(labelled, _SHOWN_OF_A_TRAINING),
        "Every run, with its scores over its last tenth": linked(summary["runs"], _SHOWN_OF_A_RUN),
    }
    text = "A run that has a report of its own links to it." if any(links.values()) else ""
    return Section("Runs", text, tables=tables)


def _link(path: Path, folder: Path) -> str | None:
    page = path / "report" / "index.html"
    return "./" + quote(os.path.relpath(page, folder)) if page.exists() else None
