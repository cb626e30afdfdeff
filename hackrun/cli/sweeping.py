"""`hackrun -m`: lets Hydra's sweeper choose the jobs, and compares their results."""

import contextlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from hydra.core.plugins import Plugins
from hydra.core.utils import configure_log
from hydra.plugins.sweeper import Sweeper
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from hackrun.cli.compose import Composer, output_folder
from hackrun.cli.hydra_adapter import is_plain_sweeper
from hackrun.cli.hydra_job import as_job, literal, typed_overrides
from hackrun.cli.idle_settings import idle_hydra_notes
from hackrun.cli.overrides import parse
from hackrun.cli.sweep_jobs import SweepJobs
from hackrun.errors import HackrunError, SetupError, describe
from hackrun.report import terminal
from hackrun.store.rundir import RunDir
from hackrun.study import objective
from hackrun.study.comparison import compare
from hackrun.study.failed_jobs import judge_failed

_BATCH_LAUNCHER = "hydra_plugins.hackrun_batches.BatchLauncher"
_SWEEPERS_RECORD = "multirun.yaml"


def sweep(composer: Composer, shared: DictConfig, first_job: Sequence[str]) -> int:
    """Run the sweep that `shared` describes, and return the exit code."""
    shared.hydra.mode = RunMode.MULTIRUN
    with output_folder(shared, "sweep").claimed() as folder:
        shared.hydra.sweep.dir = literal(str(folder.resolve()))
        jobs = SweepJobs(composer, shared, folder)
        for note in idle_hydra_notes(typed_overrides(shared), is_sweep=True):
            terminal.console().print(terminal.note_line(note))
        if not is_plain_sweeper(shared):
            _state_objective(shared, jobs, first_job)
        _drop_replaced_presets(shared)
        configure_log(shared.hydra.hydra_logging, shared.hydra.verbose)
        jobs.context.callbacks.on_multirun_start(config=shared, config_name=composer.name)
        try:
            return _sweep_and_compare(shared, jobs, folder)
        finally:
            jobs.context.callbacks.on_multirun_end(config=shared, config_name=composer.name)


def _sweep_and_compare(shared: DictConfig, jobs: SweepJobs, folder: Path) -> int:
    run = RunDir(folder)
    own_files = [file for file in (folder / _SWEEPERS_RECORD, run.lock_file) if not file.exists()]
    interruption: Exception | None = None
    with run.locked():
        try:
            with as_job(shared) as config:
                arguments = OmegaConf.to_container(config.hydra.overrides.task)
                _sweeper(config, jobs).sweep(list(map(str, arguments or ())))
        except Exception as error:
            if not jobs.configs:  # nothing ran, so nothing is left behind
                for file in own_files:
                    file.unlink(missing_ok=True)
                raise
            interruption = error  # what did finish is still compared
        so_far = judge_failed(jobs.failed, jobs.configs, jobs.groups)
        if not jobs.failed:
            shutil.rmtree(folder / ".work", ignore_errors=True)
        for path in jobs.failed:
            with contextlib.suppress(OSError):
                path.rmdir()  # Hydra made it, and the job wrote nothing

    comparison = compare(list(jobs.configs), folder / "report", jobs.failed, so_far)
    terminal.print_comparison(terminal.console(), comparison, folder / "report")
    if jobs.failed:
        path, cause = next(iter(jobs.failed.items()))
        raise HackrunError(
            f"{len(jobs.failed)} of {len(jobs.configs)} jobs failed. Job {path.relative_to(folder)}: {cause} "
            f"To do only those, run the sweep again with hydra.sweep.dir={folder}."
            + (f" The sweeper also ended early ({describe(interruption)})." if interruption else "")
        )
    if interruption:
        raise interruption
    verdicts = {row["path"]: row["verdict"] for row in comparison["runs"]}
    ends = {str(RunDir(path).last_of_line.path): config for path, config in jobs.configs.items()}
    return int(any(verdicts[path] in config.stop.fail_on for path, config in ends.items()))


def _sweeper(config: DictConfig, jobs: SweepJobs) -> Sweeper:
    """Its batches come to `jobs`, which gives the user's own launcher only the trainings."""
    OmegaConf.set_readonly(config.hydra, False)
    chosen, config.hydra.launcher = config.hydra.launcher, {"_target_": _BATCH_LAUNCHER}
    sweeper = Plugins.instance().instantiate_sweeper(hydra_context=jobs.context, task_function=jobs.run, config=config)
    config.hydra.launcher = chosen
    return sweeper


def _drop_replaced_presets(shared: DictConfig) -> None:
    """Hydra lets `seed=0` replace a sweep over seeds that the config sets, but not `+seed=0`."""
    presets = shared.hydra.sweeper.get("params") or OmegaConf.create()
    spelling = {override.key_or_group: override.get_key_element() for override in map(parse, typed_overrides(shared))}
    for key in list(presets):
        if spelling.get(key.lstrip("+~"), key) != key:
            OmegaConf.set_struct(presets, False)
            del presets[key]


def _state_objective(shared: DictConfig, jobs: SweepJobs, first_job: Sequence[str]) -> None:
    """Says what a sweeper that searches is looking for, and points it the right way if the user has not."""
    config = jobs.composed(0, first_job).job.config
    objective.check(config)
    wanted, sweeper = config.experiment.objective, shared.hydra.sweeper
    direction = sweeper.get("direction")
    if OmegaConf.is_list(direction):
        raise SetupError("hydra.sweeper.direction is a list, but a job has only one experiment.objective.")
    if direction is not None and not isinstance(direction, str):  # Optuna's default, which would minimize gold
        sweeper.direction = direction = objective.usual_direction(wanted)
    aim = f"to {direction} " if direction else ""
    terminal.console().print(terminal.plain(f"The objective is {aim}{objective.described(wanted)}."))
