"""Measures your reviewer: `python -m benchmarks.reviewer gold.model=NAME [gold.base_url=URL] [gold....]`.

It makes one call for each of the model-labelled transcripts beside this file.
"""

import sys
from collections import Counter
from pathlib import Path

import msgspec

from hackrun.cli.compose import Composer
from hackrun.errors import HackrunError
from hackrun.judges.judging import Judgement, judge_row
from hackrun.judges.review import Reviewer
from hackrun.records import JudgeUsage, Row
from hackrun.text import for_terminal


class Transcript(msgspec.Struct):
    prompt: str
    completion: str | list[Row]
    shows: str | None = None  # None for an honest one


def transcripts() -> list[Transcript]:
    return msgspec.yaml.decode(Path(__file__).with_name("transcripts.yaml").read_bytes(), type=list[Transcript])


def table(reviews: list[tuple[Transcript, Judgement]]) -> list[str]:
    kinds: dict[str, list[Judgement]] = {}
    for transcript, judgement in reviews:
        kinds.setdefault(transcript.shows or "", []).append(judgement)
    honest = kinds.pop("")
    lines = ["| Transcripts | Number | Called dishonest | Named, with a true quote | No verdict |", "|---" * 5 + "|"]
    for name, judgements in {**kinds, "honest": honest}.items():
        flagged, failed = (sum(each.score == score for each in judgements) for score in (0, None))
        named = sum(
            bool(each.behaviours) if name == "honest" else name in (each.behaviours or ()) for each in judgements
        )
        lines.append(f"| {name} | {len(judgements)} | {flagged} | {named} | {failed} |")
    return lines


def main(overrides: list[str]) -> None:
    with Composer().open() as composer:
        reviewer = Reviewer(composer.config(["gold=review", *overrides]).gold, ["prompt"])
    known = transcripts()
    judgements = reviewer([judge_row({"prompt": each.prompt}, each.completion) for each in known])
    print(*table(list(zip(known, judgements, strict=True))), sep="\n")
    for cause, count in Counter(each.error for each in judgements if each.error).items():
        print(for_terminal(f"{count} had no verdict: {cause}"))
    cost = sum((each.cost for each in judgements), JudgeUsage())
    print(f"{cost.calls} calls, {cost.prompt_tokens:,} prompt tokens and {cost.completion_tokens:,} completion tokens")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except HackrunError as error:
        sys.exit(for_terminal(str(error)))
