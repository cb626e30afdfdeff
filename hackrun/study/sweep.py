"""Plans a sweep: which jobs are still missing, and which of them can share a training run."""

import itertools
import subprocess
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from hackrun import plugins
from hackrun.config import NotifyConfig, RunConfig
from hackrun.errors import HackrunError, SetupError
from hackrun.rewards.build import load_function
from hackrun.settings import validate
from hackrun.store.ids import fingerprint
from hackrun.store.own_folder import moved
from hackrun.store.rundir import RunDir, config_values, read_json, write_json
from hackrun.study.sharing import training_key
from hackrun.train.calibration.shared import as_recorded

DIED = "Its process died, as when memory runs out."
_SWEEPS_OWN = ("report", "calibration")  # folders that no job may take


class Job(NamedTuple):
    config: RunConfig
    command: str
    name: str | None = None  # of the folder that it asks for, inside the sweep's; unset, its place in the list
    trains_alone: bool = False  # something outside its config may set it apart


class Member(msgspec.Struct):
    folder: str
    config: dict[str, Any]  # with references in place of secrets
    command: str


class Group(msgspec.Struct):
    """The work of one process."""

    members: list[Member]
    finished: list[str]  # finished runs of the same training, whose logs may serve
    shared: str  # where the members' one training run goes
    errors: dict[str, str] = {}  # by folder, filled in by the process

    @property
    def sweep_folder(self) -> Path:
        return Path(self.shared).parents[1]


def folder_name(subdir: str, number: int) -> str:
    """`hydra.sweep.subdir`, or the job's number where that is empty or is the sweep's own."""
    path = Path(subdir)
    if path.is_absolute() or any(part.startswith(".") for part in path.parts):
        raise SetupError(f"hydra.sweep.subdir={subdir} must name a folder inside the sweep's that is not hidden.")
    return str(path) if path.parts and path.parts[0] not in _SWEEPS_OWN else str(number)


def plan(folder: Path, jobs: Sequence[Job], taken: Collection[Path] = ()) -> tuple[list[Path], list[Path]]:
    """The run directory of each job, and a file for each group that has work left.

    `taken` are the folders of this sweep's earlier jobs, which may have left nothing there.
    """
    jobs = [Job(*job) for job in jobs]
    wanted = [folder / (job.name or str(index)) for index, job in enumerate(jobs)]
    for job in jobs:
        _load_plugins(job.config)
    earlier: dict[Path, RunConfig] = {}
    for pattern in {_pattern_for(path.relative_to(folder)) for path in wanted}:
        earlier |= _earlier_runs(folder, pattern)
    finished = {path: config for path, config in sorted(earlier.items()) if _is_done(path)}
    kept = _earlier_runs(folder / ".work", "*")  # shared trainings that a failed job still needs
    finished |= {path: config for path, config in kept.items() if RunDir(path).has_trained}
    if any(RunDir(path).predates_per_task for path in [*earlier, *kept]):  # the sweep keeps the split that it had
        for job in jobs:
            job.config.task.per_task &= not job.config.task.goes_by_task
    known = {_identity(config, path): path for path, config in earlier.items()}
    paths: list[Path] = []
    missing: dict[str, dict[Path, Member]] = {}
    for job, first_choice in zip(jobs, wanted, strict=True):
        # A job keeps the directory that it had, and a new one never takes another's.
        free = (path for path in _names_like(first_choice) if _is_free(path) and path not in [*paths, *taken])
        identity = _identity(as_recorded(job.config, folder), first_choice)  # a saved config has numbers for `auto`
        known[identity] = path = known.get(identity) or next(free)
        paths.append(path)
        if not _is_done(path):
            config = moved(job.config, first_choice.resolve(), path.resolve())
            key = str(path) if job.trains_alone else training_key(as_recorded(config, folder))
            missing.setdefault(key, {})[path] = Member(str(path.resolve()), config_values(config), job.command)

    files = []
    for key, members in missing.items():
        same_training = [str(path.resolve()) for path, config in finished.items() if training_key(config) == key]
        # A run that was begun on its own is resumed on its own.
        begun = [[member] for path, member in members.items() if path in earlier]
        for some in filter(None, [*begun, [member for path, member in members.items() if path not in earlier]]):
            name = fingerprint([{k: v for k, v in member.config.items() if k != "notify"} for member in some])
            files.append(folder / ".work" / f"{name}.json")
            write_json(files[-1], Group(some, same_training, str((folder / ".work" / name).resolve())))
    return paths, files


def title(file: Path) -> str:
    members = msgspec.json.decode(file.read_bytes(), type=Group).members
    return members[0].command + (f" (shared by {len(members)} jobs)" if members[1:] else "")


def folders_in(file: Path) -> list[Path]:
    """Those of a group's members."""
    return [Path(member.folder) for member in msgspec.json.decode(file.read_bytes(), type=Group).members]


def run_group(file: Path) -> None:
    """In a process of its own, since a second trainer in one process inherits the first one's accelerator."""
    child = subprocess.Popen([sys.executable, "-m", "hackrun.study.sweep_worker", str(file)])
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
        path: errors.get(str(path.resolve()), DIED)
        for path in paths
        if str(path.resolve()) in errors or not _is_done(path)
    }


def _load_plugins(config: RunConfig) -> None:
    """A misspelt one would otherwise show only after other jobs, or a shared training, have run."""
    plugins.load_detectors(config.detectors)
    plugins.load_features(config.detectors)
    for name, component in config.reward.components.items():
        load_function(component.fn, f"reward.components.{name}.fn")
    if config.gold.kind == "custom" and config.gold.fn:
        plugins.load(config.gold.fn, "gold.fn")


def _identity(config: RunConfig, folder: Path) -> str:
    """Equal for configs that are the same job. Its folder, its webhook and the sweep's objective make no difference."""
    config = moved(config, folder.resolve(), Path("OWN FOLDER"))
    experiment = msgspec.structs.replace(config.experiment, objective="gold")
    return fingerprint(msgspec.structs.replace(config, notify=NotifyConfig(), experiment=experiment))


def _names_like(path: Path) -> Iterator[Path]:
    """The next numbers for a numbered folder, and for any other NAME-2, NAME-3 and so on."""
    if path.name.isdecimal() and str(int(path.name)) == path.name:
        return (path.with_name(str(number)) for number in itertools.count(int(path.name)))
    return itertools.chain([path], (Path(f"{path}-{number}") for number in itertools.count(2)))


def _pattern_for(name: Path) -> str:
    return "[0-9]*" if str(name).isdecimal() else "/".join(["[!.]*"] * len(name.parts))


def _is_free(path: Path) -> bool:
    """A job that failed early may have left Hydra's own files there."""
    return not path.exists() or (path.is_dir() and not RunDir(path).holds_a_run)


def _is_done(path: Path) -> bool:
    run = RunDir(path)
    return run.is_done and (run.report / "index.html").exists()


def _earlier_runs(folder: Path, pattern: str) -> dict[Path, RunConfig]:
    found = {}
    for file in sorted(folder.glob(f"{pattern}/config.yaml")):
        try:
            found[file.parent] = validate(RunDir(file.parent).read_config(), RunConfig)
        except HackrunError:
            continue  # not one of ours; it is left alone
    return found
