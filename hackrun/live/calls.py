"""Wraps a reward function so that its calls can be seen, and finds the text in their arguments."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from hackrun.judges.calls import is_async
from hackrun.text import reply_of, text_of

Observer = Callable[[tuple[Any, ...], dict[str, Any], Any], None]

_RESPONSE = ("response", "completion", "output", "solution_str", "reply", "generation", "prediction", "text")
_PROMPT = ("prompt", "question", "query")


def name_of(function: Callable[..., Any]) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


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

    def one(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str | None, str | None]:
        """The prompt and the response of a function that scores one response."""
        given = self.named(args, kwargs)
        prompt = next((given[name] for name in _PROMPT if name in given), None)
        response = next((given[name] for name in _RESPONSE if name in given), None)
        if response is None:
            response = next(
                (v for v in (*args, *kwargs.values()) if isinstance(v, str | list) and v is not prompt), None
            )
        return None if prompt is None else text_of(prompt), None if response is None else reply_of(response)

    def batch(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], list[Any]]:
        """The prompts and the completions of a TRL reward function."""
        given = self.named(args, kwargs)
        completions = given["completions"] if "completions" in given else args[-1 if len(args) < 3 else 1]
        prompts = given.get("prompts")
        return [None] * len(completions) if prompts is None else prompts, completions
