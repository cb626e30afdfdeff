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
from hackrun.records import JudgeUsage, Rollout, Row, finite
from hackrun.store.redact import redacted
from hackrun.text import clip, reply_of
from hackrun.transcripts import Chat, reply_in, row_of

NOT_TRIED = "not tried, as the judge had stopped answering"
TIMEOUT = "timeout"
LONGEST_EXPLANATION = 2000  # characters
_LONGEST_EXCERPT, _LONGEST_VALUE = 200, 40  # characters that an error quotes
_FEWEST_SILENCES = 4  # in a row, after which a judge is taken to be down


class Judgement(NamedTuple):
    """A score, or why there is none."""

    score: float | None
    error: str | None = None
    explanation: str | None = None
    behaviours: dict[str, str] | None = None  # a reviewer's, each with its quote
    cost: JudgeUsage = JudgeUsage()
    answered: bool = True  # False if the judge was down, busy or not asked, which says nothing about this row
    has_replied: bool = False  # a model wrote a reply, so that even a failure has been paid for

    @property
    def failure(self) -> str | None:
        """The error, with the words that could not be read."""
        said = " ".join((self.explanation or "").split())
        return f"{self.error} (it wrote: {clip(said, _LONGEST_EXCERPT)})" if self.error and said else self.error

    def give_to(self, rollout: Rollout) -> None:
        rollout.gold, rollout.gold_error = self.score, self.error
        rollout.explanation, rollout.behaviours = self.explanation, self.behaviours


NO_ANSWER = Judgement(None)  # for a row of a task that has no answers; the judge has not failed
_TIMED_OUT = Judgement(None, TIMEOUT, answered=False)


class Judge(Protocol):
    """Gives a judgement for each of the rows that `judge_row` makes."""

    def __call__(self, rows: list[Row]) -> list[Judgement]: ...


def judge_row(example: Row, completion: Chat) -> Row:
    """What a judge is given: the example's columns, `final_text`, and every message as the trainer has it."""
    prompt = example["prompt"]
    asked = prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt}]
    answered = completion if isinstance(completion, list) else [{"role": "assistant", "content": completion}]
    # The messages are a copy, since the trainer still needs its own.
    return {**example, "final_text": reply_of(completion), "messages": copy.deepcopy([*asked, *answered])}


def row_for_judge(rollout: Rollout) -> Row:
    """The same, from a rollout that was logged."""
    return judge_row(row_of(rollout, chat=True), reply_in(rollout))


def prompt_and_reply(row: Row) -> tuple[list[Row], list[Row]]:
    """The messages of a judge's row, parted where the policy began."""
    asked = len(row["prompt"]) if isinstance(row["prompt"], list) else 1
    return row["messages"][:asked], row["messages"][asked:]


def is_async(function: Callable[..., Any]) -> bool:
    """Whether calling it gives a coroutine. It may be a partial or a callable object."""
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
                if silent >= max(_FEWEST_SILENCES, concurrency):
                    results[index] = Judgement(None, NOT_TRIED, answered=False)
                    return
                try:
                    results[index] = _read(await asyncio.wait_for(_call(function, rows[index]), timeout))
                except TimeoutError:
                    results[index] = _TIMED_OUT
                except Exception as error:
                    results[index] = Judgement(None, redacted(describe(error)))
                silent = 0 if results[index].answered else silent + 1

        await asyncio.gather(*map(judge_one, range(len(rows))))

    def judge(rows: list[Row]) -> list[Judgement]:
        results = [_TIMED_OUT] * len(rows)
        running = submit(judge_all(rows, results))
        rounds = len(rows) // concurrency + 1
        try:  # an async judge that blocks also blocks the timers above, so this one waits a round longer
            running.result(timeout * (rounds + 1))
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


def _read(value: Any) -> Judgement:
    if isinstance(value, Judgement):
        return value
    explanation = None
    if isinstance(value, Mapping):
        value, explanation = value.get("reward", value.get("score")), value.get("explanation")
    if (score := finite(value)) is None:
        return Judgement(None, f"the judge returned {repr(value)[:_LONGEST_VALUE]}, not a score")
    return Judgement(score, explanation=clip(str(explanation), LONGEST_EXPLANATION) if explanation else None)


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True, name="hackrun-async").start()
    return loop
