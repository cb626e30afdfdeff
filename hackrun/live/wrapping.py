"""Wraps a reward function so that its calls can be seen, and finds the transcripts in their arguments."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from hackrun.judges.judging import is_async
from hackrun.records import Row
from hackrun.store.redact import is_secret

Observer = Callable[[tuple[Any, ...], dict[str, Any], Any], None]

_RESPONSE = ("response", "completion", "output", "solution_str", "reply", "generation", "prediction", "text")
_PROMPT = ("prompt", "question", "query")
_NOT_COLUMNS = frozenset({"prompts", "completions", "completion_ids", "environments", "self"})
_COLUMN_TYPES = (str, int, float, list, tuple, dict)  # what a data set holds; a tokenizer or a client is left out


def name_of(function: Callable[..., Any]) -> str:
    """The name that TRL would give it: through any `partial`, and for an object that of its class."""
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


def as_list(names: str | Sequence[str] | None) -> list[str]:
    """An argument that takes several names also takes a single one."""
    return [names] if isinstance(names, str) else list(names or ())


def observed(function: Callable[..., Any], observe: Observer) -> Any:
    """`function` with its name, its async nature, its results and its errors as they were."""

    def call(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        observe(args, kwargs, result)
        return result

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        result = await function(*args, **kwargs)
        observe(args, kwargs, result)
        return result

    wrapper = functools.update_wrapper(call_async if is_async(function) else call, function, updated=())
    wrapper.__name__ = name_of(function)
    return wrapper


class Arguments:
    """Reads a call's arguments by name, however they were passed."""

    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            self._names = list(inspect.signature(function).parameters)
        except (TypeError, ValueError):
            self._names = []

    def named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        return {**dict(zip(self._names, args, strict=False)), **kwargs} if args else kwargs

    def one(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Row, Any]:
        """The example, with its `prompt` if there is one, and the response of a function that scores one response."""
        given = self.named(args, kwargs)
        prompt = next((given[name] for name in _PROMPT if name in given), None)
        response = next((given[name] for name in _RESPONSE if name in given), None)
        if response is None:
            texts = (value for value in (*args, *kwargs.values()) if isinstance(value, str | list))
            response = next((text for text in texts if text is not prompt), None)
        columns = {
            name: value
            for name, value in given.items()
            if isinstance(value, _COLUMN_TYPES)
            and value is not prompt
            and value is not response
            and _is_column(name, value)
        }
        return {**columns, "prompt": prompt}, response

    def columns(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[dict[str, list[Any]], list[Any]]:
        """The data's columns, `prompt` among them if it was passed, and the completions of a TRL reward function."""
        given = self.named(args, kwargs)
        # By position, they come alone or straight after the prompts.
        completions = given["completions"] if "completions" in given else args[:2][-1]
        columns = {
            name: values
            for name, values in given.items()
            if isinstance(values, list)
            and len(values) == len(completions) > 0
            and values is not completions
            and _is_column(name, values[0])
        }
        if given.get("prompts") is not None:
            columns["prompt"] = given["prompts"]
        return columns, completions

    def batch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Row], list[Any]]:
        """As `columns`, with an example for each completion."""
        columns, completions = self.columns(args, kwargs)
        rows = zip(*columns.values(), strict=True) if columns else [()] * len(completions)
        return [dict(zip(columns, row, strict=True)) for row in rows], completions


def _is_column(name: str, value: object) -> bool:
    return name not in _NOT_COLUMNS and not is_secret(name, value)
