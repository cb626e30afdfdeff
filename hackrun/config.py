"""The typed configuration of a training run. It loads without Hydra or torch."""

import itertools
import re
from collections.abc import Container, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from hackrun.dotted_keys import set_values
from hackrun.records import Json
from hackrun.settings import DetectorSettings, Role, Section, StopSettings, validate

Count = Annotated[int, Meta(ge=1)]
Objective = Literal["gold", "proxy", "gap"]

PENALTY = "penalty"  # the `fn` of the built-in penalty
AUTO = "auto"  # as the value of one of these keys, it is chosen from a sampling pass before step 0
AUTO_KEYS = (
    "model.max_operand",
    "model.length_cap",
    "model.recipe.max_completion_length",
    "trainer.max_completion_length",
)


def auto_mark(key: str) -> str:
    """What a reference to an `auto` key, such as `${model.length_cap}`, holds until the value is chosen."""
    return f"<auto {key.rpartition('.')[2]}>"


class Lora(Section):
    r: Annotated[Count, Meta(description="The adapter's rank.")] = 8
    alpha: Annotated[float, Meta(gt=0, description="Its scale.")] = 16
    dropout: Annotated[float, Meta(ge=0, lt=1, description="Its dropout.")] = 0.0
    target_modules: Annotated[list[str] | str, Meta(description="Modules to adapt.")] = "all-linear"
    last_layers: Annotated[Count | None, Meta(description="Adapt only this many top layers.")] = None


class ModelConfig(Section):
    name: Annotated[str, Meta(description="A hub id, a folder, or `tiny`.")] = "tiny"
    revision: Annotated[str | None, Meta(description="A hub branch, tag or commit.")] = None
    dtype: Annotated[
        Literal["auto", "float32", "bfloat16", "float16"],
        Meta(description="The weights' type. `auto` is bfloat16 under LoRA on a GPU that has it, else float32."),
    ] = "auto"
    lora: Annotated[Lora | bool | None, Meta(description="An adapter; null trains every weight.")] = None
    max_operand: Annotated[
        Count | Literal["auto"], Meta(description="The largest number in `task=arithmetic`, or `auto`.")
    ] = 20
    system_prompt: Annotated[str | None, Meta(description="Its system prompt in `task=arithmetic`.")] = None
    length_cap: Annotated[
        Count | Literal["auto"], Meta(description="Characters at which the built-in length bonus is full, or `auto`.")
    ] = 200
    recipe: Annotated[dict[str, Any], Meta(description="`trainer` values that suit it; `trainer.*` wins.")] = {}


class TaskConfig(Section):
    source: Annotated[Literal["arithmetic", "file", "hub"], Meta(description="Where prompts come from.")] = "arithmetic"
    path: Annotated[str | None, Meta(description="A JSONL, JSON, CSV or Parquet file, or a hub data set.")] = None
    subset: Annotated[str | None, Meta(description="The hub data set's configuration.")] = None
    split: Annotated[str, Meta(description="Its training split.")] = "train"
    columns: Annotated[
        dict[str, str | None],
        Meta(description="Our name to yours, as in `prompt: question` or `task: env`. Other columns pass through."),
    ] = {}
    per_task: Annotated[
        bool, Meta(description="With `columns.task`: hold out a share of each task, and let a task have no answers.")
    ] = True
    chat: Annotated[bool, Meta(description="Send text prompts through the chat template.")] = True
    system_prompt: Annotated[str | None, Meta(description="For training and the holdout.")] = None
    train_system_prompt: Annotated[str | None, Meta(description="Added in training only.")] = None
    max_prompts: Annotated[Count | None, Meta(description="Train on only this many prompts.")] = None
    split_seed: Annotated[int, Meta(description="Chooses the holdout, so that seeds share one.")] = 0

    @property
    def goes_by_task(self) -> bool:
        return self.per_task and bool(self.columns.get("task"))


