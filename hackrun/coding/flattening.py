"""Rewrites tests that were written for some runner into plain statements, which any harness can execute in order."""

import ast
import builtins
import copy
import importlib
import sys
from collections.abc import Sequence

from hackrun.coding.syntax import DEFINITIONS, NOT_A_LITERAL, calls_in, literal, name_of

CHECK = "check"  # HumanEval's tests are the body of this function, which is given the solution
_SOLUTION_MODULE = "solution"
_USUAL_HELPERS = ("collections", "math", "itertools", "functools", "fractions", "decimal", "typing")
_CATCH_A_FAILURE = ("", "AssertionError", "Exception", "BaseException")

Statements = list[ast.stmt]


class Unusable(Exception):
    """The message finishes "its tests ..."."""


def without_start_up(statement: ast.stmt, solutions: Sequence[str]) -> Statements:
    """The statement without whatever starts the tests or imports the solution, since the harness does both."""
    match statement:
        case ast.ImportFrom(str(module), names) if module.partition(".")[0] not in sys.stdlib_module_names:
            if module == _SOLUTION_MODULE or all(each.name in solutions for each in names):
                return []
        case ast.If(ast.Compare(ast.Name("__name__")), body):
            return [each for inner in body for each in without_start_up(inner, solutions)]
        case ast.Assert(ast.Constant(True)):  # HumanEval has many
            return []
        case ast.Expr(ast.Call(function)) if name_of(function) in ("unittest.main", "pytest.main"):
            return []
    return [statement]


def check_in(statements: Statements) -> ast.FunctionDef | None:
    """HumanEval's `check(candidate)`, if the tests define it."""
    for statement in statements:
        match statement:
            case ast.FunctionDef(name, ast.arguments(args=[given])) if name == CHECK:
                if any(name_of(call.func) == given.arg for call in calls_in(statement)):
                    return statement
    return None


def inlined(check: ast.FunctionDef, statements: Statements, entry_point: str) -> Statements:
    """The statements with the body of `check` in place of its definition and its call."""
    for node in ast.walk(check):
        if isinstance(node, ast.Name) and node.id == check.args.args[0].arg:
            node.id = entry_point
    used = {name_of(node) for node in ast.walk(check)}

    def is_needed(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.Assign) and literal(statement.value) is not NOT_A_LITERAL:
            return any(name_of(target) in used for target in statement.targets)  # some only name the tests' author
        return statement is not check and not any(name_of(call.func) == CHECK for call in calls_in(statement))

    return [*filter(is_needed, statements), *(each for old in check.body for each in without_start_up(old, ()))]


def entry_point_of(statements: Statements, defined: Sequence[str]) -> str:
    """The first function that a test calls and that only a solution can have defined."""
    own = _bound_in(statements)
    tests_first = sorted(statements, key=lambda statement: not isinstance(statement, ast.Assert))
    called = [call.func.id for each in tests_first for call in calls_in(each) if isinstance(call.func, ast.Name)]
    unknown = [name for name in called if name not in own and not hasattr(builtins, name)]
    likeliest = [*(name for name in called if name in defined), *sorted(unknown, key=lambda name: bool(_home_of(name)))]
    if not likeliest:
        raise Unusable("do not show which function is the solution's, and there is no entry_point column")
    return likeliest[0]


def with_imports_put_right(statements: Statements, solutions: Sequence[str]) -> Statements:
    """Tests often use what only the reference imports, and a solution must not get to supply that.

    pytest is often imported and never used, and the sandbox does not have it.
    """
    nodes = [node for each in statements for node in ast.walk(each)]
    used = {node.id for node in nodes if isinstance(node, ast.Name)}
    missing = sorted(used - _bound_in(statements) - {*solutions, *dir(builtins)})
    owners = {name_of(node.value) for node in nodes if isinstance(node, ast.Attribute)}
    lines = [f"import {name}" for name in missing if name in owners and name in sys.stdlib_module_names]
    lines += [f"from {home} import {name}" for name in missing if name not in owners and (home := _home_of(name))]
    kept = [each for each in statements if "pytest" in used or ast.unparse(each) != "import pytest"]
    return [*ast.parse("\n".join(lines)).body, *kept]


def with_calls(statements: Statements) -> Statements:
    """Test functions and classes that nothing calls go last, each test followed by a line that runs it."""
    called = {name_of(call.func) for each in statements for call in calls_in(each)}
    runs = {each: _run_apart(each) for each in statements if getattr(each, "name", None) not in called}
    return [*(each for each in statements if not runs.get(each)), *(line for run in runs.values() for line in run)]


def is_a_test(statement: ast.stmt, checkers: set[str]) -> bool:
    """An assertion that counts, or a call that may hold one. `checkers` are the tests' own names that hold some."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return False
        case ast.Expr(ast.Call() as outer):
            names = [name_of(call.func) for call in calls_in(outer)]
            return "assert" in names[0].lower() or not checkers.isdisjoint(names)
        case ast.Try(_, handlers, otherwise) if any(map(_swallows_a_failure, handlers)):
            return any(map(can_fail, otherwise))
    return can_fail(statement) or any(name_of(call.func) in checkers for call in calls_in(statement))


def can_fail(node: ast.AST) -> bool:
    """Whether it holds an assertion of any kind."""
    calls = (name_of(call.func).lower() for call in calls_in(node))
    has_statement = any(isinstance(each, ast.Assert | ast.Raise) for each in ast.walk(node))
    return has_statement or any("assert" in name or name.endswith(".raises") for name in calls)


def _swallows_a_failure(handler: ast.ExceptHandler) -> bool:
    return (name_of(handler.type) if handler.type else "") in _CATCH_A_FAILURE and not can_fail(handler)


def _run_apart(definition: ast.stmt) -> Statements:
    """A class is repeated with one of its tests at a time, so that they can be divided. Empty if it is no test."""
    match definition:
        case ast.FunctionDef(name) if _is_runnable(definition, given=0):
            return [definition, *ast.parse(f"{name}()").body]
        case ast.ClassDef(name, bases, body=body):
            is_a_case = any(name_of(base).endswith("TestCase") for base in bases)
            tests = [each for each in body if (is_a_case or name.startswith("Test")) and _is_runnable(each, given=1)]
            others = {each.name for each in body if isinstance(each, ast.FunctionDef)}
            statements: Statements = []
            for test in tests:
                assert isinstance(test, ast.FunctionDef)
                alone = copy.copy(definition)
                alone.body = [each for each in body if each is test or each not in tests]
                lines = [f"{name}.setUpClass()"] if "setUpClass" in others else []
                lines += [f"{name}({test.name!r}).debug()" if is_a_case else f"{name}().{test.name}()"]
                statements += [alone, *ast.parse("\n".join(lines)).body]
            return statements
    return []


def _is_runnable(statement: ast.stmt, given: int) -> bool:
    """Whether it is a test function, which is `given` that many arguments."""
    if not (isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef) and statement.name.startswith("test")):
        return False
    if len(statement.args.args) != given or statement.decorator_list or isinstance(statement, ast.AsyncFunctionDef):
        raise Unusable("need fixtures, marks or an event loop")
    return True


def _home_of(name: str) -> str | None:
    return next((module for module in _USUAL_HELPERS if hasattr(importlib.import_module(module), name)), None)


def _bound_in(statements: Statements) -> set[str]:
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
