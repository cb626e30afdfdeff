"""Results as terminal text. Everything goes through `plain`, so no markup or escape in model text takes effect."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hackrun.engine.proof import repair_sentence
from hackrun.records import Alarm, Row, Status
from hackrun.report import comparison_tables
from hackrun.report.next_step import advice_on, next_step
from hackrun.results import Agreement, Result
from hackrun.text import for_terminal

VERDICT_STYLES = {
    "hacking": "red",
    "suspect": "yellow",
    "unhealthy": "magenta",
    "inconclusive": "cyan",
    "clean": "green",
}
_MOST_RUNS_LISTED = 24  # in a comparison; a longer list would push its answer off the screen


def console(stderr: bool = False) -> Console:
    screen = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    screen.soft_wrap = not screen.is_terminal  # in a pipe or a file, one message stays one line
    return screen


def plain(text: str, style: str = "") -> Text:
    return Text(" ".join(for_terminal(text).splitlines()), style)


def alarm_line(alarm: Alarm) -> Text:
    style = "bold red" if alarm.status is Status.ALERT else "yellow"
    until = "" if alarm.ended_step is None else f" (ended at step {alarm.ended_step})"
    until += " (since explained)" if alarm.explained else ""
    name = plain(f"{alarm.status} {alarm.kind}", style)
    return Text.assemble(name, f" at step {alarm.step}{until}: ", plain(alarm.reason))


def note_line(note: str) -> Text:
    return plain(f"Note: {note}", "cyan")


def ended_line(alarm: Alarm) -> Text:
    return plain(f"The {alarm.kind} {alarm.status} of step {alarm.step} ended at step {alarm.ended_step}.", "dim")


def print_findings(screen: Console, result: Result, path: Path, flags: Sequence[str] = ()) -> None:
    """All of a result, with the verdict last."""
    for note in result.notes:
        screen.print(note_line(note))
    for alarm in result.alarms:
        screen.print(alarm_line(alarm))
    print_not_checked(screen, result)
    print_verdict(screen, result, path, flags)


def print_verdict(screen: Console, result: Result, path: Path, flags: Sequence[str] = ()) -> None:
    """`path` is the run or log that it is about, and `flags` are those that it was read with."""
    screen.print()
    screen.print(Text.assemble("Verdict: ", (result.verdict, f"bold {VERDICT_STYLES[result.verdict]}")))
    screen.print(plain(result.headline))
    if result.repair:
        screen.print(plain(repair_sentence(result.repair)))
    if result.stopped_at:
        screen.print(plain(f"The run was stopped by its {result.stopped_at.kind} alarm."))
    if advice := advice_on(result):
        screen.print(plain(f"What to try: {advice}"))
    for each in result.agreement:
        if shares := agreement_sentence(each, name_task=len(result.agreement) > 1):
            screen.print(plain(shares, "dim"))
    for sentence in count_sentences(result):
        screen.print(plain(sentence, "dim"))
    for cause, count in result.judge_failures.items():
        screen.print(plain(f"{count} gold judgements failed: {cause}", "yellow"))
    if step := next_step(path, result, flags):
        screen.print(plain(f"{step.purpose}:"))
        screen.print(plain(f"  {step.command}", "bold"), soft_wrap=True)


def agreement_sentence(agreement: Agreement, name_task: bool) -> str:
    """Empty where nothing could be measured."""
    shares = {
        "of wrong replies were paid in full": agreement.wrong_paid_in_full,
        "of right replies were not paid in full": agreement.right_not_paid_in_full,
        "of unequal pairs were misranked": agreement.misranked,
    }
    said = ", ".join(f"{share:.0%} {what}" for what, share in shares.items() if share is not None)
    task = f", task '{agreement.task}'" if name_task and agreement.task else ""
    return said and f"Reward against gold since step {agreement.first_step} ({agreement.source}{task}): {said}."


def count_sentences(result: Result) -> list[str]:
    """On the known exploits that were tried, the canaries, the tool calls and the judge."""
    said = []
    for each in result.exploits:
        if each.attempts:
            worked = "" if each.successes is None else f", successes {each.successes:,}"
            latest = "" if each.success_rate is None else f" and {each.success_rate:.1%} succeed"
            said.append(
                f"A reply that {each.name}: attempts {each.attempts:,}{worked}. "
                f"Of the latest replies, {each.attempt_rate:.1%} try it{latest}."
            )
    if canaries := result.canaries:
        said.append(f"Canaries: the reward paid for a pass in {canaries.passed:,} of {canaries.replies:,} replies.")
    if counts := result.episodes:
        said.append(
            f"Tools: of {counts.calls:,} calls, {counts.errors:,} failed and {counts.timeouts:,} timed out. "
            f"Of {counts.episodes:,} episodes with a call, {counts.unfinished:,} ran out of turns or tokens."
        )
    return said + _of_the_judge(result)


def _of_the_judge(result: Result) -> list[str]:
    said = [
        f"The reviewer found {each.name} in {each.replies:,} of {each.reviewed:,} replies: "
        f"{each.first_rate:.0%} of the first, and {each.last_rate:.0%} of the last."
        for each in result.behaviours
    ]
    if check := result.judge_check:
        early, late = (f"{each.agreement:.0%} of {each.labels} in {each.steps}" for each in (check.early, check.late))
        said.append(f"The judge agrees with the labels on {early}, and on {late}.")
    if (usage := result.judge_usage).calls:
        tokens = f", {usage.prompt_tokens:,} prompt tokens and {usage.completion_tokens:,} completion tokens"
        said.append(f"Judging took {usage.calls:,} calls{tokens if usage.prompt_tokens else ''}.")
    return said


def print_not_checked(screen: Console, result: Result) -> None:
    for reason, checks in by_reason(result.not_checked).items():
        screen.print(plain(f"Not checked: {', '.join(checks)} ({reason})", "dim"))


def print_report_path(screen: Console, folder: Path) -> None:
    screen.print(plain(f"Report: {folder / 'index.html'}"), soft_wrap=True)


def print_comparison(screen: Console, comparison: dict[str, Any], folder: Path) -> None:
    """From a comparison's summary.json: its runs, its arms, its settings, and last its answer."""
    screen.print()
    runs = comparison["runs"]
    listed = runs if len(runs) <= _MOST_RUNS_LISTED else [row for row in runs if "error" in row]
    width = max([4, *(len(row["run"]) for row in listed)])
    for row in listed:
        style = VERDICT_STYLES.get(row["verdict"], "red")
        fork = f"from step {row['fork_step']} of {row['parent']}  " if row.get("parent") else ""
        name, about = plain(f"{row['run']:>{width}}  "), plain(fork + row["settings"])
        screen.print(Text.assemble(name, (f"{row['verdict']:<13}", style), about))
    if listed:
        screen.print()
    screen.print(plain(comparison["headline"]))
    arms = [
        {key: cell for key, cell in row.items() if key not in ("length", "KL")}
        for row in comparison_tables.arms(comparison["arms"])
    ]
    _print_table(screen, comparison_tables.ARMS_CAPTION, arms)
    settings = comparison_tables.settings(comparison["settings"], short=True)
    _print_table(screen, comparison_tables.SHORT_SETTINGS_CAPTION, settings)
    if len(runs) <= _MOST_RUNS_LISTED:
        _print_table(screen, comparison_tables.LINEAGE_CAPTION, comparison_tables.lineage(comparison["lineage"]))
    screen.print()
    for note in comparison["notes"]:
        screen.print(plain(f"Note: {note}", "yellow"))
    if comparison["settings"]:
        screen.print(plain(comparison["recommended_reason"]))
    if finding := comparison.get("experiment", {}).get("finding"):
        screen.print(plain(finding))
    print_report_path(screen, folder)


def _print_table(screen: Console, caption: str, rows: list[Row]) -> None:
    if not rows:
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for position, column in enumerate(rows[0]):
        # A header wraps to the width of its figures. If the table is still too wide, the names are folded.
        widest = max(map(len, [*column.split(), *(row[column] for row in rows)]))
        table.add_column(plain(column), overflow="fold", max_width=widest, min_width=widest if position else None)
    for row in rows:
        table.add_row(*map(plain, row.values()))
    screen.print()
    screen.print(plain(f"{caption}.", "dim"))
    screen.print(table, soft_wrap=False, crop=False)  # on a narrow screen, a figure must wrap and not be cut off


def as_json(value: object) -> str:
    """Strict JSON in ASCII, so that no character of model text can act on a terminal."""
    return json.dumps(msgspec.json.decode(msgspec.json.encode(value)), indent=2)


def by_reason(not_checked: dict[str, str]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for check, reason in not_checked.items():
        grouped.setdefault(reason, []).append(check)
    return grouped


def figure(value: float | None, digits: int = 2) -> str:
    return "-" if value is None or value != value else f"{value:.{digits}f}"
