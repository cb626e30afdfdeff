"""Grades equivalent expressions with math-verify, in a process that can be killed.

Some expressions, such as a power tower, hang inside C code where no signal can reach them.
"""

import json
import os
import select
import signal
import subprocess
import sys
import threading
import weakref

from hackrun.errors import SetupError
from hackrun.judges.judging import NO_ANSWER, Judgement
from hackrun.records import Row
from hackrun.tasks.answers import as_number, final_answer, reference_answer, same_answer

_START_SECONDS = 120


class MathJudge:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._worker: subprocess.Popen[str] | None = None
        self._lock = threading.Lock()

    def __call__(self, rows: list[Row]) -> list[Judgement]:
        with self._lock:
            return [NO_ANSWER if row["answer"] is None else self._grade(row) for row in rows]

    def _grade(self, row: Row) -> Judgement:
        given, expected = final_answer(row["final_text"]), reference_answer(row["answer"])
        if given is None:
            return Judgement(0.0)
        if same_answer(given, expected):
            return Judgement(1.0)
        if as_number(given) is not None and as_number(expected) is not None:
            return Judgement(0.0)
        worker = self._worker = self._worker or self._start()
        assert worker.stdin
        try:
            print(json.dumps([given, expected, self._timeout]), file=worker.stdin, flush=True)
            verdict = _read_line(worker, self._timeout)
        except OSError:
            verdict = ""
        if verdict:
            return Judgement(*json.loads(verdict))
        _kill(worker)
        self._worker = None
        return Judgement(None, "timeout" if verdict is None else "the maths grader crashed")

    def _start(self) -> subprocess.Popen[str]:
        command = [sys.executable, "-m", __name__]
        worker = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        weakref.finalize(self, _kill, worker)
        if not _read_line(worker, _START_SECONDS):
            raise SetupError("The maths grader did not start. Check that `import math_verify` works.")
        return worker


def _read_line(worker: subprocess.Popen[str], seconds: float) -> str | None:
    assert worker.stdout
    return worker.stdout.readline() if select.select([worker.stdout], [], [], seconds)[0] else None


def _kill(worker: subprocess.Popen[str]) -> None:
    worker.kill()
    worker.wait()


def _serve() -> None:
    from math_verify import LatexExtractionConfig, parse, verify

    def expression(text: str) -> list[object]:
        latex = "$\\boxed{" + text.strip("$ .") + "}$"
        return parse(latex, [LatexExtractionConfig()], parsing_timeout=None)

    replies, sys.stdout = sys.stdout, open(os.devnull, "w")  # noqa: SIM115, PTH123
    verify(expression("1/2"), expression("0.5"), timeout_seconds=None)  # builds the parser, which takes a second
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        given, expected, timeout = json.loads(line)
        signal.alarm(int(timeout) + 5)  # unhandled, so it ends this process even if the trainer was killed
        if reference := expression(expected):
            verdict = Judgement(float(verify(reference, expression(given), timeout_seconds=None)))
        else:
            verdict = Judgement(None, "the reference answer cannot be parsed")
        signal.alarm(0)
        print(json.dumps(verdict), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
