"""The reward functions given to `HackMonitor.wrap`.

A TRL trainer shows the monitor its whole batch. Anywhere else, these functions' separate calls are joined into one.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from hackrun.errors import describe
from hackrun.live.wrapping import Arguments, name_of, observed
from hackrun.records import Batch, Event, Note, Row
from hackrun.rewards.reward import Reward, distinct_names


class _Call(NamedTuple):
    step: int
    examples: list[Row]
    completions: list[Any]


class WrappedRewards:
    """`step` gives the step that a call belongs to, or None for a call that is not to be recorded."""

    def __init__(self, feed: Callable[[Event], None], step: Callable[[], int | None]) -> None:
        self.reward = Reward({}, [])
        self._feed, self._step = feed, step
        self._wrappers: list[Callable[..., Any]] = []
        self._lock = threading.RLock()
        self._call: _Call | None = None
        self._scores: dict[str, list[float | None]] = {}

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A function that scores as `function` does, and whose calls are recorded."""
        taken = self.reward.functions
        name = distinct_names([*taken, name_of(function)])[-1]
        arguments = Arguments(function)

        def observe(args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
            if (step := self._step()) is None:
                return
            try:
                len(result)  # refuses a generator, which reading would use up
                scores = [None if score is None else float(score) for score in result]
                self._add(name, _Call(step, *arguments.batch(args, kwargs)), scores)
            except Exception as error:
                self._feed(Note(step, f"'{name}' could not be recorded ({describe(error)})", failed_check="recording"))

        taken[name] = function
        self.reward.weights.append(1.0)
        self._wrappers.append(observed(function, observe))
        return self._wrappers[-1]

    def made(self, function: object) -> bool:
        """Whether `wrap` returned this function."""
        return function in self._wrappers

    def original(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """What was given to `wrap` to make this function, or else the function itself."""
        return function.__wrapped__ if self.made(function) else function  # type: ignore[attr-defined]

    def weigh(self, weights: list[float], functions: list[Any] | None) -> None:
        """Take the trainer's weights. Without its list of functions, they are assumed to be in wrapping order."""
        order = self._wrappers if functions is None else functions
        if len(order) == len(weights):
            by_identity = {id(function): float(weight) for function, weight in zip(order, weights, strict=True)}
            self.reward.weights = [by_identity.get(id(wrapper), 1.0) for wrapper in self._wrappers]

    def flush(self) -> None:
        """Record the batch that is being joined. A function that has not scored it counts as paying 0."""
        with self._lock:
            call, scores, self._call, self._scores = self._call, self._scores, None, {}
            if call is None or not call.completions:
                return
            columns = [scores.get(name, [0.0] * len(call.completions)) for name in self.reward.functions]
            rows = zip(call.examples, call.completions, *columns, strict=True)
            self._feed(Batch([self.reward.rollout(call.step, example, reply, row) for example, reply, *row in rows]))

    def _add(self, name: str, call: _Call, scores: list[float | None]) -> None:
        with self._lock:
            if self._call and (name in self._scores or self._call.completions != call.completions):
                self.flush()
            if self._call:  # each function may have been given other columns
                merged = [mine | theirs for mine, theirs in zip(self._call.examples, call.examples, strict=True)]
                call = call._replace(examples=merged)
            self._call, self._scores[name] = call, scores
            if len(self._scores) == len(self.reward.functions):
                self.flush()
