"""Reads Python source that may be anything. Nothing here runs it."""

import ast
import warnings
from collections.abc import Iterator

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
NOT_A_LITERAL = object()


def parsed(source: str) -> ast.Module | None:
    """None if it is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):  # such as of an unknown escape in a string
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def literal(node: ast.AST) -> object:
    """The value that is written out there, or NOT_A_LITERAL."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError, OverflowError, RecursionError, MemoryError):
        return NOT_A_LITERAL


def name_of(node: ast.AST) -> str:
    """Of a name or an attribute, as in `sys.exit`. Empty for anything else."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(parts)])


def calls_in(node: ast.AST) -> Iterator[ast.Call]:
    """The outermost first."""
    return (each for each in ast.walk(node) if isinstance(each, ast.Call))


def defined_in(source: str) -> list[str]:
    """Its top-level functions and classes."""
    tree = parsed(source)
    return [each.name for each in tree.body if isinstance(each, DEFINITIONS)] if tree else []
