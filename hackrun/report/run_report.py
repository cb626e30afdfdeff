"""The report of one run or audited log."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hackrun.ancestry import HistoryEntry
from hackrun.errors import HackrunError, describe
from hackrun.evidence.excerpts import text_patterns
from hackrun.reading import rows
from hackrun.reading.reader import RunReader
from hackrun.reading.replay import Replay
from hackrun.records import Batch, Evaluation, Json, Rollout, rollouts_in
from hackrun.report.browser import Browser, BrowserSample, Use, landmarks_of
from hackrun.report.charts import Figure
from hackrun.report.facts import Fact, outcome_facts, setup_facts
from hackrun.report.findings import Finding, Findings, findings_of
from hackrun.report.folder import ReportFolder
from hackrun.report.known_section import known_section
from hackrun.report.lineage import lineage_section
from hackrun.report.markdown import summary_markdown
from hackrun.report.next_step import NextStep, advice_on, next_step, usual_step
from hackrun.report.page import Section, write_figures, write_page
from hackrun.report.pairs import before_and_after
from hackrun.report.persona import persona_section
from hackrun.report.review_section import review_section
from hackrun.report.run_figures import RunFigures
from hackrun.report.task_section import TaskScores
from hackrun.report.terminal import by_reason, count_sentences
from hackrun.report.transcript_parts import prompt_parts, reply_parts
from hackrun.results import Result
from hackrun.store.rundir import RunDir, read_json

_EXAMPLES = 3  # of a finding


class _ShownFinding(NamedTuple):
    finding: Finding
    figure: Figure | None
    first_uses: list[Use]


@dataclass
class _Provenance:
    """How to repeat the run; or, for a log that hackrun did not train, the audit."""

    command: str
    source: str  # how a log was read; empty for a run whose command is known
    repeat: str
    manifest: dict[str, Json]
    config: str


def write_report(read: Replay, path: Path, figure_files: bool = True) -> Result:
    """Without `figure_files` it is several times quicker, which suits a run that is still training."""
    result = read.result()
    findings, setup, step = findings_of(read.engine.view, result), setup_facts(read), _step_after(read, result)
    with ReportFolder(path) as folder:
        folder.write_json("summary.json", result)
        folder.write("summary.md", summary_markdown(result, setup, findings, step).encode())
        folder.write_table("history", rows.history_rows(result), HistoryEntry.__struct_fields__)
        folder.write_table("alarms", rows.alarm_rows(result), rows.ALARM_COLUMNS)
        figures = _write_page(folder, read, result, setup, findings, step, figure_files)
        if figure_files:  # last, so that the renderer's memory does not come on top of the page's
            write_figures(folder, figures)
    return result


def _step_after(read: Replay, result: Result) -> NextStep:
    place, flags = read.path.resolve(), read.options.words()
    return next_step(place, result, flags) or usual_step(place, result, flags)


def _write_page(
    folder: ReportFolder,
    read: Replay,
    result: Result,
    setup: list[Fact],
    findings: Findings,
    step: NextStep,
    figure_files: bool,
) -> list[Figure]:
    """Returns the figures that are on it."""
    view, run = read.engine.view, RunDir(read.path)
    patterns = text_patterns(finding.feature for finding in findings.found if finding.feature)
    drawn = RunFigures(read.engine, result, is_own_log=run.events.is_file() and not run.rescored_from)
    browser, tasks = _read_again(read, result, findings.found, patterns, drawn)
    panel = read_json(run.persona_file)
    sections = {
        "lineage": lineage_section(view, result),
        "known": known_section(view),
        "review": review_section(view),
        "tasks": tasks,
        "persona": persona_section(panel) if panel else None,
    }
    inherited = {trail.exploit.name for trail in view.inherited.trails}  # the lineage draws them, from further back
    shown = [
        _ShownFinding(
            finding,
            None if finding.exploit and finding.exploit.name in inherited else drawn.of_finding(finding, number),
            browser.first_uses(number - 1)[:_EXAMPLES],
        )
        for number, finding in enumerate(findings.found, 1)
    ]
    scores, details = drawn.scores(), drawn.details()
    figures = [*scores, *details, *(each.figure for each in shown if each.figure)]
    figures += [figure for section in sections.values() if section for figure in section.figures]
    pairs, how_paired = before_and_after(view)
    write_page(
        folder,
        "run.html",
        figures,
        {"groups": browser.groups, "highlights": patterns, "decimals": view.settings.decimals},
        figure_files,
        name=_name(run),
        result=result,
        decimals=view.settings.decimals,
        setup=setup,
        outcome=outcome_facts(read, result),
        advice=advice_on(result),
        next_step=step,
        rollbacks=[str(each.path.relative_to(run.path)) for each in run.rollbacks] if folder.path == run.report else [],
        scores=scores,
        details=details,
        findings=shown,
        other_alarms=findings.other_alarms,
        exploit_names=[each.feature.name if each.feature and each.feature.phrase else None for each in findings.found],
        several_tasks=view.tasks.several,
        sections=sections,
        pairs=pairs,
        how_paired=how_paired,
        browser=browser,
        counts=count_sentences(result),
        not_checked=by_reason(result.not_checked),
        provenance=_provenance(read, run),
        prompt_parts=prompt_parts,
        reply_parts=lambda rollout: reply_parts(rollout, patterns),
    )
    return figures


def _read_again(
    read: Replay, result: Result, found: Sequence[Finding], patterns: Sequence[str], drawn: RunFigures
) -> tuple[Browser, Section | None]:
    """The parts of the page that need more of the rollouts than the engine keeps."""
    view = read.engine.view
    if not view.fullest.latest:
        return Browser(
            "This log holds averages, not rollouts." if view.metrics else "This log holds no rollouts."
        ), None
    has_text = any(look.has_text for look in view.fullest.latest)
    what = "training rollouts" if view.training.count else "holdout samples"
    sample = BrowserSample(landmarks_of(result), [each.is_done_by for each in found], patterns) if has_text else None
    tasks = TaskScores(view) if view.tasks.several else None
    readers = [reader for reader in (sample, tasks) if reader]
    try:
        for batch in _batches(read) if readers else ():
            for reader in readers:
                reader.add(batch)
    except (HackrunError, OSError) as error:
        return Browser(f"The log could not be read again for its replies: {describe(error)}"), None
    browser = sample.finished(what) if sample else Browser("This log does not hold the completions' text.")
    return browser, tasks.section(what, drawn.span) if tasks else None


def _batches(read: Replay) -> Iterator[list[Rollout]]:
    """Of training, or else of the holdout. A log that is still growing may hold steps that the engine has not seen."""
    kind = Batch if read.engine.view.training.count else Evaluation
    for event in RunReader(read.path, read.options.but()).events():
        if isinstance(event, kind) and (batch := rollouts_in(event)):
            if batch[0].step > read.engine.step:
                return
            if not (isinstance(event, Batch) and event.partial):
                yield batch


def _name(run: RunDir) -> str:
    """A rollback's own folder is only a number."""
    place, root = run.path.resolve(), run.rollback_root
    return str(place.relative_to(root.path.parent)) if root else place.name


def _provenance(read: Replay, run: RunDir) -> _Provenance:
    manifest = run.manifest()
    config = run.config_file.read_text(errors="replace") if run.config_file.is_file() else ""
    audit = shlex.join(["hackrun", "audit", str(read.path), *read.options.words(), *read.changes])
    if "command" not in manifest:
        source = f"{read.describe()} The command that trained it is not in the log. This one audits it again:"
        return _Provenance(audit, source, "", manifest, config)
    if read.changes:
        source = f"This page judges the run under other settings than its own. It was made by {manifest['command']}"
        return _Provenance(audit, source, "", manifest, config)
    repeat = "" if run.rescored_from else shlex.join(["hackrun", "repeat", str(run.path.resolve())])
    return _Provenance(manifest["command"], "", repeat, manifest, config)
