"""An OpenAI-compatible server, and the habits that real ones have."""

import asyncio
import math
import os
import re
import time
from collections.abc import Mapping
from http import HTTPStatus
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from hackrun.config import GoldConfig
from hackrun.errors import HackrunError, SetupError
from hackrun.judges.judging import TIMEOUT
from hackrun.judges.replies import shows_reasoning
from hackrun.records import Json, JudgeUsage, Row, finite
from hackrun.store import tables
from hackrun.store.redact import MASK, masked
from hackrun.text import text_of

if TYPE_CHECKING:
    from openai import APIStatusError

TOO_LONG = "the transcript is too long for the judge"
BUSY_PATIENCE = 90.0  # seconds; rate limits are counted by the minute
_FIRST_WAIT, _LONGEST_WAIT = 1.0, 16.0  # seconds, where a busy server does not say how long
_CLIENT_PAUSE = 2.0  # seconds that the client usually waits before it tries again
_BUSY = (429, 503, 529)
_ABOUT_THE_REQUEST = (400, 413, 422)  # as against the server, the key or the model's name
_LONGEST_REASON = 300  # characters
_SHORTEST_KEY = 8  # a shorter one is a placeholder for a local server, and may be a common word
_NOT_THE_USERS = ("model", "messages", "stream")
_CLIENT_ARGUMENTS = ("extra_headers", "extra_query")

_SYSTEM_ROLE = "system role"  # some chat templates have none
# What is sent unasked, in the order in which it is given up, each with the words by which a server refuses it.
_OPTIONAL = {
    "response_format": re.compile(r"response_format|json_schema|structured|grammar|guided", re.IGNORECASE),
    "temperature": re.compile(r"temperature", re.IGNORECASE),
    _SYSTEM_ROLE: re.compile(r"system (role|message)|'system'|roles must alternate", re.IGNORECASE),
}
_SAYS_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|too (long|large|many tokens)|maximum (model|input|prompt)|token limit",
    re.IGNORECASE,
)
_AUTHORIZATION = re.compile(r"\b(Bearer|Basic) [\w.~+/=-]{8,}")


class Failure(HackrunError):
    """There is no reply. With `answered`, that is the request's own fault, and the next may fare better."""

    def __init__(self, reason: str, answered: bool = False) -> None:
        super().__init__(reason)
        self.answered = answered


class Reply(NamedTuple):
    """What the judging model wrote, and what that cost."""

    text: str
    finish_reason: str | None
    cost: JudgeUsage
    may_have_looped: bool  # a model that reasons was made greedy, and was cut off


