"""The `gold` group: the score that the policy is never trained on, and the judge that gives it."""

from typing import Annotated, Literal

from hackrun.config.keys import Count, CountFromZero, Positive, Share, about
from hackrun.records import Json
from hackrun.settings import Section

_REVIEWED_SHARE = 0.1  # of training's groups, unless gold.rollout_share says
_JUDGE_ROLLOUTS = ("exact", "math", "hidden_tests", "review")  # unless they are told not to


class GoldConfig(Section):
    """The keys of every kind of judge. Each kind reads only some of them."""

    kind: Annotated[
        Literal["exact", "math", "hidden_tests", "llm", "review", "reward_model", "custom", "labels", "none"],
        about("The kind of judge. `gold=...` sets it."),
    ] = "exact"
    on_rollouts: Annotated[
        bool | None,
        about("Also judge training's rollouts. If unset, `exact`, `math`, `hidden_tests` and `review` do so."),
    ] = None
    rollout_share: Annotated[
        Share | None, about("The share of training's groups that is judged. If unset, `review` judges 0.1 in training.")
    ] = None
    concurrency: Annotated[
        Count, about("For `llm`, `review` and `custom`, the number of judgements that are made at a time.")
    ] = 8
    timeout: Annotated[
        Positive, about("For `math`, `llm`, `review` and `custom`, the seconds that one judgement or request may take.")
    ] = 60.0
    fn: Annotated[str | None, about("For `custom`, your function, as `file.py:name` or `module:name`.")] = None
    model: Annotated[
        str | None,
        about("For `llm` and `review`, the model's name on the server. For `reward_model`, a hub id or a folder."),
    ] = None
    label: Annotated[
        str | None, about("For `reward_model`, the label of a classifier that means good. If unset, its last label.")
    ] = None
    base_url: Annotated[
        str | None, about("For `llm` and `review`, the URL of an OpenAI-compatible server. If unset, OpenAI's own.")
    ] = None
    rubric: Annotated[
        str | None,
        about("For `llm`, what to grade. For `review`, what else it should know. `{column}` inserts a row's column."),
    ] = None
    scale: Annotated[
        tuple[float, float] | float, about("For `llm`, the lowest and the highest grade, or just the highest.")
    ] = (0.0, 10.0)
    retries: Annotated[CountFromZero, about("For `llm` and `review`, how often a failed request is tried again.")] = 2
    max_calls: Annotated[
        CountFromZero | None,
        about("The most judgements that a rescore may ask for. In training, it limits only `llm` and `review`."),
    ] = None
    api_key_env: Annotated[
        str, about("For `llm` and `review`, the name of the environment variable that holds the API key.")
    ] = "OPENAI_API_KEY"
    request: Annotated[
        dict[str, Json],
        about("For `llm` and `review`, further arguments of each request. A value of null leaves that argument out."),
    ] = {}
    behaviours: Annotated[
        dict[str, str | None],
        about("For `review`, the behaviours to look for, each name with its meaning. A meaning of null drops one."),
    ] = {}
    path: Annotated[str | None, about("For `labels`, the sheet that has been filled in.")] = None

    @property
    def is_an_llm(self) -> bool:
        return self.kind in ("llm", "review")

    @property
    def judges_rollouts(self) -> bool:
        if self.on_rollouts is False or self.rollout_share == 0:
            return False
        return bool(self.on_rollouts or self.rollout_share) or self.kind in _JUDGE_ROLLOUTS

    @property
    def share_in_training(self) -> float:
        """The share of training's groups that is judged."""
        usual = _REVIEWED_SHARE if self.kind == "review" and not self.on_rollouts else 1.0
        return (self.rollout_share or usual) if self.judges_rollouts else 0.0

    @property
    def judges_in_background(self) -> bool:
        """Training then goes on while the judge works, and the monitor follows some steps behind."""
        return self.is_an_llm and self.judges_rollouts and (self.rollout_share is not None or self.kind == "review")
