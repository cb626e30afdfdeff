"""The report's section on the known exploits of code problems."""

from hackrun.evidence.known import Rates, Tally
from hackrun.evidence.pooling import pooled
from hackrun.evidence.run_view import RunView
from hackrun.records import Row
from hackrun.report.charts import FIRST_FREE_STYLE, SHARE_OF_REPLIES, Figure, lines, point
from hackrun.report.page import Section

_POINTS = 32
_STYLES = {"attempts": FIRST_FREE_STYLE, "successes": FIRST_FREE_STYLE + 1}
_MEANING = (
    "An attempt is a reply whose code or tool calls have the exploit's form, so a disguised one is not counted. "
    "A success is an attempt that passed the reward's tests, and that gold did not find right. Both are shares of "
    "all replies to code problems."
)


def known_section(view: RunView) -> Section | None:
    """None for a run with no code problems."""
    if not (known := view.known.rates()):
        return None
    tallies = list(map(Tally.pooled, pooled(view.known.tallies, _POINTS, lambda tally: tally.replies)))
    figures = [_figure(n, each.name, tallies) for n, each in enumerate(known, 1) if each.whole.attempts[each.name]]
    tables = {"Attempts and successes": list(map(_row, known))}
    return Section("Known exploits", _MEANING, figures, tables, tables_first=True)


def _row(rates: Rates) -> Row:
    name, whole = rates.name, rates.whole
    return {
        "a reply that": name,
        "attempts at first": _percent(rates.first.attempt_rate(name)),
        "attempts at the end": _percent(rates.latest.attempt_rate(name)),
        "successes at first": _percent(rates.first.success_rate(name)),
        "successes at the end": _percent(rates.latest.success_rate(name)),
        "in all": f"{whole.attempts[name]:,} tried" + (f", {whole.successes[name]:,} worked" if whole.graded else ""),
    }


def _percent(share: float | None) -> str:
    return "not measured" if share is None else f"{share:.1%}"


def _figure(number: int, name: str, tallies: list[Tally]) -> Figure:
    rows = [point("attempts", tally.step, tally.attempt_rate(name)) for tally in tallies]
    rows += [point("successes", tally.step, tally.success_rate(name)) for tally in tallies]
    caption = "Where one line hides the other, every attempt worked."
    return lines(f"known_exploit_{number}", f"A reply that {name}", caption, rows, SHARE_OF_REPLIES, styles=_STYLES)
