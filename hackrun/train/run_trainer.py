"""TRL's trainer as hackrun builds it: it keeps the starting policy, sizes penalties, and goes on exactly."""

import math
from typing import Any

import torch
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from hackrun.rewards.reward import Reward


class RunTrainer(GRPOTrainer):
    """With `keep_reference`, KL can be measured even when `beta` is 0.

    An adapter needs no copy for that: switched off, it leaves the starting policy.
    """

    def __init__(self, *, args: GRPOConfig, reward: Reward, keep_reference: bool, **options: Any) -> None:
        beta = args.beta
        if keep_reference and not beta and options.get("peft_config") is None:
            args.beta = 1.0  # only so that TRL loads a reference and shards it to suit the hardware
        super().__init__(args=args, reward_funcs=list(reward.functions.values()), **options)
        self.beta = self.args.beta = beta
        self._reward = reward
        ours = len(reward.functions)  # TRL adds an environment's own reward, which is a component already
        del self.reward_funcs[ours:], self.reward_func_names[ours:], self.reward_processing_classes[ours:]
        self.reward_weights: Any = self.reward_weights[:ours]
        self._continuation = _Continuation()
        self.add_callback(self._continuation)

    def _get_train_sampler(self, dataset: Any = None) -> Any:
        self._continuation.sampler = sampler = super()._get_train_sampler(dataset)
        return sampler

    def _calculate_rewards(self, *args: Any, **kwargs: Any) -> Any:
        scores = super()._calculate_rewards(*args, **kwargs)  # of every rank, so all ranks size alike
        return scores.new_tensor(self._reward.sized(scores.tolist())) if self._reward.penalties else scores


class _Continuation(TrainerCallback):
    """Puts right what Transformers leaves out, or takes from the checkpoint against the config, when it goes on."""

    def __init__(self) -> None:
        self.sampler: Any = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        if not state.global_step:
            return
        state.compute_steps(args, state.max_steps)  # how often to save and to log
        steps_an_epoch = math.ceil(len(given["train_dataloader"]) / args.gradient_accumulation_steps)
        self._skip_epochs(state.global_step // steps_an_epoch)
        _set_peak_rate(args.learning_rate, given["optimizer"], given["lr_scheduler"])

    def _skip_epochs(self, epochs: int) -> None:
        """TRL's sampler draws one order for each epoch, and would otherwise start again with the first."""
        for _ in range(epochs if self.sampler.shuffle else 0):
            torch.randperm(self.sampler.num_samples, generator=self.sampler.generator)


def _set_peak_rate(rate: float, optimizer: Any, scheduler: Any) -> None:
    """The schedule keeps its shape and its place, and is scaled to a learning rate that a branch has changed."""
    for index, group in enumerate(optimizer.param_groups):
        saved = group.get("initial_lr")
        if saved and saved != rate:
            group["lr"] *= rate / saved
            group["initial_lr"] = scheduler.base_lrs[index] = rate
            scheduler.get_last_lr()[index] = group["lr"]  # which is what the trainer logs
