"""Finds the settings that a run accepts and will not use, so that the command can say so before it trains.

They are not refused, since a sweep crosses them with the settings that do use them. The stop policy has
its own check, in engine/stop_policy.py.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from hackrun.cli.overrides import parse
from hackrun.config import BUNDLED_MODELS, RunConfig
from hackrun.settings import Section

_LLMS = ("llm", "review")
_GOLD_KINDS_THAT_READ = {
    "concurrency": (*_LLMS, "custom"),
    "timeout": (*_LLMS, "custom", "math"),
    "fn": ("custom",),
    "model": (*_LLMS, "reward_model"),
    "label": ("reward_model",),
    "base_url": _LLMS,
    "rubric": _LLMS,
    "scale": ("llm",),
    "retries": _LLMS,
    "max_calls": _LLMS,
    "api_key_env": _LLMS,
    "request": _LLMS,
    "behaviours": ("review",),
    "path": ("labels",),
}
_OF_TRAINING = ("gold.on_rollouts", "task.canaries")
_OF_A_SWEEP = ("hydra.sweep.", "hydra.sweeper.", "hydra.launcher.", "hydra/sweeper", "hydra/launcher")


class _Idle(NamedTuple):
    keys: list[str]  # those that are set, of the ones that the reason leaves unused
    reason: str


def idle_notes(config: RunConfig, overrides: Sequence[str]) -> list[str]:
    """A sentence for each reason. `overrides` are the job's, since a model's file sets keys that nobody asked for."""
    typed = {parse(text).key_or_group for text in overrides}
    found = [*_of_gold(config), *_of_the_data(config, typed), *_of_the_trainer(config), *_of_other_groups(config)]
    notes = [_sentence(idle) for idle in found if idle.keys]
    if not config.detectors.can_scan:
        notes.append("detectors.scan_min is above detectors.buffer, so the feature scan never runs.")
    return notes


def idle_rescore_notes(config: RunConfig, overrides: Sequence[str]) -> list[str]:
    """Only on keys that were typed, since the others are the source run's own."""
    typed = [parse(text).key_or_group for text in overrides]
    kinds = {**_GOLD_KINDS_THAT_READ, "max_calls": (config.gold.kind,)}  # a rescore budgets any judge
    of_other_judges = [f"gold.{key}" for key, readers in kinds.items() if config.gold.kind not in readers]
    found = [
        _Idle([key for key in typed if key in of_other_judges], f"gold={config.gold.kind} does not use that"),
        _Idle([key for key in typed if key in _OF_TRAINING], "a rescore does not train"),
    ]
    return [_sentence(idle) for idle in found if idle.keys]


def idle_hydra_notes(overrides: Sequence[str], is_sweep: bool) -> list[str]:
    """Hydra has keys for a single run and keys for a sweep, and passes over the other kind without a word."""
    typed = [parse(text).key_or_group for text in overrides]
    if is_sweep:
        idle = _Idle([key for key in typed if key == "hydra.run.dir"], "a sweep writes to hydra.sweep.dir")
    else:
        idle = _Idle([key for key in typed if key.startswith(_OF_A_SWEEP)], "only a sweep, with -m, uses that")
    return [_sentence(idle)] if idle.keys else []


def _of_gold(config: RunConfig) -> Iterator[_Idle]:
    gold = config.gold
    unread = [key for key, kinds in _GOLD_KINDS_THAT_READ.items() if gold.kind not in kinds]
    if gold.kind == "none":
        unread += ["on_rollouts", "rollout_share"]
    elif gold.on_rollouts is False:
        yield _Idle(_changed(config, "gold", "rollout_share"), "gold.on_rollouts is false")
    yield _Idle(_changed(config, "gold", *unread), f"gold={gold.kind} does not use that")


def _of_the_data(config: RunConfig, typed: Collection[str]) -> Iterator[_Idle]:
    task, holdout = config.task, config.holdout
    unread = []
    if task.source in ("arithmetic", "functions"):
        unread += _changed(config, "task", "path")
        unread += [] if holdout.path else _changed(config, "task", "columns")
    if task.source != "hub":
        unread += _changed(config, "task", "subset", "split")
    if task.source != "arithmetic" and "model.max_operand" in typed:
        unread.append("model.max_operand")
    yield _Idle(unread, f"task={task.source} does not use that")
    if "model.system_prompt" in typed and (config.model.system_prompt or "") not in (task.system_prompt or ""):
        yield _Idle(["model.system_prompt"], "the prompts take theirs from task.system_prompt")
    if not task.has_tools:
        unread = _changed(config, "task", "tool_timeout") + _in_trainer(config, "max_tool_calling_iterations")
        yield _Idle(unread, "the task has no tools")
    if not holdout.enabled:
        unread = _changed(config, "holdout", "k", "max_new_tokens", "batch_size", "kl_batch_size")
        unread += [] if config.stop.max_rollbacks else _changed(config, "holdout", "every")  # it spaces checkpoints
        yield _Idle(unread, "holdout=none samples nothing")
    if holdout.path:
        yield _Idle(_changed(config, "holdout", "split"), "holdout.path is set")


def _of_the_trainer(config: RunConfig) -> Iterator[_Idle]:
    max_steps = config.trainer.get("max_steps")
    if isinstance(max_steps, int) and max_steps > 0:
        reason = f"trainer.max_steps is {max_steps}. To train by epochs, set trainer.max_steps=-1"
        yield _Idle(_in_trainer(config, "num_train_epochs"), reason)
    if not (_in_trainer(config, "save_steps", "save_strategy") or config.stop.max_rollbacks):
        yield _Idle(_in_trainer(config, "save_total_limit"), "trainer.save_steps is not set")
    if not config.hardware.vllm:
        of_vllm = [key for key in config.trainer if key.startswith("vllm_")]
        yield _Idle(_in_trainer(config, *of_vllm), "hardware.vllm is not set")


def _of_other_groups(config: RunConfig) -> Iterator[_Idle]:
    if config.model.name in BUNDLED_MODELS:
        yield _Idle(_changed(config, "model", "revision"), "a bundled model has no revisions")
    if not config.runs_code:
        yield _Idle(_changed(config, "sandbox", *config.sandbox.__struct_fields__), "hackrun runs no code in this run")
    if config.hardware.accelerate_config:
        yield _Idle(_changed(config, "hardware", "strategy"), "hardware.accelerate_config says how the ranks start")
    if not config.persona.enabled:
        yield _Idle(_changed(config, "persona", "layer", "sae_path", "sae_steps"), "persona.enabled is false")
    elif config.persona.sae_path:
        yield _Idle(_changed(config, "persona", "sae_steps"), "the autoencoder in persona.sae_path is not trained")


def _changed(config: RunConfig, group: str, *keys: str) -> list[str]:
    """The dotted names of those keys whose values are not the schema's defaults."""
    section: Section = getattr(config, group)
    usual = type(section)()
    return [f"{group}.{key}" for key in keys if getattr(section, key) != getattr(usual, key)]


def _in_trainer(config: RunConfig, *keys: str) -> list[str]:
    return [f"trainer.{key}" for key in keys if config.trainer.get(key) is not None]


def _sentence(idle: _Idle) -> str:
    return f"Setting {', '.join(idle.keys)} has no effect, since {idle.reason}."
