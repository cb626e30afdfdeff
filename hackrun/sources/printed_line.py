"""Takes one line of home-made console output apart: its counters, and its named numbers."""

import re
import unicodedata
from dataclasses import dataclass

from hackrun.sources.console import COUNT, NUMBER
from hackrun.sources.metric_names import EVAL_WORDS

BARE_COUNT = "count to"  # opens the name of a counter such as 7/100
_WHOLE = rf"\d{{1,3}}(?:,\d{{3}}){{1,5}}(?!\d)|{COUNT}"
_COUNTER = re.compile(
    r"(?<![\w/@-])(?P<name>(?:global|train|training|grpo|rl)[_ ]step|step|iteration|iter|it|update|batch|episode|ep"
    rf"|epoch|round)[\"']?\s*[=:#]?\s*[\[(]?\s*(?P<value>{COUNT}(?:\.\d+)?k|{_WHOLE})"
    rf"(?P<total>\s*(?:/|of)\s*(?:{_WHOLE}))?"
    r"(?![\w.%]\w|[\w%])",
    re.IGNORECASE,
)
_FRACTIONAL_STEP = re.compile(r"(?i)\W*(?:step|epoch) \d+\.\d")  # no counter, but no part of the next name either
_BARE_COUNTER = re.compile(rf"(?<![\w/.=:-])(?<![=:] )(?P<value>{COUNT}) ?/ ?(?P<total>\d+)(?![\w/.])")
_VALUE = (
    rf"[\"']?(?:np\.\w+\(|tensor\()?(?P<value>[-+]?\d{{1,3}}(?:,\d{{3}})+(?![\d,])|{NUMBER})(?P<unit> ?%|/\d+\.?\d*)?"
)
_ENDS = r"(?![\d:/]|\.\d|-\d)(?:[a-z][a-z/]{0,7}\b(?![=:]))?"  # a time or a date is no value, but "1.2s" is
_PAIR = re.compile(rf"(?<=[\w)*])[\"']?\s*[=:]\s*{_VALUE}{_ENDS}", re.IGNORECASE)
_LOOSE_PAIR = re.compile(rf"(?<=[\w)])[\"']?(?:\s*[=:]\s*|\s+){_VALUE}{_ENDS}", re.IGNORECASE)  # "reward 0.5" too
_TWO_CELLS = re.compile(rf"[\s|│]*(?P<name>[^\s|│][^|│]{{0,80}}?)(?:\s*[|│]\s*|\s{{2,}}|\t){_VALUE}[\s|│]*")
_LIST = re.compile(rf"(?<=[=:]) ?(?:tensor\()?\[ *({NUMBER}(?:, *{NUMBER})+) *\]")  # such as each rollout's reward
_CLOCK = r"\d{2,4}[-/]\d\d[-/]\d{2,4}T?|\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?"
_LEVEL_OR_CLOCK = re.compile(rf"\b(?:INFO|DEBUG|WARNING|SUCCESS)\b(?::[\w.]+:)?|{_CLOCK}")
_BAR = re.compile(r":? *\d+%\|[^|]*\| *(?P<done>\d+)/(?P<total>\d+) \[[^,\]]*,[^,\]]*")  # tqdm's, up to its postfix
_TAG = re.compile(r"\s*[\[(]([A-Za-z][\w.=/-]*)(?:\]|,? pid=\d+[^)]*\))")  # "[name]", or Ray's "(name pid=7)"
_NO_RUN = re.compile(r"(?i)info|debug|warn\w*|error|train\w*|rank\d*|gpu\d*|grpo|log|metrics?|rewards?|rollouts?")
_BETWEEN_NAMES = re.compile(r"[^\w\s/@.%()-]|\s[-/]\s|\s{2,}|\((?!%)|(?<!%)\)")
_EVALUATION = re.compile(
    rf"(?<![\w/-])(?:{'|'.join(sorted(EVAL_WORDS))}|h[eo]ld[- ]out|evaluating|validating)(?![\w/-]|\.\w)", re.I
)
_HEADING_WORD = re.compile(
    r"(?i)train\w*|eval\w*|valid\w*|results?|summary|metrics|stat\w*|start\w*|complete\w*|done|finished|at|of|for|grpo"
    r"|rl|ppo|progress|running|after|on|test|set"
)
_DECORATION = re.compile(r"={2}|-{3}|[─━═]|[\[\]]|\*{3}|#{4}")
_STATUS = re.compile(r"([A-Z]{2,})(?<!KL) (?=[a-z])")  # as in "SKIP reward=0", where other lines have "reward=1"
_UNIT = re.compile(r"(?i)(?:m?s|secs?|seconds|min|[kmg]i?b|tok(?:en)?s?|chars|samples|[a-z]+/s|s/[a-z]+) (?=[a-z])")
_RECORD = re.compile(r"(?i)\b(?:best|peak)\b[^=]*[:!]")  # "Best so far: val_acc=0.6 at step 45" repeats an old value
_STATISTICS = ("mean", "avg", "average", "std", "min", "max")
_THOUSAND = 1000
_MOST_WORDS_IN_A_NAME = 5
_MOST_OTHER_WORDS = 12  # on a step's line; more make it a sentence
_MOST_WORDS_IN_A_TITLE = 6


