"""A run directory: where its files are, what state its run is in, and how a file is replaced safely."""

import contextlib
import copy
import functools
import itertools
import logging
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock
import msgspec
import yaml

from hackrun.config import RunConfig, plain_values
from hackrun.errors import HackrunError, InputError, SetupError, describe
from hackrun.records import Checkpoint, Json
from hackrun.settings import validate
from hackrun.store import files
from hackrun.store.log import check_format, read_lines
from hackrun.store.redact import masked, redacted, restored
from hackrun.version import FORMAT_VERSION

DONE = ("finished", "stopped")  # the statuses of a run whose own training is over
_BRANCHES = "branches"


class RunDir:
    """The paths of a run's files, with its config, manifest, lock and checkpoints."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.events = path / "events.jsonl"
        self.abandoned_events = path / "events.abandoned.jsonl"
        self.lock_file = path / ".lock"
        self.config_file = path / "config.yaml"
        self.manifest_file = path / "manifest.json"
        self.checkpoints = path / "checkpoints"
        self.final_model = path / "model"
        self.report = path / "report"
        self.library_log = path / "train.log"
        self.persona_file = path / "persona.json"
        self.origin_file = path / "origin.json"
        self.judgements = path / "judgements.sqlite"

    @classmethod
    def existing(cls, path: Path) -> "RunDir":
        """The directory of a training run. Raises InputError for any other folder."""
        run = cls(path)
        if source := run.rescored_from:
            raise InputError(f"{path} is a rescore, and trained nothing. Its rollouts are those of {source}.")
        if not run.config_file.is_file():
            raise InputError(f"{path} is not the directory of a training run: it has no config.yaml.")
        return run

    @property
    def holds_a_run(self) -> bool:
        return any(file.exists() for file in (self.events, self.manifest_file, self.config_file))

    @property
    def is_a_monitors(self) -> bool:
        """Whether a HackMonitor wrote it."""
        return self.config_file.is_file() and "monitor" in self.config_as_written()

    @property
    def rescored_from(self) -> Path | None:
        """The run or log whose rollouts it holds, if `hackrun rescore` wrote it."""
        source = self.manifest().get("rescored_from")
        return Path(source) if isinstance(source, str) else None

    @property
    def is_trained_here(self) -> bool:
        """Whether hackrun's own trainer wrote it, and not a HackMonitor, a rescore or another program."""
        return self.events.is_file() and self.config_file.is_file() and not (self.is_a_monitors or self.rescored_from)

    @property
    def is_unfinished(self) -> bool:
        """Whether it is still training, or failed or was interrupted."""
        return self.manifest().get("status") in ("running", "failed", "interrupted")

    @property
    def label(self) -> str:
        """Its last two folders, which are enough to tell runs apart in a message."""
        return "/".join(self.path.resolve().parts[1:][-2:])

    def checkpoint(self, step: int) -> Path:
        return self.checkpoints / f"checkpoint-{step}"

    def has_checkpoint(self, step: int) -> bool:
        return (self.checkpoint(step) / "trainer_state.json").exists()

    @property
    def has_trained(self) -> bool:
        """Whether its own training is over. Its rollbacks may not be."""
        return self.manifest().get("status") in DONE

    @property
    def is_rolling_back(self) -> bool:
        """Under `stop=roll_back`, from its start until its last branch has ended."""
        return bool(self.manifest().get("rolling_back"))

    @property
    def is_done(self) -> bool:
        """Whether `resume` has nothing to do."""
        return self.has_trained and not self.is_rolling_back

    def rollback(self, number: int) -> "RunDir":
        """The branch that `stop=roll_back` makes of it, numbered from 1."""
        return RunDir(self.path / _BRANCHES / str(number))

    @property
    def rollbacks(self) -> list["RunDir"]:
        """The branches that `stop=roll_back` has made of it, in order."""
        folders = map(self.rollback, itertools.count(1))
        return list(itertools.takewhile(lambda run: run.origin_file.exists() and run.events.exists(), folders))

    @property
    def last_of_line(self) -> "RunDir":
        """Where its training ended: in its last rollback, or else in itself."""
        return [self, *self.rollbacks][-1]

    @property
    def rollback_root(self) -> "RunDir | None":
        """The run in whose `branches` folder this one is."""
        place = self.path.resolve()
        root = RunDir(place.parent.parent)
        return root if place.parent.name == _BRANCHES and place.name.isdecimal() and root.holds_a_run else None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other writers out. The system frees the lock when its holder dies, so a killed run can be resumed."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.lock_file, blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise HackrunError(f"Another process is writing {self.path}.") from None
        try:
            yield
        finally:
            lock.release()

    def is_being_written(self) -> bool:
        """Whether a process holds its lock."""
        if not self.lock_file.exists():
            return False
        try:
            with self.locked():
                return False
        except HackrunError:
            return True
        except OSError:
            return False

    def write_config(self, config: RunConfig) -> None:
        text = yaml.safe_dump(config_values(config), sort_keys=False, allow_unicode=True)
        write_whole(self.config_file, text.encode())

    def read_config(self) -> dict[str, Json]:
        """The config that trains this run again, with its secrets."""
        values = self.config_as_written()
        if "monitor" in values:
            raise InputError(
                f"{self.path} was written by HackMonitor; only the program that made it can train it again."
            )
        try:
            values["notify"] = restored(values.get("notify", {}))
        except SetupError as error:  # training is worth more than its notifications
            logging.getLogger("hackrun").warning("Note: notify.webhook is off. %s", error)
            values["notify"] = {}
        return with_later_keys(restored(values))

    def saved_config(self) -> RunConfig:
        """The typed config, for reading only: it has references in place of its secrets."""
        return validate({**self.config_as_written(), "notify": {}}, RunConfig)

    @property
    def predates_per_task(self) -> bool:
        """Whether it has several tasks, and was started before they were held out one by one."""
        return _predates_per_task(self.config_as_written())

    def manifest(self) -> dict[str, Json]:
        """The values in manifest.json. Empty if it is missing or damaged: the event log is enough to read a run."""
        values = read_json(self.manifest_file) or {}
        check_format(values.get("format", FORMAT_VERSION), str(self.path))
        return values

    def failure(self) -> str | None:
        """Why training failed, if that is how it last ended."""
        manifest = self.manifest()
        return str(manifest.get("error") or "no cause was recorded") if manifest.get("status") == "failed" else None

    def update_manifest(self, **values: Json) -> None:
        write_json(self.manifest_file, masked({**self.manifest(), **values, "format": FORMAT_VERSION}))

    def last_checkpoint(self) -> int | None:
        """The step of the last whole checkpoint. A branch has its fork's before its log has any."""
        if (logged := self._last_logged_checkpoint()) is not None:
            return logged
        fork_step = (read_json(self.origin_file) or {}).get("fork", {}).get("step")
        if fork_step and not self.has_checkpoint(fork_step):
            raise InputError(f"{self.path} is a branch from step {fork_step}, and all of its checkpoints are gone.")
        return fork_step or None

    def rewind(self) -> int | None:
        """Go back to the last whole checkpoint, and return its step."""
        step = self.last_checkpoint()
        self.cut_log_after(self._last_logged_checkpoint())
        for later in checkpoint_steps(self.checkpoints):
            if step is None or later > step:
                shutil.rmtree(self.checkpoint(later))
        return step

    def cut_log_after(self, step: int | None) -> None:
        """Move what the log holds past `step`, or all of it, to the file of abandoned events."""
        size = 0
        for line, end in read_lines(self.events):
            if step is None or line.step > step:
                break
            size = end
        if self.events.exists() and size < self.events.stat().st_size:
            with self.events.open("rb") as log, self.abandoned_events.open("ab") as abandoned:
                log.seek(size)
                shutil.copyfileobj(log, abandoned)
                log.seek(-1, os.SEEK_END)
                if log.read(1) != b"\n":  # its last line is torn
                    abandoned.write(b"\n")
            os.truncate(self.events, size)

    def _last_logged_checkpoint(self) -> int | None:
        saved = [line.step for line, _ in read_lines(self.events) if isinstance(line, Checkpoint) and not line.removed]
        return max(filter(self.has_checkpoint, saved), default=None)

    def config_as_written(self) -> dict[str, Json]:
        """The values in config.yaml, unchecked and with references in place of secrets."""
        try:
            values = copy.deepcopy(_parsed(files.read_text(self.config_file)))
        except yaml.YAMLError as error:
            raise InputError(f"Cannot read {self.config_file} ({describe(error)}).") from None
        if not isinstance(values, dict):
            raise InputError(f"{self.config_file} does not hold a config.")
        return values


