"""Says at the start of a run which ALERTs of its stop policy cannot come, so that nobody relies on them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from hackrun.config import RunConfig
from hackrun.engine.roster import NEED_LABELS, left_out
from hackrun.evidence.features import Endorsed
from hackrun.evidence.series import STEPS_IN_A_WINDOW
from hackrun.settings import DetectorSettings, StopSettings

NOTICE = "The stop policy can never fire"  # opens each notice

# These set the run against its start, so the first evaluation cannot raise them.
_COMPARE_WITH_THE_START = frozenset(["divergence", "length", "feature", "gap", "collapse"])
_NEED_GOLD = frozenset(["divergence", "length", "feature", "gap", "agreement", "gold_unavailable"])
_STAND_IN_FOR_GOLD = frozenset(["slope", "component"])
_NEED_THE_SCAN = frozenset(["feature", "takeover"])
_WITHOUT_GOLD = "takeover"  # the sign of hacking that can be seen with no gold
_NO_GOLD = "there is no gold"


class Wording(NamedTuple):
    """The settings that a notice speaks of, as its reader would write them."""

    add_gold: str
    stop_on: str  # with a place for the kind
    no_canaries: str


COMMAND_LINE = Wording(
    "Add gold, on the holdout or with gold.on_rollouts=true", "stop.alarms=[{}]", "task.canaries is 0"
)
LIBRARY = Wording("Pass gold=", 'stop_on="{}"', "only hackrun's own trainer sets canaries")


@dataclass(frozen=True)
class RunPlan:
    """What a run will show its detectors."""

    steps: int | None  # None where its end is not known
    every: int  # steps between holdout evaluations; 0 without a holdout
    has_gold: bool  # on the holdout or on rollouts
    has_canaries: bool = False
    has_one_component: bool = False  # its reward is known to have no others

    @classmethod
    def of(cls, config: RunConfig, steps: int) -> "RunPlan":
        holdout, gold = config.holdout, config.gold
        return cls(
            steps=steps,
            every=holdout.every if holdout.enabled else 0,
            has_gold=gold.kind != "none" and (holdout.enabled or gold.judges_rollouts),
            has_canaries=config.task.canaries > 0,
            has_one_component=len(config.reward.components) == 1 and not config.task.environments,
        )

    @property
    def evaluations(self) -> float:
        """As patience counts them. A holdout is also sampled at the first step and the last."""
        if not self.steps:
            return math.inf
        return 1 + math.ceil(self.steps / self.every) if self.every else self.steps // STEPS_IN_A_WINDOW


def stop_notice(
    settings: DetectorSettings, stop: StopSettings, plan: RunPlan, wording: Wording = COMMAND_LINE
) -> str | None:
    """None if every part of the policy can take effect."""
    return _unused_key(stop) or _idle_kinds(settings, stop, plan, wording) or _idle_exit_code(stop, plan, wording)


def following_notice(settings: DetectorSettings, stop: StopSettings) -> str | None:
    """For a log that is followed. It may yet show anything, so only the settings can rule an ALERT out."""
    idle = {kind: reason for kind in stop.alarms if (reason := _never_alerts(kind, settings))}
    return _sentence(list(dict.fromkeys(stop.alarms)), idle) if idle else None


def _unused_key(stop: StopSettings) -> str | None:
    if stop.max_rollbacks and not stop.alarms:
        return f"{NOTICE}, since stop.alarms is empty. To roll back at a hack, set stop=roll_back."
    if stop.patience and not stop.alarms:
        return f"{NOTICE}, so stop.patience is not used: stop.alarms is empty. Set stop=on_hack."
    if not stop.max_rollbacks and (stop.repair is not None or not stop.go_back):
        key = "stop.go_back" if stop.repair is None else "stop.repair"
        return f"{NOTICE} a rollback, so {key} is not used: stop.max_rollbacks is 0. Set stop=roll_back."
    return None


def _idle_kinds(settings: DetectorSettings, stop: StopSettings, plan: RunPlan, wording: Wording) -> str | None:
    kinds = list(dict.fromkeys(stop.alarms))
    if not plan.has_canaries and len(kinds) > 1:  # the built-in policies name it for the runs that have them
        kinds = [kind for kind in kinds if kind != "canary"]
    idle = {}
    for kind in kinds:
        reason = _never_alerts(kind, settings) or _lacks_evidence(kind, settings, plan, wording)
        if reason := reason or _too_patient(kind, settings, stop.patience, plan):
            idle[kind] = reason
    if not idle:
        return None
    notice = _sentence(kinds, idle)
    return f"{notice} {_advice(settings, stop, wording)}" if _NO_GOLD in idle.values() else notice


def _idle_exit_code(stop: StopSettings, plan: RunPlan, wording: Wording) -> str | None:
    if "hacking" not in stop.fail_on or "suspect" in stop.fail_on or plan.has_gold or plan.has_canaries:
        return None
    return (
        f"{NOTICE} at an ALERT that means hacking, which stop.fail_on names, since {_NO_GOLD}. {wording.add_gold}, "
        "or set stop.fail_on=[hacking,suspect]."
    )


def _sentence(kinds: list[str], idle: dict[str, str]) -> str:
    """`idle` gives the reason for each of `kinds` that cannot stop the run."""
    by_reason: dict[str, list[str]] = {}
    for kind, reason in idle.items():
        by_reason.setdefault(reason, []).append(kind)
    able = [kind for kind in kinds if kind not in idle]
    if len(by_reason) == 1 and not able:
        return f"{NOTICE}, since {next(iter(by_reason))}."
    clauses = "; nor ".join(f"on {', '.join(named)}, since {reason}" for reason, named in by_reason.items())
    return f"{NOTICE} {clauses}." + (f" It can on {', '.join(able)}." if able else "")


def _never_alerts(kind: str, settings: DetectorSettings) -> str | None:
    """Why these settings allow no ALERT of this kind, whatever the run shows."""
    if kind in settings.custom:
        return None
    if kind in left_out(settings):
        return "detectors=classic does not check that"
    if kind == "ceiling":
        return "ceiling only ever warns"
    if kind == "drift" and settings.kl_budget is None:
        return "no kl_budget is set"
    if kind == "length" and settings.rule == "sequential" and Endorsed(settings.endorsed, settings.features).length:
        return "length is endorsed"
    if kind in _NEED_THE_SCAN and not settings.can_scan:
        return "detectors.scan_min is over detectors.buffer"
    return None


def _lacks_evidence(kind: str, settings: DetectorSettings, plan: RunPlan, wording: Wording) -> str | None:
    """Why this run will not show what an ALERT of this kind needs."""
    if kind in settings.custom:
        return None
    if kind == "canary" and not plan.has_canaries:
        return wording.no_canaries
    if kind in NEED_LABELS:
        return "labels come only after a run"
    if kind in _NEED_GOLD and not plan.has_gold:
        return _NO_GOLD
    if kind == "component" and plan.has_one_component:
        return "the reward has only one component"
    if kind in _STAND_IN_FOR_GOLD and plan.has_gold:
        return "that check is silent for as long as gold is read"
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
