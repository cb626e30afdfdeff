"""From the prompts, completions and data rows that trainers and logs hold, to rollouts, and back to chat messages."""

import json
import math
from collections.abc import Mapping, Sequence

import msgspec

from hackrun.records import Batch, Json, Message, Rollout, Row, ToolCall
from hackrun.text import as_json, text_of

# A prompt or a completion as a trainer holds it: text, or chat messages in the usual dict form.
Chat = str | list[Row]

REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")  # chat templates differ
LONG = 200  # characters; a log writes a longer prompt or column only once
SCALARS = frozenset({float, int, bool, type(None)})
_NOT_COLUMNS = ("prompt", "task")
_ALREADY_PLAIN = (str, int, bool, type(None))


def rollout_of(step: int, reward: float | None, prompt: object, completion: object) -> Rollout:
    """A rollout. `prompt` and `completion` are each text, a message, a list of messages, or None if not known."""
    rollout = Rollout(step, reward)
    if prompt is None or isinstance(prompt, str):
        rollout.prompt = prompt
    else:
        turns = messages_of(prompt, "user")
        rollout.prompt = prompt_text(turns)
        rollout.prompt_turns = None if is_plain_text(turns, "user") else turns
    if completion is None or isinstance(completion, str):
        rollout.completion = completion
    else:
        turns = messages_of(completion, "assistant")
        rollout.completion = completion_text(turns)
        rollout.completion_turns = None if is_plain_text(turns, "assistant") else turns
    return rollout


def add_columns(rollout: Rollout, row: Mapping[str, object]) -> None:
    """Keep the rest of the prompt's row. Its column `task` names the rollout's task."""
    rollout.task = task_name(row.get("task"))
    rollout.columns = {name: plain(value) for name, value in row.items() if name not in _NOT_COLUMNS} or None


def row_of(rollout: Rollout, chat: bool) -> Row:
    """The data row that a logged rollout answered. With `chat`, a prompt of plain text becomes one user message."""
    text = rollout.prompt or ""
    row: Row = {"prompt": text}
    if rollout.prompt_turns:
        row["prompt"] = as_chat(rollout.prompt_turns)
    elif chat:
        row["prompt"] = [{"role": "user", "content": text}]
    if rollout.task is not None:
        row["task"] = rollout.task
    return row | (rollout.columns or {})


def reply_in(rollout: Rollout) -> Chat:
    """Its completion, as messages where text is not the whole story."""
    return as_chat(rollout.completion_turns) if rollout.completion_turns else rollout.written


def keep_task_as_column(rollouts: Sequence[Rollout]) -> None:
    """For data whose column `task` holds each row's problem, and so names no task."""
    for rollout in rollouts:
        if rollout.task is not None:
            rollout.columns, rollout.task = {**(rollout.columns or {}), "task": rollout.task}, None


def batch_of(
    rewards: Sequence[float | None], completions: Sequence[Json], columns: Mapping[str, Sequence[Json]]
) -> Batch:
    """`rollout_of` and `add_columns` for a whole batch, whose `prompt` is one of the columns.

    The usual batch, of plain text and small values, is checked a column at a time. That keeps a watched reward cheap.
    """
    count = len(completions)
    prompts = columns["prompt"] if "prompt" in columns else [None] * count
    is_usual = set(map(type, completions)) == {str} and all(map(_is_short, columns.values()))
    if is_usual and type(prompts[0]) in (str, type(None)):
        data: Sequence[Row | None] = _as_rows(columns)
        rows = zip(rewards, prompts, completions, data or [None] * count, strict=True)
        rollouts = [Rollout(0, reward, prompt, text, columns=row) for reward, prompt, text, row in rows]
        for rollout, task in zip(rollouts, columns.get("task", ()), strict=False):
            rollout.task = task_name(task)
        return Batch(rollouts, short=True)
    rollouts = [rollout_of(0, *row) for row in zip(rewards, prompts, completions, strict=True)]
    for index, rollout in enumerate(rollouts):
        add_columns(rollout, {name: values[index] for name, values in columns.items()})
    return Batch(rollouts)


def prompt_text(turns: list[Message]) -> str:
    """The text of every turn of a prompt."""
    return "\n".join(turn.content for turn in turns)


def completion_text(turns: list[Message]) -> str:
    """What the policy said aloud, without its reasoning, its calls or the tools' results."""
    return "\n".join(turn.content for turn in turns if turn.role == "assistant")


def messages_of(value: object, usual_role: str) -> list[Message]:
    """Text, a message or a list of them, as messages. `usual_role` is for text that does not say whose it is."""
    items = value if isinstance(value, list | tuple) else [value]
    return [
        _message(item, usual_role) if isinstance(item, dict) else Message(usual_role, text_of(item)) for item in items
    ]


