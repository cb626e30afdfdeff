"""What `hackrun`, `hackrun repeat` and `hackrun resume` share."""

import shlex
from collections.abc import Sequence

from hackrun.cli.folders import OutputFolder
from hackrun.config import RunConfig
from hackrun.errors import HackrunError
from hackrun.report import terminal
from hackrun.store.redact import masked_argument
from hackrun.store.rundir import DONE, RunDir
from hackrun.train import run as running


def start(config: RunConfig, folder: OutputFolder, command_line: Sequence[str]) -> int:
    """Train a new run in `folder`, and return the exit code."""
    command = shlex.join(map(masked_argument, command_line))
    with folder.claimed() as path:
        run = RunDir(path)
        return finish(running.start(config, run, command), config, run)


def finish(outcome: running.Outcome, config: RunConfig, run: RunDir) -> int:
    """Print the verdict, then raise the run's error or return the exit code."""
    if outcome.result:
        screen = terminal.console()
        terminal.print_verdict(screen, outcome.result)
        terminal.print_report_path(screen, run.report)
    if outcome.error:
        if run.manifest().get("status") in DONE:
            raise HackrunError(outcome.error)
        raise HackrunError(f"{outcome.error} To go on: hackrun resume {run.path}")
    return int(outcome.result is not None and outcome.result.verdict in config.stop.fail_on)
