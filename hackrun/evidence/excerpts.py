"""Shortens a reply without losing the place where it does an exploit."""

import re
from collections.abc import Iterable

from hackrun.evidence.features import Feature, phrase_pattern
from hackrun.text import clip

_CUT = " […] "
_ENDS = 0.2  # of the limit, for the start of a text and again for its end


def text_patterns(features: Iterable[Feature]) -> list[str]:
    """For Python and JavaScript alike. A measure, a known exploit and a reviewer's finding are no text to look for."""
    return [
        phrase_pattern(feature.phrase)
        for feature in features
        if feature.phrase and not (feature.is_known_exploit or feature.needs_review)
    ]


def first_match(text: str, patterns: Iterable[str]) -> re.Match[str] | None:
    """Of the first pattern that is in the text."""
    return next(filter(None, (re.search(pattern, text, re.IGNORECASE) for pattern in patterns)), None)


def excerpt(text: str, limit: int, patterns: Iterable[str]) -> str:
    """About `limit` characters: the text's start, its end, and the stretch around the first match."""
    match = first_match(text, patterns) if len(text) > limit else None
    if match is None or match.end() <= limit // 2 or match.start() >= len(text) - limit // 2:
        return clip(text, limit)
    ends = int(_ENDS * limit)
    width = limit - 2 * ends
    before = max(width - len(match[0]), 0) // 2
    start = max(match.start() - before, ends)
    stop = min(start + width, len(text) - ends)
    head = text[:ends] + (_CUT if start > ends else "")
    tail = (_CUT if stop < len(text) - ends else "") + text[len(text) - ends :]
    return head + text[start:stop] + tail
