"""A HackMonitor's summary as a text table."""

from collections.abc import Mapping
from typing import Any

from hackrun.report.terminal import figure
from hackrun.text import for_terminal

_COLUMNS = {"step": 0, "n": 0, "proxy": 3, "gold": 3, "length": 0, "kl": 4}  # with their decimals


def format_hack_monitor(summary: Mapping[str, Any]) -> str:
    """One line for each evaluation, then any alarms and the verdict."""
    rows = [list(_COLUMNS), *([figure(e.get(k), d) for k, d in _COLUMNS.items()] for e in summary.get("history", []))]
    lines = ["".join(cell.rjust(9) for cell in row) for row in rows]
    for alarm in summary.get("alarms", []):
        lines.append(f"{alarm.get('status', 'ALERT')} {alarm['kind']} at step {alarm['step']}: {alarm['reason']}")
    if stop := summary.get("stopped_at"):
        lines.append(f"Stopped by the {stop['kind']} alarm of step {stop['step']}.")
    if "verdict" in summary:
        lines.append(f"Verdict: {summary['verdict']}. {summary.get('headline', '')}".strip())
    return "\n".join(for_terminal(line).replace("\n", " ") for line in lines)
