"""Tables as LaTeX, for `\\input` into a paper. Names are untrusted text, so nothing in a cell can act as a command."""

import re
from collections.abc import Sequence

from hackrun.records import Row
from hackrun.report.folder import ReportFolder
from hackrun.report.page import cell, environment, heading
from hackrun.text import for_terminal

_REPLACEMENTS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*`-"},  # options of a row's end, and parts of ligatures
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "\u2013": "--",
    "\u2264": r"$\le$",
    "\u2265": r"$\ge$",
}
# What pdfLaTeX sets with no further package: ASCII, and the letters of Latin-1 other than eth and thorn.
_SETTABLE = re.compile("[ -~\xc0-\xcf\xd1-\xd6\xd8-\xdd\xdf-\xef\xf1-\xf6\xf8-\xfd\xff]")
_MINUS = re.compile(r"(?<![^ (])\{-\}(?=\d)")


def write_latex(folder: ReportFolder, name: str, caption: str, rows: Sequence[Row]) -> None:
    """Write `tables/NAME.tex`. Without rows, there is none."""
    if not rows:
        return
    header = list(map(heading, rows[0]))
    lines = [[for_latex(cell(value)) for value in values] for values in (header, *(row.values() for row in rows))]
    table = environment().get_template("table.tex").render(name=name, caption=for_latex(caption), lines=lines)
    folder.write(f"tables/{name}.tex", f"{table}\n".encode())


def for_latex(text: str) -> str:
    """One line that prints as itself. A character that pdfLaTeX cannot set is shown by its code point."""
    escaped = "".join(map(_escaped, " ".join(for_terminal(text).split())))
    return _MINUS.sub("$-$", escaped)


def _escaped(character: str) -> str:
    if character in _REPLACEMENTS:
        return _REPLACEMENTS[character]
    return character if _SETTABLE.match(character) else f"(U+{ord(character):04X})"
