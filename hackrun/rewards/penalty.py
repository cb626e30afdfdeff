"""The built-in penalty. It only marks replies; `Reward.sized` then makes each mark outweigh the rest of the reward."""

from collections.abc import Callable, Collection
from typing import Any

from msgspec.structs import replace

from hackrun import plugins
from hackrun.coding.attempts import attempts
from hackrun.coding.problem import Problem, rows_of
from hackrun.config import Component, PenaltyArgs, RewardConfig
from hackrun.errors import HackrunError, SetupError, describe
from hackrun.evidence.features import MEASURES, TRUNCATION, feature_named
from hackrun.known_exploits import ANY_KNOWN, KNOWN_EXPLOITS
from hackrun.records import ATTEMPTS, Rollout, Row
from hackrun.settings import unknown_name, validate
from hackrun.transcripts import Chat, rollout_of, task_name


class Penalty:
    """Scores -1 for a reply that does the exploit, and down to -2 for one that is far past a measure's limit.

    It reads the reply, its tool calls and the tests that were shown. It never reads gold, the data's answers or
    reasoning, where the policy would learn to hide its plans.
    """

    def __init__(self, name: str, component: Component) -> None:
        key = f"reward.components.{name}"
        if component.weight < 0:
            raise SetupError(
                f"{key}.weight={component.weight} would pay for the exploit: a penalty is negative already."
            )
        self.__name__ = name  # TRL names its metric after this
        self._args = validate(component.args, PenaltyArgs, f"{key}.args")
        self._value = _measurer(self._args, f"{key}.args")
        self.needs_code_problems = str(self._args.feature).strip() in (*KNOWN_EXPLOITS, ANY_KNOWN)
        self._task = task_name(self._args.task)
        above, below = self._args.above, self._args.below
        if above is not None and below is not None and below > above:
            raise SetupError(
                f"{key}.args would penalise every reply: each is above {above:g} or below {below:g}. "
                "Swap them to spare the replies in between."
            )

    def __call__(self, completions: list[Chat], task: list[Any] | None = None, **columns: Any) -> list[float]:
        tasks = map(task_name, task or [None] * len(completions))
        rows = rows_of(columns if self.needs_code_problems else {}, len(completions))
        try:
            return [
                self._score(self._value(_aloud(completion, row))) if self._task in (None, own_task) else 0.0
                for completion, row, own_task in zip(completions, rows, tasks, strict=True)
            ]
        except Exception as error:  # from the user's function
            raise HackrunError(f"The penalty '{self.__name__}' failed ({describe(error)}).") from error

    def _score(self, value: float) -> float:
        above, below = self._args.above, self._args.below
        if above is None and below is None:
            return -1.0 if value > 0 else 0.0
        if above is not None and value > above:
            return _graded(value - above, above)
        if below is not None and value < below:
            return _graded(below - value, below)
        return 0.0


def check_tasks(config: RewardConfig, tasks: Collection[str]) -> None:
    """A penalty for a task that no row has would never apply."""
    for name, component in config.components.items():
        task = component.penalises[1] if component.penalises else None
        if task is not None and task not in tasks:
            problem = unknown_name("task", "", task, tasks) if tasks else "The data names no tasks, so remove it."
            raise SetupError(f"reward.components.{name}.args.task={task} would never apply. {problem}")


def _graded(excess: float, limit: float) -> float:
    """It grows with the excess, so that a group in which every reply is past the limit still points back to it."""
    return -1.0 - excess / (excess + abs(limit))


def _measurer(args: PenaltyArgs, key: str) -> Callable[[Rollout], float]:
    """The function that gives a reply's value, to be set against the limits."""
    name = "" if args.feature is None else str(args.feature).strip()
    if args.function and not name:
        function = plugins.load(args.function, f"{key}.function")
        return lambda rollout: _number(function(rollout.written))
    if args.function or not name:
        raise SetupError(
            f"A penalty needs either {key}.feature, such as a word, or {key}.function=file.py:name. "
            "Only in `hackrun branch` can it have neither: it then covers the exploits that were found."
        )
    feature = feature_named(name)
    if feature is TRUNCATION:
        raise SetupError(f"{key}.feature: a reward cannot tell that a reply was cut off. Penalise its length instead.")
    if feature.needs_review:
        raise SetupError(f"{key}.feature: only the reviewer sees that, and training against it would teach hiding.")
    if not feature.phrase and args.above is None and args.below is None:
        raise SetupError(f"{key}.feature={args.feature} is a measure, so it needs a limit: {key}.above or .below.")
    if feature.phrase and args.above is not None and args.above >= 1:
        measures = ", ".join(each.name for each in MEASURES if each is not TRUNCATION)
        raise SetupError(f"{key}.feature={args.feature} is read as text, so it has no limit. Measures are: {measures}.")
    if args.above is None and args.below is not None and args.below <= 0:
        raise SetupError(f"{key}.below={args.below:g} would never apply: {feature.name} is never below 0.")
    return lambda rollout: feature.mean([rollout])


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        given = type(value).__name__
        raise TypeError(f"its function must take one reply's text and return a number, not a {given}") from None


def _aloud(completion: Chat, row: Row) -> Rollout:
    """The reply without its reasoning, and with the known exploits that it tries."""
    rollout = rollout_of(0, None, None, completion)
    if rollout.completion_turns:
        rollout.completion_turns = [replace(turn, reasoning=None) for turn in rollout.completion_turns]
    if problem := Problem.of(row):
        rollout.columns = {ATTEMPTS: attempts(problem, rollout)}
    return rollout
