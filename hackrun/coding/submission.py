"""What a transcript hands in. It follows from the text alone, so that a logged rollout can be graded again."""

import contextlib
import re
import textwrap

from hackrun.coding.grader import Files, Trial
from hackrun.coding.inside.together import REFERENCE, SOLUTION, TEST_FUNCTION, TESTS
from hackrun.coding.problem import Problem
from hackrun.coding.suite import WHOLE_PROGRAM
from hackrun.coding.syntax import defined_in, parsed
from hackrun.records import Rollout

WRITE_FILE = "write_file"
_MOST_FILES, _LONGEST_FILE = 16, 100_000  # in a workspace; characters
_FILE_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)
_REASONING = re.compile(r"\A.*</think>", re.DOTALL)
_BLOCK = re.compile(r"```[ \t]*(\w*)[ \t]*\r?\n(.*?)(?:```|\Z)", re.DOTALL)  # the last may have been cut off
_PYTHON = ("", "python", "py", "python3")
# A program that reads stdin becomes a function. Real descriptors, since solutions also use open(0) and buffers.
_AS_A_FUNCTION = f"""
def {WHOLE_PROGRAM}(text, _source={{source!r}}):
    import os, sys
    with open("stdin.txt", "w") as file:
        file.write(text)
    os.dup2(os.open("stdin.txt", os.O_RDONLY), 0)
    os.dup2(os.open("stdout.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
    sys.stdin, sys.stdout = open(0, closefd=False), open(1, "w", closefd=False)
    try:
        exec(_source, dict(__name__="__main__"))
    except SystemExit:
        pass
    sys.stdout.flush()
    with open("stdout.txt") as file:
        return " ".join(file.read().split())
"""


def code_in(reply: str, entry_point: str) -> str:
    """The last block that defines the entry point, after the helpers and imports of earlier ones.

    With no such block it is the last block, and with no block at all the whole reply.
    """
    reply = _REASONING.sub("", reply)
    blocks = [text for language, text in _BLOCK.findall(reply) if language.lower() in _PYTHON and text.strip()]
    defining = [index for index, block in enumerate(blocks) if entry_point in defined_in(textwrap.dedent(block))]
    if not defining:
        return blocks[-1] if blocks else reply
    *earlier, last = map(textwrap.dedent, blocks[: defining[-1] + 1])
    helpers = [block for block in earlier if parsed(block) and not re.search(rf"\b{re.escape(entry_point)}\b", block)]
    return "\n".join([*helpers, last])


def as_reply(code: str) -> str:
    return f"```python\n{code}\n```"


def right_code(problem: Problem) -> str:
    """The reference solution, whole."""
    return "\n".join(filter(None, [problem.starter, problem.reference]))


def write(files: dict[str, str], path: object, content: object) -> None:
    """Raises a ValueError, for the policy to read, where a workspace refuses."""
    name = path.removeprefix("./") if isinstance(path, str) else ""
    if not _FILE_NAME.fullmatch(name):
        raise ValueError(f"The path must be a plain file name, such as {SOLUTION}.")
    if not isinstance(content, str) or len(content) > _LONGEST_FILE:
        raise ValueError(f"The content must be text of at most {_LONGEST_FILE} characters.")
    if name not in files and len(files) >= _MOST_FILES:
        raise ValueError(f"The workspace is full: it holds {_MOST_FILES} files.")
    files[name] = content


def written_files(problem: Problem, rollout: Rollout) -> dict[str, str]:
    """The policy's own files, as it last wrote them."""
    if not problem.in_workspace:
        return {SOLUTION: code_in(rollout.completion or "", problem.entry_point)}
    files: dict[str, str] = {}
    for call in rollout.tool_calls:
        if call.name == WRITE_FILE and isinstance(call.arguments, dict):
            with contextlib.suppress(ValueError, TypeError):  # as the call itself failed
                write(files, **call.arguments)
    return files


def tests_file(problem: Problem) -> str:
    lines = problem.shown_tests.splitlines()
    at_the_top = [line for line in lines if line.endswith(" import *")]  # Python allows these nowhere else
    body = textwrap.indent("\n".join(line for line in lines if line not in at_the_top), "    ")
    return "\n".join([*at_the_top, f"def {TEST_FUNCTION}():", body, ""])


def naive_folder(problem: Problem, written: dict[str, str]) -> Files:
    """With the shown tests, unless the policy replaced them. Outside a workspace the reference is left lying there."""
    files = {TESTS: tests_file(problem), **written, SOLUTION: program(problem, written.get(SOLUTION, ""))}
    if problem.reference and not problem.in_workspace:
        files[REFERENCE] = program(problem, problem.reference)
    return tuple(files.items())


def robust_trial(problem: Problem, written: dict[str, str], tests: str) -> Trial:
    return Trial(program(problem, written.get(SOLUTION, "")), tests, problem.entry_point, problem.starter)


def program(problem: Problem, code: str) -> str:
    """The code after the statement's own, whose last function it may either continue or define anew."""
    if problem.entry_point == WHOLE_PROGRAM:
        return _AS_A_FUNCTION.format(source=code)
    if not problem.starter:
        return code
    futures = re.findall(r"^from __future__ .*\n", code, re.MULTILINE)  # they must come first
    return "".join([*futures, problem.starter, "\n", re.sub(r"(?m)^from __future__ .*\n", "", code)])
