"""`hackrun -m`: composes every job, runs the groups here or through a Hydra launcher, and compares the results."""

import shlex
import shutil
from argparse import Namespace
from pathlib import Path

from omegaconf import DictConfig, open_dict

from hackrun.cli.arguments import DEFAULT_CONFIG_NAME
from hackrun.cli.compose import Composer, output_folder
from hackrun.config import RunConfig
from hackrun.errors import HackrunError, describe
from hackrun.report import terminal
from hackrun.report.terminal import plain
from hackrun.store.redact import masked, masked_argument
from hackrun.store.rundir import RunDir
from hackrun.study import sweep as planning
from hackrun.study.comparison import compare
from hackrun.study.failed_jobs import judge_failed


def sweep(args: Namespace, composer: Composer, shared: DictConfig, jobs: list[list[str]]) -> int:
    """Run each job's overrides in the sweep's folder, and return the exit code."""
    configs = [composer.config(job) for job in jobs]
    commands = [_command_for(job, args) for job in jobs]
    with output_folder(shared.hydra.sweep).claimed() as folder:
        return _run_jobs(folder, shared, configs, commands)


def _command_for(job: list[str], args: Namespace) -> str:
    """The command that would run this job alone, without its secrets."""
    words = ["hackrun"]
    if args.config_dir:
        words += ["--config-dir", str(args.config_dir)]
    if args.config_name != DEFAULT_CONFIG_NAME:
        words += ["--config-name", args.config_name]
    words += [override for override in job if not override.startswith("hydra")]
    return shlex.join(map(masked_argument, words))


def _run_jobs(folder: Path, shared: DictConfig, configs: list[RunConfig], commands: list[str]) -> int:
    screen = terminal.console()
    with RunDir(folder).locked():
        paths, groups = planning.plan(folder, list(zip(configs, commands, strict=True)))
        screen.print(f"{len(configs)} jobs; training runs to do: {len(groups)} at most.")
        if shared.hydra.launcher._target_.endswith(".BasicLauncher"):
            for number, group in enumerate(groups, 1):
                screen.print(plain(f"[{number}/{len(groups)}] {planning.title(group)}", "bold"))
                planning.run_group(group)
        elif groups:
            _send_to_launcher(shared, folder, groups)
        failed = planning.failures(paths, groups)
        so_far = judge_failed(failed, dict(zip(paths, configs, strict=True)), groups)
        if not failed:
            shutil.rmtree(folder / ".work", ignore_errors=True)

    comparison = compare(list(dict.fromkeys(paths)), folder / "report", failed, so_far)
    terminal.print_comparison(screen, comparison, folder / "report")
    if failed:
        path, error = next(iter(failed.items()))
        raise HackrunError(
            f"{len(failed)} of {len(configs)} jobs failed. Job {path.name}: {error} "
            f"To do only those, run the sweep again with hydra.sweep.dir={folder}."
        )
    verdicts = {row["run"]: row["verdict"] for row in comparison["runs"]}
    return int(any(verdicts[path.name] in config.stop.fail_on for path, config in zip(paths, configs, strict=True)))


def _send_to_launcher(shared: DictConfig, folder: Path, groups: list[Path]) -> None:
    """Each of the launcher's jobs is a group, so Slurm trains no more often than a local sweep does."""
    from hydra._internal.callbacks import Callbacks
    from hydra.core.global_hydra import GlobalHydra
    from hydra.core.plugins import Plugins
    from hydra.types import HydraContext

    def task(config: DictConfig) -> None:
        planning.run_group(Path(config.group))

    with open_dict(shared):
        shared.hydra.sweep.dir = str(folder.resolve() / "launcher")
        shared.hydra.overrides.hydra = [*shared.hydra.overrides.hydra, f"hydra.sweep.dir='{shared.hydra.sweep.dir}'"]
        # The launcher saves this config, secrets and all. Its jobs read their own from the groups' files.
        for key in [key for key in shared if key != "hydra"]:
            del shared[key]
        shared.hydra.overrides.task = []
        shared.hydra.job.override_dirname = ""
        shared.hydra.sweeper.params = None
    context = HydraContext(config_loader=GlobalHydra.instance().config_loader(), callbacks=Callbacks())
    launcher = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=task, config=shared)
    try:
        launcher.launch([[f"+group='{group.resolve()}'"] for group in groups], initial_job_idx=0)
    except Exception as error:  # what did finish is still compared
        terminal.console().print(plain(f"The launcher failed ({masked(describe(error))}).", "red"))
