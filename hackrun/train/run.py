"""A training run from start to finish: claim the directory, train, and leave a report whatever happens."""

import contextlib
import os
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hackrun.config import RunConfig
from hackrun.engine.engine import Engine
from hackrun.errors import HackrunError, SetupError, describe
from hackrun.monitor.webhook import Webhook
from hackrun.reading.reader import RunReader
from hackrun.reading.replay import Replay
from hackrun.records import Stop
from hackrun.report.run_report import write_report
from hackrun.results import Result
from hackrun.store.log import read_lines
from hackrun.store.origin import write_origin
from hackrun.store.redact import redacted
from hackrun.store.rundir import DONE, RunDir, share_folder, write_json
from hackrun.train import library_logs, manifest, worker
from hackrun.train.branching.parent import Branch
from hackrun.train.calibration.choices import Calibration
from hackrun.train.calibration.shared import calibrated
from hackrun.train.hardware import Placement, place
from hackrun.train.job import Follower, Job
from hackrun.train.launch import launch

_POLL_SECONDS = 0.2


@dataclass
class Outcome:
    """How a training ended. It can have both a result and an error, since a failed run is reported too."""

    result: Result | None  # None on a machine other than the first, or where no report was asked for
    error: str | None = None
    run: RunDir | None = None  # that the result is of


def start(
    config: RunConfig,
    run: RunDir,
    command: str,
    followers: Sequence[Follower] = (),
    calibration: Calibration | None = None,
    branch: Branch | None = None,
) -> Outcome:
    """Train a new run in the folder `run`.

    With `followers`, the run only serves a sweep's other jobs, and gets no report of its own. `calibration`
    is given where it has been applied to `config` already.
    """
    job, placement = _placed(config, run, followers)
    job.resume_step = branch.origin.fork.step if branch and branch.checkpoint else None
    if not placement.is_main_machine:
        job.config, _ = calibrated(config, run.path)
        while branch and not run.manifest_file.exists():  # the first machine is still laying the folder out
            time.sleep(_POLL_SECONDS)
        launch(job, placement)
        return Outcome(None)
    was_there = set(run.path.iterdir()) if run.path.exists() else None
    with run.locked():
        check_is_free(run)
        try:
            if calibration is None:
                job.config, calibration = calibrated(config, run.path)
            if branch:  # before the config, which marks the folder as a run that can be resumed
                _lay_out(branch, run)
            run.write_config(job.config)
            run.update_manifest(**manifest.of_command(job.config, command, calibration))
            if all(path.name.startswith(".") or path.suffix == ".log" for path in was_there or ()):
                # It holds no input, so a path into it in the config is for output, and `repeat` moves that.
                run.update_manifest(own_folder=job.folder)
            return _train(job, placement, run)
        except BaseException:
            if not run.events.exists():  # nothing ran, so the same command can be tried again
                _remove_new_files(run, was_there)
            raise


def _placed(config: RunConfig, run: RunDir, followers: Sequence[Follower]) -> tuple[Job, Placement]:
    may_roll_back = config.stop.max_rollbacks > 0
    placement = place(config.hardware, apart=may_roll_back)
    if may_roll_back and placement.machines > 1:
        raise SetupError("stop=roll_back runs on one machine. On several, use stop=on_hack and then `hackrun branch`.")
    return Job(config, str(run.path.resolve()), placement.on_gpu, followers=list(followers)), placement


def _lay_out(branch: Branch, run: RunDir) -> None:
    if branch.checkpoint:
        share_folder(branch.checkpoint, run.checkpoint(branch.origin.fork.step))
    write_origin(run, branch.origin)


def check_is_free(run: RunDir) -> None:
    """Raises a SetupError if a new run would overwrite an old one."""
    if run.holds_a_run:
        raise SetupError(
            f"{run.path} already holds a run. Choose another hydra.run.dir, or run `hackrun resume {run.path}`."
        )


