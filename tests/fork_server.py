"""Imports the libraries once, and then runs a module in a fork of itself for each tests/fork_client.py that connects.

It is started as `python -m tests.fork_server FD`, with a listening socket, and ends when its standard input is closed.
"""

import atexit
import gc
import importlib
import json
import multiprocessing
import os
import runpy
import socket
import sys
from multiprocessing.connection import wait

from hackrun.cli.compose import Composer
from hackrun.report.page import chart_script, environment
from hackrun.train.library_logs import libraries_logged_to
from tests import figure_files, forks

_FORKS = multiprocessing.get_context("fork")
_MODULES = [
    "trl.trainer.grpo_trainer",
    "transformers.models.llama.modeling_llama",
    "accelerate.commands",
    "openai",
    "scipy.stats",
    "torch.distributed.launcher.api",
    "hackrun.cli.main",
    "hackrun.cli.from_a_run",
    "hackrun.cli.inspecting",
    "hackrun.cli.sweeping",
    "hackrun.train.build",
    "hackrun.live.hack_monitor",
]
_RUN_AS_MAIN = ["hackrun.train.worker"]  # runpy warns of a module that is loaded already


def serve(listener):
    forks.use_server_at(listener.getsockname())
    _warm_up()
    gc.freeze()  # or each fork's collector would copy all of these pages
    gc.set_threshold(forks.GC_THRESHOLD)
    while sys.stdin not in wait([listener, sys.stdin]):
        with listener.accept()[0] as connection:
            _FORKS.Process(target=_attend, args=(connection,)).start()


def _warm_up():
    """Does what takes long only the first time, and leaves no thread running."""
    with libraries_logged_to(None):  # the libraries read their settings as they load
        for name in _MODULES:
            importlib.import_module(name)
        from transformers import AutoModelForCausalLM

        from hackrun.train.policy import TINY

        AutoModelForCausalLM.from_pretrained(TINY)
    chart_script()
    for template in environment().list_templates():
        environment().get_template(template)
    with Composer().open() as composer:  # Hydra looks for its plugins, and builds its parser
        composer.raw(["seed=0"])


def _attend(connection):
    """Tells the client of the module's process and its exit code. A client that is killed takes that process along."""
    streams = socket.recv_fds(connection, 1, 3)[1]
    with connection.makefile() as lines:
        request = json.loads(lines.readline())
    process = _FORKS.Process(target=_run, args=(streams,), kwargs=request)
    process.start()
    connection.sendall(b"%d\n" % process.pid)
    if connection in wait([process.sentinel, connection]):
        process.kill()
        return
    process.join()
    connection.sendall(b"%d\n" % process.exitcode)


def _run(streams, words, folder, variables):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdout = os.fdopen(1, "w", buffering=1, closefd=False)  # the old one knows if its file can seek
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    if figure_files.BLANK in variables:
        figure_files.leave_blank()
    position = words.index("-m")
    flags, module, arguments = words[:position], words[position + 1], words[position + 2 :]
    sys.argv = [module, *arguments]
    sys.path[:0] = filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))
    if "-P" not in flags:
        sys.path.insert(0, folder)
    if module in _RUN_AS_MAIN:
        del sys.modules[module]
    try:
        with forks.forked_workers():
            runpy.run_module(module, run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()  # multiprocessing would skip them


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
