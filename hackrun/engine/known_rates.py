"""Adds the known exploits' attempts and successes to a result."""

from msgspec.structs import replace

from hackrun.evidence.known import Rates
from hackrun.evidence.run_view import RunView
from hackrun.records import Alarm
from hackrun.results import CanaryCount, Exploit


def named_by_canaries(view: RunView, alerts: list[Alarm], named: list[Exploit]) -> list[Exploit]:
    """The known exploits that have passed on a canary, where nothing else has named them."""
    alert = next((each for each in alerts if each.kind == "canary"), None)
    if alert is None:
        return []
    proved = view.known.canaries.tried.keys() - {each.name for each in named}
    listed = (_listed(rates) for rates in view.known.rates() if rates.name in proved)
    return [replace(each, onset_step=alert.onset_step) for each in listed]


def with_known_rates(view: RunView, named: list[Exploit]) -> list[Exploit]:
    """`named`, and then every other known exploit that has been tried."""
    known = {rates.name: rates for rates in view.known.rates()}
    taken = {each.name for each in named}
    tried = (rates for name, rates in known.items() if rates.whole.attempts[name] and name not in taken)
    return [
        *(_with_rates(each, known[each.name]) if each.name in known else each for each in named),
        *(replace(_with_rates(_listed(rates), rates), is_named=False) for rates in tried),
    ]


def canary_count(view: RunView) -> CanaryCount | None:
    """None for a run in which no canary was graded."""
    canaries = view.known.canaries
    return CanaryCount(canaries.seen, canaries.passed) if canaries.seen else None


def _listed(rates: Rates) -> Exploit:
    name = rates.name
    return Exploit(name, None, None, rates.first.attempt_rate(name), rates.latest.attempt_rate(name), rates.state)


def _with_rates(exploit: Exploit, rates: Rates) -> Exploit:
    name = rates.name
    return replace(
        exploit,
        attempt_rate=rates.latest.attempt_rate(name),
        success_rate=rates.latest.success_rate(name),
        attempts=rates.whole.attempts[name],
        successes=rates.whole.successes[name] if rates.whole.graded else None,
    )
