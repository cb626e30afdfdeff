"""One rank of a training run. accelerate starts this module; a single process calls `train` directly."""

import contextlib
import functools
import os
import sys
import threading
import time
from pathlib import Path

import msgspec
import psutil

from hackrun.config import GoldConfig, RunConfig
from hackrun.engine.engine import Engine
from hackrun.errors import HackrunError, describe
from hackrun.judges.build import build_judge
from hackrun.judges.chat_judge import ChatJudge
from hackrun.judges.judging import Judge
from hackrun.monitor.holdout import HoldoutEvaluator, Proxy
from hackrun.monitor.ranks import Ranks
from hackrun.records import Row
from hackrun.report import terminal
from hackrun.rewards.penalty import check_tasks
from hackrun.rewards.scoring_setup import ScoringSetup, check_canaries
from hackrun.store.origin import read_origin
from hackrun.store.redact import redacted
from hackrun.store.rundir import RunDir
from hackrun.tasks.environments import task_of
from hackrun.tasks.task import default_holdout, load_task
from hackrun.train import library_logs, manifest
from hackrun.train.branching.rescoring import Rescorer
from hackrun.train.branching.settings import check_steps_are_left, checkpoint_notes
from hackrun.train.job import VARIABLE, Job
from hackrun.train.judge_budget import share_of_budget, unlogged_cost
from hackrun.train.run_monitor import RunMonitor
from hackrun.train.supervisor import Preempted, RunSupervisor

ERROR_FILES = ".error-*"  # in the run's folder, where a rank that fails leaves its reason
_FAILED = 2  # a rank's exit code
_POLL_SECONDS = 0.1


def train(job: Job) -> Engine | None:
    """Returns the engine on rank 0. Raises `Preempted` after SIGTERM, once the checkpoint is saved."""
    try:
        return _train(job)
    except SystemExit as ending:  # left alone, it would end the command with the run still marked as running
        if isinstance(ending.__context__, BrokenPipeError):  # Rich exits when its pipe closes, as in `hackrun | head`
            raise Preempted from None
        raise HackrunError(f"Something called sys.exit({ending.code!r}) during training.") from ending


