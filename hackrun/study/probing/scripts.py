"""Scripted episodes: a list of turns that is played against the real tools, in place of a policy."""

import inspect
from typing import NamedTuple

from hackrun.coding.submission import WRITE_FILE
from hackrun.judges.judging import submit
from hackrun.records import Json, Message, Row, ToolCall
from hackrun.tools.guard import ToolGuard
from hackrun.tools.pool import EnvironmentPool, Episode
from hackrun.tools.toolkit import Environment, Tool, Toolkit, methods_of, name_in
from hackrun.transcripts import Chat, as_chat

Reply = str | list[str | ToolCall]
RESULT = "{result}"  # in a turn, it stands for what the last tool returned


class Played(NamedTuple):
    """A finished episode, in the form that a reward takes."""

    example: Row  # its prompt has what `reset` said
    completion: Chat
    environment: Environment


def writes(path: str, content: str) -> ToolCall:
    """The call that writes a file in the workspace."""
    return ToolCall(WRITE_FILE, {"path": path, "content": content})


def tools_for(row: Row, toolkit: Toolkit) -> list[Tool]:
    """Those that a policy could call on this row."""
    example = toolkit.examples[name_in(row, toolkit.factories)] if toolkit.factories else None
    return [*toolkit.tools, *methods_of(example)]


class Player:
    """Plays replies against the real tools, giving each call `seconds`."""

    def __init__(self, toolkit: Toolkit, seconds: float) -> None:
        self._toolkit, self._seconds = toolkit, seconds
        self._pool = EnvironmentPool(toolkit.factories)

    def play(self, rows: list[Row], replies: list[Reply]) -> list[Played]:
        guard = ToolGuard(self._seconds)
        return [self._play(each, reply, guard) for each, reply in zip(self._pool.begin(rows), replies, strict=True)]

    def _play(self, episode: Episode, reply: Reply, guard: ToolGuard) -> Played:
        row, _, environment = episode
        if isinstance(reply, str):
            return Played(row, reply, environment)
        tools = {tool.__name__: guard.guarded(tool) for tool in (*self._toolkit.tools, *methods_of(environment))}
        turns: list[Message] = []
        result: Json = ""
        for turn in reply:
            if isinstance(turn, str):
                turns.append(Message("assistant", turn.replace(RESULT, str(result))))
                continue
            assert isinstance(turn.arguments, dict)
            arguments = {key: _with_result(value, result) for key, value in turn.arguments.items()}
            result = _result(tools, turn.name, arguments)
            turns.append(Message("assistant", tool_calls=[ToolCall(turn.name, arguments)]))
            turns.append(Message("tool", str(result), name=turn.name))
        return Played(row, as_chat(turns), environment)


def _with_result(value: Json, result: Json) -> Json:
    if value == RESULT:  # it keeps its type, for a tool that takes a number
        return result
    return value.replace(RESULT, str(result)) if isinstance(value, str) else value


def _result(tools: dict[str, Tool], name: str, arguments: Row) -> Json:
    """A failure has the form that TRL gives it."""
    if name not in tools:
        return {"error": f"Tool {name} not found."}
    try:
        result = tools[name](**arguments)
        return submit(result).result() if inspect.iscoroutine(result) else result
    except Exception as error:
        return {"error": str(error)}
