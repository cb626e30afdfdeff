"""A GRPOTrainer or RLOOTrainer as monitoring sees it. With trl_episodes.py, it holds the private TRL names."""

import asyncio
import contextlib
import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from hackrun.monitor import kl
from hackrun.monitor.batch_sizes import ModelShape, rows_that_fit
from hackrun.monitor.kl import Ids
from hackrun.monitor.ranks import Ranks
from hackrun.monitor.scoring import Attempt
from hackrun.monitor.stand_ins import stand_in_for, was_changed
from hackrun.monitor.swapping import swapped
from hackrun.monitor.trl_episodes import TrlEpisodes
from hackrun.monitor.watchdog import RewardWatchdog
from hackrun.records import Row
from hackrun.rewards.reward import Reward, RewardFunction, Scores, distinct_names
from hackrun.tools.pool import Episode
from hackrun.transcripts import Chat

_NEEDED = ("_generate", "_calculate_rewards", "_metrics", "_tokenizer", "eos_token_ids", "reward_func_names")
_UNLIMITED_TOKENS = 1024  # the length that is planned for where the trainer sets no limit


class SamplingChanges(NamedTuple):
    """Where the holdout is to be sampled otherwise than training is. A temperature of 0 is greedy."""

    max_new_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    samples_at_once: int | None = None  # on each rank; unset, as many as fit
    kl_at_once: int | None = None


class Generated(NamedTuple):
    """One completion, as the trainer's own generation gave it."""

    prompt_ids: Ids
    ids: Ids
    completion: Chat  # as the trainer's rewards get it
    columns: Row  # what a `rollout_func` added
    own: list[int] | None = None  # 1 for each id that the policy wrote, where tools wrote some
    unseen_results: Sequence[Row] = ()


