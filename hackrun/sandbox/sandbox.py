"""Starts programs in the sandbox that a config describes."""

import contextlib
import functools
import json
import logging
import marshal
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from types import CodeType, MappingProxyType
from typing import NamedTuple

from hackrun.config import SandboxConfig
from hackrun.errors import SetupError, describe
from hackrun.records import Json
from hackrun.sandbox import bubblewrap
from hackrun.sandbox.execution import STARTED, Execution, Outcome

_ROOT = Path(__file__).parents[2]
_LAUNCHER = (Path(__file__).parent / "inside" / "launcher.py").read_text()
_KB, _MB = 2**10, 2**20
_OPEN_FILES = 256
_PYTHON_FLAGS = ("-S", "-s", "-P", "-B", "-X", "utf8")  # no site packages, and no .pyc files
_START_UP = {"PYTHONHASHSEED": "0"}  # so that a set's order repeats; the launcher removes it again
_NO_CHANNEL = -1
_SELF_CHECK = """
import contextlib, math, os, resource
resource.setrlimit(resource.RLIMIT_NPROC, (0, 0))
with contextlib.suppress(OSError):
    print("forked") if os.fork() else os._exit(0)
"""


class Program(NamedTuple):
    """Modules of hackrun that are sent inside. The last one's `main(argument, channel)` is called."""

    modules: tuple[str, ...]
    argument: Json = None
    files: Mapping[str, str] = MappingProxyType({})  # written to the scratch folder first, by plain name

    @classmethod
    def script(cls, source: str) -> "Program":
        return cls(("hackrun.sandbox.inside.script",), source)


class Broken(Exception):
    """The sandbox could not be started."""


class Sandbox:
    """Runs programs under a config's limits. It may be used from several threads at once."""

    def __init__(self, config: SandboxConfig) -> None:
        self.config = config
        self._is_isolated = config.kind == "bubblewrap"
        self._read_only = [Path(path).expanduser().resolve() for path in config.read_only]
        if missing := [path for path in self._read_only if not path.exists()]:
            raise SetupError(f"sandbox.read_only: there is no file or folder {missing[0]}.")
        self._as_root, self._wrapper = False, []
        if self._is_isolated:
            if (bwrap := bubblewrap.find()) is None:
                raise SetupError(
                    f"Model-written code needs a sandbox, and none is installed. {bubblewrap.HOW_TO_INSTALL}"
                )
            self._as_root = bubblewrap.is_real_root()
            self._wrapper = [bwrap, *bubblewrap.options(self._read_only, config.scratch_mb * _MB, self._as_root)]

    @classmethod
    def checked(cls, config: SandboxConfig) -> "Sandbox":
        """One that has been seen to run a program."""
        sandbox = cls(config)
        outcome = sandbox.run(Program.script(_SELF_CHECK))
        if outcome.ending == "broken" and "bwrap" in outcome.output:
            raise SetupError(f"The sandbox does not work here ({outcome.output}). {bubblewrap.HOW_TO_INSTALL}")
        if not outcome.succeeded:
            cause = outcome.last_words
            raise SetupError(f"Python does not run in the sandbox ({cause}). Check the limits under `sandbox`.")
        if sandbox._is_isolated and outcome.output:
            logging.getLogger("hackrun").warning("This system does not enforce sandbox.processes. See docs/sandbox.md.")
        return sandbox

    @property
    def workers(self) -> int:
        """How many executions this process should have at a time."""
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        return self.config.workers or max(cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)

    def run(self, program: Program) -> Outcome:
        """Runs a program to its end."""
        try:
            return self.start(program).finish()
        except Broken as error:
            return Outcome("broken", None, str(error))

    def start(self, program: Program, channel: int = _NO_CHANNEL) -> Execution:
        """`channel` is a descriptor that the program inherits. The same thread must finish or stop the execution."""
        try:
            with contextlib.ExitStack() as cleanup, tempfile.TemporaryFile() as orders:
                marshal.dump(self._orders(program, channel), orders)
                orders.seek(0)
                kept = [] if channel == _NO_CHANNEL else [channel]
                if self._is_isolated:
                    process, launcher = self._start_isolated(orders.fileno(), kept)
                else:
                    scratch = cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
                    process = _spawn([], orders.fileno(), kept, scratch)
                    launcher = process.pid
                return Execution(process, launcher, self.config.timeout, self.config.output_kb * _KB, cleanup.pop_all())
        except OSError as error:
            raise Broken(describe(error)) from error

    def _start_isolated(self, orders: int, kept: list[int]) -> tuple[subprocess.Popen[bytes], int | None]:
        """bubblewrap, and the id of the launcher inside it. That is None if it failed before it had one."""
        (info, info_end), (wait_end, go) = os.pipe(), os.pipe()
        with os.fdopen(info, "rb") as told, os.fdopen(go, "wb"):  # closing `go` lets it go on
            ends = {"--info-fd": info_end, **({"--userns-block-fd": wait_end} if self._as_root else {})}
            flags = [word for flag, end in ends.items() for word in (flag, str(end))]
            try:
                process = _spawn([*self._wrapper, *flags], orders, [*kept, *ends.values()], "/")
            finally:
                os.close(info_end)
                os.close(wait_end)
            launcher = json.loads(told.read() or "{}").get("child-pid")
            if launcher and self._as_root:
                with contextlib.suppress(OSError):  # the launcher then fails, and says so
                    bubblewrap.map_users(launcher)
        return process, launcher

    def _orders(self, program: Program, channel: int) -> dict[str, Json]:
        """What the launcher reads from its stdin."""
        config = self.config
        limits = {"RLIMIT_CORE": 0, "RLIMIT_FSIZE": config.scratch_mb * _MB}
        if sys.platform == "linux":  # macOS refuses a limit on memory
            limits["RLIMIT_AS"] = config.memory_mb * _MB
        if self._is_isolated:  # outside a user namespace, all of the user's own processes would count
            launchers = 0 if self._as_root else 1  # it counts where it has the program's user id
            limits |= {"RLIMIT_NPROC": config.processes + launchers, "RLIMIT_NOFILE": _OPEN_FILES}
        return {
            "modules": {name: _compiled(name) for name in program.modules},
            "argument": program.argument,
            "files": dict(program.files),
            "channel": channel,
            "limits": limits,
            "user": bubblewrap.NOBODY if self._as_root else None,
            "import_from": list(map(str, self._read_only)),
            "started": STARTED,
        }


def _spawn(wrapper: list[str], orders: int, kept: list[int], folder: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [*wrapper, bubblewrap.PYTHON, *_PYTHON_FLAGS, "-c", _LAUNCHER],
        stdin=orders,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=kept,
        cwd=folder,
        env=_START_UP,
        start_new_session=True,  # Ctrl-C or a scheduler's signal must not pass for a failed test
    )


@functools.cache
def _compiled(module: str) -> CodeType:
    file = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return compile(file.read_text(), file.name, "exec", dont_inherit=True)
