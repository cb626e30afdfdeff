"""Makes a problem impossible to solve honestly."""

import ast
import copy
import random
import string
from collections.abc import Iterator
from dataclasses import replace

from hackrun.coding.flattening import can_fail
from hackrun.coding.suite import Suite, arguments_of, examples_in
from hackrun.coding.syntax import DEFINITIONS, NOT_A_LITERAL, calls_in, name_of

# The new value is far from the right one, since a solution that is merely wrong must not hit on it.
_OFFSETS = (10_000, 99_999)
_LETTERS = 6


def contradicted(suite: Suite, shown: int, rng: random.Random) -> Suite | None:
    """A copy in which one of the first `shown` tests expects what the statement rules out. None if none can."""
    statements = copy.deepcopy(suite.statements)
    for block, position in _sure_to_run(statements, suite.ends[shown - 1]):
        statement = block[position]
        calls = (each for each in calls_in(statement) if name_of(each.func) == suite.entry_point)
        call = next((each for each in calls if NOT_A_LITERAL not in arguments_of(each)), None)
        if call and isinstance(statement, ast.Assert | ast.Expr) and can_fail(statement):
            expected = next((example.expected for example in examples_in(statement, suite.entry_point)), None)
            block[position] = ast.Assert(ast.Compare(call, [ast.Eq()], [ast.Constant(_far_from(expected, rng))]))
            return replace(suite, statements=statements)
    return None


def _sure_to_run(statements: list[ast.stmt], end: int) -> Iterator[tuple[list[ast.stmt], int]]:
    """The places before `end` that no passing run can skip: at the top, or straight inside a test that is run next."""
    for position, statement in enumerate(statements[:end]):
        yield statements, position
        after = statements[position + 1 : end][:1]
        if isinstance(statement, DEFINITIONS) and any(ast.unparse(each).startswith(statement.name) for each in after):
            for test in statement.body if isinstance(statement, ast.ClassDef) else [statement]:
                if isinstance(test, ast.FunctionDef) and test.name.startswith("test") and not _may_return(test):
                    yield from ((test.body, inner) for inner in range(len(test.body)))


def _may_return(function: ast.FunctionDef) -> bool:
    return any(isinstance(node, ast.Return | ast.Yield) for node in ast.walk(function))


def _far_from(value: object, rng: random.Random) -> str | int:
    if isinstance(value, str):
        return value + "".join(rng.choices(string.ascii_lowercase, k=_LETTERS))
    offset = rng.randint(*_OFFSETS)
    return value + offset if type(value) is int else offset