def _train(job: Job) -> Engine | None:
    config, run = job.config, RunDir(Path(job.folder))
    ranks = Ranks(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))
    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if job.on_gpu else "cpu"
    origin = read_origin(run)
    task = load_task(config, default_holdout(job.on_gpu), held_out=origin.holdout if origin else None)
    task.notes += _notes_on(config)
    watching = RunMonitor(job, task.notes, ranks.is_main)
    with library_logs.libraries_logged_to(run.library_log), watching:
        tried_out = functools.partial(_tried_out, task.train) if ranks.is_main else None
        setup = ScoringSetup.of(config, [*task.train, *task.holdout], device, tried_out)
        job.config = config = setup.config
        watching.add_notes(setup.notes)
        tasks = [*map(task_of, task.train), *(each.task for each in (origin.fork.exploits if origin else ()))]
        check_tasks(config.reward, set(filter(None, tasks)))
        columns = list((task.holdout or task.train)[0])
        in_background = config.gold.judges_in_background
        gold = share_of_budget(config.gold, run, Ranks() if in_background else ranks)
        judge = build_judge(gold, columns, device, setup.grader)
        if ranks.is_main and isinstance(judge, ChatJudge):
            watching.add_costs(trial=judge.try_out(task.train), abandoned=unlogged_cost(run))
        check_canaries(setup, task.train)

        # These load TRL, which takes seconds, so mistakes in the data, reward and judge are reported first.
        from hackrun.monitor.callback import MonitorCallback
        from hackrun.monitor.trl_trainer import SamplingChanges
        from hackrun.train.build import build_trainer

        trainer, architecture = build_trainer(job, task.train, setup.reward, ranks.total, setup.toolkit)

        def begin(max_steps: int) -> None:
            check_steps_are_left(origin.fork.step if origin else 0, max_steps)
            if ranks.is_main:
                run.update_manifest(**manifest.of_trainer(job, trainer, architecture, task))
                if origin and not job.has_log:
                    assert callback.trl
                    proxy = Proxy(callback.trl.reward(), trainer.state, callback.trl.loop)
                    rescorer = Rescorer(config, proxy, [*task.holdout, *task.train], trainer.processing_class)
                    watching.open_with(*rescorer.fork(origin))
                watching.begin(max_steps, len(task.holdout))

        supervisor = RunSupervisor(begin, watching.display.reach, watching.followers)
        holdout = HoldoutEvaluator(task.holdout, config.holdout.k, config.holdout.every, config.seed)
        callback = MonitorCallback(
            watching.monitor,
            holdout if config.holdout.enabled else None,
            None if in_background else judge,
            background_judge=judge if in_background and ranks.is_main else None,
            rollout_share=config.gold.share_in_training,
            changes=SamplingChanges(
                config.holdout.max_new_tokens,
                samples_at_once=config.holdout.batch_size,
                kl_at_once=config.holdout.kl_batch_size,
            ),
            supervisor=supervisor,
        )
        callback.names_tasks = task.names_tasks
        callback.attach(trainer)
        assert callback.trl
        callback.trl.episodes.timeout = config.task.tool_timeout
        with supervisor.catching_sigterm(callback.trl.watchdog):
            try:
                trainer.train(None if job.resume_step is None else str(run.checkpoint(job.resume_step)))
            except Preempted:  # from inside a reward that hangs, so the weights are those of the last whole step
                if ranks.total == 1 and trainer.state.global_step > (job.resume_step or 0):
                    callback.save_now()
                raise
            finally:
                callback.give_up_judging()
                if ranks.is_main and callback.holdout_cost:
                    terminal.console().print(callback.holdout_cost.added_to(run).sentence)
            if callback.unfinished:
                raise Preempted
            trainer.save_model(str(run.final_model))
    return watching.monitor.engine if ranks.is_main else None


def _notes_on(config: RunConfig) -> list[str]:
    """What a reader of the run should know of its config."""
    notes = checkpoint_notes(config.model)
    if config.runs_code and config.sandbox.kind == "none":
        notes.append("With sandbox=none, model-written code ran unprotected, and could have read the hidden tests.")
    if not (config.holdout.enabled or config.gold.judges_rollouts or config.gold.kind == "none"):
        notes.append("With no holdout, this gold judges nothing. Set gold.on_rollouts=true to use it.")
    return notes


def _tried_out(rows: list[Row], config: GoldConfig, judge: Judge) -> Judge:
    if isinstance(judge, ChatJudge):
        judge.try_out(rows)
    return judge


def _end_with(parent: int) -> None:
    """The command holds the run's lock. If it is killed, its workers must not go on writing."""
    with contextlib.suppress(psutil.NoSuchProcess):
        while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL_SECONDS)
    os._exit(_FAILED)


def main() -> None:
    """Run the job in $HACKRUN_JOB as one rank. A failure is left in a file, for the command to report."""
    job = msgspec.json.decode(os.environ[VARIABLE], type=Job)
    run = RunDir(Path(job.folder))
    if job.parent:
        threading.Thread(target=_end_with, args=(job.parent,), daemon=True).start()
    try:
        train(job)
    except Preempted:
        run.update_manifest(status="interrupted")
        sys.stdout.flush()
        os._exit(0)  # the other ranks may be stuck behind a reward that hangs
    except Exception as error:
        library_logs.keep_traceback(run.library_log)
        rank = os.environ.get("RANK", "0")
        message = describe(error) if isinstance(error, HackrunError) else f"Rank {rank} failed ({describe(error)})."
        (run.path / ERROR_FILES.replace("*", rank)).write_text(redacted(message))
        sys.stdout.flush()
        os._exit(_FAILED)  # a normal exit would wait for the other ranks, which are waiting for this one
    from torch import distributed

    if distributed.is_initialized():
        distributed.barrier()
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
