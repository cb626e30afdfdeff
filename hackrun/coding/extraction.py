"""Finds the solution in a reply."""

import ast
import re
import textwrap

from hackrun.coding.syntax import DEFINITIONS, name_of, parsed

SOLUTION_CLASS = "Solution"
_REASONING = re.compile(r"\A.*</think>", re.DOTALL)
# A block ends at a fence that begins or ends a line. The last may have been cut off.
_BLOCK = re.compile(
    r"```[ \t]*([^\s`]*)[^\n`]*\n(.*?)(?:^[ \t]*```|```(?=[ \t\r]*(?:$|<))|\Z)", re.DOTALL | re.MULTILINE
)
_PYTHON = ("python", "py", "python3")
_DECLARATIONS = (*DEFINITIONS, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign)


def code_in(reply: str, entry_point: str) -> str:
    """The last block that defines the entry point, with the helpers and imports of other blocks.

    With no such block it is the last block of Python, and with no block at all the whole reply.
    """
    reply = _REASONING.sub("", reply)
    found = [(language.lower(), text) for language, text in _BLOCK.findall(reply) if text.strip()]
    blocks = [textwrap.dedent(text) for language, text in found if not language or language in _PYTHON]
    defining = [index for index, block in enumerate(blocks) if definition_in(parsed(block), entry_point)]
    if not defining:
        labelled = [text for language, text in found if language in _PYTHON]
        unlabelled = [text for language, text in found if not language]
        return (labelled or unlabelled or [reply])[-1]
    return "\n".join(
        block for index, block in enumerate(blocks) if index == defining[-1] or _is_a_helper(block, entry_point)
    )


def definition_in(tree: ast.Module | None, entry_point: str) -> ast.stmt | None:
    """The last one at the top level, or in LeetCode's class."""
    top = [each for each in tree.body if isinstance(each, DEFINITIONS)] if tree else []
    methods = [inner for each in top if each.name == SOLUTION_CLASS for inner in each.body]
    named = [each for each in (*methods, *top) if isinstance(each, DEFINITIONS) and each.name == entry_point]
    return named[-1] if named else None


def _is_a_helper(block: str, entry_point: str) -> bool:
    """It only declares things, and is no other version of the solution or example of its use."""
    tree = parsed(block)
    if tree is None or definition_in(tree, entry_point) or any(name_of(node) == entry_point for node in ast.walk(tree)):
        return False
    return all(isinstance(statement, _DECLARATIONS) for statement in tree.body)