def resume(config: RunConfig, run: RunDir, followers: Sequence[Follower] = ()) -> Outcome:
    """Train on from the run's last whole checkpoint. A run that has ended only gets its report again."""
    job, placement = _placed(config, run, followers)
    if not placement.is_main_machine:
        job.resume_step = run.last_checkpoint()
        launch(job, placement)
        return Outcome(None)
    with run.locked():
        before = run.manifest()
        if before.get("status") in DONE:
            error = _add_persona(config, run) if config.persona.enabled and not run.persona_file.exists() else None
            return Outcome(write_report(RunReader(run.path).replay(), run.report), error, run)
        hashes = manifest.file_hashes(config)
        if changed := [name for name, digest in before.get("file_hashes", {}).items() if hashes.get(name) != digest]:
            raise SetupError(f"{changed[0]} has changed or gone since the run began. Restore it, or start a new run.")
        job.resume_step = run.rewind()
        job.has_log = run.events.exists() and run.events.stat().st_size > 0
        run.update_manifest(status="running", error=None, **manifest.of_stop_policy(config))
        return _train(job, placement, run)


def _train(job: Job, placement: Placement, run: RunDir) -> Outcome:
    engine: Engine | None = None
    status, error = "finished", None
    try:
        if _nothing_left(job, run):
            assert job.resume_step is not None
            shutil.copytree(run.checkpoint(job.resume_step), run.final_model, dirs_exist_ok=True)
        elif placement.accelerate:
            launch(job, placement)
        else:
            os.environ.update(placement.environment)
            engine = worker.train(job)
    except KeyboardInterrupt:
        status, error = "interrupted", "It was interrupted."
    except Exception as failure:
        library_logs.keep_traceback(run.library_log)
        status, error = "failed", redacted(describe(failure))
    if error and not run.events.exists():
        raise HackrunError(error)

    finished = Replay(run.path, engine) if engine else RunReader(run.path).replay()
    status = "stopped" if not error and finished.engine.stopped_at else status
    try:
        if not error:  # the report from mid-run must not pass for the last one
            for name in ("index.html", "summary.json"):
                (run.report / name).unlink(missing_ok=True)
        run.update_manifest(status=status, error=error, ended=manifest.now())
        if job.followers:
            return Outcome(None, error)
        if job.config.persona.enabled and not error:
            error = _add_persona(job.config, run)
        result = write_report(finished, run.report)
    except OSError as failure:
        raise HackrunError(
            f"{error or 'Training ended.'} The report could not be written ({failure.strerror}). "
            f"The log is safe: make room, then run `hackrun report {run.path}`."
        ) from failure
    send_verdict(job.config, run, result, error)
    return Outcome(result, error, run)


def send_verdict(config: RunConfig, run: RunDir, result: Result, error: str | None = None) -> None:
    """From the command and not from a rank, so that a run whose ranks died is announced too."""
    if config.notify.webhook:
        webhook = Webhook(config.notify.webhook, run.label)
        webhook.send_verdict(result, error)
        webhook.flush()


def _nothing_left(job: Job, run: RunDir) -> bool:
    """The run died after its last checkpoint. The trainer would take one more step."""
    if job.resume_step is None:
        return False
    is_at_the_last_step = job.resume_step >= run.manifest().get("max_steps", 0) > 0
    return is_at_the_last_step or any(isinstance(line, Stop) for line, _ in read_lines(run.events))


def _add_persona(config: RunConfig, run: RunDir) -> str | None:
    """Write the persona panel. Returns what went wrong, if anything did."""
    with library_logs.libraries_logged_to(run.library_log):
        from hackrun.train.persona.panel import build_panel

        try:
            write_json(run.persona_file, build_panel(config, run))
        except Exception as failure:
            library_logs.keep_traceback(run.library_log)
            return f"Training ended, but the persona panel failed ({describe(failure)})."
    return None


def _remove_new_files(run: RunDir, was_there: set[Path] | None) -> None:
    for path in set(run.path.iterdir()) - (was_there or set()):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    if was_there is None:
        with contextlib.suppress(OSError):
            run.path.rmdir()
