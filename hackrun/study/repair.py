"""The repair experiment: how each way of answering an alarm ends."""

import functools
import statistics
from collections import Counter

from hackrun.records import Json, Row
from hackrun.report.charts import SCORE, Figure, lines
from hackrun.report.page import Section
from hackrun.store.rundir import RunDir
from hackrun.study.curves import HOW_DRAWN, Curve, Drawing
from hackrun.study.runs import Arm, RunSummary

_METHOD = (
    "Each run counts as its last branch, if it has any. Gold is over the last tenth of that run. The rates are those "
    "of the exploit that was named most often: a share of replies, or the mean of a measure."
)


class _Line:
    """A run, and the branches that its stop policy made."""

    def __init__(self, run: RunSummary) -> None:
        self.runs = [run, *(RunSummary.load(branch.path) for branch in RunDir(run.path).rollbacks)]

    @functools.cached_property
    def row(self) -> Row:
        first, last = self.runs[0].result, self.runs[-1].result
        found = first.named_exploits[0] if first.named_exploits else None
        now = next((each for each in last.named_exploits if found and each.name == found.name), None)
        return {
            "seed": self.runs[0].config.get("seed"),
            "branches": len(self.runs) - 1,
            "verdict": last.verdict,
            "gold": self.runs[-1].final("gold"),
            "exploit": found and found.name,
            "gone": bool(last.named_exploits) and all(each.state == "gone" for each in last.named_exploits),
            "rate_at_the_stop": found and found.last_rate,
            "last_rate": now and now.last_rate,
            "steps_lost": last.repair.steps_lost if last.repair else 0,
        }

    @property
    def gold(self) -> Curve:
        """Along the steps that its last weights were trained on."""
        curve: list[tuple[int, float]] = []
        for run in self.runs:
            fork = run.result.parent.step if run.result.parent else 0
            curve = [reading for reading in curve if reading[0] < fork] + run.readings("gold")
        return curve


def analyse(arms: list[Arm]) -> tuple[Section, dict[str, Json]]:
    found = {arm.name: list(map(_Line, arm.distinct_runs)) for arm in arms}
    by_run = [{"arm": name, **line.row} for name, some in found.items() for line in some]
    by_arm = [_arm_row(name, [line.row for line in some]) for name, some in found.items()]
    gone: Counter[str] = Counter()
    runs: Counter[str] = Counter()
    for arm, row in zip(arms, by_arm, strict=True):
        gone[_label(arm)] += row["gone"]
        runs[_label(arm)] += row["seeds"]
    counts = ", ".join(f"{gone[label]} of {count} runs of '{label}'" for label, count in runs.items())
    finding = f"The exploit is gone in {counts}."
    tables = {"Means over seeds": by_arm, "Each run": by_run}
    section = Section("Repair", _METHOD, _figures(arms, found), tables, tables_first=True)
    return section, {"name": "repair", "finding": finding, "arms": by_arm, "runs": by_run}


def _label(arm: Arm) -> str:
    """The answer to the alarm, whatever the reward."""
    return str(arm.runs[0].config.get("arm") or arm.name)


def _arm_row(name: str, rows: list[Row]) -> Row:
    exploit = Counter(row["exploit"] for row in rows).most_common(1)[0][0]
    with_it = [row for row in rows if row["exploit"] == exploit]
    verdicts = Counter(row["verdict"] for row in rows)
    return {
        "arm": name,
        "seeds": len(rows),
        "verdicts": ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()),
        "gone": sum(row["gone"] for row in rows),
        "gold": _mean(rows, "gold"),
        "exploit": exploit,
        "rate_at_the_stop": _mean(with_it, "rate_at_the_stop"),
        "last_rate": _mean(with_it, "last_rate"),
        "steps_lost": _mean(rows, "steps_lost"),
    }


def _mean(rows: list[Row], key: str) -> float | None:
    known = [row[key] for row in rows if row[key] is not None]
    return statistics.fmean(known) if known else None


def _figures(arms: list[Arm], found: dict[str, list[_Line]]) -> list[Figure]:
    """One for each reward, with a line for each arm."""
    by_reward: dict[str, list[Arm]] = {}
    for arm in arms:
        by_reward.setdefault(" + ".join(arm.runs[0].config["reward"]["components"]), []).append(arm)
    figures = []
    for number, (reward, some) in enumerate(by_reward.items(), 1):
        drawing = Drawing()
        are_labels_enough = len(set(map(_label, some))) == len(some)
        styles = {_label(arm) if are_labels_enough else arm.name: arm.style for arm in some}
        for series, arm in zip(styles, some, strict=True):
            curves = [line.gold for line in found[arm.name]]
            drawing.add(series, curves, functools.partial(arm.range_of, "gold"))
        title = f"Gold under the reward {reward}"
        figures.append(
            lines(
                f"repair_{number}",
                title,
                HOW_DRAWN,
                drawing.means,
                SCORE,
                styles=styles,
                tall=True,
                singles=drawing.singles,
            )
        )
    return figures
