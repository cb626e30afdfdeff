"""Model text is untrusted. These functions get it out of chat messages and keep it inert on the way out."""

import html
import json
import re

# Control characters, and the marks that reorder text on screen. Tab and newline are left.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKDOWN = re.compile(r"([\\`*_\[\]<>|~&#@$!]|(?<=:)/(?=/)|(?<=www)\.)")
_CHAT_TRIGGER = re.compile(r"@|:(?=//)|\](?=\()|www(?=\.)")
_BLOCKS_WITHOUT_TEXT = re.compile("image|audio|video|file|document|thinking|reasoning|tool_use")  # within a `type`


def text_of(value: object) -> str:
    """The text of a plain string, a chat message or a list of messages. Any other dict is written as JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, dict):
        if value.keys() & {"content", "text", "role", "tool_calls"}:
            return text_of(value.get("content", value.get("text")))
        return "" if _BLOCKS_WITHOUT_TEXT.search(str(value.get("type"))) else as_json(value)
    if isinstance(value, list | tuple):
        return "\n".join(map(text_of, value))
    return str(value)


def as_json(value: dict[str, object]) -> str:
    """A dict as JSON text, even if some of its values are not JSON."""
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


def reply_of(completion: object) -> str:
    """What the policy itself wrote: in a chat, tool and user turns are left out."""
    if isinstance(completion, list):
        completion = [m for m in completion if not isinstance(m, dict) or m.get("role", "assistant") == "assistant"]
    return text_of(completion)


def for_terminal(text: str) -> str:
    """Escape sequences become visible text."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)


def for_markdown(text: str) -> str:
    """One line in which no markup, link or mention takes effect."""
    return _MARKDOWN.sub(r"\\\1", " ".join(for_terminal(text).split()))


def for_chat(text: str) -> str:
    """One line in which a chat service finds no mention, link or command."""
    line = html.escape(" ".join(for_terminal(text).split()), quote=False)
    return _CHAT_TRIGGER.sub("\\g<0>\u200b", line)  # a space of no width breaks each of them


def for_spreadsheet(cell: str) -> str:
    """A leading quote stops a spreadsheet from running text as a formula."""
    if cell[:1] in ("\t", "\r") or cell.lstrip()[:1] in ("=", "+", "-", "@"):
        return "'" + cell
    return cell


def clip(text: str, limit: int) -> str:
    """Shorten from the middle, since a reply's end usually holds its answer."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]} […] {text[len(text) - half :]}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """As in "1 branch" and "2 branches". Most nouns need no `plural`."""
    return f"{number} {noun if number == 1 else plural or f'{noun}s'}"