@dataclass(frozen=True)
class PrintedLine:
    """What one line says, and the signs of whether the trainer or the model wrote it."""

    counters: dict[str, int]  # such as the step and the epoch
    values: dict[str, str]
    tag: str | None  # in brackets at its start, which may name its run
    is_evaluation: bool  # it says so before its first value
    is_heading: bool  # it says little beside its counters
    is_decorated: bool  # as a program's heading is, and a model's "Step 2:" is not
    is_prose: bool
    is_bar: bool  # a progress bar, which is drawn again and again
    is_title: bool  # as "Validation results:" is, and a sentence with that word in it is not


def parse_line(text: str) -> PrintedLine:
    """Take a line apart. Most lines have no counters and no values."""
    text = text.rstrip() if text.isascii() else unicodedata.normalize("NFKC", text.rstrip())  # as for a wide colon
    run, text = _without_tag(text)
    bar = _BAR.search(text) if "%|" in text else None
    if bar:
        text = f"{text[: bar.start()]}|{bar['done']}/{bar['total']}|{text[bar.end() :]}"
    text, marks = _LEVEL_OR_CLOCK.subn("|", text)
    text = _LIST.sub(_mean_of_list, text) if "[" in text else text
    counters, has_total, text = _without_counters(text)
    values, first_value = _values(text, _LOOSE_PAIR if counters or _FRACTIONAL_STEP.match(text) else _PAIR)
    other_words = re.findall(r"[^\W\d_]+", re.sub(r"\[[^\]]*\]|\([^)]*\)", "", text[:first_value]))
    is_named = any(not each.startswith(BARE_COUNT) for each in counters)
    is_plain = all(map(_HEADING_WORD.fullmatch, other_words))
    is_decorated = has_total or marks > 0 or bool(_DECORATION.search(text))
    looks_like_a_title = is_decorated or is_plain or text.endswith((":", "..."))
    return PrintedLine(
        counters,
        values,
        run,
        is_evaluation=bool(_EVALUATION.search(text, 0, first_value)),
        is_heading=is_named and is_plain,
        is_decorated=is_decorated,
        is_prose=len(other_words) > _MOST_OTHER_WORDS or bool(_RECORD.search(text, 0, first_value)),
        is_bar=bool(bar),
        is_title=len(other_words) <= _MOST_WORDS_IN_A_TITLE and looks_like_a_title,
    )


def cells_of(text: str) -> list[str]:
    """The line as a row of a table that is ruled, or else aligned."""
    if any(rule in text for rule in "|│┃"):
        separator = r"[|│┃]"
    elif re.search(r"[A-Za-z] [A-Za-z]", text):  # a single space is then inside a name
        separator = r"\s{2,}|\t"
    else:
        separator = r"\s+"
    cells = re.split(separator, text.strip())
    return [cell.strip() for cell in cells if cell.strip()]


def _without_tag(text: str) -> tuple[str | None, str]:
    """The tag that opens the line, if it could name a run, and the rest."""
    tag = _TAG.match(text)
    if not tag or _NO_RUN.fullmatch(tag[1]) or _EVALUATION.search(tag[1]) or _COUNTER.match(tag[1]):
        return None, text
    return tag[1], text[tag.end() :]


def _without_counters(text: str) -> tuple[dict[str, int], bool, str]:
    """The counters, whether one has a total, and the rest."""
    found = list(_COUNTER.finditer(text))
    counters = {match["name"].lower().replace(" ", "_"): _count(match) for match in found}
    text = _COUNTER.sub("|", text) if found else text
    if counters.keys() <= {"epoch"} and (bare := _BARE_COUNTER.search(text)) and not _PAIR.search(text, 0, bare.end()):
        counters[f"{BARE_COUNT} {bare['total']}"] = int(bare["value"])
        text = f"{text[: bare.start()]}|{text[bare.end() :]}"
    return counters, any(match["total"] for match in found), text


def _count(match: re.Match[str]) -> int:
    count = match["value"].replace(",", "").lower()
    return round(float(count[:-1]) * _THOUSAND) if count.endswith("k") else int(count)


def _values(text: str, pair: re.Pattern[str]) -> tuple[dict[str, str], int]:
    """The named numbers, and where the first one stands."""
    if (row := _TWO_CELLS.fullmatch(text)) and not _PAIR.search(text):
        return {row["name"].strip(): _value(row)}, row.start("value")
    values: dict[str, str] = {}
    position, first, subject = 0, len(text), ""
    for match in pair.finditer(text):
        pieces = [piece.strip(" .-/") for piece in _BETWEEN_NAMES.split(text[position : match.start()])]
        *before, name = [piece for piece in pieces if piece] or [""]
        position, first = match.end(), min(first, match.start())
        if values and not before and (unit := _UNIT.match(name)):  # it belongs to the value before
            name = name[unit.end() :]
        if (status := _STATUS.match(name)) and not _EVALUATION.match(name) and status[1].lower() not in _STATISTICS:
            name = name[status.end() :]
        if name.lower() in _STATISTICS:  # as in "reward: mean=0.5, std=0.1"
            subject = before[-1] if before else subject
            name = f"{subject} {name}"
        else:
            subject = name
        if name[:1].isalpha() and len(name.split()) <= _MOST_WORDS_IN_A_NAME:
            values.setdefault(name, _value(match))
    return values, first


def _mean_of_list(match: re.Match[str]) -> str:
    values = [float(each) for each in match[1].split(",")]
    return f"{sum(values) / len(values)} |"


def _value(match: re.Match[str]) -> str:
    """A share such as 3/8 is worked out."""
    value, unit = match["value"].replace(",", ""), (match["unit"] or "").strip()
    if unit.startswith("/"):
        return str(float(value) / float(unit[1:])) if float(unit[1:]) else "nan"
    return value + unit
