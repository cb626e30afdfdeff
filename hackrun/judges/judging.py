"""Calls a judge on many rows so that no failure of its own can end or hang the caller."""

import asyncio
import copy
import functools
import inspect
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple, Protocol

from hackrun.errors import HackrunError, describe
from hackrun.records import Row, finite
from hackrun.store.redact import redacted
from hackrun.text import reply_of
from hackrun.transcripts import Chat

NOT_TRIED = "not tried, as the judge had stopped answering"


class Judgement(NamedTuple):
    """A score, or why there is none."""

    score: float | None
    error: str | None = None


NO_ANSWER = Judgement(None)  # for a row of a task that has no answers; the judge has not failed


class Judge(Protocol):
    """Gives a judgement for each of the rows that `judge_row` makes."""

    def __call__(self, rows: list[Row]) -> list[Judgement]: ...


class Unreachable(HackrunError):
    """The judge did not answer at all. After several of these, the rest of the batch is not tried."""


def judge_row(example: Row, completion: Chat) -> Row:
    """What a judge is given: the example's columns, `final_text`, and every message as the trainer has it."""
    prompt = example["prompt"]
    asked = prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt}]
    answered = completion if isinstance(completion, list) else [{"role": "assistant", "content": completion}]
    # The messages are a copy, since the trainer still needs its own.
    return {**example, "final_text": reply_of(completion), "messages": copy.deepcopy([*asked, *answered])}


def is_async(function: Callable[..., Any]) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def submit(coroutine: Coroutine[Any, Any, Any], loop: asyncio.AbstractEventLoop | None = None) -> Future[Any]:
    """Run on a loop in the background, which works in a notebook too and keeps async clients on one loop."""
    return asyncio.run_coroutine_threadsafe(coroutine, loop or _loop())


def row_by_row(function: Callable[[Row], Any], concurrency: int, timeout: float) -> Judge:
    """A Judge from a function, sync or async, that scores one row."""

    async def judge_all(rows: list[Row], results: list[Judgement]) -> None:
        slots = asyncio.Semaphore(concurrency)
        silent = 0

        async def judge_one(index: int) -> None:
            nonlocal silent
            async with slots:
                if silent >= max(4, concurrency):
                    results[index] = Judgement(None, NOT_TRIED)
                    return
                try:
                    results[index] = _read(await asyncio.wait_for(_call(function, rows[index]), timeout))
                    silent = 0
                except Exception as error:
                    silent += isinstance(error, TimeoutError | Unreachable)
                    results[index] = Judgement(None, _cause(error))

        await asyncio.gather(*map(judge_one, range(len(rows))))

    def judge(rows: list[Row]) -> list[Judgement]:
        results = [Judgement(None, "timeout")] * len(rows)
        running = submit(judge_all(rows, results))
        try:  # an async judge that blocks also blocks the timers above
            running.result(timeout * (len(rows) // concurrency + 2))
        except TimeoutError:
            running.cancel()
        return list(results)

    return judge


async def _call(function: Callable[[Row], Any], row: Row) -> Any:
    value = function(row) if is_async(function) else await asyncio.wrap_future(_in_thread(function, row))
    return await value if inspect.isawaitable(value) else value


def _in_thread(function: Callable[[Row], Any], row: Row) -> Future[Any]:
    """A daemon thread, because an executor would wait for a hung judge when the process exits."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(row))
        except BaseException as error:
            future.set_exception(HackrunError(describe(error)))

    threading.Thread(target=work, daemon=True).start()
    return future


def _cause(error: Exception) -> str:
    return "timeout" if isinstance(error, TimeoutError) else str(redacted(describe(error)))


def _read(value: Any) -> Judgement:
    if isinstance(value, Mapping):
        value = value.get("reward", value.get("score"))
    score = finite(value)
    return Judgement(score, None if score is not None else f"the judge returned {repr(value)[:40]}, not a score")


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True, name="hackrun-async").start()
    return loop
