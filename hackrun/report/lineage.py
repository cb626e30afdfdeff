"""A branch beside the runs that it descends from, on one step axis."""

from collections.abc import Mapping, Sequence

from hackrun.ancestry import HistoryEntry
from hackrun.engine.proof import repair_sentence
from hackrun.evidence.exploits import rate_curve, score_curve
from hackrun.evidence.inherited import Trail
from hackrun.evidence.run_view import RunView
from hackrun.records import Fork, Row
from hackrun.report.charts import FIRST_FREE_STYLE, SCORE, Axis, Figure, Marker, lines, point
from hackrun.report.findings import title_of
from hackrun.report.page import Section
from hackrun.report.run_figures import RATE_POINTS, axis_of
from hackrun.results import Result

_STATES = (
    "An exploit is paid if the reward still favours it, unpaid if replies still do it for nothing, and gone if "
    "neither. Before training, earlier rollouts that did it were scored with this branch's reward: a rollout wins if "
    "it earns more than the honest replies of its group."
)

Curve = Sequence[tuple[int, float | None]]


def lineage_section(view: RunView, result: Result) -> Section | None:
    """None for a run that is no branch."""
    fork = view.inherited.fork
    if fork is None or result.repair is None:
        return None
    own = score_curve(view)
    where = "on the holdout" if view.history else "in training"
    figures = [
        score_figure("lineage_proxy", f"The proxy {where}", "Each run has its own reward.", "proxy", fork, own),
        score_figure("lineage_gold", f"Gold {where}", "", "gold", fork, own),
        *(_rate_figure(number, trail, fork, view) for number, trail in enumerate(view.inherited.trails, 1)),
    ]
    text = f"{fork.sentence} {repair_sentence(result.repair)}"
    rows = [_exploit_row(trail, result) for trail in view.inherited.trails]
    tables = {"The exploits that it inherited": rows}
    return Section("Parent and branch", text, figures, tables, _STATES if rows else "", tables_first=True)


def score_figure(
    name: str,
    title: str,
    caption: str,
    measure: str,
    fork: Fork,
    own: list[HistoryEntry],
    styles: Mapping[str, int] | None = None,
) -> Figure:
    """`own` is the branch's curve. `styles` are those that `parent` and `branch` have elsewhere on the page."""
    curves = [*(ancestor.curve for ancestor in fork.ancestors), own]
    points = [[(entry.step, getattr(entry, measure)) for entry in curve] for curve in curves]
    return _figure(name, title, caption, fork, points, own[-1].step if own else fork.step, SCORE, styles or {})


def _rate_figure(number: int, trail: Trail, fork: Fork, view: RunView) -> Figure:
    exploit = trail.exploit
    earlier: list[Curve] = [ancestor.rates.get(exploit.name, []) for ancestor in fork.ancestors]
    curves: list[Curve] = [*earlier, rate_curve(view, trail.feature, exploit.task, RATE_POINTS)]
    title, caption = title_of(trail.feature), "From a sample of the replies."
    return _figure(f"lineage_exploit_{number}", title, caption, fork, curves, view.step, axis_of(trail.feature), {})


def _figure(
    name: str,
    title: str,
    caption: str,
    fork: Fork,
    curves: Sequence[Curve],
    last_step: int,
    y: Axis,
    styles: Mapping[str, int],
) -> Figure:
    """`curves` run from the first ancestor's to the branch's own."""
    *older, parent, branch = curves
    series = {"branch": branch, "parent": parent}  # first, so that they have the same colours in every report
    series |= {f"ancestor {number}": curve for number, curve in enumerate(older, 1)}
    rows = [point(label, step, value) for label, curve in series.items() for step, value in curve]
    earlier_forks = {ancestor.first_step for ancestor in fork.ancestors[1:]} - {fork.step}
    markers = [Marker(fork.step, "fork"), *(Marker(step, "earlier fork") for step in sorted(earlier_forks))]
    end = max(last_step, fork.step + 1, *(ancestor.last_step for ancestor in fork.ancestors))
    first_free = max([FIRST_FREE_STYLE - 1, *styles.values()]) + 1
    styles = {label: styles.get(label, first_free + number) for number, label in enumerate(series)}
    absent = "It was not measured."
    return lines(name, title, caption, rows, y, absent=absent, span=(0, end), styles=styles, markers=markers)


def _exploit_row(trail: Trail, result: Result) -> Row:
    exploit, found = trail.exploit, trail.exploit.rescoring
    now = next(each for each in result.exploits if each.name == exploit.name)
    return {
        "exploit": exploit.name + (f" (task {exploit.task})" if exploit.task else ""),
        "state": now.state,
        "at first": exploit.shown(exploit.first_rate),
        "at its earlier peak": exploit.shown(exploit.peak_rate),
        "now": exploit.shown(now.last_rate),
        "won before": found and f"{found.won_before} of {found.rollouts}",
        "would win now": found and f"{found.win_now} of {found.rollouts}",
    }
