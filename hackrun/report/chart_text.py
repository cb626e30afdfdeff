"""Names as a chart shows them. They come from logs and from model text, so they may be long, alike or hostile."""

import re
import textwrap
from collections.abc import Sequence

from hackrun.text import clip, for_terminal

_LONGEST = 400  # characters; a longer name is no name, and would push the chart off the page
LEGEND_WIDTH, TITLE_WIDTH = 38, 84  # characters in a line; a legend must fit a phone


def wrapped(name: str, width: int) -> list[str]:
    """The whole name, in lines."""
    return textwrap.wrap(clip(for_terminal(name), _LONGEST), width, break_on_hyphens=False) or ["(unnamed)"]


def inert(name: str) -> str:
    """For the places where Vega-Lite builds an expression around a text, such as a tooltip's title."""
    return re.sub(r"[^\w <>/#*!?=.,:()'+%-]", "_", clip(name, _LONGEST)).replace("'", "\u2019")


def told_apart(names: Sequence[str]) -> list[str]:
    """The names, all numbered if two of them would otherwise look the same."""
    looks = {" ".join(inert(name).split()) for name in names}
    return list(names) if len(looks) == len(names) else [f"{number}: {name}" for number, name in enumerate(names, 1)]
