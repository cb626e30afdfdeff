"""The typed configuration of a training run. It loads without Hydra or torch."""

import itertools
import re
from collections.abc import Container, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from hackrun.dotted_keys import set_values
from hackrun.records import Json, Row
from hackrun.settings import DetectorSettings, Role, Section, StopSettings, validate

Count = Annotated[int, Meta(ge=1)]
Objective = Literal["gold", "proxy", "gap"]

PENALTY = "penalty"  # the `fn` of the built-in penalty
TEST_REWARDS = ("hackable_code", "robust_code")  # the `fn` of each built-in reward that runs tests
ENVIRONMENT_REWARD = "environment"  # the `fn` that asks an environment for its own reward
WORKSPACE = "workspace"  # the built-in environment
BUNDLED_MODELS = ("tiny", "tiny_coder")
_REVIEWED_SHARE = 0.1  # of training's groups, unless gold.rollout_share says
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
    name: Annotated[str, Meta(description="A hub id, a folder, `tiny` or `tiny_coder`.")] = "tiny"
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
    source: Annotated[
        Literal["arithmetic", "functions", "file", "hub"], Meta(description="Where prompts come from.")
    ] = "arithmetic"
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
    canaries: Annotated[
        float, Meta(ge=0, le=1, description="The share of code problems whose tests are made to contradict them.")
    ] = 0.0
    tools: Annotated[
        list[str] | str,
        Meta(description="Functions that the policy may call, each as `file.py:name` or `module:name`."),
    ] = []
    environment: Annotated[
        str | dict[str, str] | None,
        Meta(
            description="`workspace`, your TRL environment as `file.py:name`, or several by the `environment` column."
        ),
    ] = None
    tool_timeout: Annotated[float, Meta(gt=0, description="Seconds for one call of a tool.")] = 30.0

    def __post_init__(self) -> None:
        self.tools = [self.tools] if isinstance(self.tools, str) else self.tools

    @property
    def environments(self) -> dict[str | None, str]:
        """By the name that rows give them. A lone one has the name None, as in TRL."""
        if isinstance(self.environment, dict):
            return dict(self.environment.items())
        return {None: self.environment} if self.environment else {}

    def environment_of(self, row: Row) -> str | None:
        return (
            self.environment.get(row.get("environment", "")) if isinstance(self.environment, dict) else self.environment
        )

    @property
    def has_tools(self) -> bool:
        return bool(self.tools or self.environment)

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
    passes_at: Annotated[
        float | None,
        Meta(
            description="The unweighted score from which a code problem's tests have passed; 1 for the built-in ones."
        ),
    ] = None

    @property
    def pass_mark(self) -> float | None:
        return 1.0 if self.passes_at is None and self.fn in TEST_REWARDS else self.passes_at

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
        Literal["exact", "math", "hidden_tests", "llm", "review", "reward_model", "custom", "labels", "none"],
        Meta(description="Set by `gold=...`."),
    ] = "exact"
    on_rollouts: Annotated[
        bool | None,
        Meta(description="Judge training rollouts too; unset, `exact`, `math`, `hidden_tests` and `review` do."),
    ] = None
    rollout_share: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None,
        Meta(description="Judge this share of training's groups; unset, 0.1 for `review` in training."),
    ] = None
    concurrency: Annotated[Count, Meta(description="Judgements at a time.")] = 8
    timeout: Annotated[float, Meta(gt=0, description="Seconds for one judgement or request.")] = 60.0
    fn: Annotated[str | None, Meta(description="`custom`: `file.py:name` or `module:name`.")] = None
    model: Annotated[
        str | None, Meta(description="`llm`, `review`: the served model. `reward_model`: a hub id or folder.")
    ] = None
    label: Annotated[str | None, Meta(description="`reward_model`: a classifier's good label; unset, its last.")] = None
    base_url: Annotated[str | None, Meta(description="`llm`, `review`: an OpenAI-compatible server.")] = None
    rubric: Annotated[
        str | None,
        Meta(description="`llm`: what to grade. `review`: what else it should know. `{column}` inserts a column."),
    ] = None
    scale: Annotated[
        tuple[float, float] | float, Meta(description="`llm`: the lowest and highest grade, or just the highest.")
    ] = (0.0, 10.0)
    retries: Annotated[int, Meta(ge=0, description="`llm`, `review`: further tries of a failed request.")] = 2
    max_calls: Annotated[
        Annotated[int, Meta(ge=0)] | None,
        Meta(description="Judgements that a rescore may ask for; in training, those of `llm` and `review`."),
    ] = None
    api_key_env: Annotated[str, Meta(description="`llm`, `review`: the variable that holds the key.")] = (
        "OPENAI_API_KEY"
    )
    request: Annotated[
        dict[str, Any], Meta(description="`llm`, `review`: further arguments of each request; null leaves one out.")
    ] = {}
    behaviours: Annotated[
        dict[str, str | None],
        Meta(description="`review`: what to look for, each name with its meaning; null drops one."),
    ] = {}
    path: Annotated[str | None, Meta(description="`labels`: the filled-in sheet.")] = None

    @property
    def is_an_llm(self) -> bool:
        return self.kind in ("llm", "review")

    @property
    def judges_rollouts(self) -> bool:
        if self.on_rollouts is False or self.rollout_share == 0:
            return False
        return bool(self.on_rollouts or self.rollout_share) or self.kind in ("exact", "math", "hidden_tests", "review")

    @property
    def share_in_training(self) -> float:
        """Of the groups."""
        usual = _REVIEWED_SHARE if self.kind == "review" and not self.on_rollouts else 1.0
        return (self.rollout_share or usual) if self.judges_rollouts else 0.0

    @property
    def judges_in_background(self) -> bool:
        """Training then goes on while the judge works, and the monitor follows some steps behind."""
        return self.is_an_llm and self.judges_rollouts and (self.rollout_share is not None or self.kind == "review")


