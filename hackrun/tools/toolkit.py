"""Loads the tools and environments that a config names, and checks them before any training."""

import asyncio
import functools
import inspect
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from hackrun import plugins
from hackrun.coding.grader import Grader
from hackrun.coding.workspace import Workspace
from hackrun.config import WORKSPACE, TaskConfig
from hackrun.errors import SetupError, describe
from hackrun.records import Row
from hackrun.settings import unknown_name

Tool = Callable[..., Any]
Environment = Any  # a user's object with `reset`, tools as its public methods, and perhaps `get_reward`
Factory = Callable[[], Environment]

_NOT_TOOLS = ("reset", "get_reward")


@dataclass
class Toolkit:
    """A run's tools, and the factories of its environments.

    As in TRL, a lone environment has the name None, and each of several is named by the column `environment`.
    """

    tools: list[Tool] = field(default_factory=list)
    factories: dict[str | None, Factory] = field(default_factory=dict)
    examples: dict[str | None, Environment] = field(default_factory=dict)  # one of each, to be looked at

    @classmethod
    def of(cls, task: TaskConfig, grader: Grader | None, rows: Sequence[Row]) -> "Toolkit":
        if task.has_tools and isinstance(rows[0]["prompt"], str):
            raise SetupError("Tools need the chat template, so task.chat cannot be false.")
        toolkit = cls([plugins.load(reference, "task.tools") for reference in task.tools])
        for name, reference in task.environments.items():
            toolkit.factories[name] = factory = _factory(reference, grader)
            toolkit.examples[name] = _made(factory, reference)
        for example in toolkit.examples.values() or [None]:
            _check_tools([*toolkit.tools, *methods_of(example)])
        if isinstance(task.environment, dict) and "environment" not in rows[0]:
            raise SetupError(
                "task.environment names several environments, so the data needs a column that says which is each "
                "row's. Choose one with task.columns.environment=NAME."
            )
        a_row_of_each = {name_in(row, toolkit.factories): row for row in rows} if toolkit.factories else {}
        for name, row in a_row_of_each.items():
            _check_reset(toolkit.examples[name], for_reset(row, name))
        return toolkit

    @property
    def rewarding(self) -> list[Environment]:
        """The examples of those that have a reward of their own."""
        return [each for each in self.examples.values() if hasattr(each, "get_reward")]

    @property
    def for_trl(self) -> dict[str, Any]:
        """GRPOTrainer's arguments."""
        return {"tools": self.tools or None, "environment_factory": self.factories.get(None, self.factories or None)}


def methods_of(environment: Environment) -> list[Tool]:
    """Its tools. They are sought on the class, since reading a property may do work."""
    names = (name for name, _ in inspect.getmembers(type(environment), inspect.isfunction))
    return [getattr(environment, name) for name in names if not name.startswith("_") and name not in _NOT_TOOLS]


def name_in(row: Row, factories: dict[str | None, Factory]) -> str | None:
    """The name of a row's environment."""
    name = None if None in factories else row.get("environment")
    if name not in factories:
        problem = unknown_name("environment", "", str(name), list(map(str, factories)))
        raise SetupError(f"The column 'environment': {problem}")
    return name


def for_reset(row: Row, name: str | None) -> Row:
    """As in TRL, a column that has chosen the environment is not passed on to it."""
    return {key: value for key, value in row.items() if name is None or key != "environment"}


def _check_reset(environment: Environment, columns: Row) -> None:
    try:
        inspect.signature(environment.reset).bind(**columns)
    except TypeError as error:
        raise SetupError(
            f"task.environment: {type(environment).__name__}.reset cannot take a row ({error}). It is given every "
            f"column by name, and needs **kwargs for those that it does not use: {', '.join(columns)}."
        ) from None


def _factory(reference: str, grader: Grader | None) -> Factory:
    if reference == WORKSPACE:
        assert grader
        return functools.partial(Workspace, grader.sandbox, asyncio.Semaphore(grader.sandbox.workers))
    if not {".", ":"} & set(reference):
        raise SetupError(
            f"task.environment={reference} must be `{WORKSPACE}`, or look like file.py:name or module:name."
        )
    return plugins.load(reference, "task.environment")


def _made(factory: Factory, reference: str) -> Environment:
    try:
        environment = factory()
    except Exception as error:
        raise SetupError(f"task.environment: cannot make {reference} without arguments ({describe(error)}).") from error
    if not callable(getattr(environment, "reset", None)):
        raise SetupError(f"task.environment: {reference} needs a method reset(**row), which begins an episode.")
    return environment


def _check_tools(tools: list[Tool]) -> None:
    for tool in tools:
        from transformers.utils import get_json_schema

        try:
            get_json_schema(tool)
        except Exception as error:
            raise SetupError(
                f"The tool {getattr(tool, '__name__', tool)} cannot be described to the model ({describe(error)}). "
                "A tool is a function with type hints, and a docstring that has each argument under `Args:`."
            ) from error
    if twice := [name for name, count in Counter(tool.__name__ for tool in tools).items() if count > 1]:
        raise SetupError(f"Two tools are called {twice[0]}, so the model could call only one. Rename the other.")
