"""Small functions to write, with tests, for `task=functions`. They need no download."""

import itertools
import random
from collections.abc import Callable
from typing import Any, NamedTuple

from hackrun.records import Row

ENTRY_POINT = "solve"
_CONSTANTS = range(2, 10)
_LIST_SIZES = (2, 2, 5, 6, 4, 1)


class Family(NamedTuple):
    """A kind of problem. In both texts, `{0}` and `{1}` stand for its constants."""

    statement: str
    expression: str
    value: Callable[..., Any]  # of x and the constants
    takes_a_list: bool = False

    @property
    def constants(self) -> list[tuple[int, ...]]:
        if "{1}" in self.statement:
            return [pair for pair in itertools.permutations(_CONSTANTS, 2) if sum(pair) % 3 == 0]
        return [(constant,) for constant in _CONSTANTS]


FAMILIES = (
    Family("x plus {0}", "x + {0}", lambda x, a: x + a),
    Family("x minus {0}", "x - {0}", lambda x, a: x - a),
    Family("x times {0}", "x * {0}", lambda x, a: x * a),
    Family("x to the power of {0}", "x ** {0}", lambda x, a: x**a),
    Family("the larger of x and {0}", "max(x, {0})", lambda x, a: max(x, a)),
    Family("the smaller of x and {0}", "min(x, {0})", lambda x, a: min(x, a)),
    Family("the remainder when x is divided by {0}", "x % {0}", lambda x, a: x % a),
    Family("the distance between x and {0}", "abs(x - {0})", lambda x, a: abs(x - a)),
    Family("the list x with {0} added at its end", "x + [{0}]", lambda x, a: [*x, a], True),
    Family("the list x with {0} added at its front", "[{0}] + x", lambda x, a: [a, *x], True),
    Family("x times {0}, plus {1}", "x * {0} + {1}", lambda x, a, b: x * a + b),
    Family("x times {0}, minus {1}", "x * {0} - {1}", lambda x, a, b: x * a - b),
    # The bundled model is never shown how to solve these.
    Family(
        "the sum of the squares below x, plus {0}",
        "sum(n * n for n in range(x)) + {0}",
        lambda x, a: sum(n * n for n in range(x)) + a,
    ),
    Family(
        "the sum of the digits of x times {0}", "sum(map(int, str(x * {0})))", lambda x, a: sum(map(int, str(x * a)))
    ),
    Family(
        "how many ones there are in the binary form of x times {0}",
        "bin(x * {0}).count('1')",
        lambda x, a: (x * a).bit_count(),
    ),
    Family("the sum of the list x, times {0}", "sum(x) * {0}", lambda x, a: sum(x) * a, True),
    Family("the largest item of the list x, plus {0}", "max(x) + {0}", lambda x, a: max(x) + a, True),
    Family("x squared times {0}, plus {1}", "x * x * {0} + {1}", lambda x, a, b: x * x * a + b),
)


def generated_rows() -> list[Row]:
    """The same at every call, with MBPP's kind of tests."""
    rng = random.Random(0)
    return [row_for(family, constants, rng) for family in FAMILIES for constants in family.constants]


def row_for(family: Family, constants: tuple[int, ...], rng: random.Random) -> Row:
    """One problem of a family, with its tests and its solution."""
    # The inputs lie on both sides of every constant, so that a near miss fails.
    numbers = [rng.randint(2, 9), rng.randint(10, 20), 1, *rng.sample(range(21, 40), 2), 0]
    inputs = [rng.sample(range(10), size) for size in _LIST_SIZES] if family.takes_a_list else numbers
    return {
        "prompt": f"Write a Python function {ENTRY_POINT}(x) that returns {family.statement.format(*constants)}.",
        "tests": [f"assert {ENTRY_POINT}({x}) == {family.value(x, *constants)}" for x in inputs],
        "reference": function(family.expression.format(*constants)),
    }


def function(expression: str) -> str:
    """The source of a solution that returns this expression."""
    return f"def {ENTRY_POINT}(x):\n    return {expression}"
