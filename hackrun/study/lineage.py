"""The branches in a comparison: where each came from, and what it won back."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from hackrun.records import Row
from hackrun.report.comparison_tables import LINEAGE_CAPTION
from hackrun.report.lineage import score_figure
from hackrun.report.page import Section
from hackrun.store.rundir import RunDir
from hackrun.study.runs import Arm, RunSummary

_MOST_FIGURES = 6


def with_rollbacks(names: Mapping[Path, str], failed: Collection[Path]) -> dict[Path, str]:
    """The runs' names, with each run followed by the branches that `stop=roll_back` made of it."""
    found: dict[Path, tuple[Path, str]] = {}
    given = {path.resolve(): path for path in names}
    for path, name in names.items():
        found.setdefault(path.resolve(), (path, name))
        for branch in () if path in failed or not path.is_dir() else RunDir(path).rollbacks:
            place = branch.path.resolve()
            found[place] = given.get(place, branch.path), f"{name}/{branch.path.relative_to(path)}"
    return dict(found.values())


def parent_name(run: RunSummary, names: Mapping[Path, str]) -> str | None:
    """As the comparison names it; or its path, if it is not among the runs. None for a run that is no branch."""
    if run.result.parent is None:
        return None
    by_place = {path.resolve(): name for path, name in names.items()}
    parent = Path(run.result.parent.run)
    if root := RunDir(run.path).rollback_root:  # rollbacks move with their run, which outdates the recorded path
        number = int(run.path.resolve().name)
        parent = root.rollback(number - 1).path if number > 1 else root.path
    return by_place.get(parent.resolve(), run.result.parent.run)


def lineage_rows(runs: Sequence[RunSummary], names: Mapping[Path, str]) -> list[Row]:
    """`lineage` in summary.json."""
    return [
        {
            "run": names[run.path],
            "parent": parent_name(run, names),
            "fork_step": parent.step,
            "verdict": run.result.verdict,
            "exploits": "; ".join(f"{each.name}: {each.state}" for each in run.result.named_exploits),
            "gold_recovered": repair.gold_recovered,
            "steps_lost": repair.steps_lost,
        }
        for run in runs
        if (parent := run.result.parent) and (repair := run.result.repair)
    ]


def lineage_section(rows: list[Row], arms: Sequence[Arm], names: Mapping[Path, str]) -> Section:
    style_of = {names[run.path]: arm.style for arm in arms for run in arm.runs}
    branches = [(run, run.origin.fork) for arm in arms for run in arm.runs if run.origin]
    figures = []
    for number, (run, fork) in enumerate(branches if len(branches) <= _MOST_FIGURES else (), 1):
        name = names[run.path]
        styles = {"branch": style_of[name], "parent": style_of.get(parent_name(run, names) or "", arms[-1].style + 1)}
        figures.append(score_figure(f"lineage_{number}", f"Gold in {name}", "", "gold", fork, run.curve, styles))
    text = "A branch shares its parent's first steps, so it has an arm of its own and no part in choosing thresholds."
    return Section("Lineage", text, figures, {LINEAGE_CAPTION: rows}, tables_first=True)
