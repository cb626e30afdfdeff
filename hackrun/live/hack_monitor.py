"""`HackMonitor`: hackrun as a callback on a trainer that you built yourself."""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from hackrun.engine.stop_policy import LIBRARY, RunPlan, stop_notice
from hackrun.errors import SetupError, describe
from hackrun.judges.judging import row_by_row
from hackrun.live import monitor_settings as checked
from hackrun.live.destinations import Destinations
from hackrun.live.holdout_reward import blind_spot, holdout_reward
from hackrun.live.monitor_folder import MonitorFolder
from hackrun.live.restarts import Restarts
from hackrun.live.surroundings import calling_trainer, rank_from_environment
from hackrun.live.task_column import names_tasks
from hackrun.live.wrapped import WrappedRewards
from hackrun.live.wrapping import name_of
from hackrun.monitor.callback import MonitorCallback
from hackrun.monitor.generation import sample_replies
from hackrun.monitor.holdout import HoldoutEvaluator, Proxy, Sampler
from hackrun.monitor.listeners import RunObject
from hackrun.monitor.monitor import logger
from hackrun.monitor.ranks import Ranks
from hackrun.monitor.samplers import FunctionSampler, SampleFunction, TrainerSampler
from hackrun.monitor.trl_episodes import TrlEpisodes
from hackrun.monitor.trl_trainer import SamplingChanges, on_failure
from hackrun.records import Alarm, Event, Json, Note, Row
from hackrun.rewards.reward import RewardFunction
from hackrun.settings import check_role_names
from hackrun.store.redact import redacted
from hackrun.transcripts import plain

_GOLD_SECONDS = 300.0  # for one call of the user's gold function


class _Unset(int):
    """A default that can be told from the same number given on purpose."""


_TOKENS_WITHOUT_A_TRAINER = _Unset(256)


