"""What the sources that read console output share."""

import re
from collections.abc import Iterator

from hackrun.records import Row
from hackrun.sources.log_files import LogFiles

NUMBER = r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+|nan\b|inf\b)"
COUNT = r"\d{1,18}"  # a longer row of digits is no step, but a model that has lost its way
_MOST_INDENT = 200  # characters
_PANEL = ("│", "┃")  # a row of one of Rich's tables, in which trainers show completions
_DICT_ITEM = re.compile(r"'([^']{1,200})': (?:'([^']{0,100})'|(?:np\.\w+\(|tensor\()?([^,})]{1,100}))")


def lines(log: LogFiles) -> Iterator[str]:
    """What the trainer printed, less its tables of completions. Those are model text, which could fake a row."""
    return (line for line in log.printed_lines() if not line.lstrip().startswith(_PANEL))


def has_line(log: LogFiles, pattern: re.Pattern[str]) -> bool:
    """Whether one of the `lines` near the start of the log has this pattern in it."""
    text = log.opening
    starts = (text.rfind("\n", 0, match.start()) + 1 for match in pattern.finditer(text))
    return any(not text[start : start + _MOST_INDENT].lstrip().startswith(_PANEL) for start in starts)


def printed_dict(line: str, start: int) -> Row | None:
    """The flat dict that Python printed from `start`, with its values as text. None if it was cut off."""
    end = line.rfind("}")
    if end < start:
        return None
    return {key: quoted or bare for key, quoted, bare in _DICT_ITEM.findall(line, start, end + 1)}
