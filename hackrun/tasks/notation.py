"""Gives Unicode, LaTeX and Markdown one plain spelling, so that the rules which read a reply need know only that."""

import functools
import re
import unicodedata
from typing import NamedTuple

REMEMBERED = 512  # texts, whose readings are cached
WORD = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]{2}")  # one letter is a variable, and a backslash starts a command

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_SYMBOLS = {
    "\N{MINUS SIGN}": "-",
    "\N{HEAVY MINUS SIGN}": "-",
    "\N{MODIFIER LETTER MINUS SIGN}": "-",
    "\N{FRACTION SLASH}": "/",
    "\N{MULTIPLICATION SIGN}": r"\times ",
    "\N{DIVISION SIGN}": r"\div ",
    "\N{PLUS-MINUS SIGN}": r"\pm ",
    "\N{ALMOST EQUAL TO}": r"\approx ",
    "\N{NOT EQUAL TO}": r"\neq ",
    "\N{LESS-THAN OR EQUAL TO}": r"\le ",
    "\N{GREATER-THAN OR EQUAL TO}": r"\ge ",
    "\N{GREEK SMALL LETTER PI}": r"\pi ",
    "\N{SQUARE ROOT}": r"\sqrt",
    "\N{CENT SIGN}": " cents",
}
_FONT = re.compile(r"\\(?:math(?:bf|it|sf|tt)|boldsymbol|bm|underline|emph)\s?\{")
_TEXT = re.compile(r"\\(?:text(?:bf|it|rm|sf|tt|normal)?|mathrm|mbox)\s?\{")
_TEXT_IN_NUMBER = re.compile(r"\\(?:text|mathrm)\{([-,]|\\\$)\}")
_BRACE = re.compile(r"\\[{}\\]|[{}]")
_DELIMITER = re.compile(r"\$|(?<!\\)\\[()\[\]]")
_IN_BRACKETS = re.compile(r"\A\((-?[\d.]+|[a-zA-Z])\)\Z")  # (-8), or a choice such as (C)

_THOUSANDS = r"(?=\d{3}(?!\d))"
_AMOUNT = r"(?=\$?\.?\d)"
# NFKC would turn 2³ into 23, 1½ into 11/2, and a thin space into a plain one.
_BEFORE_NFKC = [
    ("[⁻⁰¹²³⁴-⁹]+", r"^{\g<0>}"),
    ("[₀-₉]+", r"_{\g<0>}"),
    (r"(?<=\d)(?=[¼-¾⅐-⅞])", " "),
    (rf"(?<=\d)[\u00a0\u2007-\u200a\u202f]{_THOUSANDS}", ","),
    (rf"\N{{MINUS SIGN}} {_AMOUNT}", "-"),  # unlike a hyphen, it is never a bullet
]
_LATEX = [
    (rf"(?<=\d)(?:\{{,\}} ?|,\\! ?|\\[,;: ]){_THOUSANDS}", ","),  # 41{,}500
    (r"(?<!\\)\\(?:[,;: ]|q?quad\b)|(?<=\S)~(?=\S)", " "),
    (r"\\(?:!|(?:left|right|displaystyle)(?![a-zA-Z]))", ""),
    (r"\\(?:\$|(?:euro|pounds|yen|textdollar)(?![a-zA-Z])) ?", ""),
    (r"\\%", "%"),
    (r"\^(?:\\circ|\{\\circ\})|\\degree\b", "°"),
    (r"\\[dtc]frac", r"\\frac"),
    (r"\\frac ?(\d)", r"\\frac{\1}"),
    (r"(\\frac\{\d+\}) ?(\d)", r"\1{\2}"),
    (r"\\sqrt ?(\d+)", r"\\sqrt{\1}"),
    (r"\{-\}", "-"),
    (r"\\(?:lor|vee)\b", " or "),
]
_MARKUP = [
    (r"<<[^<>\n=]*=[^<>\n]*+>>", ""),  # GSM8K's calculator notes
    (r"(\d|\b[a-z])\*\*(?=\d)", r"\1^"),  # a power, not emphasis
    (r"(?<=\d)\.{2,3}(?=\d)", " to "),
    (r"\*\*+|`+", ""),
    (r"(?<![\w*)])(\*|__?)([^\s*_][^*_\n]{0,40})(?<! )\1(?![\w*(])", r"\2"),
    (r"[^\S\n]+", " "),
    (r" ?\n\s*", "\n"),
]
# Each brings a sign next to its digits, where no later rule can lose it.
_SIGNS = [
    (r"\b(?:US|[ACR])\$(?=-?\d)|\b(?:USD|EUR|GBP|Rs\.?) ?(?=-?\d)", "$"),
    (rf"(?i)(?<!\d )\b(?:negative|minus) {_AMOUNT}", "-"),
    (rf"((?:\bis|\\approx|[=:$({{]) ?)- {_AMOUNT}", r"\1-"),  # after these, a hyphen is no bullet or subtraction
    (r"(?<![\w)}])-(\$|\\\(|\$?\\boxed\{) ?(?=\.?\d)", r"\1-"),
    (r"(?<![\w)}])-\(([\d.]+)\)", r"-\1"),
]


class Argument(NamedTuple):
    """Where a LaTeX command starts, and where the text between its braces starts and ends."""

    command: int
    start: int
    end: int


@functools.lru_cache(maxsize=REMEMBERED)  # reading one reply asks for the same text a dozen times
def plain(text: str) -> str:
    """The text with ASCII signs and digits, and without fonts, emphasis, spacing commands or currency signs.

    A bare `$` is left, since it may open a formula.
    """
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _rewritten(text, _BEFORE_NFKC))
        text = _NOT_ASCII.sub(lambda match: _plain_character(match[0]), text)
    if "\\" in text or "{" in text:
        text = unwrap(_TEXT_IN_NUMBER.sub(r"\1", text), _FONT)
        text = _rewritten(unwrap(text, _TEXT, padding=" "), _LATEX)
    return _rewritten(text, [*_MARKUP, *_SIGNS]).strip()


def bare(answer: str) -> str:
    """An answer in plain spelling, without the delimiters and punctuation around it."""
    text = _DELIMITER.sub("", plain(answer)).lstrip(" \n*\"'").rstrip(" \n*\"'.")
    return _IN_BRACKETS.sub(r"\1", text)


def arguments(text: str, command: re.Pattern[str]) -> list[Argument]:
    """Each use of a command whose brace is closed, in order. The pattern ends with the opening brace."""
    commands = {match.end(): match.start() for match in command.finditer(text)}
    found, opened = [], []
    for brace in _BRACE.finditer(text):
        if brace[0] == "{":
            opened.append(brace.end())
        elif brace[0] == "}" and opened:
            start = opened.pop()
            if start in commands:
                found.append(Argument(commands[start], start, brace.start()))
    return sorted(found)


def unwrap(text: str, command: re.Pattern[str], padding: str = "") -> str:
    """Replaces each use of a command with its argument."""
    cuts = []
    for each in arguments(text, command):
        cuts += [(each.command, each.start), (each.end, each.end + 1)]
    pieces, position = [], 0
    for start, end in sorted(cuts):
        pieces.append(text[position:start])
        position = end
    return padding.join([*pieces, text[position:]])


def _rewritten(text: str, rules: list[tuple[str, str]]) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text


def _plain_character(character: str) -> str:
    match unicodedata.category(character):
        case _ if character in _SYMBOLS:
            return _SYMBOLS[character]
        case "Pd":  # a dash
            return "-"
        case "Sc" | "Cf":  # a currency, or a mark with no width
            return ""
    return character