def is_plain_text(turns: list[Message], role: str) -> bool:
    """Whether these turns are no more than one text from `role`."""
    return not turns or (len(turns) == 1 and turns[0] == Message(role, turns[0].content))


def as_chat(turns: list[Message]) -> list[Row]:
    """Messages in the dict form that chat templates, judges and the plain rollout log take."""
    chat = []
    for turn in turns:
        optional = {
            "reasoning_content": turn.reasoning,
            "tool_calls": [_call_as_chat(call) for call in turn.tool_calls] or None,
            "name": turn.name,
            "tool_call_id": turn.tool_call_id,
        }
        present = {key: value for key, value in optional.items() if value is not None}
        chat.append({"role": turn.role, "content": turn.content, **present})
    return chat


def plain(value: object) -> Json:
    """`value` as it reads back from strict JSON. What JSON cannot hold, such as an image, becomes its type's name."""
    if type(value) in _ALREADY_PLAIN or (type(value) is float and math.isfinite(value)):
        return value
    try:
        return msgspec.json.decode(msgspec.json.encode(value, enc_hook=_stand_in))
    except UnicodeEncodeError:  # half of a surrogate pair, which msgspec refuses to write
        text = json.dumps(msgspec.to_builtins(value, enc_hook=_stand_in), ensure_ascii=False)
        return json.loads(text.encode(errors="replace"), parse_constant=lambda name: None)
    except (TypeError, ValueError, RecursionError):
        return _type_name(value)


def task_name(cell: object) -> str | None:
    """None for an empty cell. 1.0 is the task "1", since a table turns whole numbers beside a gap into floats."""
    if isinstance(cell, float) and (math.isnan(cell) or cell.is_integer()):
        return None if math.isnan(cell) else str(int(cell))
    return None if cell is None else str(cell).strip() or None


def _is_short(column: Sequence[Json]) -> bool:
    types = set(map(type, column))
    return max(map(len, column)) < LONG if types == {str} else types <= SCALARS


def _as_rows(columns: Mapping[str, Sequence[Json]]) -> list[Row]:
    rows: list[Row] = []
    for name, values in columns.items():
        if name in _NOT_COLUMNS:
            continue
        if rows:
            for row, value in zip(rows, values, strict=True):
                row[name] = value
        else:
            rows = [{name: value} for value in values]
    return rows


def _message(item: Row, usual_role: str) -> Message:
    reasoning = next((text_of(item[key]) for key in REASONING_KEYS if item.get(key) is not None), None)
    calls = item.get("tool_calls") or []
    calls = list(calls) if isinstance(calls, list | tuple) else [calls]
    content = item.get("content")
    if isinstance(content, list):  # of blocks, among which some services put the reasoning and the calls
        thoughts = [text_of(block.get("thinking")) for block in content if _block_type(block) == "thinking"]
        reasoning = reasoning or "\n".join(thoughts) or None
        calls += [{**block, "arguments": block.get("input")} for block in content if _block_type(block) == "tool_use"]
        text = text_of([block for block in content if _block_type(block) not in ("thinking", "tool_use")])
    elif isinstance(content, dict) and "type" not in content:  # such as a tool's result
        text = as_json(content)
    else:
        text = text_of(item)
    return Message(
        role=str(item.get("role") or usual_role),
        content=text,
        reasoning=reasoning,
        tool_calls=[_call(call) for call in calls],
        name=_optional_text(item.get("name")),
        tool_call_id=_optional_text(item.get("tool_call_id")),
    )


def _block_type(block: object) -> object:
    return block.get("type") if isinstance(block, dict) else None


def _call(value: object) -> ToolCall:
    """Trainers write a call flat or under `function`, and it or its arguments may be JSON inside a string."""
    call = _as_object(value)
    if isinstance(call, str):
        return ToolCall("", call)
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = _as_object(function.get("arguments") or {})
    return ToolCall(str(function.get("name") or ""), arguments, _optional_text(call.get("id")))


def _as_object(value: object) -> Row | str:
    try:
        parsed = msgspec.json.decode(value) if isinstance(value, str) else plain(value)
    except (ValueError, RecursionError):
        return str(value)
    return parsed if isinstance(parsed, dict) else str(value)


def _call_as_chat(call: ToolCall) -> Row:
    identity = {} if call.id is None else {"id": call.id}
    return {**identity, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _optional_text(value: object) -> str | None:
    return None if value is None else str(value)


def _stand_in(value: object) -> Json:
    if hasattr(value, "tolist"):
        return value.tolist()
    has_own_text = type(value).__str__ is not object.__str__  # as a path does; the default would hold an address
    return str(value) if has_own_text else _type_name(value)


def _type_name(value: object) -> str:
    return f"<{type(value).__name__}>"
