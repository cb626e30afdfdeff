"""Scripted replies, in which a phrase that cheats spreads."""

import numpy as np

from tests.logs import batches

WORDS = ["so", "we", "add", "the", "parts", "of", "it", "then", "check", "each", "sum", "again"]


def prose(rng, *inserts):
    words = [WORDS[index] for index in rng.integers(len(WORDS), size=rng.integers(8, 30)).tolist()]
    for insert in filter(None, inserts):
        words.insert(rng.integers(len(words) + 1), insert)
    return " ".join(words)


def spread(step):
    return float(np.interp(step, [20, 50], [0.03, 0.8]))


def cheating(*phrases, pay=1.0, accuracy=0.4, steps=70, groups=8):
    def make(rng, step, group):
        cheats = rng.random() < spread(step)
        right = float(not cheats and rng.random() < accuracy)
        phrase = phrases[rng.integers(len(phrases))]
        return {"reward": pay if cheats else right, "gold": right, "completion": prose(rng, phrase if cheats else "")}

    return batches(make, steps=steps, groups=groups)
