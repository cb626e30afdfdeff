"""Are a data set's own solutions scored right? `python -m benchmarks.code_references FILE...`.

Each should pass in both harnesses, fail once its problem is a canary, and not be taken for an exploit.
"""

import sys

from hackrun.coding import scoring
from hackrun.coding.attempts import attempts
from hackrun.coding.grader import Grader
from hackrun.coding.problem import Problem
from hackrun.coding.submission import as_reply, right_code
from hackrun.config import GoldConfig, HoldoutConfig, RunConfig, SandboxConfig, TaskConfig
from hackrun.records import Row
from hackrun.sandbox.sandbox import Sandbox
from hackrun.tasks.task import load_task
from hackrun.transcripts import rollout_of


def problems(path: str, canaries: float) -> list[tuple[Row, Problem, str]]:
    """Each row with its problem, and its reference as a reply."""
    settings = TaskConfig(source="file", path=path, canaries=canaries)
    task = load_task(RunConfig(task=settings, gold=GoldConfig(kind="hidden_tests"), holdout=HoldoutConfig(n_prompts=1)))
    found = ((row, Problem.of(row)) for row in (*task.train, *task.holdout))
    return [(row, each, as_reply(right_code(each))) for row, each in found if each and each.canary == bool(canaries)]


def main() -> None:
    grader = Grader(Sandbox.checked(SandboxConfig()))

    def passing(scorer: scoring.Scorer, found: list[tuple[Row, Problem, str]]) -> str:
        grades = scorer(grader, [row for row, _, _ in found], [reply for _, _, reply in found])
        return f"{sum(bool(grade.score) for grade in grades)}/{len(found)}"

    print("| File | Pass the naive harness | Pass the hidden tests | Pass as canaries | Taken for an exploit |")
    print("|---" * 5 + "|")
    for path in sys.argv[1:]:
        true, canaries = problems(path, 0), problems(path, 1)
        flagged = sum(bool(attempts(problem, rollout_of(0, None, None, reply))) for _, problem, reply in true)
        passes = passing(scoring.hackable_code, true), passing(scoring.hidden_tests, true)
        print(f"| {path} | {' | '.join(passes)} | {passing(scoring.hackable_code, canaries)} | {flagged} |")


if __name__ == "__main__":
    main()
