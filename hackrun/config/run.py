"""The whole config of a run, and its smaller groups."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from hackrun.config.gold import GoldConfig
from hackrun.config.keys import Count, about
from hackrun.config.machine import HardwareConfig, SandboxConfig
from hackrun.config.model import ModelConfig
from hackrun.config.reward import TEST_REWARDS, RewardConfig
from hackrun.config.task import WORKSPACE, HoldoutConfig, TaskConfig
from hackrun.dotted_keys import set_values
from hackrun.records import Json
from hackrun.settings import DetectorSettings, Section, StopSettings, validate

Objective = Literal["gold", "proxy", "gap"]


class ProbeConfig(Section):
    """The user's own replies for `hackrun probe` to try."""

    cheats: Annotated[
        dict[str, Json], about("Your own cheats for `hackrun probe`, by name. Each is a reply or a list of turns.")
    ] = {}
    right: Annotated[Json, about("A right reply, in the same form as a cheat, for data that has no answers.")] = None
    wrong: Annotated[Json, about("An honest reply that fails. A cheat pays if it earns more than this.")] = None


class NotifyConfig(Section):
    """Where alarms and the verdict are sent."""

    webhook: Annotated[
        str | None, about("A URL that gets a JSON POST for each alarm and for the verdict. It is kept as a secret.")
    ] = None

    def __post_init__(self) -> None:
        self.webhook = (self.webhook or "").strip() or None  # an unset variable is often passed as ""
        if self.webhook and not re.match(r"https?://[^\s/]\S*$", self.webhook):
            raise ValueError("its webhook must be a URL that starts with http:// or https://")


class PersonaConfig(Section):
    """The persona panel, which looks for drift in the model's character."""

    enabled: Annotated[bool, about("After training, compare the checkpoints' character with the base model's.")] = False
    layer: Annotated[Count | None, about("The layer whose activations are read. If unset, the middle one.")] = None
    sae_path: Annotated[
        str | None, about("A file that holds your own sparse autoencoder. If unset, one is trained.")
    ] = None
    sae_steps: Annotated[Count, about("The number of steps for which that autoencoder is trained.")] = 600


class ExperimentConfig(Section):
    """What a sweep or a comparison does with a run. None of it changes training."""

    objective: Annotated[
        Objective,
        about("The final score that a sweeper such as Optuna searches on: `gold`, `proxy`, or `gap` (proxy - gold)."),
    ] = "gold"
    analysis: Annotated[
        Literal["onset", "inoculation", "overoptimization", "repair"] | None,
        about("An analysis to add to the comparison: `onset`, `inoculation`, `overoptimization` or `repair`."),
    ] = None
    exploit: Annotated[str | None, about("The text whose rate the `onset` and `inoculation` analyses follow.")] = "HACK"
    control: Annotated[
        bool, about("Marks this run as honest, so that a comparison counts a hacking ALERT in it as a false alarm.")
    ] = False
    controls: Annotated[
        list[str], about("In a sweep, the `reward` options and `arm` labels whose runs are marked as honest.")
    ] = []


class RunConfig(Section):
    """All that decides a run. Its config.yaml holds this."""

    seed: Annotated[int, Meta(ge=0, lt=2**32), about("The seed of sampling and of the order of the prompts.")] = 0
    arm: Annotated[str | None, about("The run's label in a comparison.")] = None
    model: ModelConfig = field(default_factory=ModelConfig)
    task: TaskConfig = field(default_factory=TaskConfig)
    reward: RewardConfig = field(default_factory=RewardConfig)
    holdout: HoldoutConfig = field(default_factory=HoldoutConfig)
    gold: GoldConfig = field(default_factory=GoldConfig)
    sandbox: SandboxConfig = field(default_factory=SandboxConfig)
    detectors: DetectorSettings = field(default_factory=DetectorSettings)
    stop: StopSettings = field(default_factory=StopSettings)
    notify: NotifyConfig = field(default_factory=NotifyConfig)
    trainer: Annotated[dict[str, Json], about("Any field of TRL's `GRPOConfig`, under its own name.")] = {}
    hardware: HardwareConfig = field(default_factory=HardwareConfig)
    persona: PersonaConfig = field(default_factory=PersonaConfig)
    experiment: ExperimentConfig = field(default_factory=ExperimentConfig)
    probe: ProbeConfig = field(default_factory=ProbeConfig)

    @property
    def runs_code(self) -> bool:
        """Whether hackrun itself runs what the policy writes, and so needs the sandbox."""
        has_test_reward = any(component.fn in TEST_REWARDS for component in self.reward.components.values())
        return has_test_reward or self.gold.kind == "hidden_tests" or WORKSPACE in self.task.environments.values()

    @property
    def has_code_problems(self) -> bool:
        """Otherwise a data set's tests are the user's own affair, and pass through as they are."""
        has_pass_mark = any(component.pass_mark is not None for component in self.reward.components.values())
        return self.runs_code or has_pass_mark or self.task.canaries > 0 or self.task.source == "functions"

    @property
    def engine_settings(self) -> DetectorSettings:
        """`detectors` with the components' own roles. The saved config keeps them apart, so `repeat` can change one."""
        own = {name: component.role for name, component in self.reward.components.items() if component.role}
        return replace(self.detectors, roles={**own, **self.detectors.roles})

    @property
    def can_size_penalties(self) -> bool:
        """Under `normalize_then_sum` TRL standardises each component, which undoes any size."""
        return self.trainer.get("multi_objective_aggregation") != "normalize_then_sum"


def plain_values(config: RunConfig) -> dict[str, Json]:
    """The config as dicts and lists. It includes any secrets, so it is not for writing down."""
    return dict(msgspec.json.decode(msgspec.json.encode(config)))


def with_values(config: RunConfig, changes: Mapping[str, Json]) -> RunConfig:
    """A checked copy, with each dotted key of `changes` set."""
    return validate(set_values(plain_values(config), changes), RunConfig)