@functools.lru_cache(maxsize=8)  # one command asks many things of a config, and YAML is slow to parse
def _parsed(text: str) -> object:
    return yaml.safe_load(text)


def checkpoint_steps(folder: Path) -> list[int]:
    """The steps of a trainer's `checkpoint-N` folders, in order."""
    numbers = (path.name.removeprefix("checkpoint-") for path in folder.glob("checkpoint-*"))
    return sorted(int(number) for number in numbers if number.isdigit())


def share_folder(source: Path, target: Path) -> None:
    """Copies a checkpoint or a model. Its files are hard links where they can be, and so take their space once."""

    def link(file: str, copy: str) -> None:
        try:
            os.link(file, copy)
        except OSError:
            shutil.copy2(file, copy)

    shutil.rmtree(target, ignore_errors=True)  # writing over a link that is left there would change its source
    shutil.copytree(source, target, copy_function=link)


def config_values(config: RunConfig) -> dict[str, Json]:
    """A config as it may be written down: plain values, with references in place of secrets."""
    return dict(redacted(plain_values(config)))


def with_later_keys(values: dict[str, Json]) -> dict[str, Json]:
    """A saved config, with the keys that were added since set to what its run did."""
    if not isinstance(task := values.get("task"), dict):
        return values
    return {**values, "task": {"per_task": not _predates_per_task(values), **task}}


def _predates_per_task(values: dict[str, Json]) -> bool:
    match values:
        case {"task": {"columns": {"task": column}} as task}:
            return bool(column) and "per_task" not in task
    return False


def read_json(path: Path) -> dict[str, Json] | None:
    """The object in a JSON file. None if the file is missing or damaged."""
    try:
        values = msgspec.json.decode(path.read_bytes())
    except (OSError, msgspec.DecodeError):
        return None
    return values if isinstance(values, dict) else None


def write_json(path: Path, values: object) -> None:
    """Write indented JSON, whole or not at all."""
    write_whole(path, msgspec.json.format(msgspec.json.encode(values)) + b"\n")


def write_whole(path: Path, data: bytes) -> None:
    """Write a file, whole or not at all."""
    with replacing(path) as draft:
        draft.write_bytes(data)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that replaces `path` in one move, so that a crash or a full disk leaves the old file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
