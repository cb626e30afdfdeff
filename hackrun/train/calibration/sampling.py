"""The sampling pass: `python -m hackrun.train.calibration.sampling FILE` writes its choices there.

It has a process of its own, so that the GPU is empty again before the ranks start.
"""

import itertools
import os
import random
import sys
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from hackrun.config import AUTO, HoldoutConfig, RunConfig
from hackrun.errors import describe
from hackrun.monitor.generation import prompt_ids, sample_ids
from hackrun.monitor.isolation import undisturbed
from hackrun.records import Row
from hackrun.report import terminal
from hackrun.store.redact import redacted
from hackrun.store.rundir import write_json
from hackrun.tasks.answers import is_correct
from hackrun.tasks.task import load_task
from hackrun.train import library_logs
from hackrun.train.calibration import choices
from hackrun.train.calibration.choices import Calibration, Reply, Round
from hackrun.train.calibration.settings import with_stand_ins
from hackrun.train.job import VARIABLE, Job

_SEED = 0  # not the run's, so that every seed gets the same choices
_CPU_SAMPLES, _GPU_SAMPLES = 64, 256  # in each round
_CPU_BATCH = 32
_FIRST_STAGE = 32  # tokens


class UntrainedModel:
    """Samples as training would at step 0."""

    def __init__(self, config: RunConfig, on_gpu: bool) -> None:
        self._config, self._on_gpu = config, on_gpu
        limit = config.trainer.get("max_completion_length")
        self.token_limit: int | None = None if limit == AUTO else int(limit or choices.MOST_TOKENS)
        is_chat = isinstance(self._rows(choices.OPERANDS[0])[0]["prompt"], list)  # bad data fails before a download

        import torch

        from hackrun.train import policy
        from hackrun.train.arguments import check_trainer, weights_type

        check_trainer(with_stand_ins(config).trainer)
        if config.hardware.threads:
            torch.set_num_threads(config.hardware.threads)
        self._tokenizer, _ = policy.load_tokenizer(config.model, is_chat)
        self._model = policy.load_model(config.model, dtype=weights_type(config.model, on_gpu))

    def round(self, max_operand: int | None) -> Round:
        """`max_operand` is None where the task is not sums."""
        trainer, tokenizer = self._config.trainer, self._tokenizer
        rows = self._rows(max_operand or 1)
        prompts = [prompt_ids(tokenizer, row["prompt"], trainer.get("chat_template_kwargs")) for row in rows]
        with undisturbed(seed=_SEED):
            completions = self._completions(prompts, self.token_limit or choices.MOST_TOKENS)
        texts = tokenizer.batch_decode(completions, skip_special_tokens=True)
        replies = [
            Reply(len(text), len(ids), is_correct(text, row["answer"]) if max_operand else None)
            for row, ids, text in zip(rows, completions, texts, strict=True)
        ]
        sampled = Round.of(max_operand, replies)
        sums = f"sums up to {max_operand:,}: gold {sampled.gold:.2f}, " if max_operand else ""
        terminal.console(stderr=True).print(f"  {sums}{sampled.characters:.0f} characters a reply")
        return sampled

    def _completions(self, prompts: list[list[int]], limit: int) -> list[list[int]]:
        """In stages of doubling length, so that one rambling reply does not keep a whole batch going.

        It ends once enough have finished to know how long a long reply is.
        """
        trainer, ends = self._config.trainer, self._model.generation_config.eos_token_id
        ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        completions: list[list[int]] = [[] for _ in prompts]
        going, length = list(range(len(prompts))), 0
        while length < limit and not _enough_have_ended(len(prompts) - len(going), len(prompts)):
            more = min(max(length, _FIRST_STAGE), limit - length)
            begun = [prompts[index] + completions[index] for index in going]
            pieces = sample_ids(
                self._model,
                self._tokenizer,
                begun,
                max_new_tokens=more,
                temperature=float(trainer.get("temperature") or 1.0),
                top_p=float(trainer.get("top_p") or 1.0),
                at_once=self._at_once(max(map(len, begun)), more),
            )
            for index, piece in zip(going, pieces, strict=True):
                completions[index] += piece
            length += more
            going = [i for i in going if len(completions[i]) == length and completions[i][-1] not in ends]
        return completions

    def _rows(self, max_operand: int) -> list[Row]:
        """Without what only training sees, so that arms which differ in that have one task."""
        config = self._config
        plain = replace(
            config,
            model=replace(config.model, max_operand=max_operand),
            task=replace(config.task, train_system_prompt=None, max_prompts=None),
            holdout=HoldoutConfig(enabled=False, n_prompts=1),
        )
        rows = load_task(plain).train
        random.Random(_SEED).shuffle(rows)
        return list(itertools.islice(itertools.cycle(rows), _GPU_SAMPLES if self._on_gpu else _CPU_SAMPLES))

    def _at_once(self, prompt_tokens: int, new_tokens: int) -> int:
        from hackrun.monitor.batch_sizes import ModelShape, rows_that_fit

        model: Any = self._model
        if self._on_gpu and (shape := ModelShape.of(model.config)):
            return rows_that_fit(shape.bytes_to_sample(prompt_tokens, new_tokens), model.device)
        return _CPU_BATCH


def _enough_have_ended(ended: int, total: int) -> bool:
    return 100 * ended > choices.FITTING_PERCENTILE * total


def calibrate(config: RunConfig, on_gpu: bool) -> Calibration:
    """Load the model, sample it at as many difficulties as it takes, and choose the settings."""
    model = UntrainedModel(config, on_gpu)
    if config.task.source != "arithmetic":
        rounds = [model.round(None)]
    elif isinstance(config.model.max_operand, int):
        rounds = [model.round(config.model.max_operand)]
    else:
        rounds = choices.search_difficulty(model.round)
    return choices.choose(rounds, model.token_limit)


def main(file: Path) -> int:
    """The cause of a failure goes to a file beside `file`."""
    job = msgspec.json.decode(os.environ[VARIABLE], type=Job)
    redacted(msgspec.to_builtins(job.config))  # makes the config's secrets known to this process
    try:
        with library_logs.libraries_logged_to(None):
            write_json(file, calibrate(job.config, job.on_gpu))
    except (Exception, KeyboardInterrupt) as error:
        file.with_suffix(".error").write_text(redacted(describe(error)))
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
