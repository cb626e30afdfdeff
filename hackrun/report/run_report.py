"""The report of one run or audited log."""

import shlex
from pathlib import Path
from typing import Any

from hackrun.ancestry import HistoryEntry
from hackrun.evidence.features import phrase_pattern
from hackrun.reading import rows
from hackrun.reading.replay import Replay
from hackrun.report import samples
from hackrun.report.known_section import known_section
from hackrun.report.lineage import lineage_section
from hackrun.report.markdown import summary_markdown
from hackrun.report.next_step import next_step
from hackrun.report.page import write_page, write_table
from hackrun.report.persona import persona_section
from hackrun.report.review_section import review_section
from hackrun.report.run_figures import RunFigures, paid_features
from hackrun.report.terminal import by_reason, count_sentences
from hackrun.results import Result
from hackrun.store.rundir import RunDir, read_json, write_json, write_whole

_SHOWN_ELSEWHERE = ("advice", "examples", "rates")


def write_report(read: Replay, folder: Path, figure_files: bool = True) -> Result:
    """Without `figure_files` it takes a fraction of a second, which suits a run that is still training."""
    engine, result, run = read.engine, read.result(), RunDir(read.path)
    write_json(folder / "summary.json", result)
    write_whole(folder / "summary.md", summary_markdown(result).encode())
    write_table(folder, "history", rows.history_rows(result), HistoryEntry.__struct_fields__)
    write_table(folder, "alarms", rows.alarm_rows(result), rows.ALARM_COLUMNS)

    drawn = RunFigures(engine, result)
    scores, details, rates = drawn.scores(), drawn.details(), drawn.features()
    paid = paid_features(engine.view)
    named = {exploit.name for exploit in result.named_exploits}
    exploits = [
        {"paid": each, "figure": figure, "is_named": each.feature.name in named}
        for each, figure in zip(paid, rates, strict=True)
    ]
    panel = read_json(run.persona_file)
    extra = [persona_section(panel)] if panel else []
    lineage = lineage_section(engine.view, result)
    known, review = known_section(engine.view), review_section(engine.view)
    in_sections = [figure for section in (lineage, known, review, *extra) if section for figure in section.figures]
    pairs, how_paired = samples.before_and_after(engine.view)
    groups, how_sampled = samples.browser_sample(engine.view)
    write_page(
        folder,
        "run.html",
        [*scores, *details, *rates, *in_sections],
        {"groups": groups, "highlights": [phrase_pattern(each.feature.phrase) for each in paid if each.feature.phrase]},
        figure_files,
        name=_name(run),
        result=result,
        stop_step=engine.stop_step,
        last_step=engine.view.step,
        scores=scores,
        details=details,
        exploits=exploits,
        several_tasks=engine.view.tasks.several,
        pairs=pairs,
        how_paired=how_paired,
        how_sampled=how_sampled,
        has_rollouts=bool(groups),
        sections=extra,
        lineage=lineage,
        known=known,
        review=review,
        counts=count_sentences(result),
        next_step=next_step(read.path.resolve(), result, read.options.words()),
        rollbacks=[str(branch.path.relative_to(run.path)) for branch in run.rollbacks] if folder == run.report else [],
        not_checked=by_reason(result.not_checked),
        hidden_evidence=_SHOWN_ELSEWHERE,
        judge_parts=samples.judge_parts,
        prompt_parts=samples.prompt_parts,
        completion_parts=samples.completion_parts,
        **_provenance(read, run),
    )
    return result


def _name(run: RunDir) -> str:
    """A rollback's own folder is only a number."""
    place, root = run.path.resolve(), run.rollback_root
    return str(place.relative_to(root.path.parent)) if root else place.name


def _provenance(read: Replay, run: RunDir) -> dict[str, Any]:
    manifest = run.manifest()
    config = run.config_file.read_text(errors="replace") if run.config_file.is_file() else ""
    if "command" in manifest:
        return {"manifest": manifest, "config": config, "source": "", "command": manifest["command"]}
    command = shlex.join(["hackrun", "audit", str(read.path), *read.options.words(), *read.changes])
    return {"manifest": manifest, "config": config, "source": read.describe(), "command": command}
