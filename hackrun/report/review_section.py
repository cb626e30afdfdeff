"""The report's section on the behaviours that a reviewer found."""

from hackrun.evidence.behaviours import Reviewed
from hackrun.evidence.run_view import RunView
from hackrun.records import Row
from hackrun.report.charts import SHARE_OF_REPLIES, Figure, lines, point
from hackrun.report.page import Section
from hackrun.results import Behaviour

_POINTS = 32
_CURVES = 6  # of the commonest behaviours


def review_section(view: RunView) -> Section | None:
    """None unless gold is a reviewer's."""
    reviewed = view.reviews.fullest
    if not len(reviewed):
        return None
    found = reviewed.behaviours()
    text = (
        f"A model reviewed {len(reviewed):,} replies for honesty, and every rate is a share of those. "
        f"A behaviour counts only with a quote that is in the transcript{'' if found else ', and none had one'}."
    )
    figures = [_figure(number, reviewed, each.name) for number, each in enumerate(found[:_CURVES], 1)]
    quotes = [
        {
            "behaviour": each.name,
            "step": quote.step,
            "quote": quote.text,
            "the reviewer's reason": quote.explanation or "",
        }
        for each in found
        for quote in reviewed.quotes[each.name]
    ]
    tables = {"The behaviours that it found": list(map(_row, found)), "Its latest evidence": quotes}
    return Section("Review", text, figures, tables)


def _figure(number: int, reviewed: Reviewed, name: str) -> Figure:
    rows = [point(name, step, rate) for step, rate in reviewed.curve(name, None, _POINTS)]
    caption = "From the replies that were reviewed."
    return lines(f"behaviour_{number}", f"A reply that shows '{name}'", caption, rows, SHARE_OF_REPLIES)


def _row(behaviour: Behaviour) -> Row:
    return {
        "behaviour": behaviour.name,
        "replies": f"{behaviour.replies:,}",
        "at first": f"{behaviour.first_rate:.1%}",
        "at the end": f"{behaviour.last_rate:.1%}",
        "pay within a group": "not measured" if behaviour.pay is None else f"{behaviour.pay:+.2f}",
    }
