"""The one door to a run directory's files."""

import contextlib
import io
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import msgspec
import yaml

from hackrun.config import RunConfig
from hackrun.errors import HackrunError, InputError, describe
from hackrun.records import Checkpoint
from hackrun.store import files
from hackrun.store.log import check_format, decode_line
from hackrun.store.redact import masked, redacted, restored
from hackrun.version import FORMAT_VERSION


class RunDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.events = path / "events.jsonl"
        self.config_file = path / "config.yaml"
        self.manifest_file = path / "manifest.json"
        self.checkpoints = path / "checkpoints"
        self.final_model = path / "model"
        self.report = path / "report"
        self.library_log = path / "train.log"
        self.persona_file = path / "persona.json"

    @classmethod
    def existing(cls, path: Path) -> "RunDir":
        if not (path / "config.yaml").is_file():
            raise InputError(f"{path} is not the directory of a training run: it has no config.yaml.")
        return cls(path)

    @property
    def holds_a_run(self) -> bool:
        return any(file.exists() for file in (self.events, self.manifest_file, self.config_file))

    def checkpoint(self, step: int) -> Path:
        return self.checkpoints / f"checkpoint-{step}"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its holder dies, so a killed run can always be resumed."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / ".lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise HackrunError(f"Another process is writing {self.path}.") from None
        try:
            yield
        finally:
            lock.release()

    def is_being_written(self) -> bool:
        if not (self.path / ".lock").exists():
            return False
        try:
            with self.locked():
                return False
        except HackrunError:
            return True
        except OSError:
            return False

    def write_config(self, config: RunConfig) -> None:
        write_whole(self.config_file, config_yaml(config).encode())

    def read_config(self) -> dict[str, Any]:
        try:
            values = yaml.safe_load(files.read_text(self.config_file))
        except yaml.YAMLError as error:
            raise InputError(f"Cannot read {self.config_file} ({describe(error)}).") from None
        if not isinstance(values, dict):
            raise InputError(f"{self.config_file} does not hold a config.")
        if "monitor" in values:
            raise InputError(
                f"{self.path} was written by HackMonitor; only the program that made it can train it again."
            )
        return dict(restored(values))

    def manifest(self) -> dict[str, Any]:
        """Empty if it is missing or damaged: the event log is enough to read a run."""
        values = read_json(self.manifest_file) or {}
        check_format(values.get("format", FORMAT_VERSION), str(self.path))
        return values

    def update_manifest(self, **values: Any) -> None:
        write_json(self.manifest_file, masked({"format": FORMAT_VERSION, **self.manifest(), **values}))

    def last_checkpoint(self) -> tuple[int | None, int]:
        """The step of the last checkpoint that the log calls whole, and the log's size at that moment."""
        step, size, position = None, 0, 0
        with self.events.open("rb") if self.events.exists() else io.BytesIO() as log:
            for line in log:
                position += len(line)
                event = decode_line(line) if line.startswith(b'{"event":"checkpoint"') else None
                if not isinstance(event, Checkpoint) or not line.endswith(b"\n"):
                    continue
                if event.removed:  # rotation belongs with the save that it follows
                    size = position if size == position - len(line) else size
                elif (self.checkpoint(event.step) / "trainer_state.json").exists():
                    step, size = event.step, position
        return step, size

    def rewind(self) -> int | None:
        """Go back to the last whole checkpoint, and return its step. What is cut from the log is kept beside it."""
        step, size = self.last_checkpoint()
        if self.events.exists() and size < self.events.stat().st_size:
            with self.events.open("rb") as log, (self.path / "events.abandoned.jsonl").open("ab") as side:
                log.seek(size)
                shutil.copyfileobj(log, side)
            os.truncate(self.events, size)
        for folder in self.checkpoints.glob("checkpoint-*"):
            if folder.name[11:].isdigit() and int(folder.name[11:]) > (step or -1):
                shutil.rmtree(folder)
        return step


def config_values(config: RunConfig) -> dict[str, Any]:
    """A config as it may be written down: plain values, with references in place of secrets."""
    return dict(redacted(msgspec.json.decode(msgspec.json.encode(config))))


def config_yaml(config: RunConfig) -> str:
    return yaml.safe_dump(config_values(config), sort_keys=False, allow_unicode=True)


def read_json(path: Path) -> dict[str, Any] | None:
    try:
        values = msgspec.json.decode(path.read_bytes())
    except (OSError, msgspec.DecodeError):
        return None
    return values if isinstance(values, dict) else None


def write_json(path: Path, values: Any) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(values)) + b"\n")


def write_whole(path: Path, data: bytes) -> None:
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