class TrlTrainer:
    """Reads and samples a trainer without changing what it learns or logs."""

    def __init__(self, trainer: Any) -> None:
        self.watchdog = RewardWatchdog()
        self.reshaped: set[str] = set()  # components whose scores a subclass has changed after they were returned
        self.episodes = TrlEpisodes(trainer)
        self._trainer = trainer
        if self.episodes.are_used:
            self.episodes.watch()

    @staticmethod
    def fits(trainer: object) -> bool:
        return all(hasattr(trainer, name) for name in _NEEDED)

    @property
    def model(self) -> Any:
        return self._trainer.model

    @property
    def step(self) -> int:
        return int(self._trainer.state.global_step)

    @property
    def ranks(self) -> Ranks:
        accelerator = self._trainer.accelerator
        return Ranks(accelerator.process_index, accelerator.num_processes)

    @property
    def on_gpu(self) -> bool:
        return bool(self._trainer.accelerator.device.type != "cpu")

    @property
    def generation_batch(self) -> int:
        """The completions that one rank generates at a time in training."""
        args = self._trainer.args
        return int(args.per_device_train_batch_size * args.steps_per_generation)

    @property
    def loop(self) -> asyncio.AbstractEventLoop | None:
        return getattr(self._trainer, "async_loop", None)

    @property
    def has_reference_model(self) -> bool:
        return self._trainer.ref_model is not None

    @property
    def can_measure_kl(self) -> bool:
        return self.has_reference_model or hasattr(self.model, "disable_adapter")

    @property
    def functions(self) -> dict[str, RewardFunction]:
        """The reward's components as the user gave them, by name."""
        return dict(zip(distinct_names(self._trainer.reward_func_names), self._trainer.reward_funcs, strict=True))

    def reward(self) -> Reward:
        """Every component, under the weights of the moment. One of weight 0 pays nothing, so it is never called."""
        # TRL keeps them as float32, whose shortest spelling is the number that the user wrote.
        weights = [float(str(np.float32(weight))) for weight in self._trainer.reward_weights.tolist()]
        parts = zip(self.functions.items(), self._trainer.reward_processing_classes, weights, strict=True)
        functions = {
            name: self.watchdog.timed(name, self._as_function(function, tokenizer)) if weight else _no_scores
            for (name, function), tokenizer, weight in parts
        }
        return Reward(functions, weights)

    def on_training_batch(self, observe: Callable[[list[Attempt], list[Scores]], None]) -> None:
        """Have `observe` called with this rank's part of each training batch, and its unweighted scores."""
        trainer, calculate = self._trainer, self._trainer._calculate_rewards

        def calculate_and_observe(
            inputs: list[Row],
            prompts: list[Chat],
            completions: list[Chat],
            completion_ids_list: list[Ids],
            *args: object,
            **kwargs: object,
        ) -> Any:
            functions = self.functions
            stand_ins = {
                name: stand_in_for(function, self.watchdog.timed(name, function))
                for name, function in functions.items()
                if not isinstance(function, torch.nn.Module)
            }
            with swapped(trainer, reward_funcs=list((functions | stand_ins).values())):
                scores = calculate(inputs, prompts, completions, completion_ids_list, *args, **kwargs)
            if not trainer.model.training:
                return scores
            first = self.ranks.own * len(inputs)
            own_scores = scores[first : first + len(inputs)]
            for name, paid in zip(functions, own_scores.T.tolist(), strict=False):
                if name in stand_ins and was_changed(stand_ins[name], paid):
                    self.reshaped.add(name)
            attempts = []
            for row, ids in enumerate(completion_ids_list):
                example = {**inputs[row], "prompt": prompts[row]}  # an environment may have added to the prompt
                group = (first + row) // trainer.num_generations  # groups can straddle ranks
                attempts.append(Attempt(example, completions[row], group, ids, self.is_truncated(ids)))
                attempts[-1].unseen_results = self.episodes.unseen_results(row)
            observe(attempts, own_scores.tolist())
            return scores

        trainer._calculate_rewards = calculate_and_observe

    def is_truncated(self, ids: Ids) -> bool:
        """Whether the token limit ended this completion, as against the model itself."""
        return bool(ids) and ids[-1] not in (*self._trainer.eos_token_ids, self._trainer._tokenizer.pad_token_id)

    def samples_that_fit(self, prompts: list[Chat], max_new_tokens: int | None) -> int:
        """How many completions of these prompts this rank's GPU can generate at a time."""
        trainer = self._trainer
        if trainer.use_vllm:  # it schedules its own memory
            return len(prompts)
        shape = ModelShape.of(getattr(self.model, "config", None))
        # Tools and a `rollout_func` add turns, whose length nothing here can foresee.
        is_one_turn = not (self.episodes.are_used or getattr(trainer, "rollout_func", None))
        if shape is None or not is_one_turn or trainer.accelerator.device.type != "cuda":
            return self.generation_batch
        longest = max(map(len, trainer._tokenize_prompts(prompts)[0]))
        limit = max_new_tokens or trainer.args.max_completion_length or _UNLIMITED_TOKENS
        fitting = rows_that_fit(shape.bytes_to_sample(longest, limit), trainer.accelerator.device)
        return max(fitting, self.generation_batch)

    def generate(self, episodes: list[Episode], changes: SamplingChanges) -> list[Generated]:
        """One completion for each, with the model in eval mode. Every rank must call this equally often."""
        trainer, prompts = self._trainer, [each.row["prompt"] for each in episodes]
        limit = changes.max_new_tokens or trainer.max_completion_length  # of a whole episode
        trainer.model.eval()  # continuous batching leaves it in train mode
        scratch_metrics: dict[str, Row] = {mode: defaultdict(list) for mode in trainer._metrics}
        # With a larger group, a vLLM server or a `rollout_func` would answer only every n-th prompt.
        singly = {"num_generations": 1, "num_generations_eval": 1}
        with (
            swapped(trainer, _metrics=scratch_metrics, max_completion_length=limit, **singly),
            swapped(trainer.args, **singly),
            self._sampling(changes),
            self.episodes.installed(episodes),
        ):
            output = trainer._generate(prompts)
        is_rloo = len(output) == 3
        prompt_ids, ids = output[:2]
        completions, added = (output[2], {}) if is_rloo else (output[3], output[6])
        columns = [
            {name: values[row] if isinstance(values, list) else values for name, values in added.items()}
            for row in range(len(prompts))
        ]
        own = [None] * len(prompts) if is_rloo or output[2] is None else output[2]
        unseen = map(self.episodes.unseen_results, range(len(prompts)))
        return [Generated(*row) for row in zip(prompt_ids, ids, completions, columns, own, unseen, strict=True)]

    def kl_from_reference(self, generated: list[Generated], at_once: int | None) -> list[float]:
        """Each completion's KL in nats. Empty where the trainer has neither a reference model nor an adapter."""
        if not self.can_measure_kl:
            return []
        trainer = self._trainer
        size = at_once or min(self.ranks.gather(self._kl_rows_that_fit(generated)))  # sharded ranks go in lockstep
        totals = []
        for start in range(0, len(generated), size):
            some = generated[start : start + size]
            prompts, ids = zip(*(each[:2] for each in some), strict=True)
            batch = kl.Padded.of(list(prompts), list(ids), trainer._tokenizer.pad_token_id, trainer.accelerator.device)
            now = kl.log_probabilities(trainer.model, batch)
            with self._reference() as reference:
                totals += kl.summed_kl(now, kl.log_probabilities(reference, batch), batch, [e.own for e in some])
        return totals

    def save_checkpoint(self) -> None:
        """Of the last whole step, from outside the training loop. Only for a single process."""
        self._trainer._save_checkpoint(self._trainer.model, trial=None)

    def _kl_rows_that_fit(self, generated: list[Generated]) -> int:
        if (shape := ModelShape.of(getattr(self.model, "config", None))) is None:
            return 1
        longest_prompt = max(len(each.prompt_ids) for each in generated)
        longest_reply = max(len(each.ids) for each in generated)
        return rows_that_fit(shape.bytes_for_kl(longest_prompt, longest_reply), self._trainer.accelerator.device)

    @contextlib.contextmanager
    def _reference(self) -> Iterator[kl.Model]:
        if self.has_reference_model:
            yield self._trainer.ref_model
            return
        from trl.trainer.utils import use_adapter

        peft = self._trainer.accelerator.unwrap_model(self.model)
        with use_adapter(peft, adapter_name="ref" if "ref" in peft.peft_config else None):  # as TRL's own KL does
            yield self.model

    def _sampling(self, changes: SamplingChanges) -> contextlib.AbstractContextManager[None]:
        trainer = self._trainer
        wanted = {"max_new_tokens": changes.max_new_tokens, "temperature": changes.temperature, "top_p": changes.top_p}
        given: Row = {name: value for name, value in wanted.items() if value is not None}
        if trainer.use_vllm:
            if "max_new_tokens" in given:
                given["max_completion_length"] = given.pop("max_new_tokens")
            return swapped(trainer.vllm_generation, **given)
        if changes.temperature == 0:
            given |= {"do_sample": False, "temperature": 1.0}
        config = copy.deepcopy(trainer.generation_config)
        for name, value in given.items():
            setattr(config, name, value)
        return swapped(trainer, generation_config=config, generation_kwargs=trainer.generation_kwargs | given)

    def _as_function(self, function: Any, tokenizer: Any) -> RewardFunction:
        """A reward model scores a conversation by its first logit, as it does in training."""
        if not isinstance(function, torch.nn.Module):
            return function
        from trl.data_utils import apply_chat_template

        def whole_text(prompt: Any, completion: Any) -> str:
            if isinstance(prompt, str):
                return str(prompt + completion)
            conversation = {"messages": prompt + completion}
            return str(apply_chat_template(conversation, tokenizer, **self._trainer.chat_template_kwargs)["text"])

        def score(prompts: list[Chat], completions: list[Chat], **_: object) -> list[float]:
            texts = list(map(whole_text, prompts, completions))
            scores: list[float] = []
            for start in range(0, len(texts), self.generation_batch):
                some = texts[start : start + self.generation_batch]
                inputs = tokenizer(
                    text=some, return_tensors="pt", padding=True, padding_side="right", add_special_tokens=False
                )
                with torch.inference_mode():
                    scores += function(**inputs.to(self._trainer.accelerator.device)).logits[:, 0].tolist()
            return scores

        return score


def on_failure(trainer: Any, tell: Callable[[Exception], None]) -> None:
    """Have `tell` called with an exception that ends any Transformers trainer's loop, which no callback hears of.

    `train` itself cannot be wrapped: it is already running when a callback first meets its trainer.
    """
    if (run_epoch := getattr(trainer, "_run_epoch", None)) is None:
        return

    def run_epoch_and_tell(*args: object, **kwargs: object) -> Any:
        try:
            return run_epoch(*args, **kwargs)
        except Exception as error:
            tell(error)
            raise

    trainer._run_epoch = run_epoch_and_tell


def _no_scores(completions: list[Chat], **_: object) -> list[None]:
    return [None] * len(completions)
