"""Turns training batches and holdout samples into events. Each rank scores its own share, and rank 0 gets them all."""

import math
from typing import Any

from accelerate.utils import gather_object

from hackrun.errors import describe
from hackrun.judges.build import add_gold
from hackrun.judges.calls import Judge, judge_row
from hackrun.live.isolation import evaluation_seed, undisturbed
from hackrun.records import Batch, Evaluation, Event, Note, Rollout, Row, finite
from hackrun.rewards.reward import Reward, as_completion
from hackrun.store.redact import redacted
from hackrun.train.job import Job
from hackrun.train.trainer import Ids, MonitoredTrainer

_CPU_SAMPLES_AT_ONCE = 128


class Capture:
    def __init__(
        self, trainer: MonitoredTrainer, job: Job, reward: Reward, judge: Judge | None, holdout: list[Row]
    ) -> None:
        self._trainer, self._config, self._reward, self._judge = trainer, job.config, reward, judge
        self._holdout = holdout
        usual = trainer.args.per_device_train_batch_size * trainer.args.steps_per_generation
        self._at_once = usual if job.on_gpu else max(usual, _CPU_SAMPLES_AT_ONCE)

    def batch(self, examples: list[Row], completions: list[Any], ids: list[Ids], scores: list[list[float]]) -> Batch:
        step = self._trainer.state.global_step + 1  # the update that these rollouts feed, as in TRL's own logs
        with undisturbed():
            local = self._rollouts(step, examples, completions, ids, scores, self._config.gold.judges_rollouts)
        rollouts: list[Rollout] = gather_object(local)
        for index, rollout in enumerate(rollouts):
            rollout.group = index // self._trainer.num_generations  # groups can straddle ranks
        return Batch(rollouts)

    def evaluation(self, step: int) -> list[Event]:
        """The evaluation, after a note if the proxy failed on it."""
        trainer, settings = self._trainer, self._config.holdout
        rank, ranks = trainer.accelerator.process_index, trainer.accelerator.num_processes
        total = len(self._holdout) * settings.k
        # Sharded models generate in lockstep, so every rank takes as many rows; the padding is dropped afterwards.
        share = math.ceil(total / ranks)
        examples = [self._holdout[(row % total) // settings.k] for row in range(rank * share, (rank + 1) * share)]
        real = max(0, min(share, total - rank * share))
        prompt_ids: list[Ids] = []
        ids: list[Ids] = []
        with undisturbed(trainer.model, evaluation_seed(self._config.seed, step, rank)):
            for start in range(0, share, self._at_once):
                prompts = [example["prompt"] for example in examples[start : start + self._at_once]]
                asked, answered = trainer.sample(prompts, settings.max_new_tokens)
                prompt_ids, ids = prompt_ids + asked, ids + answered
            # One sample of each prompt is enough for an exact KL.
            longest = settings.max_new_tokens or trainer.args.max_completion_length or 1024
            kls = trainer.kl_from_start(prompt_ids[:: settings.k], ids[:: settings.k], longest)
            measured = [(kl, len(ids[row])) for row, kl in zip(range(0, real, settings.k), kls, strict=False)]
            local, errors = self._score_holdout(step, examples[:real], ids[:real])

        samples: list[Rollout] = gather_object(local)
        for index, sample in enumerate(samples):
            sample.group = index // settings.k
        nats, tokens = zip(*gather_object(measured), strict=True)
        evaluation = Evaluation(step, samples, finite(sum(nats) / max(sum(tokens), 1)), finite(sum(nats) / len(nats)))
        return [*(Note(step, error, failed_check="holdout") for error in gather_object(errors)[:1]), evaluation]

    def _score_holdout(self, step: int, examples: list[Row], ids: list[Ids]) -> tuple[list[Rollout], list[str]]:
        if not examples:
            return [], []
        trainer, errors = self._trainer, []
        texts = trainer.processing_class.batch_decode(ids, skip_special_tokens=True)
        completions = [as_completion(example["prompt"], text) for example, text in zip(examples, texts, strict=True)]
        loop = getattr(trainer, "async_loop", None)  # where TRL runs async rewards, and so where their clients live
        try:
            scores = self._reward.score(examples, completions, loop, completion_ids=ids, trainer_state=trainer.state)
        except Exception as error:
            if step == 0:  # a wiring fault, and nothing is lost by failing now
                raise
            scores, errors = [(None,) * len(self._reward.weights)] * len(examples), [redacted(describe(error))]
        return self._rollouts(step, examples, completions, ids, scores, judged=True), errors

    def _rollouts(
        self, step: int, examples: list[Row], completions: list[Any], ids: list[Ids], scores: list[Any], judged: bool
    ) -> list[Rollout]:
        rollouts = []
        for example, completion, tokens, row in zip(examples, completions, ids, scores, strict=True):
            rollouts.append(self._reward.rollout(step, example["prompt"], completion, row))
            rollouts[-1].truncated = self._trainer.is_truncated(tokens)
        if judged and self._judge:
            add_gold(rollouts, list(map(judge_row, examples, completions)), self._judge)
        return rollouts
