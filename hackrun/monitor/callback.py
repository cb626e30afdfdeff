"""The one TRL callback. Every rank samples, scores and keeps an engine; rank 0 writes the log and decides."""

import time
from collections.abc import Callable
from typing import Any

from transformers import TrainerCallback

from hackrun.errors import describe
from hackrun.judges.judging import Judge
from hackrun.monitor.background import BackgroundJudge
from hackrun.monitor.checkpoints import CheckpointKeeper
from hackrun.monitor.holdout import HoldoutEvaluator, Proxy, Sampler
from hackrun.monitor.holdout_cost import HoldoutCost
from hackrun.monitor.isolation import undisturbed
from hackrun.monitor.listeners import TrackerValues
from hackrun.monitor.monitor import Monitor
from hackrun.monitor.ranks import Ranks
from hackrun.monitor.samplers import TrainerSampler
from hackrun.monitor.scoring import Attempt, gather_rollouts
from hackrun.monitor.supervision import Decision, Supervisor
from hackrun.monitor.trl_trainer import SamplingChanges, TrlTrainer
from hackrun.records import Batch, Checkpoint, Evaluation, Event, Note, Row, rollouts_in
from hackrun.rewards.reward import Scores
from hackrun.sources.metrics import of_trainer_log
from hackrun.store.ids import number_rollouts
from hackrun.transcripts import keep_task_as_column


