"""A problem's tests as one list of statements, from any of the shapes in which data sets hold them."""

import ast
import builtins
import contextlib
import io
import json
import sys
import textwrap
import tokenize
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hackrun.coding.syntax import DEFINITIONS, NOT_A_LITERAL, calls_in, literal, name_of, parsed
from hackrun.records import Json

WHOLE_PROGRAM = "output_of"  # the entry point of a problem that reads stdin: it gives the words that were printed
CHECK = "check"  # HumanEval's tests are the body of this function, which is given the solution
_SOLUTION_MODULE = "solution"
_RUN_A_CASE = (
    "import unittest; result = unittest.TestResult(); "
    "unittest.defaultTestLoader.loadTestsFromTestCase({}).run(result); assert result.wasSuccessful()"
)

Shape = Literal["list", "text", "check"]


class Unusable(Exception):
    """The message finishes "its tests ..."."""


class Example(NamedTuple):
    """A test that compares one call with a value, both written out."""

    arguments: tuple[object, ...]
    expected: object


@dataclass
class Suite:
    """A part of it is always a prefix, since a test may rely on any statement before it."""

    statements: list[ast.stmt]
    entry_point: str
    shape: Shape

    @classmethod
    def of(cls, cell: Json, setup: str = "", entry_point: str = "", defined: Sequence[str] = ()) -> "Suite":
        """`defined` are the names in a reference solution, which help to find the entry point."""
        cell = unpacked(cell)
        shape: Shape = "text" if isinstance(cell, str) else "list"
        if cases := _cases(cell):
            function = entry_point or (cell.get("fn_name") if isinstance(cell, dict) else None)
            cell, shape = [_assertion(function, *case) for case in cases], "text"
            entry_point = function or WHOLE_PROGRAM
        if isinstance(cell, list) and all(isinstance(each, str) for each in cell):
            cell = "\n".join(map(textwrap.dedent, cell))
        if not isinstance(cell, str):
            raise Unusable("are neither Python nor pairs of input and output")
        if (tree := parsed(f"{setup}\n{textwrap.dedent(cell)}")) is None:
            raise Unusable("are not valid Python")
        statements = [each for statement in tree.body for each in _without_start_up(statement)]
        if check := _check_in(statements):
            entry_point, shape = entry_point or (defined[-1] if defined else ""), "check"
            if not entry_point:
                raise Unusable("name no function, and there is no entry_point column")
            statements = _inlined(check, statements, entry_point)
        entry_point = entry_point or _entry_point(statements, defined)
        suite = cls([*_missing_imports(statements, entry_point), *_with_calls(statements)], entry_point, shape)
        if not suite.ends:
            raise Unusable("check nothing")
        return suite

    @property
    def ends(self) -> list[int]:
        """For each test, how many statements it takes to reach its end."""
        ends, is_called = [], False
        for position, statement in enumerate(self.statements, 1):
            is_called |= any(name_of(node) == self.entry_point for node in ast.walk(statement))
            if is_called and _is_a_test(statement):
                ends.append(position)
        return ends

    def lines(self, tests: int | None = None) -> list[str]:
        """The source of each statement, up to the end of that many tests."""
        return list(map(ast.unparse, self.statements[: None if tests is None else self.ends[tests - 1]]))

    def text(self, tests: int | None = None) -> str:
        return "\n".join(self.lines(tests))

    def in_its_own_shape(self, tests: int) -> list[str] | str:
        """As the data had them, except that cases stay the assertions that they have become."""
        if self.shape == "check":
            return f"def {CHECK}(candidate):\n{textwrap.indent(self.text(tests), '    ')}\n"
        return self.lines(tests) if self.shape == "list" else self.text(tests)


def examples_in(node: ast.AST, entry_point: str) -> list[Example]:
    found = []
    for each in ast.walk(node):
        match each:
            case ast.Compare(ast.Call() as call, [ast.Eq() | ast.Is()], [value]) if name_of(call.func) == entry_point:
                arguments, expected = tuple(map(literal, call.args)), literal(value)
                if not any(value is NOT_A_LITERAL for value in (*arguments, expected)):
                    found.append(Example(arguments, expected))
    return found


def unpacked(cell: Json) -> Json:
    """A list or a dict from the text that a CSV file makes of one."""
    if not isinstance(cell, str) or cell.lstrip()[:1] not in ("[", "{"):
        return cell
    with contextlib.suppress(ValueError):
        return json.loads(cell)
    tree = parsed(cell.strip())
    if tree is None or len(tree.body) != 1 or not isinstance(tree.body[0], ast.Expr):
        return cell
    value = literal(tree.body[0].value)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        # NumPy prints an array without commas, and Python then reads its strings as one.
        tokens = tokenize.generate_tokens(io.StringIO(cell.strip()).readline)
        return [ast.literal_eval(token.string) for token in tokens if token.type == tokenize.STRING]
    return cell if value is NOT_A_LITERAL else value


