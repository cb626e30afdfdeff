"""Runs a module as `python -m` would, in a process forked from one that has already imported the libraries.

Importing torch, Transformers and TRL takes ten seconds, which is most of a short training run. Forks share a hash
seed and the order of those imports, so a test of repeatability, or of what a start prints, uses a new interpreter.
"""

import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.preloaded"])


def run_module(module, *arguments, cwd=None, env=None, timeout=400):
    words = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        place = (cwd or Path.cwd(), dict(os.environ if env is None else env))
        process = _FORKS.Process(target=_as_main, args=(module, words, *place, out, err))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            pytest.fail(f"{module} {words} was still running after {timeout} s")
        return subprocess.CompletedProcess(words, process.exitcode, out.read_text(), err.read_text())


def _as_main(module, words, cwd, env, out, err):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for stream, path in ((sys.stdout, out), (sys.stderr, err)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream.fileno())
    sys.argv = [module, *words]
    sys.path.insert(0, str(cwd))
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()  # multiprocessing would skip them
