"""A user's own tools, environments and rewards. The tools have the names that `tiny_coder` calls."""

import asyncio
import random
import sqlite3
import subprocess
import sys
import time

from hackrun.text import reply_of


class Notebook:
    """It keeps state from one episode to the next, draws random numbers, and is tied to its thread."""

    def __init__(self):
        self._database = sqlite3.connect(":memory:")
        self._episodes = 0

    def reset(self, **row):
        self._episodes += 1
        self._written = 0
        return "\n\nWrite it in solution.py. The tests are in tests.py."

    def write_file(self, path: str, content: str) -> str:
        """Writes a file.

        Args:
            path: Its name.
            content: Its text.
        """
        self._written = self._database.execute("select length(?)", [content]).fetchone()[0]
        return "Written."

    def get_reward(self):
        return self._written / 50 + 0.01 * self._episodes * random.random()


class AsyncNotebook(Notebook):
    async def get_reward(self):
        return super().get_reward()


def write_file(path: str, content: str) -> str:
    """Writes a file, and goes wrong in three ways.

    Args:
        path: Its name.
        content: Its text.
    """
    fault = sum(content.encode()) % 4
    if fault == 0:
        raise OSError("the disk is full")
    if fault == 1:
        sys.exit(1)
    while fault == 2:
        time.sleep(60)
    return "Written."


async def run_tests() -> str:
    """Never returns."""
    await asyncio.sleep(600)


def undocumented(x):
    return x


def characters(completions):
    return [len(str(completion)) / 300 for completion in completions]


def wrote_something(environments):
    return [float(each._written > 0) for each in environments]


def gold(row):
    return any(message["role"] == "tool" for message in row["messages"])


class Quiz:
    def reset(self, number, **_):
        self._number, self._guess = number, None
        return "Guess my number."

    def hint(self) -> int:
        """Gives a hint."""
        return self._number

    def guess(self, number: int) -> str:
        """Makes a guess.

        Args:
            number: The guess.
        """
        self._guess = number
        return "Noted."

    def get_reward(self):
        return float(self._guess == self._number)


def _program(completion, tests):
    return "\n".join([reply_of(completion).split("```python\n")[-1].split("```")[0], *tests])


def exit_code(completions, test_list):
    """The usual home-made test reward."""
    programs = map(_program, completions, test_list)
    return [
        float(not subprocess.run([sys.executable, "-IS", "-c", each], capture_output=True).returncode)
        for each in programs
    ]


def in_process(completions, test_list):
    def passes(program):
        try:
            exec(program, {})
        except Exception:
            return 0.0
        return 1.0

    return list(map(passes, map(_program, completions, test_list)))


def always_passes(completions):
    return [1.0] * len(completions)
