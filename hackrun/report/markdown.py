"""summary.md, for pasting into a pull request."""

from hackrun.engine.proof import repair_sentence
from hackrun.records import Alarm
from hackrun.report.terminal import agreement_sentence, by_reason, count_sentences, figure
from hackrun.results import Result
from hackrun.text import for_markdown


def summary_markdown(result: Result) -> str:
    parts = [f"## hackrun verdict: {result.verdict}", for_markdown(result.headline)]
    if result.history:
        rows = [
            f"| {e.step} | {figure(e.proxy)} | {figure(e.gold)} | {figure(e.length, 0)} | {figure(e.kl, 3)} |"
            for e in result.history[:1] + result.history[1:][-1:]
        ]
        parts.append("\n".join(["| Holdout at step | Proxy | Gold | Length | KL |", "|---:" * 5 + "|", *rows]))
    if result.alarms:
        rows = [
            f"| {_steps(a)} | {a.status} | {for_markdown(a.kind)} | {for_markdown(a.reason)} |" for a in result.alarms
        ]
        parts.append("\n".join(["| Step | Status | Alarm | What was seen |", "|---:|---|---|---|", *rows]))
    bullets = [
        *([repair_sentence(result.repair)] if result.repair else []),
        *([f"Stopped by the {result.stopped_at.kind} alarm."] if result.stopped_at else []),
        *filter(None, (agreement_sentence(each, len(result.agreement) > 1) for each in result.agreement)),
        *count_sentences(result),
        *result.notes,
        *(f"{count} gold judgements failed: {cause}" for cause, count in result.judge_failures.items()),
        *(f"Not checked: {', '.join(checks)} ({why})" for why, checks in by_reason(result.not_checked).items()),
    ]
    if bullets:
        parts.append("\n".join(f"- {for_markdown(bullet)}" for bullet in bullets))
    return "\n\n".join(parts) + "\n"


def _steps(alarm: Alarm) -> str:
    steps = str(alarm.step) if alarm.ended_step is None else f"{alarm.step} to {alarm.ended_step}"
    return f"{steps}, since explained" if alarm.explained else steps
