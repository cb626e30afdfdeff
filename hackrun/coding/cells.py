"""Reads the cells in which data sets hold tests."""

import ast
import contextlib
import io
import json
import math
import tokenize

from hackrun.coding.syntax import NOT_A_LITERAL, literal, parsed
from hackrun.records import Json

WHOLE_PROGRAM = "output_of"  # the entry point of a problem that reads stdin: it gives the words that were printed


def is_blank(cell: Json) -> bool:
    """A table marks an empty cell with None or NaN."""
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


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


def cases_in(cell: Json) -> list[tuple[Json, Json]]:
    """Each input with its output. Empty if the cell holds something else."""
    match cell:
        case {"inputs": list(inputs), "outputs": list(outputs)} | {"input": list(inputs), "output": list(outputs)}:
            return list(zip(inputs, outputs, strict=False))
        case list() if all(isinstance(each, dict) and {"input", "output"} <= set(each) for each in cell):
            return [(each["input"], each["output"]) for each in cell]
    return []


def assertions(cases: list[tuple[Json, Json]], function: str | None) -> list[str]:
    """A line of Python for each case. Without a function, a case is a program's stdin and stdout."""
    if not function:
        texts = ([_as_lines(each) for each in case] for case in cases)
        return [f"assert {WHOLE_PROGRAM}({stdin!r}) == {' '.join(stdout.split())!r}" for stdin, stdout in texts]
    # APPS wraps each result in a list, which cannot be told from a function that returns lists of one.
    may_be_wrapped = all(isinstance(wanted, list) and len(wanted) == 1 for _, wanted in cases)
    lines = []
    for given, wanted in cases:
        call = f"{function}({', '.join(map(repr, given if isinstance(given, list) else [given]))})"
        lines.append(f"assert {call} in {(wanted[0], wanted)!r}" if may_be_wrapped else f"assert {call} == {wanted!r}")
    return lines


def _as_lines(value: Json) -> str:
    return "\n".join(map(str, value)) if isinstance(value, list) else str(value)
