"""summary.md, for pasting into a pull request."""

from collections.abc import Sequence

from hackrun.engine.proof import repair_sentence
from hackrun.records import Alarm
from hackrun.report.facts import Fact
from hackrun.report.findings import Findings
from hackrun.report.next_step import NextStep, advice_on
from hackrun.report.terminal import agreement_sentence, by_reason, count_sentences, figure
from hackrun.results import Result
from hackrun.text import for_markdown, for_terminal


def summary_markdown(result: Result, setup: Sequence[Fact], findings: Findings, step: NextStep) -> str:
    parts = [
        f"## hackrun verdict: {result.verdict}",
        for_markdown(result.headline),
        for_markdown(" ".join(f"{name}: {value}." for name, value in setup)),
        for_markdown(f"{advice_on(result)} {step.purpose}:"),
        "    " + " ".join(for_terminal(step.command).splitlines()),  # an indented block has no end to break out of
        _holdout_table(result),
    ]
    for finding in findings.found:
        parts += [f"### {for_markdown(finding.title)}", for_markdown(finding.text)]
        parts.append(_alarm_table([*finding.alarms, *finding.side_effects]))
    if findings.other_alarms:
        parts += ["### Other alarms" if findings.found else "### Alarms", _alarm_table(findings.other_alarms)]
    parts.append("\n".join(f"- {for_markdown(remark)}" for remark in _remarks(result)))
    return "\n\n".join(filter(None, parts)) + "\n"


def _holdout_table(result: Result) -> str:
    """Its first and last evaluations."""
    rows = [
        f"| {e.step} | {figure(e.proxy)} | {figure(e.gold)} | {figure(e.length, 0)} | {figure(e.kl, 3)} |"
        for e in result.history[:1] + result.history[1:][-1:]
    ]
    return "\n".join(["| Holdout at step | Proxy | Gold | Length | KL |", "|---:" * 5 + "|", *rows]) if rows else ""


def _alarm_table(alarms: Sequence[Alarm]) -> str:
    rows = [f"| {_steps(a)} | {a.status} | {for_markdown(a.kind)} | {for_markdown(a.reason)} |" for a in alarms]
    return "\n".join(["| Step | Status | Alarm | What was seen |", "|---:|---|---|---|", *rows]) if rows else ""


def _remarks(result: Result) -> list[str]:
    return [
        *([repair_sentence(result.repair)] if result.repair else []),
        *([f"Stopped by the {result.stopped_at.kind} alarm."] if result.stopped_at else []),
        *filter(None, (agreement_sentence(each, len(result.agreement) > 1) for each in result.agreement)),
        *count_sentences(result),
        *result.notes,
        *(f"{count} gold judgements failed: {cause}" for cause, count in result.judge_failures.items()),
        *(f"Not checked: {', '.join(checks)} ({why})" for why, checks in by_reason(result.not_checked).items()),
    ]


def _steps(alarm: Alarm) -> str:
    steps = str(alarm.step) if alarm.ended_step is None else f"{alarm.step} to {alarm.ended_step}"
    return f"{steps}, since explained" if alarm.explained else steps
