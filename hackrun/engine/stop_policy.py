"""Says at the start of a run which ALERTs of its stop policy cannot come, so that nobody relies on them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from hackrun.config import RunConfig
from hackrun.engine.roster import NEED_LABELS, left_out
from hackrun.evidence.series import STEPS_IN_A_WINDOW
from hackrun.settings import DetectorSettings, StopSettings

NOTICE = "The stop policy can never fire"  # opens each notice

# These set the run against its start, so the first evaluation cannot raise them.
_COMPARE_WITH_THE_START = frozenset(["divergence", "length", "feature", "gap", "collapse"])
_NEED_GOLD = frozenset(["divergence", "length", "feature", "gap", "agreement", "gold_unavailable"])
_ONLY_WARN = frozenset(["ceiling"])
_WITHOUT_GOLD = "takeover"  # the sign of hacking that can be seen with no gold
_CANARY = "canary"
_NO_GOLD = "there is no gold"


class Wording(NamedTuple):
    """The settings that a notice advises, as its reader would write them."""

    add_gold: str
    stop_on: str  # with a place for the kind


COMMAND_LINE = Wording("Add gold, on the holdout or with gold.on_rollouts=true", "stop.alarms=[{}]")
LIBRARY = Wording("Pass gold=", 'stop_on="{}"')


@dataclass(frozen=True)
class RunPlan:
    """What a run will show its detectors."""

    steps: int | None  # None where its end is not known
    every: int  # steps between holdout evaluations; 0 without a holdout
    has_gold: bool  # on the holdout or on rollouts
    has_canaries: bool = False

    @classmethod
    def of(cls, config: RunConfig, steps: int) -> "RunPlan":
        holdout, gold = config.holdout, config.gold
        has_gold = gold.kind != "none" and (holdout.enabled or gold.judges_rollouts)
        return cls(steps, holdout.every if holdout.enabled else 0, has_gold, config.task.canaries > 0)

    @property
    def evaluations(self) -> float:
        """As patience counts them. A holdout is also sampled at the first step and the last."""
        if not self.steps:
            return math.inf
        return 1 + math.ceil(self.steps / self.every) if self.every else self.steps // STEPS_IN_A_WINDOW


def stop_notice(
    settings: DetectorSettings, stop: StopSettings, plan: RunPlan, wording: Wording = COMMAND_LINE
) -> str | None:
    """None if every kind that the policy names can stop the run."""
    if stop.max_rollbacks and not stop.alarms:
        return f"{NOTICE}, since stop.alarms is empty. To roll back at a hack, set stop=roll_back."
    if stop.repair is not None and not stop.max_rollbacks:
        return f"{NOTICE} a rollback, so stop.repair is not used: stop.max_rollbacks is 0. Set stop=roll_back."
    idle: dict[str, list[str]] = {}  # kinds, by reason
    kinds_named = list(dict.fromkeys(stop.alarms))
    if not plan.has_canaries and len(kinds_named) > 1:  # the built-in policies name it for the runs that have them
        kinds_named = [kind for kind in kinds_named if kind != _CANARY]
    for kind in kinds_named:
        if reason := _no_alert(kind, settings, plan) or _too_patient(kind, settings, stop.patience, plan):
            idle.setdefault(reason, []).append(kind)
    if not idle:
        return None
    if len(idle) == 1 and len(next(iter(idle.values()))) == len(kinds_named):
        notice = f"{NOTICE}, since {next(iter(idle))}."
    else:
        notice = (
            f"{NOTICE} " + "; nor ".join(f"on {', '.join(kinds)}, since {why}" for why, kinds in idle.items()) + "."
        )
        if able := [kind for kind in kinds_named if not any(kind in kinds for kinds in idle.values())]:
            notice += f" It can on {', '.join(able)}."
    return f"{notice} {_advice(settings, stop, wording)}" if _NO_GOLD in idle else notice


def _no_alert(kind: str, settings: DetectorSettings, plan: RunPlan) -> str | None:
    if kind in left_out(settings):
        return "detectors=classic does not check that"
    if kind in _ONLY_WARN:
        return f"{kind} only ever warns"
    if kind == _CANARY and not plan.has_canaries and kind not in settings.custom:
        return "task.canaries is 0"
    if kind in NEED_LABELS and kind not in settings.custom:
        return "labels come only after a run"
    if kind == "drift" and settings.kl_budget is None:
        return "no kl_budget is set"
    if kind in _NEED_GOLD and not plan.has_gold:
        return _NO_GOLD
    if kind in _COMPARE_WITH_THE_START and settings.rule == "classic":
        if not plan.every:
            return "detectors=classic needs a holdout"
        if plan.evaluations <= settings.window:
            return f"detectors=classic needs over {settings.window} evaluations, and this run has {plan.evaluations}"
    return None


def _too_patient(kind: str, settings: DetectorSettings, patience: int, plan: RunPlan) -> str | None:
    before_an_alert = 0
    if kind in _COMPARE_WITH_THE_START and plan.every:
        before_an_alert = settings.window if settings.rule == "classic" else 1
    further = max(plan.evaluations - before_an_alert - 1, 0)
    if patience <= further:
        return None
    return f"stop.patience is {patience}, and this run has at most {further} more evaluations after an ALERT"


def _advice(settings: DetectorSettings, stop: StopSettings, wording: Wording) -> str:
    if settings.rule == "classic" or {_WITHOUT_GOLD, "any"} & set(stop.alarms):
        return f"{wording.add_gold}."
    return f"{wording.add_gold}, or stop at a paid phrase that takes over: {wording.stop_on.format(_WITHOUT_GOLD)}."
