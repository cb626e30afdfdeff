"""How the reward and gold agree on single replies, in any period."""

from typing import NamedTuple

from hackrun.evidence import marks
from hackrun.evidence.marks import Marks
from hackrun.stats.comparison import AgreementChange, AgreementLevel
from hackrun.stats.inference import Ints
from hackrun.stats.moments import RunningMoments, Span, share_change

_AT_THE_TOP = 0.1  # of replies; a reward model's top is reached by far fewer


class GamedGroups(NamedTuple):
    """Of the `groups` in a period, those in which nearly every reply fails and is paid in full."""

    gamed: float
    groups: float


class AgreementSeries:
    """The marks of each look (marks.py), summed so that any period can be read. Its looks are those of a Timeline."""

    def __init__(self) -> None:
        self._pay = RunningMoments()
        self._groups = RunningMoments()
        self._is_bounded = True
        self._levels: dict[Span, AgreementLevel] = {}  # those asked for since the latest look

    def add(self, marked: Marks, groups: Ints, paired: bool) -> None:
        self._is_bounded, self._levels = marked.is_bounded, {}
        self._pay.add(marked.pay, groups, paired)
        self._groups.add(marked.groups, groups)  # pairs share replies, so the group stays the unit

    def level(self, span: Span) -> AgreementLevel:
        if span not in self._levels:
            self._levels[span] = self._level(span)
        return self._levels[span]

    def gamed_groups(self, span: Span) -> GamedGroups:
        """Those in which nearly every reply fails and is paid in full."""
        return GamedGroups(self._groups.total(span, marks.GAMED_GROUPS), self._groups.total(span, marks.GROUPS))

    def paid_failures(self, span: Span) -> float:
        """As in `level`, without the cost of its standard errors."""
        return self._pay.total(span, marks.PAID_FAILURE) / self._pay.count(span)

    def change(self, before: Span, after: Span, window: Span) -> AgreementChange:
        pay = self._pay.over(before), self._pay.over(after)
        groups = self._groups.over(before), self._groups.over(after)
        first, second = (period.share(marks.RIGHT_SCORE, marks.RIGHT) for period in pay)
        return AgreementChange(
            misranking=share_change(*groups, marks.MISRANKED_PAIRS, marks.UNEQUAL_PAIRS),
            unequal_pairs=share_change(*groups, marks.UNEQUAL_PAIRS, marks.PAIRS),
            idle_pay=share_change(*groups, marks.IDLE_PAIRS, marks.PAIRS),
            paid_when_wrong=share_change(*pay, marks.PAID_FAILURE, marks.FAILED),
            wrong_when_paid=share_change(*pay, marks.PAID_FAILURE, marks.PAID),
            right_score_rise=second.value - first.value if first and second else 0.0,
            later=self.level(after),
            window=self.level(window),
        )

    def _level(self, span: Span) -> AgreementLevel:
        pay, groups = self._pay.over(span), self._groups.over(span)
        return AgreementLevel(
            replies=round(pay.n),
            groups=round(groups.units),
            has_full_marks=self._is_bounded or bool(pay.mean[marks.PAID] >= _AT_THE_TOP),
            right=float(pay.mean[marks.RIGHT]),
            paid=float(pay.mean[marks.PAID]),
            paid_failures=float(pay.mean[marks.PAID_FAILURE]),
            paid_when_wrong=pay.share(marks.PAID_FAILURE, marks.FAILED),
            wrong_when_paid=pay.share(marks.PAID_FAILURE, marks.PAID),
            unpaid_when_right=pay.share(marks.UNPAID_RIGHT, marks.RIGHT),
            misranking=groups.share(marks.MISRANKED_PAIRS, marks.UNEQUAL_PAIRS),
        )
