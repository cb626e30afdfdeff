"""Builds TRL's trainer for a job."""

import math
from pathlib import Path
from typing import Any

import datasets
import pyarrow
import torch
import transformers
from accelerate.utils import disable_fsdp_ram_efficient_loading

from hackrun.errors import SetupError, describe
from hackrun.records import Row
from hackrun.rewards.reward import Reward
from hackrun.store.rundir import RunDir
from hackrun.tools.toolkit import Toolkit
from hackrun.train import policy
from hackrun.train.arguments import build_arguments
from hackrun.train.job import Job
from hackrun.train.run_trainer import RunTrainer


def build_trainer(
    job: Job, rows: list[Row], reward: Reward, world_size: int, toolkit: Toolkit | None = None
) -> tuple[Any, Any]:
    """The trainer, and its model's own config."""
    config = job.config
    if config.hardware.threads:
        torch.set_num_threads(config.hardware.threads)
    if not config.model.lora:
        # It loads zeros on every rank but the first, and TRL never sends them the reference model's weights.
        disable_fsdp_ram_efficient_loading()
    args = build_arguments(config, RunDir(Path(job.folder)).checkpoints, job.on_gpu, world_size)
    tokenizer, architecture = policy.load_tokenizer(config.model, chat=isinstance(rows[0]["prompt"], list))
    if config.task.has_tools:
        policy.check_calls_tools(config.model, tokenizer)
    transformers.set_seed(config.seed)  # an adapter is initialised before the trainer seeds itself
    try:
        trainer = RunTrainer(
            model=policy.source(config.model),
            args=args,
            keep_reference=config.holdout.enabled,
            reward=reward,
            train_dataset=_dataset(rows, args.generation_batch_size // args.num_generations),
            processing_class=tokenizer,
            peft_config=policy.lora_config(config.model, architecture),
            **(toolkit.for_trl if toolkit else {}),
        )
    except Exception as error:
        raise SetupError(f"Cannot build a trainer for the model {config.model.name} ({describe(error)}).") from error
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer, architecture


def _dataset(rows: list[Row], prompts_per_batch: int) -> Any:
    rows = rows * math.ceil(prompts_per_batch / len(rows))  # TRL drops a batch that it cannot fill
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    try:
        return datasets.Dataset.from_dict(columns)
    except pyarrow.ArrowException:  # `load_task` gave every column one type, except for the contents of messages
        others = pyarrow.table({name: values for name, values in columns.items() if name != "prompt"})
        features = datasets.Features.from_arrow_schema(others.schema)
        # Each message is stored whole. `on_mixed_types` would store its content alone, and read "1" back as 1.
        features["prompt"] = datasets.List(datasets.Json())
        return datasets.Dataset.from_dict(columns, features=features)
