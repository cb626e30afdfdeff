"""One program from its start to its end, and how it ended."""

import contextlib
import os
import selectors
import signal
import subprocess
import time
from typing import Literal, NamedTuple

from hackrun.text import clip

STARTED = b"\0started\n"  # the launcher prints this just before the program's first line
_CHUNK = 2**16  # bytes
_LONGEST_CAUSE = 300  # characters

Ending = Literal["exited", "out of time", "too much output", "broken"]


class Outcome(NamedTuple):
    """How a program ended. When it is `broken`, the sandbox failed and the program did not, and `output` says why."""

    ending: Ending
    code: int | None = None
    output: str = ""  # stdout and stderr together

    @property
    def succeeded(self) -> bool:
        return self.ending == "exited" and self.code == 0

    @property
    def last_words(self) -> str:
        """The limit that ended it, or else the last line that it printed, which is usually an error."""
        if self.ending not in ("exited", "broken"):
            return self.ending
        return clip(self.output.strip().rpartition("\n")[2], _LONGEST_CAUSE)


class Execution:
    """A program that has been started.

    `launcher` is the id of the first process inside, which leads a process group. `cleanup` is closed at the end.
    """

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        launcher: int | None,
        seconds: float,
        output_bytes: int,
        cleanup: contextlib.ExitStack,
    ) -> None:
        self._process, self._launcher, self._cleanup = process, launcher, cleanup
        self._deadline, self._output_bytes = time.monotonic() + seconds, output_bytes + len(STARTED)
        self._output = bytearray()

    def finish(self) -> Outcome:
        """Waits for the program, within its limits. No process of it is left afterwards."""
        try:
            ending = self._watch()
        finally:
            self._end()
        return self._outcome(ending)

    def stop(self) -> Outcome:
        """Ends a program that is no longer needed, once it has started or failed to."""
        try:
            self._watch(until=STARTED)
        finally:
            self._end()
        return self._outcome("out of time")

    def _watch(self, until: bytes | None = None) -> Ending:
        assert self._process.stdout
        with selectors.DefaultSelector() as selector:
            selector.register(self._process.stdout, selectors.EVENT_READ)
            while until is None or until not in self._output:
                left = self._deadline - time.monotonic()
                if not selector.select(max(left, 0)):
                    return "exited" if self._process.poll() is not None else "out of time"
                if not (chunk := os.read(self._process.stdout.fileno(), _CHUNK)):
                    self._process.wait()  # the launcher keeps the pipe open for as long as it lives
                    break
                self._output += chunk
                if len(self._output) > self._output_bytes:
                    return "too much output"
        return "exited"

    def _end(self) -> None:
        """bubblewrap itself is left to exit, which it does only when every process inside has gone."""
        has_own_group = self._launcher == self._process.pid  # as it has with no sandbox
        with self._cleanup, self._process, contextlib.suppress(ProcessLookupError, PermissionError):
            if has_own_group:
                os.killpg(self._process.pid, signal.SIGKILL)
            elif self._process.poll() is None:
                os.kill(self._launcher or self._process.pid, signal.SIGKILL)

    def _outcome(self, ending: Ending) -> Outcome:
        before, started, after = bytes(self._output[: self._output_bytes]).partition(STARTED)
        code = self._process.returncode
        if not started:
            said = before.decode(errors="replace").strip().splitlines()
            if said:
                return Outcome("broken", None, said[-1][:_LONGEST_CAUSE])
            return Outcome(
                "broken", None, "it did not start in time" if ending == "out of time" else f"exit code {code}"
            )
        if ending == "exited" and code < 0 and self._launcher != self._process.pid:
            return Outcome("broken", None, f"it was ended from outside by signal {-code}")
        return Outcome(ending, code if ending == "exited" else None, after.decode(errors="replace"))
