"""Starts a job's ranks through accelerate, and waits for them."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import psutil
import yaml

from hackrun.errors import HackrunError
from hackrun.store.rundir import RunDir
from hackrun.train import worker
from hackrun.train.hardware import Placement
from hackrun.train.job import VARIABLE, Job

_SECONDS_TO_SAVE = "600"  # that torchrun gives its ranks after SIGTERM; its own 30 may not cover one step
_POLL_SECONDS = 0.2


def launch(job: Job, placement: Placement) -> None:
    """Raises KeyboardInterrupt if SIGTERM ended the ranks early."""
    run = RunDir(Path(job.folder))
    run.path.mkdir(parents=True, exist_ok=True)
    job = msgspec.structs.replace(job, parent=os.getpid())
    environment = {
        "TORCH_ELASTIC_SHUTDOWN_TIMEOUT": _SECONDS_TO_SAVE,
        **os.environ,
        **placement.environment,
        VARIABLE: msgspec.json.encode(job).decode(),
    }
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as settings, run.library_log.open("ab") as chatter:
        yaml.safe_dump(placement.accelerate, settings)
        command = [sys.executable, "-m", "accelerate.commands.launch", "--config_file", settings.name]
        launcher = subprocess.Popen([*command, "--module", worker.__name__], env=environment, stderr=chatter)
        try:
            code, terminated = _wait(launcher)
        finally:
            launcher.terminate()  # it passes the signal on to its ranks
            launcher.wait()
    reports = sorted(run.path.glob(worker.ERROR_FILES), key=lambda file: file.stat().st_mtime)
    first = reports[0].read_text() if reports else ""  # later ones are ranks that lost their peer
    for report in reports:
        report.unlink(missing_ok=True)
    if run.manifest().get("status") == "interrupted" or (code and terminated and not first):
        raise KeyboardInterrupt
    if code:
        raise HackrunError(first or f"A rank died without saying why, as when memory runs out. See {run.library_log}.")


def _wait(launcher: subprocess.Popen[bytes]) -> tuple[int, bool]:
    """The launcher's exit code, and whether SIGTERM came. That is passed to the ranks, which then save and stop."""
    ranks: list[psutil.Process] = []
    terminated = False

    def on_sigterm(*_: object) -> None:
        nonlocal terminated
        terminated = True
        if not ranks:
            raise KeyboardInterrupt
        for rank in ranks:
            with contextlib.suppress(psutil.NoSuchProcess):
                rank.terminate()

    usual = signal.signal(signal.SIGTERM, on_sigterm)
    try:
        while launcher.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                ranks = psutil.Process(launcher.pid).children() or ranks
            time.sleep(_POLL_SECONDS)
        while terminated and any(map(_is_alive, ranks)):  # a scheduler signals the launcher too, which may go first
            time.sleep(_POLL_SECONDS)
    finally:
        signal.signal(signal.SIGTERM, usual)
    return launcher.returncode, terminated


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
