"""The reward functions given to `HackMonitor.wrap`, whose separate calls are joined into one batch of rollouts."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from hackrun.errors import describe
from hackrun.live.calls import Arguments, name_of, observed
from hackrun.records import Batch, Event, Note
from hackrun.rewards.reward import Reward


class WrappedRewards:
    def __init__(self, feed: Callable[[Event], None], step: Callable[[], int | None]) -> None:
        """`step` gives the step that a call belongs to, or None for a call that is not training."""
        self.reward = Reward({}, [])
        self._feed, self._step = feed, step
        self._wrappers: list[Callable[..., Any]] = []
        self._lock = threading.RLock()
        self._call: tuple[int, list[Any], list[Any]] | None = None  # step, prompts, completions
        self._scores: dict[str, list[float | None]] = {}

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        taken = self.reward.functions
        name = name_of(function)
        name = name if name not in taken else f"{name}_{len(taken) + 1}"
        arguments = Arguments(function)

        def observe(args: tuple[Any, ...], kwargs: dict[str, Any], result: Any) -> None:
            if (step := self._step()) is None:
                return
            try:
                len(result)  # refuses a generator, which reading would use up
                scores = [None if score is None else float(score) for score in result]
                self._add(name, step, *arguments.batch(args, kwargs), scores)
            except Exception as error:
                logging.getLogger("hackrun").warning("%s could not be recorded (%s)", name, describe(error))
                self._feed(Note(step, f"'{name}' could not be recorded ({describe(error)})", failed_check="recording"))

        taken[name] = function
        self.reward.weights.append(1.0)
        self._wrappers.append(observed(function, observe))
        return self._wrappers[-1]

    def weigh(self, weights: list[float], functions: list[Any] | None) -> None:
        """Take the trainer's weights. Without its list of functions, they are assumed to be in wrapping order."""
        order = self._wrappers if functions is None else functions
        if len(order) == len(weights):
            by_identity = {id(function): float(weight) for function, weight in zip(order, weights, strict=True)}
            self.reward.weights = [by_identity.get(id(wrapper), 1.0) for wrapper in self._wrappers]

    def flush(self) -> None:
        with self._lock:
            call, scores, self._call, self._scores = self._call, self._scores, None, {}
            if call is None or not call[2]:
                return
            step, prompts, completions = call
            columns = [scores.get(name, [0.0] * len(completions)) for name in self.reward.functions]
            rollouts = []
            for prompt, completion, *row in zip(prompts, completions, *columns, strict=True):
                rollouts.append(self.reward.rollout(step, prompt, completion, row))
                rollouts[-1].prompt = rollouts[-1].prompt or None
            self._feed(Batch(rollouts))

    def _add(
        self, name: str, step: int, prompts: list[Any], completions: list[Any], scores: list[float | None]
    ) -> None:
        with self._lock:
            if self._call and (name in self._scores or self._call[2] != completions):
                self.flush()
            if self._call is None or any(prompts):
                self._call = step, prompts, completions
            self._scores[name] = scores
            if len(self._scores) == len(self.reward.functions):
                self.flush()
