"""The two ways to sample a holdout: through the trainer itself, or through a function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hackrun.errors import HackrunError, SetupError, describe
from hackrun.monitor.holdout import Sampler
from hackrun.monitor.monitor import logger
from hackrun.monitor.ranks import Ranks
from hackrun.monitor.scoring import Attempt
from hackrun.monitor.trl_trainer import Generated, SamplingChanges, TrlTrainer
from hackrun.records import Row
from hackrun.rewards.reward import as_completion
from hackrun.transcripts import Chat, rollout_of

SampleFunction = Callable[..., list[list[Chat]]]

_CPU_SAMPLES_AT_ONCE = 128
_SAME_POLICY = 1e-3  # nats a token; rounding can leave this much between a model and its copy


@dataclass
class TrainerSampler:
    """Uses training's own template, settings, parser, vLLM engine and ranks."""

    trainer: TrlTrainer
    changes: SamplingChanges
    measure_kl: bool
    instead: Callable[[Exception], Sampler] | None = None  # gives another way to sample, if generation fails

    @property
    def model(self) -> object:
        return self.trainer.model

    @property
    def ranks(self) -> Ranks:
        return self.trainer.ranks

    def sample(self, rows: list[Row], k: int) -> tuple[list[Attempt], int]:
        groups, real = self.ranks.share([group for group in range(len(rows)) for _ in range(k)])
        at_once = self._samples_at_once(k)
        generated: list[Generated] = []
        try:
            for start in range(0, len(groups), at_once):
                prompts = [rows[group]["prompt"] for group in groups[start : start + at_once]]
                generated += self.trainer.generate(prompts, self.changes)
        except Exception as error:
            if self.instead is None:
                raise
            return self.instead(error).sample(rows, k)
        attempts = [
            Attempt(rows[group] | each.columns, each.completion, group, each.ids, self.trainer.is_truncated(each.ids))
            for group, each in zip(groups, generated, strict=True)
        ]
        if self.measure_kl:  # one sample of each prompt is enough for an exact KL
            for attempt, kl in zip(attempts[::k], self._kl(generated[::k]), strict=False):
                attempt.kl = kl
        return attempts, real

    def _samples_at_once(self, k: int) -> int:
        if self.changes.prompts_at_once:
            return self.changes.prompts_at_once * k
        usual = self.trainer.generation_batch
        return usual if self.trainer.on_gpu else max(usual, _CPU_SAMPLES_AT_ONCE)

    def _kl(self, generated: list[Generated]) -> list[float]:
        """Empty where the trainer does not hold the starting policy."""
        try:
            kls = self.trainer.kl_from_reference(generated, self.changes.max_new_tokens)
        except Exception as error:  # a model with an unusual forward pass, or too little memory
            logger.warning("KL could not be measured on the holdout (%s).", describe(error))
            kls = []
        if self.trainer.step == 0 and not self.trainer.has_reference_model:
            # Without its adapter the model is the starting policy only if the adapter began as nothing.
            is_moved = sum(kls) > _SAME_POLICY * sum(len(each.ids) for each in generated)
            return [] if any(self.ranks.gather(is_moved)) else kls
        return kls


@dataclass
class FunctionSampler:
    """Every rank calls `function` on the whole holdout, in case it needs them all. Rank 0's replies count."""

    function: SampleFunction
    model: object
    tokenizer: Any
    max_new_tokens: int
    ranks: Ranks

    def sample(self, rows: list[Row], k: int) -> tuple[list[Attempt], int]:
        prompts = [row["prompt"] for row in rows]
        replies: list[list[Chat]] = []
        try:
            replies = self.function(self.model, self.tokenizer, prompts, n=k, max_new_tokens=self.max_new_tokens)
            _check_replies(replies, len(prompts))
        except Exception as error:
            self.ranks.gather(describe(error))
            raise
        if failure := next(filter(None, self.ranks.gather("")), None):
            raise HackrunError(failure)
        pairs = [(group, reply) for group, some in enumerate(self.ranks.from_main(replies)) for reply in some]
        share, real = self.ranks.share(pairs)
        return [self._attempt(rows[group], reply, group) for group, reply in share], real

    def _attempt(self, row: Row, reply: Chat, group: int) -> Attempt:
        attempt = Attempt(row, as_completion(row["prompt"], reply), group)
        if callable(self.tokenizer):
            text = rollout_of(0, None, None, reply).written
            attempt.ids = list(self.tokenizer([text], add_special_tokens=False)["input_ids"][0])
        return attempt


def _check_replies(replies: list[list[Chat]], prompts: int) -> None:
    well_formed = len(replies) == prompts and all(
        not isinstance(some, str) and all(isinstance(reply, str | list) for reply in some) for some in replies
    )
    if not well_formed or not any(len(some) for some in replies):
        raise SetupError(
            f"sample must return a list of replies for each of its {prompts} prompts. "
            "A reply is a string, or a list of messages."
        )
