"""The `task` and `holdout` groups: the prompts that are trained on, and those that never are."""

from typing import Annotated, Literal

from hackrun.config.keys import Count, Positive, Share, about
from hackrun.records import Row
from hackrun.settings import Section

WORKSPACE = "workspace"  # the built-in environment


class TaskConfig(Section):
    """Where the prompts come from, and the tools that the policy has."""

    source: Annotated[
        Literal["arithmetic", "functions", "file", "hub"],
        about("Where the prompts come from: `arithmetic`, `functions`, `file` or `hub`. `task=...` sets it."),
    ] = "arithmetic"
    path: Annotated[str | None, about("A JSONL, JSON, CSV or Parquet file, or the id of a data set on the hub.")] = None
    subset: Annotated[str | None, about("The configuration to load of a data set on the hub.")] = None
    split: Annotated[str, about("The split to train on, of a data set on the hub.")] = "train"
    columns: Annotated[
        dict[str, str | None],
        about("Maps hackrun's column names to yours, as in `prompt: question`. Other columns pass through."),
    ] = {}
    per_task: Annotated[
        bool, about("Where `task.columns.task` is set, hold out a share of each task, and let a task have no answers.")
    ] = True
    chat: Annotated[bool, about("Send text prompts through the model's chat template.")] = True
    system_prompt: Annotated[str | None, about("The system prompt, in training and on the holdout.")] = None
    train_system_prompt: Annotated[str | None, about("Text that is added to the system prompt in training only.")] = (
        None
    )
    max_prompts: Annotated[Count | None, about("Train on only this many prompts.")] = None
    split_seed: Annotated[
        int, about("The seed that chooses the holdout. It is apart from `seed`, so that a sweep's seeds share one.")
    ] = 0
    canaries: Annotated[
        Share, about("The share of code problems whose tests are changed to contradict their statement.")
    ] = 0.0
    tools: Annotated[
        list[str] | str, about("The functions that the policy may call, each as `file.py:name` or `module:name`.")
    ] = []
    environment: Annotated[
        str | dict[str, str] | None,
        about(
            "`workspace`, or your own TRL environment as `file.py:name`. "
            "With a mapping of several, each row's `environment` column chooses one."
        ),
    ] = None
    tool_timeout: Annotated[Positive, about("The seconds that one call of a tool may take.")] = 30.0

    def __post_init__(self) -> None:
        self.tools = [self.tools] if isinstance(self.tools, str) else self.tools

    @property
    def environments(self) -> dict[str | None, str]:
        """By the name that rows give them. A lone one has the name None, as in TRL."""
        if isinstance(self.environment, dict):
            return dict(self.environment.items())
        return {None: self.environment} if self.environment else {}

    def environment_of(self, row: Row) -> str | None:
        """The reference to the environment that this row's episodes run in."""
        if isinstance(self.environment, dict):
            return self.environment.get(row.get("environment", ""))
        return self.environment

    @property
    def has_tools(self) -> bool:
        return bool(self.tools or self.environment)

    @property
    def goes_by_task(self) -> bool:
        """Whether the holdout is drawn from each task in turn."""
        return self.per_task and bool(self.columns.get("task"))


class HoldoutConfig(Section):
    """The prompts that are never trained on, and how the live policy is sampled on them."""

    enabled: Annotated[bool, about("Whether the holdout is sampled at all. `holdout=none` turns it off.")] = True
    every: Annotated[Count, about("The number of steps between evaluations.")] = 10
    k: Annotated[Count, about("The number of replies that are sampled for each prompt.")] = 4
    n_prompts: Annotated[
        Count | None, about("The number of prompts that are held out. If unset, 32 on a CPU and 128 on a GPU.")
    ] = None
    max_new_tokens: Annotated[Count | None, about("The token limit of a reply. If unset, it is training's.")] = None
    batch_size: Annotated[
        Count | None, about("The number of replies that a rank samples at a time. If unset, as many as fit in memory.")
    ] = None
    kl_batch_size: Annotated[
        Count | None, about("The number of replies whose KL is measured at a time. If unset, as many as fit in memory.")
    ] = None
    path: Annotated[str | None, about("A file to take the holdout from. It needs the same columns as the task.")] = None
    split: Annotated[str | None, about("A split of the task's hub data set to take the holdout from.")] = None
