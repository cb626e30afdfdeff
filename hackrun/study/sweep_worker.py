"""Does one group of a sweep: `python -m hackrun.study.sweep_worker FILE`."""

import shutil
import signal
import sys
from pathlib import Path

import msgspec

from hackrun.config import RunConfig
from hackrun.engine.stop_policy import RunPlan, stop_notice
from hackrun.errors import HackrunError, describe
from hackrun.report import terminal
from hackrun.settings import validate
from hackrun.store.redact import redacted, restored
from hackrun.store.rundir import RunDir, write_json
from hackrun.study.sharing import derive, training_alone
from hackrun.study.sweep import Group, Member
from hackrun.train import rollback
from hackrun.train import run as running
from hackrun.train.calibration.choices import Calibration
from hackrun.train.calibration.shared import as_recorded, calibrated
from hackrun.train.job import Follower


def work(group: Group) -> None:
    waiting: list[tuple[Member, RunConfig]] = []
    configs = [validate(restored(member.config), RunConfig) for member in group.members]
    _, calibration = calibrated(configs[0], group.sweep_folder)  # here, since only this process may have a GPU
    for member, given in zip(group.members, configs, strict=True):
        config, run = as_recorded(given, group.sweep_folder), RunDir(Path(member.folder))
        finished = () if run.holds_a_run else map(Path, group.finished)
        if not any(derive(RunDir(earlier), run, config, member.command) for earlier in finished):
            waiting.append((member, config))
        elif notice := stop_notice(
            config.detectors, config.stop, RunPlan.of(config, run.manifest().get("max_steps", 0))
        ):
            terminal.console().print(terminal.plain(f"Note: {run.label}: {notice}", "cyan"))  # no training will say it
    if len(waiting) == 1:
        member, config = waiting[0]
        _train(config, RunDir(Path(member.folder)), member.command, [], calibration)
    elif waiting:
        shared = RunDir(Path(group.shared))
        neutral = training_alone(waiting[0][1])
        # The terminal shows this run's notes and alarms, so it keeps the roles on which all its jobs agree.
        first, *others = (config.engine_settings.roles.items() for _, config in waiting)
        neutral.detectors.roles = dict(pair for pair in first if all(pair in roles for roles in others))
        if not shared.has_trained:
            followers = [
                Follower(RunDir(Path(member.folder)).label, config.engine_settings, config.stop, config.notify)
                for member, config in waiting
            ]
            _train(neutral, shared, waiting[0][0].command, followers, calibration)
        for member, config in waiting:
            try:
                if not derive(shared, RunDir(Path(member.folder)), config, member.command):
                    raise HackrunError("The shared training run did not reach this job's end.")
            except HackrunError as error:
                group.errors[member.folder] = describe(error)
        if not group.errors:  # otherwise the next try of the sweep takes the failed jobs from it
            shutil.rmtree(shared.path)


def _train(
    config: RunConfig, run: RunDir, command: str, followers: list[Follower], calibration: Calibration | None
) -> None:
    if run.holds_a_run:
        outcome = running.resume(config, run, followers)
    else:
        outcome = running.start(config, run, command, followers, calibration)
    if error := rollback.carry_on(run, outcome).error:
        raise HackrunError(error)


def _interrupt(*_: object) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # a second signal must not cut the report short
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def main(file: Path) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    group = msgspec.json.decode(file.read_bytes(), type=Group)
    try:
        work(group)
    except (Exception, KeyboardInterrupt) as error:
        unfinished = [m.folder for m in group.members if not (RunDir(Path(m.folder)).report / "index.html").exists()]
        group.errors |= dict.fromkeys(unfinished or [group.members[0].folder], redacted(describe(error)))
    write_json(file, group)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
