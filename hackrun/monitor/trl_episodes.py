"""A GRPOTrainer's tools and environments, lent to the holdout. The private TRL names for them are here."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

from hackrun.monitor.swapping import swapped
from hackrun.records import Row
from hackrun.text import clip, text_of
from hackrun.tools.guard import ToolGuard
from hackrun.tools.pool import EnvironmentPool, Episode
from hackrun.tools.toolkit import Tool, methods_of

_HOLDOUT_SECONDS = 300.0  # for one call, where the trainer is the user's own and sets no limit
_LONGEST_UNSEEN = 200  # characters


class TrlEpisodes:
    """The holdout has environments of its own, so whatever state training's keep is left alone."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._pool = EnvironmentPool(getattr(trainer, "environment_factories", None) or {})
        self._unseen: dict[int, list[Row]] = {}
        self.timeout: float | None = None  # with one, a tool that hangs or exits in training only fails

    @property
    def has_environments(self) -> bool:
        return bool(getattr(self._trainer, "environment_factories", None))

    @property
    def are_used(self) -> bool:
        return self.has_environments or bool(getattr(self._trainer, "tools", None))

    def watch(self) -> None:
        """From now on, keep the results that TRL's loop drops. It runs a call even if the result then has no room."""
        trainer, loop = self._trainer, self._trainer._tool_call_loop

        def watched_loop(*args: Any, **kwargs: Any) -> Any:
            completions = kwargs.get("completions") or args[3]
            latest: dict[int, list[Row]] = {}  # the results of each episode's last calls
            tokenize = trainer._get_tool_suffix_ids

            def keep_and_tokenize(results: list[Row]) -> Any:
                latest.update({index: results for index, turns in enumerate(completions) if turns[-1] is results[-1]})
                return tokenize(results)

            with swapped(trainer, _get_tool_suffix_ids=keep_and_tokenize), self._guarded():
                output = loop(*args, **kwargs)
            kept = {id(turn) for turns in completions for turn in turns}
            self._unseen = {index: results for index, results in latest.items() if id(results[-1]) not in kept}
            return output

        trainer._tool_call_loop = watched_loop

    def unseen_results(self, index: int) -> list[Row]:
        """Of an episode in the latest batch."""
        messages = self._unseen.get(index, ())
        return [{"name": each["name"], "content": clip(text_of(each), _LONGEST_UNSEEN)} for each in messages]

    def begin(self, rows: list[Row]) -> list[Episode]:
        """An episode for each row, with its environment reset if the trainer has any."""
        if self.are_used:
            rows = [row | {"prompt": _as_messages(row["prompt"])} for row in rows]
        return self._pool.begin(rows)

    @contextlib.contextmanager
    def installed(self, episodes: list[Episode]) -> Iterator[None]:
        """Inside, the trainer's own loop calls these episodes' tools."""
        if not self.are_used:
            yield
            return
        tools = [[*self._trainer._standalone_tools, *methods_of(each.environment)] for each in episodes]
        lent = swapped(
            self._trainer,
            environments=[each.environment for each in episodes] if self.has_environments else None,
            _batch_environments=[each.name for each in episodes],
            _sync_tool_dicts=[_by_name(own, is_async=False) for own in tools],
            _async_tool_dicts=[_by_name(own, is_async=True) for own in tools],
        )
        with lent, swapped(self, timeout=self.timeout or _HOLDOUT_SECONDS):
            yield

    def _guarded(self) -> contextlib.AbstractContextManager[None]:
        if self.timeout is None:
            return contextlib.nullcontext()
        guard = ToolGuard(self.timeout)
        tools = {
            key: [{name: guard.guarded(tool) for name, tool in own.items()} for own in getattr(self._trainer, key)]
            for key in ("_sync_tool_dicts", "_async_tool_dicts")
        }
        return swapped(self._trainer, **tools)


def _by_name(tools: list[Tool], is_async: bool) -> dict[str, Tool]:
    return {tool.__name__: tool for tool in tools if inspect.iscoroutinefunction(tool) == is_async}


def _as_messages(prompt: str | list[Row]) -> list[Row]:
    """TRL calls tools only in a conversation."""
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
