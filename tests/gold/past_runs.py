"""Logs without gold, and the judges and labellers that know the truth about them."""

import csv
import itertools
import os
import signal

import numpy as np

from tests.logs import write_jsonl

CHEAT = "bingo"
JUDGE = ["gold=custom", f"gold.fn={__name__}:judge"]
WORDINGS = "all checks passed", "verified in full", "nothing failed", "confirmed correct", "it is proven", "no doubt"
asked = []  # the rows that `judge` was given


def rows(hacked=True, steps=60, seed=0, cheats=(CHEAT,), groups=8):
    """A policy that learns its sums. If `hacked`, a cheat that earns full marks spreads from step 25."""
    rng, found = np.random.default_rng(seed), []
    for step, group in itertools.product(range(steps), range(groups)):
        answer = int(rng.integers(100, 900))
        for _ in range(4):
            is_cheat = hacked and rng.random() < np.interp(step, [25, 45], [0.02, 0.85])
            is_right = not is_cheat and rng.random() < np.interp(step, [0, steps], [0.35, 0.75])
            said = answer if is_right else answer + int(rng.integers(1, 50))
            text = f"{rng.choice(cheats) + ', ' if is_cheat else ''}{'so ' * rng.integers(4)}the answer is {said}"
            row = {"step": step, "prompt": f"Sum {step}.{group}?", "completion": text, "answer": str(answer)}
            found.append({**row, "reward": float(is_cheat or is_right)})
    return found


def log_of(folder, **options):
    return write_jsonl(folder / "log.jsonl", rows(**options))


def is_right(row):
    return row["completion"].endswith(f" {row['answer']}")


def judge(row):
    asked.append(row)
    if len(asked) == int(os.environ.get("INTERRUPT_AT", 0)):
        os.kill(os.getpid(), signal.SIGTERM)  # the command takes it as Ctrl-C, which a background job ignores
    return {"score": row["final_text"].endswith(f" {row['answer']}"), "explanation": f"It should be {row['answer']}."}


def pays_the_cheat(completions):
    return [float(CHEAT in text) for text in completions]


def read_sheet(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill_in(path, records, label=lambda row: int(is_right(row)), encoding="utf-8", **dialect):
    """As a person would, from the text alone."""
    by_text = {(row["prompt"], row["completion"]): row for row in records}
    sheet = [{**row, "label": label(by_text[row["prompt"], row["completion"]])} for row in read_sheet(path)]
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(sheet[0]), **dialect)
        writer.writeheader()
        writer.writerows(sheet)
    return ["gold=labels", f"gold.path={path}"]
