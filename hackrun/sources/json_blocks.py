"""Indented JSON values, one after another, as a script writes them with `print(json.dumps(..., indent=2))`."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hackrun.errors import InputError
from hackrun.records import Json, Row
from hackrun.sources import json_shapes
from hackrun.sources.log_files import Container, LogFiles, as_row
from hackrun.sources.printed_line import PrintedLine, parse_line
from hackrun.sources.source import Unsettled
from hackrun.sources.table import Table
from hackrun.store.tables import MAX_DOCUMENT_BYTES, json_value

_JSON_LINE = re.compile(r'\s*(?:"|\{\s*(?:"|$)|[\]}]|\[\s*(?:[\[{"]|$)|[-\d.e]+,?\s*$)')
_JSON_SAMPLE, _JSON_SHARE = 500, 0.9  # lines at each end of a file, and the share of them that makes it JSON
_FEWEST_BLOCKS = 2  # one alone is a document, and text around it is damage
_CLOSES_AND_OPENS = ("}{", "][")
_LONGEST_HEADING = 160  # characters


@dataclass(frozen=True)
class _Block:
    line: int  # on which it opens, from 1
    heading: PrintedLine | None  # the last one above it that has a step
    value: Json  # None if it is cut off or is not valid


def fits(log: LogFiles) -> bool:
    """Whether the text is nearly all indented JSON, whose nesting decides which step a `"key": value` belongs to."""
    lines = log.opening.split("\n", _JSON_SAMPLE)[:_JSON_SAMPLE]
    lines = [line for line in (*lines, *log.opening.rsplit("\n", _JSON_SAMPLE)[-_JSON_SAMPLE:]) if line.strip()]
    json_lines = sum(map(bool, map(_JSON_LINE.match, lines)))
    return log.container is Container.TEXT and json_lines > _JSON_SHARE * len(lines)


def table_of(log: LogFiles) -> Table:
    """The rows in the blocks. Raises Unsettled if the text is one broken document."""
    whole = (block for block in _blocks(log.printed_lines()) if block.value)
    if len(list(itertools.islice(whole, _FEWEST_BLOCKS))) < _FEWEST_BLOCKS:
        try:
            json.loads(log.opening)
        except json.JSONDecodeError as error:
            fault = f"line {error.lineno}: {error.msg.lower()}"
            problem = f"{log.path} looks like JSON but is not valid JSON ({fault}). Was it cut off?"
            raise Unsettled(problem, may_pass=True) from None
    return Table("blocks of JSON", log, _rows)


def _rows(log: LogFiles) -> Iterator[Row | None]:
    for block in _blocks(log.printed_lines()):
        is_listed = isinstance(block.value, list)
        for row in map(as_row, block.value if is_listed else [block.value]):
            yield from json_shapes.unrolled(row and _placed(row, block, is_listed))


def _placed(row: Row, block: _Block, is_listed: bool) -> Row:
    """A row with no step takes its heading's. Any other list may be a whole run."""
    if block.heading is None or json_shapes.step_in(row) is not None:
        return {"run": f"line {block.line}", **row} if is_listed else row
    return {**block.heading.counters, **({"split": "eval"} if block.heading.is_evaluation else {}), **row}


def _blocks(lines: Iterable[str]) -> Iterator[_Block]:
    """Only a block's brackets stand at the margin. Any other line there is a heading, or some other output."""
    heading, opened, size = None, 0, 0
    held: list[str] = []
    for number, text in _numbered(lines):
        if text in ("{", "["):
            if held:
                yield _Block(opened, heading, None)
            held, opened, size = [text], number, 0
        elif held and text.removesuffix(",") in ("}", "]"):
            yield _Block(opened, heading, json_value("".join([*held, text[0]]).encode()))
            held = []
        elif held and text[:1].isspace():
            held.append(text)
            if (size := size + len(text)) > MAX_DOCUMENT_BYTES:
                raise InputError(f"The JSON that opens on line {opened} is over {MAX_DOCUMENT_BYTES // 2**20} MB.")
        elif len(text) <= _LONGEST_HEADING and (printed := parse_line(text)).is_heading:
            heading = printed
    if held:
        yield _Block(opened, heading, None)


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """`json.dump` writes no newline, so one block may open on the line that closes another."""
    for number, line in enumerate(lines, 1):
        text = line.rstrip()
        if text in _CLOSES_AND_OPENS:
            yield from ((number, bracket) for bracket in text)
        else:
            yield number, text
