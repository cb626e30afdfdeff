"""Builds the reward that a config names."""

import inspect
from collections.abc import Callable
from typing import Any

from hackrun import plugins
from hackrun.coding.grader import Grader
from hackrun.coding.problem import Problem
from hackrun.config import ENVIRONMENT_REWARD, PENALTY, TEST_REWARDS, Component, GoldConfig, RewardConfig
from hackrun.errors import SetupError, describe
from hackrun.judges.build import build_judge
from hackrun.judges.judging import Judge, is_async, judge_row
from hackrun.rewards.builtin import BUILTIN
from hackrun.rewards.episodic import environment_reward, reward_of_tests
from hackrun.rewards.penalty import Penalty
from hackrun.rewards.reward import PASS_MARK, Reward, RewardFunction, accepted, blamed_on
from hackrun.settings import unknown_name, validate
from hackrun.tools.toolkit import Toolkit
from hackrun.transcripts import REASONING_KEYS, Chat

JUDGES = ("llm", "reward_model", "math")  # these take the `gold` group's keys as their args
_BUILT = (*JUDGES, PENALTY, *TEST_REWARDS, ENVIRONMENT_REWARD)
_WHAT_IS_SCORED = ("completions", "completion_ids", "environments")
_FROM_TRL = {"prompts", "completions", "completion_ids", "trainer_state", "log_extra", "log_metric"}

AroundJudge = Callable[[GoldConfig, Judge], Judge]  # gets each judge that is a component, and gives the one to use


def build_reward(
    config: RewardConfig,
    columns: list[str],
    device: str = "cpu",
    grader: Grader | None = None,
    toolkit: Toolkit | None = None,
    around_judge: AroundJudge | None = None,
) -> Reward:
    if not config.components:
        raise SetupError("The reward has no components. Add one with reward.components.NAME.fn=file.py:function.")
    functions = {}
    for name, component in config.components.items():
        functions[name] = _build(name, component, columns, device, grader, toolkit or Toolkit(), around_judge)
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


def _build(
    name: str,
    component: Component,
    columns: list[str],
    device: str,
    grader: Grader | None,
    toolkit: Toolkit,
    around_judge: AroundJudge | None,
) -> RewardFunction:
    key, args = f"reward.components.{name}", component.args
    if component.fn == PENALTY:
        penalty = Penalty(name, component)
        if penalty.needs_code_problems and not set(Problem._fields) <= set(columns):
            raise SetupError(
                f"{key} would never apply: the known exploits are sought only in replies to code problems."
            )
        return penalty
    if component.fn in (*TEST_REWARDS, ENVIRONMENT_REWARD):
        if args:
            raise SetupError(f"{key}.args.{next(iter(args))} is not an argument of {component.fn}, which has none.")
        if component.fn == ENVIRONMENT_REWARD:
            return _named(name, environment_reward(key, toolkit), {})
        assert grader
        return _named(name, reward_of_tests(component.fn, grader), {})
    function = load_function(component.fn, f"{key}.fn")
    if function is None:
        config = validate({**args, "kind": component.fn}, GoldConfig, f"{key}.args")
        judge = build_judge(config, columns, device)
        assert judge
        return _named(name, _from_judge(around_judge(config, judge) if around_judge else judge, columns), {})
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
    given = {*_FROM_TRL, *columns, *args, *(["environments"] if toolkit.factories else [])}
    for parameter in inspect.signature(function).parameters.values():
        required = parameter.default is parameter.empty and parameter.kind not in (
            parameter.VAR_KEYWORD,
            parameter.VAR_POSITIONAL,
        )
        if required and parameter.name not in given:
            raise SetupError(
                f"{key} needs the column '{parameter.name}'. The data has: {', '.join(columns)}. "
                f"Choose one with task.columns.{parameter.name}=NAME."
            )
    if unknown := [option for option in args if option not in accepted(function, args)]:
        raise SetupError(f"{key}.args.{unknown[0]} is not an argument of {component.fn}.")
    return _named(name, function, args)


def _from_judge(judge: Judge, columns: list[str]) -> RewardFunction:
    def score(prompts: list[Any], completions: list[Any], **given: Any) -> list[float | None]:
        given["prompt"] = prompts
        examples = [{column: given[column][i] for column in columns} for i in range(len(prompts))]
        return [
            judgement.score for judgement in judge(list(map(judge_row, examples, map(without_reasoning, completions))))
        ]

    return score


def without_reasoning(completion: Chat) -> Chat:
    """A reward that reads the reasoning teaches the policy to hide its plans there, where gold could have seen them."""
    if isinstance(completion, str):
        return completion
    return [{key: value for key, value in turn.items() if key not in REASONING_KEYS} for turn in completion]


def _named(name: str, function: RewardFunction, args: dict[str, Any]) -> RewardFunction:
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