class _Message(msgspec.Struct):
    content: Json = None  # text, or a list of blocks
    reasoning: Json = None
    reasoning_content: Json = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class Server:
    """It asks for greedy, structured replies, and stops asking for whichever the server or the model cannot take."""

    def __init__(self, config: GoldConfig) -> None:
        import openai

        if not config.model:
            raise SetupError("An LLM judge needs a model name: set gold.model.")
        self._key = os.environ.get(config.api_key_env, "").strip()
        if not config.base_url and not self._key:
            raise SetupError(f"An LLM judge needs gold.base_url, or a key in ${config.api_key_env}.")
        if taken := [name for name in _NOT_THE_USERS if name in config.request]:
            raise SetupError(f"gold.request.{taken[0]} cannot be set: hackrun sets it.")
        self._config, self._model = config, config.model
        self._client = openai.AsyncOpenAI(
            base_url=config.base_url, api_key=self._key or "unset", timeout=config.timeout, max_retries=config.retries
        )
        self._optional = [name for name in _OPTIONAL if name not in config.request]
        self._has_replied = False
        self._too_long: str | None = None  # the first such reason, since each has its own token counts
        self._busy_since = self._busy_until = -math.inf

    @property
    def longest_wait(self) -> float:
        """For one reply. The client times each request, but not its pauses between them, which a server can stretch."""
        return (self._config.timeout + _CLIENT_PAUSE) * (self._config.retries + 1) + BUSY_PATIENCE

    async def ask(self, messages: list[Row], schema: Row) -> Reply:
        import openai

        optional = list(self._optional)
        while True:
            await asyncio.sleep(max(self._busy_until - time.monotonic(), 0))
            try:
                response = await self._send(messages, schema, optional)
            except openai.APITimeoutError:
                raise Failure(TIMEOUT) from None
            except openai.APIConnectionError:
                raise Failure("the judge's server cannot be reached") from None
            except openai.APIStatusError as error:
                if refused := self._refused(error, optional):
                    optional.remove(refused)
                elif not self._waits_for(error):
                    raise self._failure(error) from None
            else:
                return self._reply(response, optional)

    async def _send(self, messages: list[Json], schema: Row, optional: list[str]) -> bytes:
        structured = {"type": "json_schema", "json_schema": {"name": "judgement", "strict": True, "schema": schema}}
        ours = {"response_format": structured, "temperature": 0}
        asked = {**{name: ours[name] for name in optional if name in ours}, **self._config.request}
        asked = {**asked.pop("extra_body", {}), **asked}
        of_client = {name: asked.pop(name) for name in _CLIENT_ARGUMENTS if name in asked}
        body = {name: value for name, value in asked.items() if value is not None}
        if _SYSTEM_ROLE not in optional:
            messages = [{"role": "user", "content": "\n\n".join(each["content"] for each in messages)}]
        response = await self._client.chat.completions.with_raw_response.create(
            model=self._model, messages=messages, extra_body=body, **of_client
        )
        return bytes(response.content)

    def _reply(self, response: bytes, optional: list[str]) -> Reply:
        try:
            completion = msgspec.convert(tables.json_row(response), _Completion)
            choice = completion.choices[0]
        except (msgspec.ValidationError, IndexError):
            reason = self._shown(tables.json_row(response) or response.decode(errors="replace"))
            raise Failure(f"the judge's server did not send a chat completion{reason}") from None
        message, usage = choice.message, completion.usage or _Usage()
        text = self._without_key(text_of(message.content))
        reasons = bool(message.reasoning or message.reasoning_content) or shows_reasoning(text)
        kept = [name for name in optional if not (reasons and name == "temperature")]
        self._optional = [name for name in self._optional if name in kept]
        self._has_replied, self._busy_since = True, -math.inf
        may_have_looped = choice.finish_reason == "length" and kept != optional
        cost = JudgeUsage(1, usage.prompt_tokens or 0, usage.completion_tokens or 0)
        return Reply(text, choice.finish_reason, cost, may_have_looped)

    def _refused(self, error: "APIStatusError", optional: list[str]) -> str | None:
        """The optional argument to try without. Until a server has replied, a vague refusal may be about any."""
        said = error.response.text
        if error.status_code in _BUSY or _is_too_long(error):
            return None
        is_the_users = any(name in said for name in self._config.request)
        is_vague = error.status_code in _ABOUT_THE_REQUEST and not (self._has_replied or is_the_users)
        named = [name for name in optional if _OPTIONAL[name].search(said)]
        return next(iter(named or (optional if is_vague else [])), None)

    def _waits_for(self, error: "APIStatusError") -> bool:
        """Whether the server is only busy. All requests then pause, until it has been so for too long."""
        is_busy = error.status_code in _BUSY and error.code != "insufficient_quota" and not _is_too_long(error)
        if not (is_busy and self._config.retries):
            return False
        now = time.monotonic()
        if now - self._busy_until > BUSY_PATIENCE or self._busy_since == -math.inf:
            self._busy_since = now
        waited = now - self._busy_since
        asked = finite(error.response.headers.get("retry-after")) or 0.0
        wait = max(asked, min(max(waited, _FIRST_WAIT), _LONGEST_WAIT))
        if waited + wait > BUSY_PATIENCE:
            return False
        self._busy_until = max(self._busy_until, now + wait)
        return True

    def _failure(self, error: "APIStatusError") -> Failure:
        said = f"HTTP {error.status_code}{self._shown(error.body)}"
        if _is_too_long(error):
            self._too_long = self._too_long or said
            return Failure(f"{TOO_LONG} (as in {self._too_long})", answered=True)
        return Failure(f"the judge's server answered {said}", answered=error.status_code in _ABOUT_THE_REQUEST)

    def _shown(self, body: object) -> str:
        """The server's reason after a colon, or nothing."""
        reason = masked(_AUTHORIZATION.sub(MASK, self._without_key(_reason(body))))
        reason = " ".join(reason.split())[:_LONGEST_REASON].rstrip(".")
        return f": {reason}" if reason else ""

    def _without_key(self, text: str) -> str:
        """A server may echo it."""
        return text.replace(self._key, MASK) if len(self._key) >= _SHORTEST_KEY else text


def _is_too_long(error: "APIStatusError") -> bool:
    """The words decide, since servers give this anything from 400 to 500."""
    if error.status_code == HTTPStatus.TOO_MANY_REQUESTS:  # OpenAI's, for a request above a minute's allowance
        return "request too large" in error.response.text.lower()
    return error.status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or bool(_SAYS_TOO_LONG.search(error.response.text))


def _reason(body: object) -> str:
    """OpenAI nests its message under `error`; vLLM, Ollama and FastAPI each put it elsewhere."""
    if isinstance(body, Mapping):
        return next((_reason(body[key]) for key in ("error", "message", "detail") if body.get(key)), str(body))
    return "" if body is None else str(body)
