"""Starts a job's ranks through accelerate, and waits for them."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import yaml

from hackrun.errors import HackrunError
from hackrun.store.rundir import RunDir
from hackrun.train import worker
from hackrun.train.hardware import Placement
from hackrun.train.job import VARIABLE, Job


def launch(job: Job, placement: Placement) -> None:
    run = RunDir(Path(job.folder))
    run.path.mkdir(parents=True, exist_ok=True)
    job = msgspec.structs.replace(job, parent=os.getpid())
    environment = {**os.environ, **placement.environment, VARIABLE: msgspec.json.encode(job).decode()}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as settings, run.library_log.open("ab") as chatter:
        yaml.safe_dump(placement.accelerate, settings)
        command = [sys.executable, "-m", "accelerate.commands.launch", "--config_file", settings.name]
        launcher = subprocess.Popen([*command, "--module", worker.__name__], env=environment, stderr=chatter)
        try:
            code = launcher.wait()
        finally:
            launcher.terminate()  # it passes the signal on to its ranks
            launcher.wait()
    reports = sorted(run.path.glob(worker.ERROR_FILES), key=lambda file: file.stat().st_mtime)
    first = reports[0].read_text() if reports else ""  # later ones are ranks that lost their peer
    for report in reports:
        report.unlink(missing_ok=True)
    if code:
        raise HackrunError(first or f"A rank died without saying why, as when memory runs out. See {run.library_log}.")
