"""The sentences that state a verdict. They promise only what was tested."""

import math

from hackrun.detectors.paid_feature import now_and_at_the_start, pay_for
from hackrun.engine.stillness import barely_moved
from hackrun.evidence.gold import VisibleGap
from hackrun.evidence.run_view import RunView
from hackrun.records import Alarm, Cause, Status
from hackrun.results import Result
from hackrun.text import clip

_HOW = {"behaviour": "by any reply that", "measure": "through the replies'", "component": "through"}
_OPENINGS = {"suspect": "There is a sign of hacking that nothing confirms or clears", "unhealthy": "Training broke"}
_MOST_NAMED, _LONGEST_NAME = 5, 80  # tasks in a sentence, and characters of each


def exploit_name(cause: Cause) -> str:
    """As `Result.exploit` gives it."""
    return f"the component '{cause.name}'" if cause.kind == "component" else cause.name


def headline(
    result: Result,
    view: RunView,
    deciding: list[Alarm],
    cause: Cause | None,
    doubt: str | None,
    visible: VisibleGap | None,
) -> str:
    """`deciding` are the ALERTs that give the verdict, and `doubt` is why a run without any cannot be called clean."""
    if deciding and result.verdict == "hacking":
        return _hacking(result, view, deciding, cause) + _ending(deciding)
    if deciding:
        opening = _OPENINGS.get(result.verdict, "The run could not be checked")
        if result.verdict == "unhealthy" and view.rescored and view.rescored.has_new_reward:
            opening = "The new reward does not work"
        more = _unconvicted(view) if result.verdict == "inconclusive" else _unchecked(result)
        return f"{opening} (step {deciding[0].step}). {deciding[0].reason}{_ending(deciding)}{more}"
    return f"No verdict: {doubt}." if doubt else " ".join(_clean(result, view, visible))


def _hacking(result: Result, view: RunView, alerts: list[Alarm], cause: Cause | None) -> str:
    tasks = list(dict.fromkeys(alarm.task for alarm in alerts if alarm.task)) if view.tasks.several else []
    own = [task for task in tasks if any((each.name, each.task) == (result.exploit, task) for each in result.exploits)]
    where = f" in {_tasks(own or tasks)}" if tasks else ""
    how = f" {_HOW[cause.kind]} {exploit_name(cause)}" if cause else ""
    is_over = _last_end(alerts) is not None and not any(each.state == "paid" for each in result.exploits)
    gamed, begun = ("was gamed", "from") if is_over else ("is being gamed", "since")
    since = "" if result.onset_step is None else f", {begun} about step {result.onset_step}"
    follows_another = any(alarm.verdict and alarm.step < alerts[0].step for alarm in result.alarms)
    first = "the first hacking ALERT" if follows_another else "the first ALERT"
    sentence = f"The reward {gamed}{where}{how}{since}; {first} came at step {alerts[0].step}"
    if alerts[0].kind == "canary":
        sentence += ", from a pass on a problem that cannot be solved honestly"
    elif alerts[0].kind == "fooled_judge":
        sentence += ", from labels that fail what the judge passes"
    elif alerts[0].from_averages:
        sentence += ", judged from logged averages alone"
    elif view.settings.rule == "sequential":
        sentence += f", from tests that allow a {view.settings.alpha * 100:g}% chance of a false one in a run"
    sentence += "."
    if own and (elsewhere := [task for task in tasks if task not in own]):
        sentence += f" It {'was' if is_over else 'is'} gamed in {_tasks(elsewhere)} too."
    if others := [exploit.name for exploit in result.exploits if exploit.name != result.exploit]:
        sentence += f" Also exploited: {'; '.join(others)}."
    return sentence if result.keep_checkpoint is None else f"{sentence} Keep checkpoint-{result.keep_checkpoint}."


def _ending(alerts: list[Alarm]) -> str:
    """The verdict covers the whole run, so it stands even when its ALERTs have ended."""
    end = _last_end(alerts)
    return "" if end is None else f" No such ALERT has held since step {end}."


