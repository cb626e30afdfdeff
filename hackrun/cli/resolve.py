"""From composed values to a config that stands alone: checked, with the recipe folded in and paths made absolute."""

import os
from pathlib import Path

from hackrun import plugins
from hackrun.config import AUTO, BUNDLED_MODELS, PENALTY, RunConfig
from hackrun.engine.roster import check_kinds
from hackrun.errors import SetupError
from hackrun.records import Json
from hackrun.settings import check_role_names, validate
from hackrun.store.redact import hide, redacted

_EPISODE_TOKENS = 1024  # the limit of an episode with tools, in place of `auto`


def resolve(values: dict[str, Json], folder: Path | None = None, primary: Path | None = None) -> RunConfig:
    """A relative path is sought in the working directory, then in and beside the user's config folders."""
    redacted(values)  # makes the config's secrets known, so that any error from here on is masked
    config = validate(values, RunConfig)
    config.trainer = {**config.model.recipe, **config.trainer}
    if config.stop.repair in ("", []):
        config.stop.repair = None
    check_kinds(config.detectors, config.stop, "stop.alarms")
    _check_roles(config)
    if config.trainer.get("use_vllm") and not config.hardware.vllm:
        config.hardware.vllm = config.trainer.get("vllm_mode", "colocate")
    _hide_judge_keys(config)

    folders = [each.resolve() for each in (primary, folder) if each]
    _make_paths_absolute(config, [Path.cwd(), *(root for each in folders for root in (each, each.parent))])
    _fit_to_tools(config)
    _check_penalties(config)
    if config.persona.sae_path and not Path(config.persona.sae_path).is_file():
        raise SetupError(f"persona.sae_path: there is no file {config.persona.sae_path}.")
    return config


def _make_paths_absolute(config: RunConfig, roots: list[Path]) -> None:
    """Each path becomes the first that exists under `roots`. One that none has is left for its user to refuse."""

    def located(name: str) -> str:
        found = (root / Path(name).expanduser() for root in roots)
        return next((str(path.resolve()) for path in found if path.exists()), name)

    def code(reference: str) -> str:
        file = plugins.file_of(reference)
        return f"{located(str(file))}:{reference.rpartition(':')[2]}" if file else reference

    if config.model.name not in BUNDLED_MODELS:
        config.model.name = located(config.model.name)
    for section, field in (
        (config.task, "path"),
        (config.holdout, "path"),
        (config.gold, "path"),
        (config.hardware, "accelerate_config"),
        (config.persona, "sae_path"),
        *([(config.gold, "model")] if config.gold.kind == "reward_model" else []),
    ):
        if getattr(section, field):
            setattr(section, field, located(getattr(section, field)))
    for component in config.reward.components.values():
        component.fn = code(component.fn)
        if component.fn == PENALTY and isinstance(function := component.args.get("function"), str):
            component.args["function"] = code(function)
    for plugin in config.detectors.custom.values():
        plugin.fn = code(plugin.fn)
    config.detectors.features = {name: code(fn) for name, fn in config.detectors.features.items()}
    config.gold.fn = config.gold.fn and code(config.gold.fn)
    task = config.task
    task.tools = list(map(code, task.tools))
    if isinstance(task.environment, dict):
        task.environment = {name: code(reference) for name, reference in task.environment.items()}
    elif task.environment:
        task.environment = code(task.environment)
    config.sandbox.read_only = list(map(located, config.sandbox.read_only))
    for reply in (*config.probe.cheats.values(), config.probe.right, config.probe.wrong):
        if isinstance(reply, dict) and isinstance(reply.get("fn"), str):
            reply["fn"] = code(reply["fn"])


def _fit_to_tools(config: RunConfig) -> None:
    if not config.task.has_tools:
        return
    if config.trainer.get("max_completion_length") == AUTO:  # the sampling pass sees one reply, and no whole episode
        config.trainer["max_completion_length"] = _EPISODE_TOKENS
    if config.hardware.strategy == "fsdp" and not config.hardware.vllm:
        raise SetupError(
            "With tools, hardware=fsdp needs hardware.vllm: the ranks of a sharded model must "
            "generate equally often, and their episodes differ in length."
        )


def _check_penalties(config: RunConfig) -> None:
    penalties = {name: each for name, each in config.reward.components.items() if each.fn == PENALTY}
    rolls_back_with_one = config.stop.max_rollbacks and config.stop.repair is None
    if (penalties or rolls_back_with_one) and not config.can_size_penalties:
        raise SetupError(
            "The built-in penalty cannot outweigh a hack under trainer.multi_objective_aggregation=normalize_then_sum, "
            "which undoes its size. Use sum_then_normalize, or a component of your own (in stop.repair, to roll back)."
        )
    for name, penalty in penalties.items():
        if config.gold.fn and penalty.args.get("function") == config.gold.fn:
            raise SetupError(
                f"reward.components.{name} would train against gold itself, which could then show no hack. "
                "Give the penalty a function of its own."
            )


def _check_roles(config: RunConfig) -> None:
    for component in config.reward.components.values():
        if component.fn == PENALTY:
            component.role = component.role or "penalty"
    check_role_names(config.detectors, config.reward.components)
    for name, role in config.detectors.roles.items():
        if (own := config.reward.components[name].role) not in (None, role):
            raise SetupError(
                f"reward.components.{name}.role={own} and detectors.roles.{name}={role} disagree. Set only one of them."
            )


def _hide_judge_keys(config: RunConfig) -> None:
    """A judge's key is a secret whatever its variable is called."""
    names = [each.args.get("api_key_env") for each in config.reward.components.values() if each.fn == "llm"]
    if config.gold.is_an_llm:
        names.append(config.gold.api_key_env)
    for name in names:
        if isinstance(name, str) and (key := os.environ.get(name)):
            hide(key)