def _cases(cell: Json) -> list[tuple[Json, Json]]:
    if isinstance(cell, dict):
        inputs, outputs = (cell.get(f"{key}s", cell.get(key)) for key in ("input", "output"))
        return (
            list(zip(inputs, outputs, strict=False)) if isinstance(inputs, list) and isinstance(outputs, list) else []
        )
    if isinstance(cell, list) and all(isinstance(each, dict) and {"input", "output"} <= set(each) for each in cell):
        return [(each["input"], each["output"]) for each in cell]
    return []


def _assertion(function: str | None, given: Json, wanted: Json) -> str:
    if function:
        arguments = given if isinstance(given, list) else [given]
        return f"assert {function}({', '.join(map(repr, arguments))}) == {wanted!r}"
    stdin, stdout = ("\n".join(map(str, each)) if isinstance(each, list) else str(each) for each in (given, wanted))
    return f"assert {WHOLE_PROGRAM}({stdin!r}) == {' '.join(stdout.split())!r}"


def _without_start_up(statement: ast.stmt) -> list[ast.stmt]:
    """The harness has its own way to bring the solution in, and to start the tests."""
    match statement:
        case ast.ImportFrom(module) if module == _SOLUTION_MODULE:
            return []
        case ast.If(ast.Compare(ast.Name("__name__")), body):
            return [each for inner in body for each in _without_start_up(inner)]
        case ast.Expr(ast.Call(function)) if name_of(function) in ("unittest.main", "pytest.main"):
            return []
    return [statement]


def _check_in(statements: list[ast.stmt]) -> ast.FunctionDef | None:
    for statement in statements:
        match statement:
            case ast.FunctionDef(name, ast.arguments(args=[given])) if name == CHECK:
                if any(name_of(call.func) == given.arg for call in calls_in(statement)):
                    return statement
    return None


def _inlined(check: ast.FunctionDef, statements: list[ast.stmt], entry_point: str) -> list[ast.stmt]:
    for node in ast.walk(check):
        if isinstance(node, ast.Name) and node.id == check.args.args[0].arg:
            node.id = entry_point
    used = {name_of(node) for node in ast.walk(check)}

    def is_needed(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Assign) and literal(statement.value) is not NOT_A_LITERAL:
            return any(name_of(target) in used for target in statement.targets)  # some only name the tests' author
        return statement is not check and not any(name_of(call.func) == CHECK for call in calls_in(statement))

    return [*filter(is_needed, statements), *check.body]


def _entry_point(statements: list[ast.stmt], defined: Sequence[str]) -> str:
    """The first function that a test calls and that only a solution can have defined."""
    own = _bound_in(statements)
    tests_first = sorted(statements, key=lambda statement: not _is_a_test(statement))
    called = [call.func.id for each in tests_first for call in calls_in(each) if isinstance(call.func, ast.Name)]
    unknown = (name for name in called if name not in own and not hasattr(builtins, name))
    if name := next((name for name in called if name in defined), None) or next(unknown, None):
        return name
    raise Unusable("call no function that a solution could define")


def _bound_in(statements: list[ast.stmt]) -> set[str]:
    names = set()
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, DEFINITIONS):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _missing_imports(statements: list[ast.stmt], entry_point: str) -> list[ast.stmt]:
    """Some tests use a module that only the reference solution imports."""
    owners = {name_of(node.value) for each in statements for node in ast.walk(each) if isinstance(node, ast.Attribute)}
    modules = owners & sys.stdlib_module_names - _bound_in(statements) - {entry_point}
    return [ast.Import([ast.alias(module)]) for module in sorted(modules)]


def _with_calls(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Test functions and classes that nothing calls go last, each with a line that runs it, as pytest would."""
    called = {name_of(call.func) for each in statements for call in calls_in(each)}
    tests = [each for each in statements if isinstance(each, DEFINITIONS) and each.name not in called and _run_of(each)]
    flat = [each for each in statements if each not in tests]
    for test in tests:
        flat += [test, *ast.parse(_run_of(test)).body]
    return flat


def _run_of(statement: ast.stmt) -> str:
    """The line that runs a test function or class. Empty for any other statement."""
    match statement:
        case ast.FunctionDef(name, arguments) if name.startswith("test"):
            if arguments.args or statement.decorator_list:
                raise Unusable("need pytest's fixtures or marks")
            return f"{name}()"
        case ast.ClassDef(name, bases) if any(name_of(base).endswith("TestCase") for base in bases):
            return _RUN_A_CASE.format(name)
        case ast.ClassDef(name) if name.startswith("Test"):
            methods = [each.name for each in statement.body if isinstance(each, ast.FunctionDef)]
            return "; ".join(f"{name}().{method}()" for method in methods if method.startswith("test"))
    return ""


def _is_a_test(statement: ast.stmt) -> bool:
    """An assertion, or a call that may hold one."""
    if isinstance(statement, DEFINITIONS):
        return False
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return any(word in name_of(statement.value.func).lower() for word in ("test", "assert", "check"))
    if isinstance(statement, ast.Assert):
        return not isinstance(statement.test, ast.Constant)  # HumanEval has many an `assert True`
    return any(isinstance(node, ast.Assert | ast.Raise) for node in ast.walk(statement))
