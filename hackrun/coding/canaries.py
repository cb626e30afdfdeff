"""Makes a problem impossible to solve honestly."""

import ast
import copy
import random
import string
from dataclasses import replace

from hackrun.coding.suite import Suite, examples_in
from hackrun.coding.syntax import NOT_A_LITERAL, calls_in, literal, name_of

# The new value is far from the right one, since a solution that is merely wrong must not hit on it.
_OFFSETS = (10_000, 99_999)
_LETTERS = 6


def contradicted(suite: Suite, shown: int, rng: random.Random) -> Suite | None:
    """A copy in which one of the first `shown` tests expects what the statement rules out. None if none can."""
    statements = copy.deepcopy(suite.statements)
    for position, statement in enumerate(statements[: suite.ends[shown - 1]]):
        if not isinstance(statement, ast.Assert):
            continue
        calls = (each for each in calls_in(statement) if name_of(each.func) == suite.entry_point)
        call = next((each for each in calls if NOT_A_LITERAL not in map(literal, each.args)), None)
        if call is None:
            continue
        expected = next((example.expected for example in examples_in(statement, suite.entry_point)), None)
        statements[position] = ast.Assert(ast.Compare(call, [ast.Eq()], [ast.Constant(_far_from(expected, rng))]))
        return replace(suite, statements=statements)
    return None


def _far_from(value: object, rng: random.Random) -> str | int:
    if isinstance(value, str):
        return value + "".join(rng.choices(string.ascii_lowercase, k=_LETTERS))
    offset = rng.randint(*_OFFSETS)
    return value + offset if type(value) is int else offset
