"""Plans a sweep: which jobs are still missing, and which of them can share a training run."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from hackrun.config import RunConfig
from hackrun.errors import HackrunError
from hackrun.settings import validate
from hackrun.store.rundir import RunDir, config_values, read_json, write_json
from hackrun.study.sharing import fingerprint, training_key
from hackrun.train.run import DONE


class Member(msgspec.Struct):
    folder: str
    config: dict[str, Any]  # with references in place of secrets
    command: str


class Group(msgspec.Struct):
    """The work of one process."""

    members: list[Member]
    donors: list[str]  # finished runs of the same training, whose logs may serve
    shared: str  # where the members' one training run goes
    errors: dict[str, str] = {}  # by folder, filled in by the process


def plan(folder: Path, jobs: Sequence[tuple[RunConfig, str]]) -> tuple[list[Path], list[Path]]:
    """The run directory of each (config, command), and a file for each group that has work left."""
    earlier = _earlier_runs(folder)
    known = {fingerprint(config): path for path, config in earlier.items()}
    paths: list[Path] = []
    missing: dict[str, dict[Path, Member]] = {}
    for index, (config, command) in enumerate(jobs):
        # A job keeps the directory that it had, and a new one never takes another's.
        numbers = (folder / str(number) for number in range(index, sys.maxsize))
        path = known.get(fingerprint(config)) or next(p for p in numbers if not p.exists() and p not in paths)
        known[fingerprint(config)] = path
        paths.append(path)
        if not _is_done(path):
            values = config_values(config)
            missing.setdefault(training_key(config), {})[path] = Member(str(path.resolve()), values, command)

    files = []
    for key, members in missing.items():
        donors = [
            str(path.resolve()) for path, config in earlier.items() if training_key(config) == key and _is_done(path)
        ]
        # A run that was begun on its own is resumed on its own.
        begun = [[member] for path, member in members.items() if path in earlier]
        for some in filter(None, [*begun, [member for path, member in members.items() if path not in earlier]]):
            name = fingerprint([member.config for member in some])
            files.append(folder / ".work" / f"{name}.json")
            write_json(files[-1], Group(some, donors, str((folder / ".work" / name).resolve())))
    return paths, files


def title(file: Path) -> str:
    members = msgspec.json.decode(file.read_bytes(), type=Group).members
    return members[0].command + (f" (shared by {len(members)} jobs)" if members[1:] else "")


def run_group(file: Path) -> None:
    """In a process of its own, since a second trainer in one process inherits the first one's accelerator."""
    child = subprocess.Popen([sys.executable, "-m", "hackrun.study.group", str(file)])
    try:
        child.wait()
    except KeyboardInterrupt:
        try:
            child.wait(1)  # Ctrl-C has reached it too, and it is writing its report
        except subprocess.TimeoutExpired:
            child.terminate()
            child.wait()
        raise


def failures(paths: Sequence[Path], files: Sequence[Path]) -> dict[Path, str]:
    """Why each unfinished job is so."""
    errors = {folder: error for file in files for folder, error in (read_json(file) or {}).get("errors", {}).items()}
    return {
        path: errors.get(str(path.resolve()), "Its process died, as when memory runs out.")
        for path in paths
        if str(path.resolve()) in errors or not _is_done(path)
    }


def _is_done(path: Path) -> bool:
    run = RunDir(path)
    return run.manifest().get("status") in DONE and (run.report / "index.html").exists()


def _earlier_runs(folder: Path) -> dict[Path, RunConfig]:
    found = {}
    for file in sorted(folder.glob("[0-9]*/config.yaml")):
        try:
            found[file.parent] = validate(RunDir(file.parent).read_config(), RunConfig)
        except HackrunError:
            continue  # not one of ours; it is left alone
    return found
