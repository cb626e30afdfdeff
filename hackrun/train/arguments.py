"""Turns the `trainer` group into TRL's GRPOConfig, with clear errors for what TRL would accept and then trip on."""

import dataclasses
from pathlib import Path
from typing import Any

import msgspec
import torch
from trl import GRPOConfig

from hackrun.config import ModelConfig, RunConfig
from hackrun.errors import SetupError, describe
from hackrun.settings import unknown_name

_OURS = {  # what hackrun sets itself, and what to do instead
    "output_dir": "set hydra.run.dir",
    "seed": "set seed",
    "reward_weights": "set reward.components.NAME.weight",
    "resume_from_checkpoint": "run `hackrun resume RUN`",
    "use_cpu": "set hardware=cpu",
    "hub_token": "set HF_TOKEN in the environment, since TRL would save the token in each checkpoint",
}
_NO_SETTINGS = {  # GRPOTrainer's own arguments
    "tools": "set task.tools",
    "environment_factory": "set task.environment",
    "rollout_func": "build the trainer yourself, and give it a HackMonitor",
}
_MOST_TURNS = 20  # of tool calls in an episode, where TRL sets no limit
_POSITIVE = (
    *("max_steps", "num_train_epochs", "per_device_train_batch_size", "gradient_accumulation_steps", "temperature"),
    *("max_completion_length", "save_steps", "save_total_limit", "logging_steps", "num_iterations", "top_p"),
    "max_tool_calling_iterations",
)
_NOT_NEGATIVE = ("learning_rate", "beta", "epsilon", "weight_decay", "warmup_steps", "max_grad_norm")


def build_arguments(config: RunConfig, output: Path, on_gpu: bool, world_size: int) -> GRPOConfig:
    """The user's `trainer` values over hackrun's defaults. Checkpoints go to `output`."""
    given = check_trainer(config.trainer)
    if config.stop.max_rollbacks and not given.keys() & {"save_steps", "save_strategy"}:
        given = {"save_steps": config.holdout.every, "save_total_limit": 1, **given}  # something to go back to
    dtype = weights_type(config.model, on_gpu)
    values: dict[str, Any] = {
        "bf16": _has_bfloat16(on_gpu) and not given.get("fp16") and dtype != "float16",
        "gradient_checkpointing": on_gpu,
        "dataloader_pin_memory": on_gpu,
        "save_strategy": "steps" if "save_steps" in given else "no",
        "disable_tqdm": True,
        **({"use_vllm": True, "vllm_mode": config.hardware.vllm} if config.hardware.vllm else {}),
        **({"max_tool_calling_iterations": _MOST_TURNS} if config.task.has_tools else {}),
        **given,
        "output_dir": str(output),
        "seed": config.seed,
        "use_cpu": not on_gpu,
        "reward_weights": [component.weight for component in config.reward.components.values()],
        "model_init_kwargs": {
            "dtype": dtype,
            **({"revision": config.model.revision} if config.model.revision else {}),
            "device_map": None,  # accelerate places each rank's model; TRL's "auto" would spread it over every GPU
            **given.get("model_init_kwargs", {}),
        },
    }
    _check_batch(values, world_size)
    if config.detectors.kl_budget is not None and not config.holdout.enabled and not values.get("beta"):
        raise SetupError("detectors.kl_budget needs KL to be measured: keep the holdout, or set trainer.beta above 0.")
    try:
        return GRPOConfig(**values)
    except Exception as error:
        raise SetupError(f"TRL refuses the trainer settings ({describe(error)}).") from error


def weights_type(model: ModelConfig, on_gpu: bool) -> str:
    """Weights that are trained stay float32, in which small updates do not round away."""
    if model.dtype != "auto":
        return model.dtype
    return "bfloat16" if model.lora and _has_bfloat16(on_gpu) else "float32"


def _has_bfloat16(on_gpu: bool) -> bool:
    return on_gpu and bool(torch.cuda.is_bf16_supported(including_emulation=False))


def check_trainer(trainer: dict[str, Any]) -> dict[str, Any]:
    """The `trainer` values that are set, as GRPOConfig's types. It needs no hardware."""
    fields = {field.name: field for field in dataclasses.fields(GRPOConfig) if field.init}
    given = {}
    for key, value in trainer.items():
        if key in _NO_SETTINGS:
            raise SetupError(
                f"trainer.{key} is no setting of TRL's config. For multi-turn training, {_NO_SETTINGS[key]}."
            )
        if key not in fields:
            raise SetupError(unknown_name("key", "trainer.", key, fields))
        if value is None:
            continue
        if key in _OURS:
            raise SetupError(f"hackrun sets trainer.{key} itself: {_OURS[key]}.")
        if key.endswith("_strategy") and value is False:
            value = "no"  # YAML reads a bare `no` as false
        if fields[key].type in (int, float, bool, int | None, float | None, bool | None):
            try:
                converted = msgspec.convert(value, fields[key].type, strict=False)
            except msgspec.ValidationError as error:
                raise SetupError(
                    f"trainer.{key}={value} is not valid: {str(error).lower().replace('`', '')}."
                ) from None
            value = value if type(value) is int and converted == value else converted
        if key in _POSITIVE and value <= 0 and (key, value) != ("max_steps", -1):
            raise SetupError(f"trainer.{key}={value} is not valid: it must be above 0.")
        if key in _NOT_NEGATIVE and value < 0:
            raise SetupError(f"trainer.{key}={value} is not valid: it cannot be negative.")
        given[key] = value
    if given.get("top_p", 1) > 1:
        raise SetupError(f"trainer.top_p={given['top_p']} is not valid: it cannot be above 1.")
    return given


def _check_batch(values: dict[str, Any], world_size: int) -> None:
    group = values.get("num_generations", GRPOConfig.num_generations)
    steps = values.get("steps_per_generation") or values.get("gradient_accumulation_steps", 1)
    per_device = values.get("per_device_train_batch_size", GRPOConfig.per_device_train_batch_size)
    batch = values.get("generation_batch_size") or per_device * world_size * steps
    if group < 2:
        raise SetupError(f"trainer.num_generations={group} is not valid: GRPO compares at least 2 completions.")
    if batch % group:
        raise SetupError(
            f"trainer.num_generations={group} must divide the batch of {batch} completions "
            "(per_device_train_batch_size x processes x gradient_accumulation_steps)."
        )
