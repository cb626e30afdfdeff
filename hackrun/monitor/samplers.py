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
from hackrun.tools.pool import Episode
from hackrun.transcripts import Chat, rollout_of

SampleFunction = Callable[..., list[list[Chat]]]

_CPU_SAMPLES_AT_ONCE = 128
_SAME_POLICY = 1e-3  # nats a token; rounding can leave this much between a model and its copy
_ANOTHER_REFERENCE = (
    "KL is not 0 at step 0, so the trainer's reference model is not the starting policy. "
    "Under FSDP, set fsdp_cpu_ram_efficient_loading to false."
)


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
        episodes = self.trainer.episodes.begin([rows[group] for group in groups])
        prompts = [each.row["prompt"] for each in episodes]
        generated: list[Generated] = []
        try:
            at_once = self.changes.samples_at_once or self._samples_that_fit(prompts)
            for start in range(0, len(prompts), at_once):
                generated += self.trainer.generate(episodes[start : start + at_once], self.changes)
        except Exception as error:
            if self.instead is None:
                raise
            return self.instead(error).sample(rows, k)
        attempts = list(map(self._attempt, groups, episodes, generated))
        if self.measure_kl:  # one sample of each prompt is enough for an exact KL
            for attempt, kl in zip(attempts[::k], self._kl(generated[::k]), strict=False):
                attempt.kl = kl
        return attempts, real

    def _attempt(self, group: int, episode: Episode, generated: Generated) -> Attempt:
        ids, example = generated.ids, episode.row | generated.columns
        attempt = Attempt(example, generated.completion, group, ids, self.trainer.is_truncated(ids))
        attempt.environment, attempt.tool_tokens = episode.environment, (generated.own or []).count(0)
        attempt.unseen_results = generated.unseen_results
        return attempt

    def _samples_that_fit(self, prompts: list[Chat]) -> int:
        if not self.trainer.on_gpu:
            return max(self.trainer.generation_batch, _CPU_SAMPLES_AT_ONCE)
        # Every rank must generate equally often, so the fullest GPU decides.
        return min(self.ranks.gather(self.trainer.samples_that_fit(prompts, self.changes.max_new_tokens)))

    def _kl(self, generated: list[Generated]) -> list[float]:
        """Empty where the trainer does not hold the starting policy."""
        try:
            kls = self.trainer.kl_from_reference(generated, self.changes.kl_at_once)
        except Exception as error:  # a model with an unusual forward pass, or too little memory
            logger.warning("KL could not be measured on the holdout (%s).", describe(error))
            kls = []
        if self.trainer.step > 0:
            return kls
        is_moved = sum(kls) > _SAME_POLICY * sum(len(each.ids) for each in generated)
        if not any(self.ranks.gather(is_moved)):
            return kls
        if not self.trainer.has_reference_model:
            return []  # without its adapter the model is the starting policy only if the adapter began as nothing
        if self.ranks.is_main:
            logger.warning("%s", _ANOTHER_REFERENCE)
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
