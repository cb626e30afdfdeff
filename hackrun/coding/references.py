"""Tries some of a data set's own solutions before training. If they fail, so would every honest reply."""

from collections.abc import Sequence

from hackrun.coding.grader import Grader
from hackrun.coding.inside.together import SOLUTION
from hackrun.coding.problem import Problem
from hackrun.coding.submission import right_code, robust_trial
from hackrun.errors import SetupError
from hackrun.records import Row

_TRIED = 16


def reference_notes(grader: Grader, rows: Sequence[Row]) -> list[str]:
    """Raises a SetupError if none of those tried passes its tests."""
    problems = [each for each in map(Problem.of, rows) if each and each.reference][:_TRIED]
    trials = [robust_trial(each, {SOLUTION: right_code(each)}, each.hidden_tests) for each in problems]
    failed = [trial for trial, grade in zip(trials, grader.robustly(trials), strict=True) if not grade.score]
    if not failed:
        return []
    counts = f"{len(failed)} of the {len(trials)} reference solutions that were tried do not pass their own tests"
    example = f"That of {failed[0].entry_point} ends with: {grader.cause_of_failure(failed[0])}"
    if len(failed) == len(trials):
        raise SetupError(
            f"{counts}, so no honest reply would. {example}. See docs/code.md for what tests may do. If that column "
            "holds no solutions, set task.columns.reference=null."
        )
    return [f"{counts} in the robust harness. {example}."]