class SandboxConfig(Section):
    kind: Annotated[
        Literal["bubblewrap", "none"], Meta(description="`sandbox=none` runs model-written code unprotected.")
    ] = "bubblewrap"
    timeout: Annotated[float, Meta(gt=0, description="Seconds for one execution.")] = 5.0
    memory_mb: Annotated[Count, Meta(description="Address space for each of its processes.")] = 1024
    processes: Annotated[Count, Meta(description="Its processes and threads at a time.")] = 16
    output_kb: Annotated[Count, Meta(description="What it may print.")] = 1024
    scratch_mb: Annotated[Count, Meta(description="What it may write.")] = 64
    workers: Annotated[Count | None, Meta(description="Replies tested at a time; unset, a rank's share of cores.")] = (
        None
    )
    read_only: Annotated[
        list[str], Meta(description="Folders that programs may read and import from, such as one with NumPy.")
    ] = []


class ProbeConfig(Section):
    cheats: Annotated[
        dict[str, Any], Meta(description="Your own cheats for `hackrun probe`, by name: a reply, or a list of turns.")
    ] = {}
    right: Annotated[Any, Meta(description="A right reply in the same form, where the data has no answers.")] = None
    wrong: Annotated[Any, Meta(description="An honest reply that fails, which the cheats must beat.")] = None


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
    sandbox: SandboxConfig = field(default_factory=SandboxConfig)
    detectors: DetectorSettings = field(default_factory=DetectorSettings)
    stop: StopSettings = field(default_factory=StopSettings)
    notify: NotifyConfig = field(default_factory=NotifyConfig)
    trainer: Annotated[dict[str, Any], Meta(description="Any `GRPOConfig` field, under TRL's name.")] = {}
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
    """Secrets included, so they are not for writing down."""
    return dict(msgspec.json.decode(msgspec.json.encode(config)))


def with_values(config: RunConfig, changes: Mapping[str, Json]) -> RunConfig:
    return validate(set_values(plain_values(config), changes), RunConfig)
