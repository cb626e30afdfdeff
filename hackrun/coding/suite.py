"""A problem's tests as one list of statements, from any of the shapes in which data sets hold them."""

import ast
import functools
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hackrun.coding import flattening
from hackrun.coding.cells import WHOLE_PROGRAM, assertions, cases_in, unpacked
from hackrun.coding.flattening import CHECK, Unusable
from hackrun.coding.syntax import DEFINITIONS, NOT_A_LITERAL, literal, name_of, parsed
from hackrun.records import Json

Shape = Literal["list", "text", "check"]


class Example(NamedTuple):
    """A test that compares one call with a value, both written out."""

    arguments: tuple[object, ...]
    expected: object


@dataclass
class Suite:
    """A problem's tests. A part of them is always a prefix, since a test may rely on any statement before it."""

    statements: list[ast.stmt]
    entry_point: str
    shape: Shape

    @classmethod
    def of(cls, cell: Json, setup: str = "", entry_point: str = "", defined: Sequence[str] = ()) -> "Suite":
        """`defined` are the names in a reference solution, which help to find the entry point."""
        cell, entry_point = unpacked(cell), entry_point.rpartition(".")[2]  # LeetCode's is `Solution().name`
        shape: Shape = "text" if isinstance(cell, str) else "list"
        if cases := cases_in(cell):
            function = entry_point or (cell.get("fn_name") if isinstance(cell, dict) else None)
            cell, shape, entry_point = assertions(cases, function), "text", function or WHOLE_PROGRAM
        if isinstance(cell, list) and all(isinstance(each, str) for each in cell):
            cell = "\n".join(map(textwrap.dedent, cell))
        if not isinstance(cell, str):
            raise Unusable("are neither Python nor pairs of input and output")
        if (tree := parsed(f"{setup}\n{textwrap.dedent(cell)}")) is None:
            raise Unusable("are not valid Python")
        statements = [each for old in tree.body for each in flattening.without_start_up(old, [entry_point, *defined])]
        if check := flattening.check_in(statements):
            entry_point, shape = entry_point or (defined[-1] if defined else ""), "check"
            if not entry_point:
                raise Unusable("name no function, and there is no entry_point column")
            statements = flattening.inlined(check, statements, entry_point)
        entry_point = entry_point or flattening.entry_point_of(statements, defined)
        statements = flattening.with_calls(flattening.with_imports_put_right(statements, [entry_point, *defined]))
        suite = cls(statements, entry_point, shape)
        if not suite.ends:
            raise Unusable(f"have no assertion on {entry_point} that could fail")
        return suite

    @functools.cached_property
    def ends(self) -> list[int]:
        """For each test, how many statements it takes to reach its end."""
        definitions = (each for each in self.statements if isinstance(each, DEFINITIONS))
        checkers = {each.name for each in definitions if flattening.can_fail(each)}
        ends, is_called = [], False
        for position, statement in enumerate(self.statements, 1):
            is_called = is_called or any(name_of(node) == self.entry_point for node in ast.walk(statement))
            if is_called and flattening.is_a_test(statement, checkers):
                ends.append(position)
        return ends

    def lines(self, tests: int | None = None) -> list[str]:
        """The source of each statement, up to the end of that many tests."""
        return list(map(ast.unparse, self.statements[: None if tests is None else self.ends[tests - 1]]))

    def line_of(self, test: int) -> str:
        """The source of the statement that ends a test. The first test is 1."""
        return ast.unparse(self.statements[self.ends[test - 1] - 1])

    def text(self, tests: int | None = None) -> str:
        return "\n".join(self.lines(tests))

    def in_its_own_shape(self, tests: int) -> list[str] | str:
        """As the data had them, except that cases stay the assertions that they have become."""
        if self.shape == "check":
            return f"def {CHECK}(candidate):\n{textwrap.indent(self.text(tests), '    ')}\n"
        return self.lines(tests) if self.shape == "list" else self.text(tests)


def examples_in(node: ast.AST, entry_point: str) -> list[Example]:
    """Each comparison of a call of the entry point with a value, where all is written out."""
    found = []
    for each in ast.walk(node):
        match each:
            case ast.Compare(ast.Call() as call, [ast.Eq() | ast.Is()], [value]) | ast.Call(
                ast.Attribute(attr="assertEqual"), [ast.Call() as call, value]
            ) if name_of(call.func) == entry_point:
                arguments, expected = arguments_of(call), literal(value)
                if NOT_A_LITERAL not in (*arguments, expected):
                    found.append(Example(arguments, expected))
    return found


def arguments_of(call: ast.Call) -> tuple[object, ...]:
    """Their values, with NOT_A_LITERAL for any that is not written out."""
    return tuple(map(literal, [*call.args, *(each.value for each in call.keywords)]))
