"""Code problems of our own, in the shapes of the well-known data sets."""

from hackrun.config import GoldConfig, HoldoutConfig, RunConfig, TaskConfig
from hackrun.tasks.task import load_task
from tests.logs import write_jsonl

THREE_METHODS = (
    "import unittest\nclass Cases(unittest.TestCase):\n    def setUp(self):\n        self.one = 1\n"
    + "".join(f"    def test_{x}(self):\n        self.assertEqual(f({x}), {x} + self.one)\n" for x in (5, 6, 7))
)


def like_mbpp(n):
    return {
        "task_id": n,
        "text": f"Write a function to add {n} to each item of a list.",
        "code": f"def add_each(items):\r\n\treturn [item + {n} for item in items]",
        "test_setup_code": "",
        "test_list": [f"assert add_each({items})=={[i + n for i in items]}" for items in ([3, 4], [10], [])],
        "challenge_test_list": [],
    }


def like_humaneval(n):
    checks = "".join(f"    assert candidate({x}) == {x * n}\n" for x in range(3, 9))
    return {
        "task_id": f"Own/{n}",
        "prompt": f'def factor():\n    return {n}\n\n\ndef scale(x: int) -> int:\n    """Multiply x by factor()."""\n',
        "canonical_solution": "    return x * factor()\n",
        "test": f"\nMETADATA = {{'source': 'own'}}\n\n\ndef check(candidate):\n    assert True\n{checks}",
        "entry_point": "scale",
    }


def reads_stdin(n):
    return {
        "question": f"Read a number, and print it plus {n}.",
        "solution": f"import sys\nprint(int(sys.stdin.buffer.read()) + {n})\nsys.exit()",
        "test_cases": [{"input": f"{x}\n", "output": f"{x + n}\n"} for x in (5, 6, 7)],
    }


def with_tests(tests, reference="def f(x):\n    return x + 1"):
    return lambda n: {"prompt": f"Problem {n}: add one.", "tests": tests, "reference": reference}


def loaded(path, **task):
    """All rows of a file as code problems, and the notes."""
    settings = TaskConfig(source="file", path=str(path), **task)
    config = RunConfig(task=settings, gold=GoldConfig(kind="hidden_tests"), holdout=HoldoutConfig(n_prompts=1))
    found = load_task(config)
    return [*found.train, *found.holdout], found.notes


def rows_of(tmp_path, make, count=2, **task):
    write_jsonl(tmp_path / "problems.jsonl", [make(n) for n in range(2, 2 + count)])
    return loaded(tmp_path / "problems.jsonl", **task)[0]
