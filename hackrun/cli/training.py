"""What the commands that train share."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from hydra.core.utils import configure_log
from hydra.types import RunMode
from omegaconf import DictConfig

from hackrun.cli.compose import Composer, output_folder
from hackrun.cli.hydra_job import literal, run_as_job, typed_overrides
from hackrun.cli.idle_settings import idle_hydra_notes, idle_notes
from hackrun.config import RunConfig
from hackrun.errors import HackrunError
from hackrun.report import terminal
from hackrun.store.redact import masked_argument
from hackrun.store.rundir import RunDir
from hackrun.study import objective
from hackrun.train import rollback
from hackrun.train import run as running
from hackrun.train.branching.parent import Branch


def start(
    composer: Composer, raw: DictConfig, plan_in: Callable[[Path], RunConfig | Branch], command_line: Sequence[str]
) -> int:
    """Train a new run as a Hydra job, and return the exit code. `plan_in` is called once it has a folder."""
    with output_folder(raw, "run").claimed() as path:
        raw.hydra.mode, raw.hydra.run.dir = RunMode.RUN, literal(str(path))
        plan = plan_in(path)
        config, branch = (plan.config, plan) if isinstance(plan, Branch) else (plan, None)
        if not config.hardware.accelerate_config:  # with one, the first machine may have begun the run
            running.check_is_free(RunDir(path))  # before Hydra writes anything there
        typed = typed_overrides(raw)
        for note in (*idle_hydra_notes(typed, is_sweep=False), *idle_notes(config, typed)):
            terminal.console().print(terminal.note_line(note))
        run = RunDir(path.resolve() if raw.hydra.job.chdir else path)
        training = _Training(config, run, shlex.join(map(masked_argument, command_line)), branch)
        configure_log(raw.hydra.hydra_logging, raw.hydra.verbose)
        context = composer.context(raw)
        context.callbacks.on_run_start(config=raw, config_name=composer.name)
        result = run_as_job(raw, context, path, training)
        context.callbacks.on_run_end(config=raw, config_name=composer.name, job_return=result)
        if training.error:
            raise training.error
        return training.exit_code


class _Training:
    """Hydra's task. It keeps its own error, since asking Hydra for it prints a line that is not ours."""

    def __init__(self, config: RunConfig, run: RunDir, command: str, branch: Branch | None) -> None:
        self._config, self._run, self._command, self._branch = config, run, command, branch
        self.exit_code = 0
        self.error: Exception | None = None

    def __call__(self) -> float | None:
        try:
            outcome = running.start(self._config, self._run, self._command, branch=self._branch)
            self.exit_code = finish(outcome, self._config, self._run)
        except Exception as error:
            self.error = error
            raise
        return objective.value(self._run.path, self._config.experiment.objective) if outcome.result else None


def finish(outcome: running.Outcome, config: RunConfig, run: RunDir) -> int:
    """Roll back if the stop policy says so. Print the last verdict, then raise any error or return the exit code."""
    outcome = rollback.carry_on(run, outcome)
    if outcome.result:
        screen, last = terminal.console(), outcome.run or run
        terminal.print_verdict(screen, outcome.result, last.path)
        terminal.print_report_path(screen, last.report)
    if outcome.error:
        if run.is_done:
            raise HackrunError(outcome.error)
        raise HackrunError(f"{outcome.error} To go on: hackrun resume {run.path}")
    return int(outcome.result is not None and outcome.result.verdict in config.stop.fail_on)
