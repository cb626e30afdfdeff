"""Runs a module as `python -m` would, in a process forked from one that has already imported the libraries.

Importing torch, Transformers and TRL takes ten seconds, which is most of a short training run. A fork has nothing of
the process that asked for it but its streams, folder and variables. Forks do share a hash seed and the order of those
imports, and none is a child of its caller. So a test of repeatability, of what a start prints, or of signals that
travel down a tree of processes, uses a new interpreter.
"""

import atexit
import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

GC_THRESHOLD = 50_000  # new objects between collections, which at Python's 700 come far more often than tests need
_ROOT = Path(__file__).parents[1]
_CLIENT = Path(__file__).with_name("fork_client.py")
# What hackrun, or a launcher that it uses, starts with `python -m`. Submitit names a job after the process that it
# started, so its jobs are new interpreters.
_WORKERS = {
    "accelerate.commands.launch",
    "benchmarks.fsdp_cpu",
    "hackrun.study.sweep_worker",
    "hackrun.train.calibration.sampling",
    "hackrun.train.worker",
    "tests.monitoring.own_trainer",
}
_FIRST_VARIABLES = dict(os.environ)  # from before any test has changed them
_address = None


def python():
    """The words that take the place of `python`, in a command that goes on with `-m` or `-P -m`."""
    if _address is None:
        use_server_at(_start_server())
    return [sys.executable, "-I", "-S", str(_CLIENT), _address]


def run_module(module, *arguments, cwd=None, env=None, timeout=400):
    command = [*python(), "-m", module, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=timeout)


@contextlib.contextmanager
def forked_workers():
    """Inside, the sweep workers, launchers and ranks that this process starts are forks too."""
    start = subprocess.Popen.__init__

    def start_a_fork(process, args, *others, **options):
        match args:
            case [sys.executable, "-m", module, *_] | [sys.executable, "-u", "-m", module, *_] if module in _WORKERS:
                args = [*python(), *args[1:]]
        start(process, args, *others, **options)

    with mock.patch.object(subprocess.Popen, "__init__", start_a_fork):
        yield


def use_server_at(address):
    global _address
    _address = address


def _start_server():
    """Returns its address at once. A client waits there until the imports are done."""
    folder = tempfile.mkdtemp(prefix="forks-")
    address = str(Path(folder, "socket"))
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        command = [sys.executable, "-m", "tests.fork_server", str(listener.fileno())]
        server = subprocess.Popen(
            command, cwd=_ROOT, env=_FIRST_VARIABLES, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]
        )
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    atexit.register(server.stdin.close)
    return address
