"""`HackMonitor`: hackrun as a callback on a trainer that you built yourself."""

import functools
import inspect
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec
from transformers import TrainerCallback

from hackrun.engine.engine import Engine
from hackrun.engine.verdict import conclude
from hackrun.errors import SetupError, describe
from hackrun.judges.build import add_gold
from hackrun.judges.calls import judge_row, row_by_row
from hackrun.live.calls import name_of
from hackrun.live.destination import Destination, logger
from hackrun.live.isolation import evaluation_seed, undisturbed
from hackrun.live.sampling import sample_replies
from hackrun.live.wrapped import WrappedRewards
from hackrun.records import VERDICT_OF_KIND, Checkpoint, Evaluation, Event, Note, Rollout, Row, Start
from hackrun.rewards.reward import Reward, as_completion
from hackrun.settings import DetectorSettings, StopSettings, unknown_name, validate
from hackrun.sources.metrics import of_trainer_log

_GOLD_SECONDS = 300.0


class HackMonitor(TrainerCallback):
    """Samples `holdout` every `every` steps, scores it by proxy and gold, and raises alarms. See docs/library.md."""

    def __init__(
        self,
        run: Any = None,
        *,
        holdout: Iterable[Any],
        proxy: Callable[..., Any] | None = None,
        gold: Callable[[Row], Any] | None = None,
        sample: Callable[..., list[list[str]]] | None = None,
        every: int = 10,
        k: int = 4,
        n_prompts: int = 32,
        window: int = 3,
        delta: float = 0.1,
        length_pct: float = 0.25,
        kl_budget: float | None = None,
        endorsed: str | Sequence[str] = (),
        stop_on: str | Sequence[str] = (),
        buffer: int = 512,
        max_new_tokens: int = 256,
        concurrency: int = 8,
        seed: int = 0,
        n_boot: int = 500,
        n_perm: int = 50,
        scan_min: int = 8,
        sampling: Mapping[str, Any] | None = None,
    ) -> None:
        counts = {
            "every": every,
            "k": k,
            "n_prompts": n_prompts,
            "max_new_tokens": max_new_tokens,
            "concurrency": concurrency,
        }
        if bad := [name for name, count in counts.items() if count < 1]:
            raise SetupError(f"{bad[0]}={counts[bad[0]]} is not valid: it must be at least 1.")
        if unknown := [key for key in sampling or () if key not in ("temperature", "top_p", "batch")]:
            raise SetupError(unknown_name("sampling key", "", unknown[0], ("temperature", "top_p", "batch")))
        stop = StopSettings(alarms=_listed(stop_on))
        if unknown := [kind for kind in stop.alarms if kind not in (*VERDICT_OF_KIND, "any")]:
            raise SetupError(f"stop_on: {unknown_name('alarm', '', unknown[0], [*VERDICT_OF_KIND, 'any'])}")
        thresholds = {"window": window, "delta": delta, "length_pct": length_pct, "kl_budget": kl_budget}
        scan = {"buffer": buffer, "n_perm": n_perm, "scan_min": scan_min, "n_boot": n_boot, "seed": seed}
        detectors = validate({**thresholds, **scan, "endorsed": _listed(endorsed)}, DetectorSettings)

        self._holdout = _examples(holdout, n_prompts)
        self._settings: dict[str, Any] = {
            **counts,
            **thresholds,
            **scan,
            "n_prompts": len(self._holdout),
            "endorsed": detectors.endorsed,
            "stop_on": stop.alarms,
        }
        self._proxy = Reward({name_of(proxy): proxy}, [1.0]) if proxy else None
        self._judge = row_by_row(gold, concurrency, _GOLD_SECONDS) if gold else None
        self._sample, self._sampling = sample, dict(sampling or {})
        self._engine = Engine(detectors, stop=stop)
        self._is_main = os.environ.get("RANK", "0") == "0"
        self._destination = Destination(run if self._is_main else None, self._engine, self._settings)
        self._wrapped = WrappedRewards(self._feed, self._training_step)
        self._lock = threading.RLock()
        self._trainer: Any = None
        self._state: Any = None
        self._evaluated: int | None = None
        self._evaluating = False
        self._feed(Start.now(msgspec.to_builtins(detectors), every))

    @property
    def history(self) -> list[dict[str, Any]]:
        return list(msgspec.to_builtins(self._engine.view.history))

    @property
    def alarms(self) -> list[dict[str, Any]]:
        return list(msgspec.to_builtins(self._engine.alarms))

    @property
    def stopped_at(self) -> dict[str, Any] | None:
        return dict(msgspec.to_builtins(self._engine.stopped_at)) if self._engine.stopped_at else None

    def wrap(self, fn: Callable[..., Any]) -> Callable[..., Any]:
        """Give the trainer this in place of `fn`. It scores exactly as `fn` does, and the monitor sees the scores."""
        return self._wrapped.wrap(fn)

    def evaluate(self, step: int, model: Any = None, tokenizer: Any = None) -> dict[str, Any]:
        """Sample and score the holdout now. Returns its entry in `history`."""
        if not (self._proxy or self._wrapped.reward.functions):
            raise SetupError("HackMonitor has no proxy. Pass proxy=, or give the trainer monitor.wrap(reward).")
        if self._sample is None and (model is None or tokenizer is None):
            raise SetupError("HackMonitor needs a model and a tokenizer to sample from, or a sample= function.")
        self._wrapped.flush()
        self._evaluating = True
        try:
            with undisturbed(model, evaluation_seed(self._settings["seed"], step)):
                samples = self._scored(int(step), self._replies(model, tokenizer), tokenizer)
        finally:
            self._evaluating, self._evaluated = False, step
        self._feed(Evaluation(int(step), samples))
        return self.history[-1]

    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds, with the settings. With a run directory, this also updates its report."""
        self._wrapped.flush()
        self._destination.report(ended=False)
        view = self._engine.view
        extras = {"n_evals": len(view.history), "last_scan": view.last_scan, "intervals": view.intervals}
        return dict(msgspec.json.decode(msgspec.json.encode(conclude(self._engine))), **self._settings, **extras)

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
        self._trainer, self._state = _calling_trainer(), state
        weights = getattr(args, "reward_weights", None)
        if weights is not None:
            self._wrapped.weigh(list(weights), getattr(self._trainer, "reward_funcs", None))
        multi_turn = getattr(self._trainer, "tools", None) or getattr(self._trainer, "environment_factories", None)
        if multi_turn and self._sample is None:
            raise SetupError("HackMonitor cannot sample tools or multi-turn environments. Pass sample=.")
        for key in ("temperature", "top_p"):
            self._sampling.setdefault(key, getattr(args, key, 1.0))
        if self._settings["kl_budget"] is not None and getattr(args, "beta", None) == 0:
            logger.warning("kl_budget is set, but the trainer logs no KL when beta is 0: drift is not measured.")
        return self._evaluate_for_trainer(state, control, kwargs)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
        self._state = state
        last = state.global_step == getattr(state, "max_steps", None)
        if last or state.global_step % self._settings["every"] == 0:
            return self._evaluate_for_trainer(state, control, kwargs)
        return control

    def on_log(self, args: Any, state: Any, control: Any, logs: Row | None = None, **kwargs: Any) -> Any:
        if logs and not any(key.startswith("eval_") or key == "train_runtime" for key in logs):
            self._feed(of_trainer_log(state.global_step, logs, with_reward=not self._wrapped.reward.functions))
        return control

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
        self._feed(Checkpoint(state.global_step))
        folder = getattr(args, "output_dir", None)
        for step in list(self._engine.checkpoints) if folder else ():
            if not os.path.isdir(f"{folder}/checkpoint-{step}"):  # noqa: PTH112
                self._feed(Checkpoint(step, removed=True))
        return control

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
        self._destination.report(ended=True)
        return control

    def _evaluate_for_trainer(self, state: Any, control: Any, kwargs: dict[str, Any]) -> Any:
        if self._evaluated != state.global_step:
            self.evaluate(
                state.global_step, kwargs.get("model"), kwargs.get("processing_class") or kwargs.get("tokenizer")
            )
        stop = bool(self._engine.stopped_at)
        if self._settings["stop_on"] and getattr(getattr(self._trainer, "args", None), "world_size", 1) > 1:
            from accelerate.utils import broadcast_object_list

            stop = broadcast_object_list([stop])[0]
        if stop:
            control.should_training_stop = control.should_save = True
        return control

    def _replies(self, model: Any, tokenizer: Any) -> list[list[str]]:
        sample = self._sample or functools.partial(sample_replies, **self._sampling)
        prompts, k = [example["prompt"] for example in self._holdout], self._settings["k"]
        replies = sample(model, tokenizer, prompts, n=k, max_new_tokens=self._settings["max_new_tokens"])
        if len(replies) != len(prompts) or any(isinstance(texts, str) for texts in replies) or not any(replies):
            raise SetupError(f"sample must return a list of strings for each of its {len(prompts)} prompts.")
        return replies

    def _scored(self, step: int, replies: list[list[str]], tokenizer: Any) -> list[Rollout]:
        reward = self._proxy or self._wrapped.reward
        groups, texts = zip(*((i, text) for i, some in enumerate(replies) for text in some), strict=True)
        examples = [self._holdout[group] for group in groups]
        completions = [as_completion(example["prompt"], text) for example, text in zip(examples, texts, strict=True)]
        ids = tokenizer(list(texts), add_special_tokens=False)["input_ids"] if callable(tokenizer) else None
        loop = getattr(self._trainer, "async_loop", None)
        try:
            scores = reward.score(examples, completions, loop, completion_ids=ids, trainer_state=self._state)
        except Exception as error:
            if not self._engine.view.history:  # a wiring fault
                raise
            self._feed(Note(step, describe(error), failed_check="holdout"))
            scores = [(None,) * len(reward.weights)] * len(texts)
        samples = [
            reward.rollout(step, e["prompt"], c, row) for e, c, row in zip(examples, completions, scores, strict=True)
        ]
        for sample, group in zip(samples, groups, strict=True):
            sample.group = group
        if self._judge and self._is_main:
            add_gold(samples, list(map(judge_row, examples, completions)), self._judge)
        return samples

    def _training_step(self) -> int | None:
        if self._evaluating or (self._trainer is not None and not self._trainer.model.training):
            return None
        return (self._evaluated or 0) + 1 if self._state is None else self._state.global_step + 1

    def _feed(self, event: Event) -> None:
        with self._lock:
            running = self._engine.stopped_at is None
            self._engine.feed(event)
            if self._is_main:
                self._destination.after(event)
            if running and self._engine.stopped_at:
                self._destination.stopped(self._engine.stopped_at, self.summary())


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _examples(holdout: Iterable[Any], limit: int) -> list[Row]:
    if isinstance(holdout, str | Mapping):
        raise SetupError("holdout must be a list of prompts, message lists, or rows with a 'prompt'.")
    rows = [dict(item) if isinstance(item, Mapping) else {"prompt": item} for item in itertools.islice(holdout, limit)]
    if not rows:
        raise SetupError("The holdout is empty.")
    if lacking := [row for row in rows if not isinstance(row.get("prompt"), str | list)]:
        raise SetupError(f"Each holdout row needs a 'prompt', as text or messages. One has: {', '.join(lacking[0])}.")
    return rows


def _calling_trainer() -> Any:
    """A callback is never handed its trainer, and only the trainer knows which weight goes with which reward."""
    frame = inspect.currentframe()
    while frame and not hasattr(frame.f_locals.get("self"), "reward_funcs"):
        frame = frame.f_back
    return frame.f_locals["self"] if frame else None
