"""`gold.max_calls` covers a whole run: every rank, and every attempt before a resume."""

import msgspec

from hackrun.config import GoldConfig, RunConfig
from hackrun.engine.stop_policy import RunPlan
from hackrun.judges.chat_judge import BUDGET_SPENT
from hackrun.judges.judging import NOT_TRIED
from hackrun.monitor.ranks import Ranks
from hackrun.records import Batch, Evaluation, JudgeUsage, Usage, rollouts_in
from hackrun.store.log import read_log
from hackrun.store.rundir import RunDir


def share_of_budget(gold: GoldConfig, run: RunDir, ranks: Ranks) -> GoldConfig:
    """`gold` with this rank's part of the calls that are left."""
    if gold.max_calls is None:
        return gold
    each, extra = divmod(max(0, gold.max_calls - calls_made(run)), ranks.total)
    return msgspec.structs.replace(gold, max_calls=each + 1 if ranks.own < extra else each)


def budget_notice(config: RunConfig, plan: RunPlan, holdout_prompts: int) -> str | None:
    """None unless the holdout alone could spend the budget, which would leave the end of the run without gold."""
    gold, each = config.gold, holdout_prompts * config.holdout.k
    if not (gold.is_an_llm and plan.every) or gold.max_calls is None or gold.max_calls >= each * plan.evaluations:
        return None
    return (
        f"gold.max_calls={gold.max_calls} may run out early: each of the holdout's {plan.evaluations:.0f} evaluations "
        f"can take {each} calls. Lower holdout.k or holdout.n_prompts, or raise holdout.every."
    )


def calls_made(run: RunDir) -> int:
    """Steps that a resume set aside count too, since their calls were paid for."""
    calls = 0
    # Format 1 has no Usage events, and its rows have no ids. There each distinct reply that was judged is one call.
    format_1_replies: set[int] = set()
    for log in (run.events, run.abandoned_events):
        for event in read_log(log):
            if isinstance(event, Usage):
                calls += 0 if event.abandoned else event.calls
            elif isinstance(event, Batch | Evaluation):
                for rollout in rollouts_in(event):
                    was_asked = rollout.gold is not None or rollout.gold_error not in (None, NOT_TRIED, BUDGET_SPENT)
                    if was_asked and rollout.id is None:
                        format_1_replies.add(hash((rollout.prompt, rollout.completion)))
    return calls + len(format_1_replies)


def unlogged_cost(run: RunDir) -> JudgeUsage:
    """What was spent on steps that a resume set aside, and that the log does not yet count."""
    spent = (each.cost for each in read_log(run.abandoned_events) if isinstance(each, Usage) and not each.abandoned)
    logged = (each.cost for each in read_log(run.events) if isinstance(each, Usage) and each.abandoned)
    return sum(spent, JudgeUsage()) - sum(logged, JudgeUsage())