class HackMonitor(MonitorCallback):
    """Samples `holdout` every `every` steps, scores it by proxy and gold, and raises alarms. See docs/library.md."""

    def __init__(
        self,
        run: str | os.PathLike[str] | RunObject | None = None,
        *,
        holdout: Iterable[Any],
        proxy: RewardFunction | None = None,
        gold: Callable[[Row], Any] | None = None,
        sample: SampleFunction | None = None,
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
        max_new_tokens: int = _TOKENS_WITHOUT_A_TRAINER,
        concurrency: int = 8,
        seed: int = 0,
        n_boot: int = 500,
        n_perm: int = 50,
        scan_min: int = 8,
        sampling: Mapping[str, Any] | None = None,
        detectors: Mapping[str, Any] | None = None,
        gold_on_rollouts: bool = False,
        on_alert: Callable[[Alarm], Any] | None = None,
        notify: str | Mapping[str, str | None] | None = None,
    ) -> None:
        counts = {"every": every, "k": k, "max_new_tokens": int(max_new_tokens), "concurrency": concurrency}
        checked.check_counts({**counts, "n_prompts": n_prompts})
        thresholds = {"window": window, "delta": delta, "length_pct": length_pct, "kl_budget": kl_budget}
        scan = {"buffer": buffer, "n_perm": n_perm, "scan_min": scan_min, "n_boot": n_boot, "seed": seed}
        self._detection = checked.Detection.of(
            {**thresholds, **scan, "endorsed": endorsed, **(detectors or {})}, stop_on
        )
        self._sampling = checked.checked_sampling(sampling)
        rows = checked.holdout_rows(holdout, n_prompts)
        self._settings: dict[str, Json] = {
            **counts,
            "n_prompts": len(rows),
            **msgspec.to_builtins(self._detection.settings),
            "stop_on": self._detection.stop.alarms,
        }
        self._own_proxy, self._sample = proxy, sample
        self._wrapped = WrappedRewards(self._record_wrapped, self._wrapped_step)
        self._evaluating = self._has_evaluated = False
        self._why_not_the_trainer: str | None = None  # set where the trainer cannot sample the holdout
        if len({isinstance(row["prompt"], str) for row in rows}) > 1:
            self._why_not_the_trainer = "it mixes text with message lists"

        self._folder: MonitorFolder | None = None
        if isinstance(run, str | os.PathLike):
            self._folder, run = MonitorFolder(Path(run), self._detection.settings, every), None
        self._destinations = Destinations(self._folder, run, on_alert, checked.webhook_of(notify))
        self._restarts = Restarts(self._folder, self._detection, self._destinations, self._settings, self.summary)

        limit = None if isinstance(max_new_tokens, _Unset) else max_new_tokens
        prompts_at_once = self._sampling.get("batch")
        changes = SamplingChanges(
            limit,
            self._sampling.get("temperature"),
            self._sampling.get("top_p"),
            samples_at_once=prompts_at_once * k if prompts_at_once else None,
        )
        super().__init__(
            self._restarts.new_monitor(is_main=rank_from_environment() == 0),
            HoldoutEvaluator(rows, k, every, seed),
            row_by_row(gold, concurrency, _GOLD_SECONDS) if gold else None,
            rollout_share=1.0 if gold_on_rollouts else 0.0,
            changes=changes,
        )
        self.names_tasks = names_tasks(rows, None)
        if gold_on_rollouts and not gold:
            self._warn("gold_on_rollouts has no effect, since there is no gold. Pass gold=.")
        if not self._detection.settings.can_scan:
            self._warn("scan_min is above buffer, so the feature scan never runs.")
        if sample and self._sampling:
            self._warn("sampling= has no effect, since your sample= function does the sampling.")

    @property
    def history(self) -> list[dict[str, Any]]:
        """An entry for each evaluation, with its step, proxy, gold, length and KL."""
        return list(msgspec.to_builtins(self._monitor.engine.view.history))

    @property
    def alarms(self) -> list[dict[str, Any]]:
        """Every WARNING and ALERT so far, in the order that they were raised."""
        return list(msgspec.to_builtins(self._monitor.engine.alarms))

    @property
    def stopped_at(self) -> dict[str, Any] | None:
        """The alarm at which `stop_on` ended training, if one has."""
        alarm = self._monitor.engine.stopped_at
        return dict(msgspec.to_builtins(alarm)) if alarm else None

    def attach(self, trainer: Any) -> None:
        """Watch this trainer. Passing the monitor in the trainer's `callbacks` does the same."""
        if trainer is not self._trainer:
            on_failure(trainer, functools.partial(self._training_failed, trainer))
        super().attach(trainer)

    def wrap(self, fn: RewardFunction) -> RewardFunction:
        """Give the trainer this in place of `fn`. It scores exactly as `fn` does, and the monitor sees the scores."""
        return self._wrapped.wrap(fn)

    def evaluate(self, step: int, model: Any = None, tokenizer: Any = None) -> dict[str, Any]:
        """Sample and score the holdout now. Returns its entry in `history`."""
        step = int(step)
        if not self._monitor.started:
            if self._trl or not self._own_proxy:  # beside a proxy, a loop may wrap its functions later
                self._check_role_names()
            self._monitor = self._restarts.monitor_for_a_loop(
                step, self._monitor, is_main=self._is_main, has_trained=self._state is not None
            )
            if self.history and self.history[-1]["step"] == step:  # an earlier attempt got this far
                self._start(step)
                return self.history[-1]
        given = {"model": model, "processing_class": tokenizer}
        # Given a model, one rank may be calling alone, so it cannot wait for the trainer's other ranks.
        is_the_trainers = self._ranks.total == 1 and model is getattr(self._trainer, "model", None)
        sampler = self._sampler(given) if model is None or is_the_trainers else self._function_sampler(given)
        events = self._evaluate(step, sampler)
        self._start(step)
        self._record(events)
        return self.history[-1]

    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds, with the settings. With a run directory, this also updates its report."""
        self._wrapped.flush()
        self._destinations.write_report()
        if self._state is None:  # with a trainer, the verdict is sent when it ends
            self._destinations.send_verdict()
        with self._monitor.lock:
            result, view = self._monitor.result(), self._monitor.engine.view
            extras = {
                "n_evals": len(view.history),
                "last_scan": view.paid.last_scan,
                "intervals": view.holdout.intervals,
            }
            return {**plain(result), **self._settings, **plain(extras)}

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
        if trainer := calling_trainer():
            self.attach(trainer)
        self._fit_to_trainer(args)
        self._check_role_names()
        step = state.global_step
        self._go_on_from(step, self._ranks)
        self._state = state
        if self._monitor.started and self._monitor.failure:
            self._monitor.failure = None
            self._destinations.recover()
        has_baseline = any(entry.step < step for entry in self._monitor.engine.view.history[:1])
        control = super().on_train_begin(args, state, control, **kwargs)
        if model_name := getattr(kwargs.get("model"), "name_or_path", None):
            self._destinations.name_the_model(redacted(str(model_name)))
        if step and not has_baseline:
            self._monitor.fail_check(
                "baseline",
                f"monitoring began at step {step}, so a hack that was learned before then would not show. "
                "Give HackMonitor the same folder at each restart",
            )
        self._note_an_idle_stop(step)  # if `evaluate` started the monitor, the run's length was not yet known
        self._check_whole_reward()
        if has_baseline and self._folder:
            self._refuse_to_pass_a_stop(step)
        return control

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
        if self._trl and self._trl.reshaped:
            self._check_whole_reward()
        return super().on_step_end(args, state, control, **kwargs)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
        self._wrapped.flush()
        control = super().on_train_end(args, state, control, **kwargs)
        step, last = getattr(state, "global_step", 0), getattr(state, "max_steps", 0)
        cut_short = f"It ended at step {step} of {last}." if step < last else None
        if self._is_main and (cost := self.holdout_cost):
            logger.info("%s", (cost.added_to(self._folder.run) if self._folder else cost).sentence)
        if self.stopped_at:
            self._destinations.close("stopped")
        else:
            self._destinations.close("interrupted" if cut_short else "finished", cut_short)
        return control

    @property
    def _is_main(self) -> bool:
        return self._ranks.is_main if self._ranks.total > 1 else rank_from_environment() == 0

    @property
    def _sees_rollouts(self) -> bool:
        return bool(self._trl or self._wrapped.reward.functions)

    @property
    def _uses_tools(self) -> bool:
        return TrlEpisodes(self._trainer).are_used

    def _start(self, step: int) -> None:
        if not self._monitor.started:
            super()._start(step)
            self._note_an_idle_stop(step)

    def _warn(self, text: str) -> None:
        """Once, and on rank 0 only."""
        if self._is_main:
            self._monitor.complain(text, text)

    def _note_an_idle_stop(self, step: int) -> None:
        plan = RunPlan(getattr(self._state, "max_steps", None), self._settings["every"], self._judge is not None)
        if notice := stop_notice(self._detection.settings, self._detection.stop, plan, LIBRARY):
            self._warn(notice)
            if notice not in self._monitor.engine.notes:
                self._monitor.record(Note(step, notice))

    def _go_on_from(self, step: int, ranks: Ranks) -> None:
        self._monitor = self._restarts.monitor_from(
            step, self._monitor, ranks, is_main=self._is_main, has_trained=self._state is not None
        )

    def _training_failed(self, trainer: Any, error: Exception) -> None:
        if trainer is self._trainer and self in trainer.callback_handler.callbacks:
            self._monitor.failure = cause = redacted(describe(error))
            self._destinations.fail(cause)

    def _refuse_to_pass_a_stop(self, step: int) -> None:
        """A trainer asked to stop before its first step takes that step anyway, so each requeue would add one."""
        alarm = self._ranks.from_main(self._monitor.engine.stopped_at)
        if alarm is None or step >= getattr(self._state, "max_steps", 0):
            return
        if self._keeper:
            self._keeper.restore_limit()
        self._destinations.close("stopped")
        raise SetupError(
            f"This run was stopped by the {alarm.kind} ALERT of step {alarm.step}. "
            "Resume from a checkpoint before that, or change stop_on to train on."
        )

    def _check_role_names(self) -> None:
        names = [*(self._trl.functions if self._trl else ()), *self._wrapped.reward.functions]
        if self._own_proxy:
            names.append(name_of(self._own_proxy))
        if names:  # with none, the missing proxy is the mistake to report
            check_role_names(self._detection.settings, set(names))

    def _check_whole_reward(self) -> None:
        if unseen := blind_spot(self._own_proxy, self._trl, self._wrapped, getattr(self._trainer, "reward_funcs", ())):
            self._monitor.fail_check("reward", unseen)

    def _fit_to_trainer(self, args: Any) -> None:
        if self._uses_tools and not (self._trl or self._sample):
            raise SetupError("HackMonitor can run tools and environments only through TRL's own trainer. Pass sample=.")
        assert self._holdout
        self.names_tasks = names_tasks(self._holdout.rows, getattr(self._trainer, "train_dataset", None))
        if (weights := getattr(args, "reward_weights", None)) is not None:
            self._wrapped.weigh(list(weights), getattr(self._trainer, "reward_funcs", None))
        for key in ("temperature", "top_p"):
            self._sampling.setdefault(key, getattr(args, key, 1.0))
        if self._changes.max_new_tokens is None and (limit := getattr(args, "max_completion_length", None)):
            self._settings["max_new_tokens"] = limit
        measures_kl = self._trl and self._trl.can_measure_kl and self._sample is None
        if self._settings["kl_budget"] is not None and getattr(args, "beta", None) == 0 and not measures_kl:
            logger.warning("kl_budget is set, but the trainer logs no KL when beta is 0: drift is not measured.")

    def _sampler(self, given: Row) -> Sampler:
        def plain_sampler(error: Exception | None = None) -> Sampler:
            if error:
                self._why_not_the_trainer = f"the trainer's generation failed on it ({describe(error)})"
            return dataclasses.replace(self._function_sampler(given), ranks=self._ranks)

        if self._trl and self._uses_tools and not self._sample:  # nothing else could run them
            self._why_not_the_trainer = None
            return super()._sampler(given)
        if not self._trl or self._sample or self._why_not_the_trainer:
            return plain_sampler()
        sampler = super()._sampler(given)
        # A subclass may be able to generate only inside its own training step. Ranks could not agree on that.
        if isinstance(sampler, TrainerSampler) and not self._has_evaluated and self._ranks.total == 1:
            sampler.instead = plain_sampler
        return sampler

    def _function_sampler(self, given: Row) -> FunctionSampler:
        model = given.get("model") if given.get("model") is not None else getattr(self._trainer, "model", None)
        tokenizer = given.get("processing_class") or given.get("tokenizer")
        tokenizer = tokenizer or getattr(self._trainer, "processing_class", None)
        self._proxy()  # its error comes first, as it is the likelier mistake
        if self._sample is None and (model is None or tokenizer is None):
            raise SetupError("HackMonitor needs a model and a tokenizer to sample from, or a sample= function.")
        if self._sample is None and self._uses_tools:
            raise SetupError("Only the trainer can run its tools. Call evaluate(step) with no model, or pass sample=.")
        function: Any = self._sample or functools.partial(sample_replies, **self._sampling)
        return FunctionSampler(function, model, tokenizer, self._settings["max_new_tokens"], Ranks())

    def _proxy(self) -> Proxy:
        reward = holdout_reward(self._own_proxy, self._trl, self._wrapped, is_by_hand=self._sample is not None)
        spare = self._wrapped.reward if self._wrapped.reward.functions else None
        return Proxy(reward, self._state, getattr(self._trainer, "async_loop", None), spare)

    def _evaluate(self, step: int, sampler: Sampler) -> list[Event]:
        self._wrapped.flush()
        self._evaluating = True
        try:
            events = super()._evaluate(step, sampler)
        finally:
            self._evaluating = False
        if self._why_not_the_trainer and self._trl and not (self._sample or self._has_evaluated):
            text = f"The holdout is sampled by the model's own generate, since {self._why_not_the_trainer}."
            self._monitor.complain("sampler", text)
            events.insert(0, Note(step, redacted(text)))
        self._has_evaluated = True
        return events

    def _wrapped_step(self) -> int | None:
        """The step that a wrapped function's call belongs to. None if it is not training, or is seen another way."""
        if self._trl or self._evaluating or not getattr(getattr(self._trainer, "model", None), "training", True):
            return None
        if self._state is not None:
            return int(self._state.global_step) + 1
        history = self._monitor.engine.view.history
        if history and not self._monitor.started:
            self._monitor.complain("restart", "Rewards are not recorded until evaluate(step) says where to go on from.")
            return None
        return (history[-1].step if history else 0) + 1

    def _record_wrapped(self, event: Event) -> None:
        if not self._monitor.started:
            self._go_on_from(0, Ranks())
        if self._judge and self._rollout_share:
            self._warn("gold_on_rollouts has no effect, since only the rollouts of TRL's trainers are judged.")
        self._record([event])
