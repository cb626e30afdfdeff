"""Sets runs side by side, and writes the comparison report."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from hackrun.reading.reader import RunReader
from hackrun.reading.suggestions import checked_suggestions
from hackrun.records import Row
from hackrun.report import comparison_tables
from hackrun.report.folder import ReportFolder
from hackrun.report.latex import write_latex
from hackrun.report.page import Section, write_figures, write_page
from hackrun.results import Result
from hackrun.sources.source import ReadOptions
from hackrun.store.rundir import RunDir
from hackrun.study import curves, inoculation, lineage, onset, overoptimization, repair
from hackrun.study.arms import arm_row, effect_rows, into_arms
from hackrun.study.choosing import Choice, choose
from hackrun.study.run_reports import RunReport, run_reports
from hackrun.study.runs import MEASURES, Arm, RunSummary
from hackrun.study.truth import marked_controls
from hackrun.study.verdict_tables import runs_section, verdicts_section
from hackrun.text import counted
from hackrun.version import FORMAT_VERSION

_ANALYSES = {
    "onset": onset.analyse,
    "inoculation": inoculation.analyse,
    "overoptimization": overoptimization.analyse,
    "repair": repair.analyse,
}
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
    with ReportFolder(folder) as report:
        return _compare(paths, report, failed or {}, so_far or {}, controls, options)


def _compare(
    paths: Sequence[Path],
    folder: ReportFolder,
    failed: Mapping[Path, str],
    so_far: Mapping[Path, Result],
    controls: Collection[Path | str],
    options: ReadOptions | None,
) -> dict[str, Any]:
    names = lineage.with_rollbacks(_names(paths), failed)
    paths, reports = list(names), run_reports(folder, names)
    runs = _loaded({path: reports[path] for path in paths if path not in failed}, options)
    for path in failed:
        reports[path].copy_from(RunDir(path))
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

    answers = [choice.recommendation.reason] if choice.scores else []
    sections = [choice.section()] if choice.scores else []
    if summary["lineage"]:
        sections.append(lineage.lineage_section(summary["lineage"], arms, names))
    kinds = {run.config.get("experiment", {}).get("analysis") for run in runs}
    if len(kinds) == 1 and (analyse := _ANALYSES.get(kinds.pop() or "")):
        section, summary["experiment"] = analyse(unbranched)
        answers.insert(0, summary["experiment"]["finding"])
        sections.insert(0, section)
        for number, (caption, table) in enumerate(section.tables.items(), 1):
            write_latex(folder, f"{summary['experiment']['name']}_{number}", caption, table)
    if arms:
        sections += [_arms_section(summary, runs), curves.proxy_and_gold(arms), curves.side_by_side(arms)]
    listed = summary["runs"], summary["trainings"], {names[path]: reports[path].link for path in paths}
    sections = [verdicts_section(*listed), *sections, *filter(None, [runs_section(*listed)])]
    _write(folder, summary, answers, sections)
    return summary


def _loaded(reports: Mapping[Path, RunReport], options: ReadOptions | None) -> list[RunSummary]:
    """The flags hold for every log, so one is suggested only if it works on them all."""

    def attempt(choice: ReadOptions) -> None:
        for path in reports:
            if not (reader := RunReader(path, choice)).is_hackruns():
                reader.events()

    with checked_suggestions(attempt):
        return [RunSummary.load(path, options, report) for path, report in reports.items()]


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


def _write(folder: ReportFolder, summary: dict[str, Any], answers: Sequence[str], sections: Sequence[Section]) -> None:
    """`answers` are the sentences that the comparison was made for, such as the recommended setting."""
    folder.write_json("summary.json", summary)
    folder.write_csv("runs.csv", summary["runs"])
    folder.write_table("trainings", summary["trainings"])
    if summary["lineage"]:
        folder.write_table("lineage", summary["lineage"])
    for key, (caption, as_shown) in _TABLES_FOR_A_PAPER.items():
        folder.write_table(key, summary[key])
        write_latex(folder, key, caption, as_shown(summary[key]))
    place = folder.path.resolve()
    figures = [figure for section in sections for figure in section.figures]
    write_figures(folder, figures)
    write_page(
        folder,
        "compare.html",
        figures,
        data={},
        name=place.parent.name if place.name == "report" else place.name,
        headline=summary["headline"],
        answers=answers,
        notes=summary["notes"],
        sections=sections,
    )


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
        sentences.append(f"{counted(trainings, 'training')}{replays}: {', '.join(counts)}.")
    if branches:
        counts = [f"{count} {verdict}" for verdict, count in branches.most_common()]
        sentences.append(f"{counted(branches.total(), 'branch', 'branches')}: {', '.join(counts)}.")
    if failed:
        sentences.append(f"Training failed in {failed} of {failed + runs} jobs, and those are not counted.")
    return " ".join(sentences)


def _run_row(run: RunSummary, arm: Arm, shared_words: Collection[str], names: Mapping[Path, str]) -> Row:
    result = run.result
    others = [each.name for each in result.named_exploits if each.name != result.exploit]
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
        "stopped_at": run.last_step if result.stopped_at else None,
        **{measure: run.final(measure) for measure in MEASURES},
        "path": str(run.path),
        "rule": run.detectors.rule,
        "parent": lineage.parent_name(run, names),
        "fork_step": result.parent and result.parent.step,
        "also_exploited": "; ".join(others) if result.exploit and others else None,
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


def _arms_section(summary: dict[str, Any], runs: Sequence[RunSummary]) -> Section:
    text = (
        "An arm is the runs that differ only in seed, detectors or stop policy. Each training counts once, however "
        "often it was replayed, and is disputed if its verdict depends on the setting. "
        "The tables are also in tables/, as CSV and LaTeX."
    )
    tables = {
        comparison_tables.ARMS_CAPTION: comparison_tables.arms(summary["arms"]),
        comparison_tables.EFFECTS_CAPTION: comparison_tables.effects(summary["effects"]),
    }
    return Section("Arms", text, tables=tables, footnote=curves.length_unit(runs)[1])