class MonitorCallback(TrainerCallback):
    """Feeds a Monitor from a trainer, and stops the trainer when the policy says so.

    The runner uses it as it is. `HackMonitor` adds what a stranger's trainer needs.
    """

    def __init__(
        self,
        monitor: Monitor,
        holdout: HoldoutEvaluator | None,
        judge: Judge | None,
        *,
        rollout_share: float,
        changes: SamplingChanges,
        supervisor: Supervisor | None = None,
        background_judge: Judge | None = None,
    ) -> None:
        """Training waits for `judge`, on every rank. It does not wait for `background_judge`, which is rank 0's."""
        self._monitor, self._holdout, self._judge = monitor, holdout, judge
        self._rollout_share, self._changes, self._supervisor = rollout_share, changes, supervisor
        self._background = BackgroundJudge(background_judge, rollout_share, self._pass_on) if background_judge else None
        self._trainer: Any = None
        self._trl: TrlTrainer | None = None  # unset for a trainer whose insides are not known
        self._state: Any = None
        self._keeper: CheckpointKeeper | None = None
        self._tracked: TrackerValues | None = None
        self._began_at = self._holdout_seconds = 0.0
        self.holdout_cost: HoldoutCost | None = None  # of this call of `train`, as of its last whole step
        self.names_tasks = True  # False where the data's column `task` holds each row's problem
        self.unfinished = False  # training was paused, and is meant to be resumed

    def attach(self, trainer: Any) -> None:
        """Watch this trainer. It becomes one of the trainer's callbacks, if it is not one already."""
        if trainer is self._trainer:
            return
        self._trainer = trainer
        self._trl = TrlTrainer(trainer) if TrlTrainer.fits(trainer) else None
        if self._trl:
            self._trl.on_training_batch(self._observer(self._trl))
        handler = getattr(trainer, "callback_handler", None)
        if handler and self not in handler.callbacks:
            trainer.add_callback(self)

    def save_now(self) -> None:
        """Save the last whole step from outside the training loop. Only for a single process."""
        assert self._trl and self._keeper
        self.give_up_judging()
        if self._trl.step not in self._monitor.engine.checkpoints:
            self._trl.save_checkpoint()
            self._keeper.saved(self._trl.step, best=None, final=False)

    def give_up_judging(self) -> None:
        """After a failure or an interruption, log what still waits for the judge."""
        if self._background:
            self._background.give_up()

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
        monitor, step = self._monitor, state.global_step
        self._state, self.unfinished = state, False
        self._began_at, self._holdout_seconds, self.holdout_cost = time.perf_counter(), 0.0, None
        self._keeper = CheckpointKeeper(args, monitor, self._ranks)
        self._tracked = TrackerValues(monitor.engine)
        monitor.listeners.append(self._tracked)
        if self._supervisor:
            self._supervisor.training_begins(state.max_steps)
        events = self._evaluation(step, kwargs, or_first=True)  # before the log exists, so a wiring fault leaves none
        self._start(step)
        self._keeper.hide_limit()
        if step:
            self._keeper.adopt(step)
        self._record(events)
        self._catch_up(step, wait=True)
        self._track(args, state, control)
        return self._decide(step, control)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
        self._state, step = state, state.global_step
        self._record(self._evaluation(step, kwargs))
        self._catch_up(step, wait=self._is_at_the_end)
        if self._holdout_seconds:
            elapsed = time.perf_counter() - self._began_at
            self.holdout_cost = HoldoutCost(self._holdout_seconds, elapsed - self._holdout_seconds)
        self._track(args, state, control)
        return self._decide(step, control)

    def on_log(self, args: Any, state: Any, control: Any, logs: Row | None = None, **kwargs: Any) -> Any:
        if not logs or any(key.startswith("eval_") or key == "train_runtime" for key in logs):
            return control
        self._record([of_trainer_log(state.global_step, logs, with_reward=not self._sees_rollouts)])
        # With a holdout, stops wait for an evaluation.
        return control if self._holdout else self._decide(state.global_step, control)

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
        self._start(state.global_step)
        keeper = self._keeper or CheckpointKeeper(args, self._monitor, self._ranks)
        is_ending, step = bool(getattr(control, "should_training_stop", False)), state.global_step

        def record(checkpoint: Checkpoint) -> None:
            self._record([checkpoint])
            if is_ending:
                self._catch_up(step, wait=not self.unfinished)
                self.give_up_judging()  # a pre-empted job has only seconds left

        keeper.saved(step, getattr(state, "best_model_checkpoint", None), is_ending and not self.unfinished, record)
        return control

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> Any:
        self._catch_up(self._monitor.engine.trained_to, wait=True)
        if self._keeper:
            self._keeper.restore_limit()
        if self._monitor.started and not self.unfinished:
            self._monitor.finish()
        self._track(args, state, control)
        if self._tracked in self._monitor.listeners:
            self._monitor.listeners.remove(self._tracked)
        return control

    @property
    def trl(self) -> TrlTrainer | None:
        """The attached trainer, if it is one whose insides are known."""
        return self._trl

    @property
    def _ranks(self) -> Ranks:
        accelerator = getattr(self._trainer, "accelerator", None)
        return Ranks(accelerator.process_index, accelerator.num_processes) if accelerator else Ranks()

    @property
    def _is_at_the_end(self) -> bool:
        return self._background is not None and self._state.global_step >= self._state.max_steps

    @property
    def _sees_rollouts(self) -> bool:
        return self._trl is not None

    def _sampler(self, given: Row) -> Sampler:
        """`given` is what the trainer passes its callbacks, such as `model`."""
        assert self._trl
        first = self._ranks.from_main(self._monitor.engine.view.history[:1])
        return TrainerSampler(self._trl, self._changes, measure_kl=not first or first[0].kl is not None)

    def _proxy(self) -> Proxy:
        assert self._trl
        return Proxy(self._trl.reward(), self._state, self._trl.loop)

    def _start(self, step: int) -> None:
        monitor = self._monitor
        if monitor.started:
            return
        goes_on = step > 0 and bool(monitor.engine.n_rollouts or monitor.engine.view.history)
        monitor.start(step, self._holdout.every if self._holdout else 0)
        if goes_on:
            monitor.record(Note(step, f"The run was resumed from step {step}."))

    def _record(self, events: list[Event]) -> None:
        for event in events:
            if not self.names_tasks and isinstance(event, Batch | Evaluation):
                keep_task_as_column(rollouts_in(event))
            self._start(self._monitor.engine.step)
            if self._background:
                self._background.add(event, self._is_at_the_end)
            else:
                self._pass_on(event)

    def _pass_on(self, event: Event) -> None:
        if isinstance(event, Batch):
            number_rollouts(event.rollouts, self._monitor.engine.n_rollouts)
        self._monitor.record(event)

    def _catch_up(self, step: int, wait: bool) -> None:
        """Take in what has been judged in the background. Training has reached `step`."""
        if self._background:
            self._monitor.engine.trained_to = step
            if wait:
                self._background.wait()
            else:
                self._background.pass_on_judged()

    def _evaluation(self, step: int, given: Row, or_first: bool = False) -> list[Event]:
        """The holdout's events, if an evaluation is due and not yet made, or with `or_first` if none has been."""
        if self._holdout is None:
            return []
        due = step % self._holdout.every == 0 or step == getattr(self._state, "max_steps", None)
        if not (due or or_first):
            return []
        history = self._ranks.from_main(self._monitor.engine.view.history[-1:])
        if history and (history[-1].step == step or not due):
            return []
        sampler, start = self._sampler(given), time.perf_counter()
        try:
            return self._evaluate(step, sampler)
        except Exception as error:
            # A trainer whose own generation failed is left half set up, so only a user's function is forgiven.
            if not history or isinstance(sampler, TrainerSampler):
                raise
            return [Note(step, f"it could not be sampled at step {step} ({describe(error)})", failed_check="holdout")]
        finally:
            self._holdout_seconds += time.perf_counter() - start

    def _evaluate(self, step: int, sampler: Sampler) -> list[Event]:
        assert self._holdout
        first = sampler.ranks.from_main(not self._monitor.engine.view.history)
        return self._holdout.evaluate(step, sampler, self._proxy(), self._judge, first)

    def _observer(self, trl: TrlTrainer) -> Callable[[list[Attempt], list[Scores]], None]:
        def observe(attempts: list[Attempt], scores: list[Scores]) -> None:
            if trl is not self._trl or self not in self._trainer.callback_handler.callbacks:
                return
            step = trl.step + 1  # the update that these rollouts feed, as in TRL's own logs
            with undisturbed():
                rollouts, remarks = gather_rollouts(
                    step,
                    attempts,
                    scores,
                    reward=trl.reward(),
                    judge=self._judge,
                    ranks=trl.ranks,
                    check="recording",
                    share=self._rollout_share,
                )
            self._record([*remarks, Batch(rollouts)] if rollouts else list(remarks))

        return observe

    def _decide(self, step: int, control: Any) -> Any:
        """Each rank has a `control` of its own, so they all take the same decision."""
        stop = self._ranks.is_main and self._monitor.engine.stopped_at is not None
        own = [Decision(save=stop, stop=stop), *([self._supervisor.decision(step)] if self._supervisor else [])]
        decisions = [decision for part in self._ranks.gather(own) for decision in part]
        if any(decision.save for decision in decisions):
            control.should_save = True
        if stops := [decision for decision in decisions if decision.stop]:
            control.should_training_stop = True
            self.unfinished = all(decision.unfinished for decision in stops)
        return control

    def _track(self, args: Any, state: Any, control: Any) -> None:
        """Straight to the `report_to` callbacks: the trainer's own `log` would flush TRL's running averages."""
        values = self._tracked.take() if self._tracked else {}
        if not (values and self._ranks.is_main):
            return
        callbacks = getattr(getattr(self._trainer, "callback_handler", None), "callbacks", [])
        for tracker in filter(_is_tracker, callbacks):
            try:
                tracker.on_log(args, state, control, logs=dict(values), model=self._trainer.model)
            except Exception as error:
                self._monitor.complain("tracker", f"{type(tracker).__name__} failed ({describe(error)})")


def _is_tracker(callback: object) -> bool:
    return any(base.__module__.startswith("transformers.integrations") for base in type(callback).__mro__)
