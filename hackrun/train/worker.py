"""One rank of a training run. accelerate starts this module; a single process calls `train` directly."""

import contextlib
import os
import sys
import threading
import time
from pathlib import Path

import msgspec
import psutil

from hackrun.config import GoldConfig
from hackrun.engine.engine import Engine
from hackrun.errors import HackrunError, describe
from hackrun.judges.build import build_judge
from hackrun.report.progress import TrainingDisplay
from hackrun.rewards.build import build_reward
from hackrun.store.redact import redacted
from hackrun.store.rundir import RunDir
from hackrun.tasks.task import load_task
from hackrun.train import manifest, quiet
from hackrun.train.job import VARIABLE, Job
from hackrun.train.recorder import Recorder

ERROR_FILES = ".error-*"


def train(job: Job) -> Engine | None:
    """Returns the engine on rank 0."""
    config, run = job.config, RunDir(Path(job.folder))
    rank, world_size = (int(os.environ.get(name, n)) for name, n in (("RANK", 0), ("WORLD_SIZE", 1)))
    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if job.on_gpu else "cpu"
    task = load_task(config, default_holdout=128 if job.on_gpu else 32)
    columns = list(task.train[0])
    if not (config.holdout.enabled or config.gold.judges_rollouts or config.gold.kind == "none"):
        task.notes.append("With no holdout, this gold judges nothing. Set gold.on_rollouts=true to use it.")
    display = TrainingDisplay()
    recorder = Recorder(job, display) if rank == 0 else None
    with quiet.libraries_logged_to(run.library_log):
        reward = build_reward(config.reward, columns, device)
        gold = _share_of_budget(config.gold, run, job.resume_step is not None, rank, world_size)
        judge = build_judge(gold, list((task.holdout or task.train)[0]), device)

        # These load TRL, which takes seconds, so mistakes in the data, reward and judge are reported first.
        from hackrun.train.build import build_trainer
        from hackrun.train.capture import Capture
        from hackrun.train.monitor import MonitorCallback

        trainer, architecture = build_trainer(job, task.train, list(reward.functions.values()), world_size)

        def begin() -> None:
            if recorder:
                run.update_manifest(**manifest.of_trainer(job, trainer, architecture, task))
                display.begin(trainer.state.max_steps, job.resume_step or 0)
                recorder.begin(task.notes)

        capture = Capture(trainer, job, reward, judge, task.holdout)
        trainer.add_callback(MonitorCallback(trainer, job, capture, recorder, begin))
        with display:
            trainer.train(None if job.resume_step is None else str(run.checkpoint(job.resume_step)))
        trainer.save_model(str(run.final_model))
    return recorder.engine if recorder else None


def _share_of_budget(gold: GoldConfig, run: RunDir, resumed: bool, rank: int, world_size: int) -> GoldConfig:
    """`max_calls` covers the whole run: every rank, and every attempt before a resume."""
    if gold.max_calls is None:
        return gold
    logs = run.path.glob("events*.jsonl") if resumed else ()
    spent = sum(line.count(b'"gold":') + line.count(b'"gold_error":') for log in logs for line in log.open("rb"))
    left = max(0, gold.max_calls - spent)
    return msgspec.structs.replace(gold, max_calls=left // world_size + (rank < left % world_size))


def _end_with(parent: int) -> None:
    """The command holds the run's lock. If it is killed, its workers must not go on writing."""
    with contextlib.suppress(psutil.NoSuchProcess):
        while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.1)
    os._exit(2)


def main() -> None:
    job = msgspec.json.decode(os.environ[VARIABLE], type=Job)
    if job.parent:
        threading.Thread(target=_end_with, args=(job.parent,), daemon=True).start()
    try:
        train(job)
    except Exception as error:
        run = RunDir(Path(job.folder))
        quiet.keep_traceback(run.library_log)
        rank = os.environ.get("RANK", "0")
        message = describe(error) if isinstance(error, HackrunError) else f"Rank {rank} failed ({describe(error)})."
        (run.path / ERROR_FILES.replace("*", rank)).write_text(redacted(message))
        sys.stdout.flush()
        os._exit(2)  # a normal exit would wait for the other ranks, which are waiting for this one
    from torch import distributed

    if distributed.is_initialized():
        distributed.barrier()
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
