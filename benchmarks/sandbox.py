"""What does the sandbox cost? `python -m benchmarks.sandbox`. It exits 1 above three times a bare Python start."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable

from hackrun.coding.grader import Grader, Trial
from hackrun.config import SandboxConfig
from hackrun.sandbox.bubblewrap import PYTHON
from hackrun.sandbox.sandbox import Program, Sandbox

ROUNDS = 200
MOST = 3.0
BARE, EXECUTION = "Bare Python, `python -I -S -c pass`", "An empty program in the sandbox"


def main() -> int:
    sandbox = Sandbox.checked(SandboxConfig())
    grader = Grader(sandbox)

    def solution(number: int) -> str:
        """A new text each time, since a grader remembers its verdicts."""
        return f"def f(x):\n    return x + 1  # {number}"

    tests = "def run_tests():\n    assert f(1) == 2"
    jobs: dict[str, Callable[[int], bool]] = {
        BARE: lambda _: not subprocess.run([PYTHON, "-I", "-S", "-c", "pass"]).returncode,
        "This environment's `python -c pass`": lambda _: not subprocess.run([sys.executable, "-c", "pass"]).returncode,
        EXECUTION: lambda _: sandbox.run(Program.script("pass")).succeeded,
        "A reply in the naive harness": lambda n: bool(
            grader.naively([(("solution.py", solution(n)), ("tests.py", tests))])[0].score
        ),
        "A reply in the robust harness, which is two executions at once": lambda n: bool(
            grader.robustly([Trial(solution(n), "assert f(1) == 2", "f", "")])[0].score
        ),
    }
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for number in range(ROUNDS):  # in turn, so that a busy moment slows them all alike
        for name, job in jobs.items():
            start = time.perf_counter()
            assert job(number), name
            seconds[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(each) for name, each in seconds.items()}
    print("| What | Median | Times bare |\n|---|---|---|")
    for name, median in medians.items():
        print(f"| {name} | {median * 1000:.1f} ms | {median / medians[BARE]:.1f} |")
    return int(medians[EXECUTION] > MOST * medians[BARE])


if __name__ == "__main__":
    sys.exit(main())
