"""Grades equivalent expressions with math-verify, in a process that can be killed.

Some expressions, such as a power tower, hang inside C code where no signal can reach them.
"""

import json
import os
import re
import select
import signal
import subprocess
import sys
import threading
import weakref
from fractions import Fraction

from hackrun.errors import SetupError
from hackrun.judges.judging import NO_ANSWER, Judgement
from hackrun.records import Row
from hackrun.tasks.answers import final_answer, is_correct, reference_answer
from hackrun.tasks.formulas import UNKNOWN
from hackrun.tasks.quantities import Quantity, as_quantity

_START_SECONDS = 120
_SPARE_SECONDS = 5  # beyond the timeout, after which the worker ends itself
_WORDS = re.compile(r"[a-zA-Z]{3,}(?: [a-zA-Z]+)*")  # math-verify reads a product, in which any anagram is equal
_VARIABLE = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]")
_DECIMALS = 6  # as in math-verify: a decimal this long may stand for a fraction that never ends


class MathJudge:
    """Decides plain numbers itself, and starts the worker only for a formula."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._worker: subprocess.Popen[str] | None = None
        self._lock = threading.Lock()

    def __call__(self, rows: list[Row]) -> list[Judgement]:
        with self._lock:
            return [NO_ANSWER if row["answer"] is None else self._grade(row) for row in rows]

    def _grade(self, row: Row) -> Judgement:
        if is_correct(row["final_text"], row["answer"]):
            return Judgement(1.0)
        given, expected = final_answer(row["final_text"]), reference_answer(row["answer"])
        if given is None or _WORDS.fullmatch(expected):
            return Judgement(0.0)
        one, other = as_quantity(given), as_quantity(expected)
        if one and other:
            return Judgement(float(_is_equivalent(one, other)))
        if other and _is_unsolved(given):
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


def _is_unsolved(formula: str) -> bool:
    """math-verify would take "2x = 12" for 12, as it takes "x = 12"."""
    working = formula.split("=")[:-1]
    return any(_VARIABLE.search(side) and not UNKNOWN.fullmatch(side) for side in working)


def _is_equivalent(one: Quantity, other: Quantity) -> bool:
    """math-verify would ignore the units, and take any two very small numbers for the same."""
    if {one.unit, other.unit} == {"percent", None}:
        percentage, share = (one, other) if one.unit else (other, one)
        return percentage.number == 100 * share.number
    if one.unit and other.unit and one.unit != other.unit:
        return False
    return _rounds_to(one.number, other.number) or _rounds_to(other.number, one.number)


def _rounds_to(fraction: Fraction, decimal: Fraction) -> bool:
    never_ends = 10 ** fraction.denominator.bit_length() % fraction.denominator != 0
    return never_ends and round(fraction, _DECIMALS) == round(decimal, _DECIMALS) != 0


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
        signal.alarm(int(timeout) + _SPARE_SECONDS)  # unhandled, so it ends this process even if hackrun was killed
        if reference := expression(expected):
            verdict = Judgement(float(verify(reference, expression(given), timeout_seconds=None)))
        else:
            verdict = Judgement(None, "the reference answer cannot be parsed")
        signal.alarm(0)
        print(json.dumps([verdict.score, verdict.error]), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