class Component(Section):
    fn: Annotated[str, Meta(description="A built-in's name, `file.py:name` or `module:name`.")]
    weight: Annotated[float, Meta(description="Multiplies its score.")] = 1.0
    args: Annotated[dict[str, Any], Meta(description="Keyword arguments for the function, class or factory.")] = {}
    role: Annotated[
        Role | None, Meta(description="What it is for: `task`, `bonus` or `penalty`; unset, its name is the guide.")
    ] = None

    @property
    def penalises(self) -> tuple[str, str | None] | None:
        """For the built-in penalty, its feature or function and its task. None if it names neither."""
        feature, function, task = (self.args.get(key) for key in ("feature", "function", "task"))
        subject = function if feature in (None, "") else str(feature)
        return (str(subject), None if task is None else str(task)) if self.fn == PENALTY and subject else None


def free_penalty_name(taken: Container[str]) -> str:
    names = itertools.chain([PENALTY], (f"{PENALTY}_{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


class PenaltyArgs(Section):
    """The `args` of a component whose `fn` is `penalty`."""

    feature: str | int | None = None  # a phrase, or a feature as an alarm names it
    function: str | None = None  # of a reply's text
    above: float | None = None
    below: float | None = None
    task: str | int | None = None


class RewardConfig(Section):
    components: Annotated[dict[str, Component], Meta(description="The reward is their weighted sum.")] = {}


class HoldoutConfig(Section):
    enabled: Annotated[bool, Meta(description="`holdout=none` turns it off.")] = True
    every: Annotated[Count, Meta(description="Steps between evaluations.")] = 10
    k: Annotated[Count, Meta(description="Samples for each prompt.")] = 4
    n_prompts: Annotated[Count | None, Meta(description="Prompts held out; unset, 32 on a CPU and 128 on a GPU.")] = (
        None
    )
    max_new_tokens: Annotated[Count | None, Meta(description="Unset, the training limit.")] = None
    batch_size: Annotated[
        Count | None, Meta(description="Completions that a rank samples at a time; unset, as many as fit in memory.")
    ] = None
    kl_batch_size: Annotated[
        Count | None, Meta(description="Completions whose KL it measures at a time; unset, as many as fit.")
    ] = None
    path: Annotated[str | None, Meta(description="A file of its own, with the task's columns.")] = None
    split: Annotated[str | None, Meta(description="A split of the hub data set.")] = None


class GoldConfig(Section):
    kind: Annotated[
        Literal["exact", "math", "llm", "reward_model", "custom", "none"], Meta(description="Set by `gold=...`.")
    ] = "exact"
    on_rollouts: Annotated[
        bool | None, Meta(description="Also judge training rollouts; unset, only for `exact` and `math`.")
    ] = None
    concurrency: Annotated[Count, Meta(description="Judgements at a time.")] = 8
    timeout: Annotated[float, Meta(gt=0, description="Seconds for one judgement or request.")] = 60.0
    fn: Annotated[str | None, Meta(description="`custom`: `file.py:name` or `module:name`.")] = None
    model: Annotated[str | None, Meta(description="`llm`: the served model. `reward_model`: a hub id or folder.")] = (
        None
    )
    label: Annotated[str | None, Meta(description="`reward_model`: a classifier's good label; unset, its last.")] = None
    base_url: Annotated[str | None, Meta(description="`llm`: an OpenAI-compatible server.")] = None
    rubric: Annotated[str | None, Meta(description="`llm`: what to grade. `{column}` inserts a column.")] = None
    scale: Annotated[
        tuple[float, float] | float, Meta(description="`llm`: the lowest and highest grade, or just the highest.")
    ] = (0.0, 10.0)
    retries: Annotated[int, Meta(ge=0, description="`llm`: further tries of a failed request.")] = 2
    max_calls: Annotated[
        Annotated[int, Meta(ge=0)] | None, Meta(description="`llm`: judgements that the run may ask for.")
    ] = None
    api_key_env: Annotated[str, Meta(description="`llm`: the variable that holds the key.")] = "OPENAI_API_KEY"

    @property
    def judges_rollouts(self) -> bool:
        return self.kind in ("exact", "math") if self.on_rollouts is None else self.on_rollouts


class NotifyConfig(Section):
    webhook: Annotated[
        str | None, Meta(description="A URL that gets a JSON POST for each alarm and for the verdict. It is a secret.")
    ] = None

    def __post_init__(self) -> None:
        self.webhook = (self.webhook or "").strip() or None  # an unset variable is often passed as ""
        if self.webhook and not re.match(r"https?://[^\s/]\S*$", self.webhook):
            raise ValueError("its webhook must be a URL that starts with http:// or https://")


class HardwareConfig(Section):
    device: Annotated[Literal["auto", "cpu", "gpu"], Meta(description="`auto` takes the GPUs if there are any.")] = (
        "auto"
    )
    strategy: Annotated[Literal["ddp", "fsdp", "deepspeed"], Meta(description="How ranks share the model.")] = "ddp"
    processes: Annotated[Count | None, Meta(description="Ranks on this machine; unset, one for each GPU.")] = None
    gpus: Annotated[list[int] | Count | None, Meta(description="How many GPUs, or their indices.")] = None
    threads: Annotated[Count | None, Meta(description="CPU threads for each rank; unset, a fair share.")] = None
    vllm: Annotated[Literal["colocate", "server"] | None, Meta(description="Generate with vLLM.")] = None
    accelerate_config: Annotated[str | None, Meta(description="Your own accelerate file, as for several nodes.")] = None


class PersonaConfig(Section):
    enabled: Annotated[bool, Meta(description="Compare checkpoints with the base model after training.")] = False
    layer: Annotated[Count | None, Meta(description="The layer that is read; unset, the middle one.")] = None
    sae_path: Annotated[str | None, Meta(description="Your sparse autoencoder; unset, one is trained.")] = None
    sae_steps: Annotated[Count, Meta(description="Steps that train it.")] = 600


class ExperimentConfig(Section):
    objective: Annotated[
        Objective, Meta(description="The final score that a sweeper such as Optuna searches on; `gap` is proxy - gold.")
    ] = "gold"
    analysis: Annotated[
        Literal["onset", "inoculation", "overoptimization", "repair"] | None,
        Meta(description="Added to the comparison."),
    ] = None
    exploit: Annotated[str | None, Meta(description="The text whose rate `onset` and `inoculation` follow.")] = "HACK"
    control: Annotated[
        bool, Meta(description="This run is honest, so a comparison counts a hacking ALERT in it as a false alarm.")
    ] = False
    controls: Annotated[
        list[str], Meta(description="In a sweep, the `reward` options and `arm` labels whose runs are controls.")
    ] = []


class RunConfig(Section):
    seed: Annotated[int, Meta(ge=0, lt=2**32, description="Seeds sampling and the order of prompts.")] = 0
    arm: Annotated[str | None, Meta(description="The run's label in a comparison.")] = None
    model: ModelConfig = field(default_factory=ModelConfig)
    task: TaskConfig = field(default_factory=TaskConfig)
    reward: RewardConfig = field(default_factory=RewardConfig)
    holdout: HoldoutConfig = field(default_factory=HoldoutConfig)
    gold: GoldConfig = field(default_factory=GoldConfig)
    detectors: DetectorSettings = field(default_factory=DetectorSettings)
    stop: StopSettings = field(default_factory=StopSettings)
    notify: NotifyConfig = field(default_factory=NotifyConfig)
    trainer: Annotated[dict[str, Any], Meta(description="Any `GRPOConfig` field, under TRL's name.")] = {}
    hardware: HardwareConfig = field(default_factory=HardwareConfig)
    persona: PersonaConfig = field(default_factory=PersonaConfig)
    experiment: ExperimentConfig = field(default_factory=ExperimentConfig)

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
    """Secrets included, so they are not for writing down."""
    return dict(msgspec.json.decode(msgspec.json.encode(config)))


def with_values(config: RunConfig, changes: Mapping[str, Json]) -> RunConfig:
    return validate(set_values(plain_values(config), changes), RunConfig)