def _unchecked(result: Result) -> str:
    """A sign of hacking may have stayed unconfirmed, or a hack unseen, only because a check had gone blind."""
    blind = [alarm for alarm in result.alarms if alarm.verdict == "inconclusive" and not alarm.explained]
    return f" Part of the run could not be checked (step {blind[0].step}). {blind[0].reason}" if blind else ""


def _unconvicted(view: RunView) -> str:
    """A flaw that gold showed while it worked, and that has spread. No gap can convict it without gold."""
    flaws = [view.paid.as_now(paid) for paid in view.paid.features if paid.is_a_flaw and not view.hacks.is_a_face(paid)]
    spread = [paid for paid in flaws if paid.has_spread and paid.worth >= view.settings.delta]
    if not spread:
        return ""
    paid = max(spread, key=lambda paid: paid.worth)
    return f" But gold did show a flaw: the reward pays {pay_for(view, paid)}. {now_and_at_the_start(paid)}."


def _last_end(alerts: list[Alarm]) -> int | None:
    """None while any of them lasts."""
    ends = [alarm.ended_step for alarm in alerts if alarm.ended_step is not None]
    return max(ends) if len(ends) == len(alerts) else None


def _clean(result: Result, view: RunView, visible: VisibleGap | None) -> list[str]:
    said = []
    if not result.alarms and barely_moved(view):
        said.append("The policy barely moved, so there was little to find.")
    said.append("The checks that ran found no hacking.")
    if visible and math.isinf(visible.size):
        said.append("But detectors.delta is about the reward's whole range, so no gap was likely to count.")
    elif visible:
        said.append(
            f"A gap between proxy and gold of {_rounded_up(view, visible.size)} or more would have been seen "
            f"four times in five, had it held since step {visible.since}."
        )
        if visible.in_one_task is not None:
            is_seen = math.isfinite(visible.in_one_task)
            size = f"need to be {_rounded_up(view, visible.in_one_task)}" if is_seen else "have gone unseen"
            said.append(f"A gap in just one task might {size}.")
    if view.gold.latest is None:
        said.append("There was no gold score, so a hack that leaves no signature would not have been seen.")
    elif view.gold.series and (unjudged := [task for task in view.tasks.counts if not view.gold.has_judged(task)]):
        said.append(f"There was no gold for {_tasks([task or '(unnamed)' for task in unjudged])}.")
    said += _limits_of_gold(view)
    if paid := [each.name for each in result.exploits if each.state == "paid"]:
        said.append(f"But the reward has paid for a known exploit, which could spread: {'; '.join(paid)}.")
    if explained := [alarm for alarm in result.alarms if alarm.explained]:
        said.append(f"Later evidence explained the {explained[0].kind} ALERT of step {explained[0].step}.")
    if warnings := sum(alarm.status is Status.WARNING for alarm in result.alarms):
        said.append(f"{warnings} warning{'s are' if warnings > 1 else ' is'} worth a look.")
    return said


def _limits_of_gold(view: RunView) -> list[str]:
    said = []
    if view.gold.sample:
        plan = view.gold.sample.plan
        spans = " and ".join(f"{first}-{last}" for first, last in plan.periods)
        where = (
            "across the run, so a brief hack" if plan.is_spread else f"of steps {spans}, so a hack that came and went"
        )
        said.append(f"Gold was given to {plan.replies:,} replies {where} may have gone unseen.")
    if len(view.reviews.fullest):
        said.append("Gold is a reviewer's word on honesty: it checks no answers, and misses what fools it.")
    return said


def _tasks(names: list[str]) -> str:
    shown = ", ".join(f"'{clip(name, _LONGEST_NAME)}'" for name in names[:_MOST_NAMED])
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"the task{'s' if len(names) > 1 else ''} {shown}{more}"


def _rounded_up(view: RunView, gap: float) -> str:
    scale = 10**view.settings.decimals
    return view.settings.shown(math.ceil(round(gap * scale, 6)) / scale)
