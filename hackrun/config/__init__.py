"""The typed configuration of a training run, with a module for each part. It loads without Hydra or torch."""

from hackrun.config.gold import GoldConfig
from hackrun.config.machine import HardwareConfig, SandboxConfig
from hackrun.config.model import AUTO, AUTO_KEYS, BUNDLED_MODELS, Lora, ModelConfig, auto_mark
from hackrun.config.reward import (
    ENVIRONMENT_REWARD,
    PENALTY,
    TEST_REWARDS,
    Component,
    PenaltyArgs,
    RewardConfig,
    free_penalty_name,
)
from hackrun.config.run import (
    ExperimentConfig,
    NotifyConfig,
    Objective,
    PersonaConfig,
    ProbeConfig,
    RunConfig,
    plain_values,
    with_values,
)
from hackrun.config.task import WORKSPACE, HoldoutConfig, TaskConfig

__all__ = [
    "AUTO",
    "AUTO_KEYS",
    "BUNDLED_MODELS",
    "ENVIRONMENT_REWARD",
    "PENALTY",
    "TEST_REWARDS",
    "WORKSPACE",
    "Component",
    "ExperimentConfig",
    "GoldConfig",
    "HardwareConfig",
    "HoldoutConfig",
    "Lora",
    "ModelConfig",
    "NotifyConfig",
    "Objective",
    "PenaltyArgs",
    "PersonaConfig",
    "ProbeConfig",
    "RewardConfig",
    "RunConfig",
    "SandboxConfig",
    "TaskConfig",
    "auto_mark",
    "free_penalty_name",
    "plain_values",
    "with_values",
]
