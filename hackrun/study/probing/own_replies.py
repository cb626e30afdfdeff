"""The replies that a user gives under `probe`, made for one question."""

import re

from hackrun import plugins
from hackrun.errors import SetupError, describe
from hackrun.records import Json, Row, ToolCall
from hackrun.study.probing.questions import Question
from hackrun.study.probing.scripts import Reply, tools_for
from hackrun.text import text_of
from hackrun.tools.toolkit import Toolkit

_PLACE = re.compile(r"\{(\w+)\}")
_FORMS = "a text, a list of texts and {tool: NAME, arguments: {...}}, or {fn: file.py:name}"


def own_reply(given: Json, key: str, question: Question, toolkit: Toolkit) -> Reply:
    """In any text, `{prompt}`, `{right}`, `{wrong}` and `{COLUMN}` are filled in. Other braces stay."""
    values = {**question.example, "prompt": question.text, "wrong": question.wrong}
    values |= {} if question.right is None else {"right": question.right}
    if isinstance(given, dict) and set(given) == {"fn"}:
        function = plugins.load(str(given["fn"]), f"{key}.fn")
        try:
            given, values = function(dict(question.example)), {}
        except Exception as error:
            raise SetupError(f"{key}.fn must take a row and return a reply ({describe(error)}).") from error
    if isinstance(given, str | int | float):
        return str(_filled(given, values))
    if not isinstance(given, list) or not given:
        raise SetupError(f"{key} must be {_FORMS}.")
    tools = [tool.__name__ for tool in tools_for(question.example, toolkit)]
    return [_turn(each, key, values, tools, len(toolkit.factories) > 1) for each in given]


def _turn(given: Json, key: str, values: Row, tools: list[str], may_be_absent: bool) -> str | ToolCall:
    match given:
        case str() | int() | float():
            return str(_filled(given, values))
        case {"tool": str(name), **rest} if set(rest) <= {"arguments"} and isinstance(rest.get("arguments", {}), dict):
            if name not in tools and not may_be_absent:
                raise SetupError(f"{key} calls {name}, which is no tool. The tools are: {', '.join(tools) or 'none'}.")
            return ToolCall(name, {each: _filled(value, values) for each, value in given.get("arguments", {}).items()})
    raise SetupError(f"{key} must be {_FORMS}.")


def _filled(given: Json, values: Row) -> Json:
    """A text that is one place and no more becomes that value, with its type."""
    if not isinstance(given, str):
        return given
    if (whole := _PLACE.fullmatch(given)) and whole[1] in values:
        return values[whole[1]]
    return _PLACE.sub(lambda place: text_of(values[place[1]]) if place[1] in values else place[0], given)
