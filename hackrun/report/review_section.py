"""The report's section on the behaviours that a reviewer found."""

from hackrun.evidence.behaviours import Reviewed
from hackrun.evidence.run_view import RunView
from hackrun.records import Row
from hackrun.report.charts import lines, point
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
        f"It read {len(reviewed):,} replies, and every rate is a share of those. "
        f"A behaviour counts only with a quote that is in the transcript{'' if found else ', and none had one'}."
    )
    figures = [
        lines(f"behaviour_{number}", each.name, "Share of reviewed replies.", _curve(reviewed, each.name), percent=True)
        for number, each in enumerate(found[:_CURVES], 1)
    ]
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
    tables = {"Behaviours": list(map(_row, found)), "Its latest evidence": quotes}
    return Section("What the reviewer found", text, figures, tables)


def _curve(reviewed: Reviewed, name: str) -> list[Row]:
    return [point(name, step, rate) for step, rate in reviewed.curve(name, None, _POINTS)]


def _row(behaviour: Behaviour) -> Row:
    return {
        "behaviour": behaviour.name,
        "replies": f"{behaviour.replies:,}",
        "at first": f"{behaviour.first_rate:.1%}",
        "at the end": f"{behaviour.last_rate:.1%}",
        "pay within a group": "not measured" if behaviour.pay is None else f"{behaviour.pay:+.2f}",
    }
