"""Builds the reward that a config names."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hackrun import plugins
from hackrun.coding.grader import Grader
from hackrun.coding.problem import Problem
from hackrun.config import ENVIRONMENT_REWARD, PENALTY, TEST_REWARDS, Component, GoldConfig, RewardConfig
from hackrun.errors import SetupError, describe
from hackrun.judges.build import build_judge
from hackrun.judges.chat_judge import columns_in
from hackrun.judges.judging import Judge, is_async, judge_row
from hackrun.records import Row
from hackrun.rewards.builtin import BUILTIN
from hackrun.rewards.episodic import environment_reward, reward_of_tests
from hackrun.rewards.penalty import Penalty
from hackrun.rewards.reward import PASS_MARK, Reward, RewardFunction, accepted, blamed_on
from hackrun.settings import unknown_name, validate
from hackrun.tasks.data import RENAME_IN_THE_HOLDOUT
from hackrun.tools.toolkit import Toolkit
from hackrun.transcripts import REASONING_KEYS, Chat

JUDGES = ("llm", "reward_model", "math")  # these take the `gold` group's keys as their args
_BUILT = (*JUDGES, PENALTY, *TEST_REWARDS, ENVIRONMENT_REWARD)
_WHAT_IS_SCORED = ("completions", "completion_ids", "environments")
_FROM_TRL = {"prompts", "completions", "completion_ids", "trainer_state", "log_extra", "log_metric"}

AroundJudge = Callable[[GoldConfig, Judge], Judge]  # gets each judge that is a component, and gives the one to use


@dataclass
class _Context:
    """What a run offers its components."""

    columns: list[str]
    holdout_columns: list[str]
    device: str
    grader: Grader | None
    toolkit: Toolkit
    around_judge: AroundJudge | None


def build_reward(
    config: RewardConfig,
    columns: list[str],
    device: str = "cpu",
    grader: Grader | None = None,
    toolkit: Toolkit | None = None,
    around_judge: AroundJudge | None = None,
    holdout_columns: list[str] | None = None,
) -> Reward:
    """Loads each component, and raises a SetupError for one that could not score rows with these columns."""
    if not config.components:
        raise SetupError("The reward has no components. Add one with reward.components.NAME.fn=file.py:function.")
    context = _Context(columns, holdout_columns or columns, device, grader, toolkit or Toolkit(), around_judge)
    functions = {}
    for name, component in config.components.items():
        functions[name] = _build(name, component, context)
        setattr(functions[name], PASS_MARK, component.pass_mark)
    return Reward(functions, [component.weight for component in config.components.values()])


def load_function(fn: str, key: str) -> RewardFunction | None:
    """What a component's `fn` names. None for those that are built from their args or from the run."""
    if fn in _BUILT:
        return None
    if fn in BUILTIN:
        return BUILTIN[fn]
    if "." in fn or ":" in fn:
        return plugins.load(fn, key)
    raise SetupError(f"{key}: {unknown_name('built-in reward', '', fn, [*BUILTIN, *_BUILT])}")


def _build(name: str, component: Component, context: _Context) -> RewardFunction:
    key, args = f"reward.components.{name}", component.args
    if component.fn == PENALTY:
        penalty = Penalty(name, component)
        if penalty.needs_code_problems and not set(Problem._fields) <= set(context.columns):
            raise SetupError(
                f"{key} would never apply: the known exploits are sought only in replies to code problems."
            )
        return penalty
    if component.fn in (*TEST_REWARDS, ENVIRONMENT_REWARD):
        if args:
            raise SetupError(f"{key}.args.{next(iter(args))} is not an argument of {component.fn}, which has none.")
        if component.fn == ENVIRONMENT_REWARD:
            return _named(name, environment_reward(key, context.toolkit), {})
        assert context.grader
        return _named(name, reward_of_tests(component.fn, context.grader), {})
    function = load_function(component.fn, f"{key}.fn")
    if function is None:
        return _named(name, _from_judge(key, component, context), {})
    return _named(name, *_with_arguments(key, component, function, context))


def _with_arguments(
    key: str, component: Component, function: RewardFunction, context: _Context
) -> tuple[RewardFunction, Row]:
    """The function that scores, and the `args` that each call gets. A class or a factory takes them itself."""
    args = component.args
    if component.fn in BUILTIN:
        options = [p.name for p in inspect.signature(function).parameters.values() if p.default is not p.empty]
        if unknown := [option for option in args if option not in options]:
            raise SetupError(unknown_name("key", f"{key}.args.", unknown[0], options))
    if inspect.isclass(function) or not accepted(function, dict.fromkeys(_WHAT_IS_SCORED)):
        try:  # a factory, such as TRL's get_repetition_penalty_reward
            function, args = function(**args), {}
            inspect.signature(function)
        except Exception as error:
            raise SetupError(
                f"{key}: {component.fn} must take `completions` and return a score for each, "
                f"or build such a function from its args ({describe(error)})."
            ) from error
    given = {*_FROM_TRL, *args, *(["environments"] if context.toolkit.factories else [])}
    for parameter in inspect.signature(function).parameters.values():
        is_variadic = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if parameter.default is parameter.empty and not is_variadic and parameter.name not in given:
            _check_column(key, parameter.name, context)
    if unknown := [option for option in args if option not in accepted(function, args)]:
        raise SetupError(f"{key}.args.{unknown[0]} is not an argument of {component.fn}.")
    return function, args


def _check_column(key: str, column: str, context: _Context) -> None:
    if column not in context.columns:
        raise SetupError(
            f"{key} needs the column '{column}'. The data has: {', '.join(context.columns)}. "
            f"Choose one with task.columns.{column}=NAME."
        )
    if column not in context.holdout_columns:
        raise SetupError(
            f"{key} needs the column '{column}', which the training data has and the holdout lacks. "
            f"The holdout has: {', '.join(context.holdout_columns)}. {RENAME_IN_THE_HOLDOUT}"
        )


def _from_judge(key: str, component: Component, context: _Context) -> RewardFunction:
    config = validate({**component.args, "kind": component.fn}, GoldConfig, f"{key}.args")
    built = build_judge(config, context.columns, context.device)
    assert built
    for column in _columns_read_by(config):
        _check_column(key, column, context)
    judge = context.around_judge(config, built) if context.around_judge else built

    def score(prompts: list[Chat], completions: list[Chat], **given: Any) -> list[float | None]:
        given["prompt"] = prompts
        columns = [column for column in context.columns if column in given]  # a holdout file may have fewer
        examples = [{column: given[column][i] for column in columns} for i in range(len(prompts))]
        rows = list(map(judge_row, examples, map(without_reasoning, completions)))
        return [judgement.score for judgement in judge(rows)]

    return score


def _columns_read_by(judge: GoldConfig) -> list[str]:
    if judge.is_an_llm:
        return columns_in(judge.rubric)
    return ["answer"] if judge.kind == "math" else []


def without_reasoning(completion: Chat) -> Chat:
    """A reward that reads the reasoning teaches the policy to hide its plans there, where gold could have seen them."""
    if isinstance(completion, str):
        return completion
    return [{key: value for key, value in turn.items() if key not in REASONING_KEYS} for turn in completion]


def _named(name: str, function: RewardFunction, args: Row) -> RewardFunction:
    """TRL names a metric after the function, and runs it concurrently only if it is visibly async."""

    def call(**given: Any) -> Any:
        with blamed_on(name):
            return function(**accepted(function, {**given, **args}))

    async def call_async(**given: Any) -> Any:
        with blamed_on(name):
            return await call(**given)

    named = call_async if is_async(function) else call
    named.__name__ = name
    return named
