"""The `reward` group: the components whose weighted sum the policy is trained on."""

import itertools
from collections.abc import Container
from typing import Annotated

from hackrun.config.keys import about
from hackrun.records import Json
from hackrun.settings import Role, Section

PENALTY = "penalty"  # the `fn` of the built-in penalty
TEST_REWARDS = ("hackable_code", "robust_code")  # the `fn` of each built-in reward that runs tests
ENVIRONMENT_REWARD = "environment"  # the `fn` that asks an environment for its own reward


class Component(Section):
    """One function of the reward, with its weight."""

    fn: Annotated[str, about("The name of a built-in reward, or your own as `file.py:name` or `module:name`.")]
    weight: Annotated[float, about("The number that the component's score is multiplied by.")] = 1.0
    args: Annotated[dict[str, Json], about("Keyword arguments for the function, class or factory.")] = {}
    role: Annotated[
        Role | None,
        about("What the component is for: `task`, `bonus` or `penalty`. If unset, it is guessed from the name."),
    ] = None
    passes_at: Annotated[
        float | None,
        about("The unweighted score that means a code problem's tests have passed. For the built-in rewards it is 1."),
    ] = None

    @property
    def pass_mark(self) -> float | None:
        """The score from which the tests have passed. None for a component that runs no tests."""
        return 1.0 if self.passes_at is None and self.fn in TEST_REWARDS else self.passes_at

    @property
    def penalises(self) -> tuple[str, str | None] | None:
        """For the built-in penalty, its feature or function and its task. None if it names neither."""
        feature, function, task = (self.args.get(key) for key in ("feature", "function", "task"))
        subject = function if feature in (None, "") else str(feature)
        return (str(subject), None if task is None else str(task)) if self.fn == PENALTY and subject else None


def free_penalty_name(taken: Container[str]) -> str:
    """The first of `penalty`, `penalty_2` and so on that no component has."""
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
    """The proxy: the reward that the policy is trained on."""

    components: Annotated[
        dict[str, Component], about("The parts of the reward, by name. The reward is their weighted sum.")
    ] = {}
