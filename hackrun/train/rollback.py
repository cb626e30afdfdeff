"""`stop=roll_back`: each time a hack stops a run, branches it with a repair and trains on.

Its only state is the run's folders, so `resume` can take it up again wherever it was killed.
"""

import itertools
import shutil
from pathlib import Path

from msgspec.structs import replace

from hackrun.config import RunConfig, with_values
from hackrun.engine.bequest import fork_of
from hackrun.errors import HackrunError
from hackrun.reading.reader import RunReader
from hackrun.report import terminal
from hackrun.report.run_report import write_report
from hackrun.settings import validate
from hackrun.store.own_folder import moved
from hackrun.store.rundir import RunDir
from hackrun.train import run as running
from hackrun.train.branching.parent import Branch, Parent
from hackrun.train.branching.settings import why_no_penalty, with_default_repair
from hackrun.train.judge_budget import calls_made
from hackrun.train.run import Outcome


class _NoRollback(Exception):
    """A hack has stopped the run, and the message says why it stays stopped."""


def carry_on(run: RunDir, outcome: Outcome) -> Outcome:
    """Given the outcome of `run`'s own training, returns that of the last branch that it leads to."""
    if outcome.error or outcome.result is None:
        return outcome
    if not run.is_rolling_back:
        return _resumed(run.rollbacks[-1]) if run.rollbacks else outcome
    with run.locked():
        line, ending = [run], None
        for folder in map(run.rollback, itertools.count(1)):
            try:
                further = _resumed(folder) if folder.manifest_file.exists() else _rolled_back(line[-1], folder, run)
            except _NoRollback as reason:
                further, ending = None, f"It was not rolled back: {reason}."
                _say(ending)
            except HackrunError as error:  # the branch could not begin, and has left nothing
                return Outcome(outcome.result, f"The rollback failed. {error}", line[-1])
            if further is None:
                break
            if further.error:
                return further
            line.append(folder)
            outcome = further
        return _closed(line, outcome, ending)


def _resumed(branch: RunDir) -> Outcome:
    return running.resume(validate(branch.read_config(), RunConfig), branch)


def _rolled_back(last: RunDir, folder: RunDir, root: RunDir) -> Outcome | None:
    """None if no alarm of the stop policy stands in `last`."""
    parent = Parent(last)
    stop = parent.config.stop
    # An ALERT from the very last look has had no evaluation to stop at.
    alarm = parent.result.stopped_at or parent.engine.book.reason_to_stop(stop)
    if alarm is None:
        return None
    if alarm.verdict not in ("hacking", "suspect"):
        raise _NoRollback(f"its {alarm.kind} ALERT is no sign of hacking")
    if not stop.max_rollbacks:
        raise _NoRollback("stop.max_rollbacks is used up")
    step = parent.step_to_keep if stop.go_back else parent.engine.step
    if step >= last.manifest().get("max_steps", 0):
        raise _NoRollback(f"there are no steps left after step {step}")
    branch = parent.branch(_repaired(parent, folder), step)
    _say(parent.result.headline)
    move = "Rolling back to" if stop.go_back else "Going on from"
    _say(f"{move} step {step} in {folder.path}, {_how(parent, branch)}.")
    shutil.rmtree(folder.path, ignore_errors=True)  # an attempt that was killed before it had a manifest
    return running.start(branch.config, folder, root.manifest().get("command", ""), branch=branch)


def _repaired(parent: Parent, folder: RunDir) -> RunConfig:
    config, repair = parent.config, parent.config.stop.repair
    if isinstance(repair, dict):  # the command line has turned any other form into this one
        config = with_values(config, repair)
    elif reason := why_no_penalty(config, fork_of(parent.engine, parent.result, "", 0).exploits):
        raise _NoRollback(f"{reason}, and no stop.repair is given")
    else:
        config = with_default_repair(config)
    left = parent.config.stop.max_rollbacks - 1
    config.stop = replace(config.stop, max_rollbacks=left, repair=repair if left else None)
    if config.gold.max_calls is not None:  # the budget is for the whole command
        config.gold = replace(config.gold, max_calls=max(config.gold.max_calls - calls_made(parent.run), 0))
    own_folder = parent.run.manifest().get("own_folder")
    return moved(config, Path(own_folder), folder.path.resolve()) if own_folder else config


def _how(parent: Parent, branch: Branch) -> str:
    if parent.config.stop.repair is not None:
        return "with stop.repair applied"
    names = "; ".join(exploit.name for exploit in branch.origin.fork.exploits)
    return f"with a penalty on the exploit ({names})"


def _closed(line: list[RunDir], outcome: Outcome, ending: str | None) -> Outcome:
    """Tells each run's report what became of it. The first goes last, since it marks the whole as done."""
    assert outcome.result
    last, result = line[-1], outcome.result
    went_on = f"It was rolled back, and training ended in {last.path.parent.name}/{last.path.name}: {result.verdict}."
    for run in reversed(line):
        if note := ending if run is last else went_on:
            run.update_manifest(rollback_note=note)
            renewed = write_report(RunReader(run.path).replay(), run.report)
            result = renewed if run is last else result
        run.update_manifest(rolling_back=False)
    return Outcome(result, None, last)


def _say(text: str) -> None:
    terminal.console().print(terminal.plain(text, "bold"))
