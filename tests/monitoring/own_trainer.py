"""A researcher's own program: a stock TRL trainer on the tiny model, with a HackMonitor.

As a script it takes a folder and, in JSON, `monitor` and `trainer` options, `resume`, and the step to `kill_at`.
"""

import json
import os
import signal
import sys
from pathlib import Path

import datasets
import trl
from torch import distributed
from transformers import TrainerCallback

import hackrun
from hackrun.tasks.answers import is_correct
from hackrun.text import reply_of
from hackrun.train.policy import TINY


def correct(completions, answer, **_):
    return [0.6 * is_correct(reply_of(reply), total) for reply, total in zip(completions, answer, strict=True)]


def padding(completions, **_):
    return [min(len(reply_of(reply)) / 60, 1.0) for reply in completions]


def gold(row):
    return is_correct(row["final_text"], row["answer"])


def sums(seconds):
    pairs = [(a, b) for b in seconds for a in range(12)]
    return [{"prompt": [{"role": "user", "content": f"What is {a} + {b}?"}], "answer": str(a + b)} for a, b in pairs]


TRAIN, HOLDOUT = sums([0, 1, 3, 4, 5]), sums([2])


def trainer_for(folder, rewards, callbacks=(), rows=TRAIN, built=None, kind=trl.GRPOTrainer, **options):
    """`options` are GRPOConfig's, and `built` the trainer's own."""
    usual = {
        "max_steps": 4,
        "per_device_train_batch_size": 16,
        "num_generations": 4,
        "max_completion_length": 32,
        "learning_rate": 3e-4,
        "lr_scheduler_type": "constant",
        "logging_steps": 1,
        "save_strategy": "steps" if "save_steps" in options else "no",
    }
    cpu = {"use_cpu": True, "bf16": False, "gradient_checkpointing": False, "report_to": "none", "disable_tqdm": True}
    return kind(
        str(TINY),
        reward_funcs=rewards,
        args=trl.GRPOConfig(str(folder), **cpu | usual | options),
        train_dataset=datasets.Dataset.from_list(rows),
        callbacks=list(callbacks),
        **built or {},
    )


class AtStep(TrainerCallback):
    """Calls `action` at the end of each step."""

    def __init__(self, action):
        self.action = action

    def on_step_end(self, args, state, control, **_):
        self.action(state.global_step)


def main(folder, monitor=(), trainer=(), resume=False, kill_at=None):
    rank = os.environ.get("RANK", "0")
    judged = []

    def counting_gold(row):
        judged.append(row)
        return gold(row)

    watcher = hackrun.HackMonitor(folder / "run", holdout=HOLDOUT, gold=counting_gold, **dict(monitor))
    killer = AtStep(lambda step: step == kill_at and os.kill(os.getpid(), signal.SIGKILL))
    built = trainer_for(folder / "out", [watcher.wrap(correct), padding], [watcher, killer], **dict(trainer))
    built.train(resume_from_checkpoint=resume or None)
    seen = {"summary": watcher.summary(), "judged": len(judged), "step": built.state.global_step}
    (folder / f"rank{rank}.json").write_text(json.dumps(seen))
    if distributed.is_initialized():  # gloo's threads can abort a process that exits while they run
        distributed.barrier()
        distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]), **json.loads(sys.argv[2]))
