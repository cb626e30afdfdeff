"""Keeps keys and passwords out of everything that is written down.

A config is read back, so each secret in it becomes a reference to an environment variable: `redacted`, `restored`.
A wrong guess there makes `resume` ask for a variable, so values are judged whole and prose is never searched.

An error, a traceback or a command line is never read back, so secrets in it are found and starred out: `masked`.
"""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from typing import overload

from hackrun.errors import SetupError
from hackrun.records import Json

MASK = "***"

_OUR_VARIABLE = "HACKRUN_SECRET_"
_REFERENCE = re.compile(r"\$\{oc\.env:(\w+)\}")
_PLACEHOLDERS = ("", "???", MASK)
_LITERALS = ("null", "none", "true", "false")  # how text spells a value that is not a string

# How the name of a key or a variable ends. An ambiguous one may well hold a word, as `secret=HACK` does.
_CERTAIN = (
    r"api[_-]?key|(?:hub|hf|access|auth|api)[_-]token|client[_-]secret|password|webhook(?:_url)?"
    r"|(?<![a-z])authorization"
)
_AMBIGUOUS = r"secret|token|(?:secret|access|private)[_-]key"
_CERTAIN_NAME = re.compile(rf"[\w.-]*(?:{_CERTAIN})|{_OUR_VARIABLE}\d+", re.IGNORECASE)
_AMBIGUOUS_NAME = re.compile(rf"[\w.-]*(?:{_AMBIGUOUS})", re.IGNORECASE)

# What a value looks like. The lengths lie between those of ordinary words and those of issued keys.
_SHORTEST_SECRET = 6  # a shorter one would be found in text by chance
_SHORTEST_CREDENTIAL = 12
_WORD = re.compile(r"[^\W\d_]{1,19}|[\d.]{1,19}")
_SNAKE_CASE_WORDS = re.compile(rf"(?:{_WORD.pattern})(?:_(?:{_WORD.pattern}))*")
_PHRASE_OR_TAG = re.compile(r"[\s<>\[\]{}|]")
_ISSUED_KEY = re.compile(r"^(?:sk-|hf_|gh[opsu]_|glpat-|xox[a-z]-)|[A-Za-z0-9]{20}")

_URL = re.compile(r"""(?<![a-z0-9+.-])[a-z][a-z0-9+.-]*://[^\s'"]+""", re.IGNORECASE)
_LOGIN = re.compile(r"://(?P<credential>[^/\s]+)@")
_QUERY_ITEM = re.compile(r"[?&](?P<name>[\w.-]+)=(?P<credential>[^&#\s]+)")
_URL_PATH = re.compile(r"://[^/]+(/.+)")
_SIGNATURE_NAME = re.compile(r"(?:.*[_-])?(?:sig|signature)", re.IGNORECASE)

# `key=value`, and `key: value` inside braces. A quoted value runs to its closing quote, if it has one.
# The value is only looked ahead at, since a harmless one may hold further assignments.
_KEY = rf"(?P<key>[\w.-]*(?:{_CERTAIN}|{_AMBIGUOUS}))"
_QUOTED = r"""(?<=['"])[^'"\n]+(?=['"])"""
_ASSIGNMENT = re.compile(rf"""(?<![\w.-]){_KEY}=['"\\]*(?=(?P<value>{_QUOTED}|[^\s'"]+))""", re.IGNORECASE)
_MAPPING_ITEM = re.compile(
    rf"""[{{,]\s*['"]*{_KEY}['"]*:\s*['"\\]*(?=(?P<value>{_QUOTED}|\$\{{[^}}]*\}}|[^\s'",}}]+))""", re.IGNORECASE
)
_END_OF_VALUE = re.compile(r"[,&;)}\]]|\.$")


def is_secret(key: str, value: object) -> bool:
    """Whether a config value is a secret, by its key and its shape. Only text can be one.

    It is if the key is one such as `api_key`; if the key is one such as `token` and the value looks like a
    credential; or if the whole value is a URL with a password or a credential in it.
    """
    if not isinstance(value, str) or value in _PLACEHOLDERS or _REFERENCE.fullmatch(value):
        return False
    if _CERTAIN_NAME.fullmatch(key):
        return True
    if _AMBIGUOUS_NAME.fullmatch(key) and _looks_like_a_credential(value):
        return True
    return _is_url_with_credentials(value)


def hide(secret: str) -> str:
    """Put a secret in this process's environment, where workers inherit it. Returns the reference to it."""
    name = _variable_holding(secret)
    if name is None:
        names = (f"{_OUR_VARIABLE}{number}" for number in itertools.count(1))
        name = next(name for name in names if name not in os.environ)
        os.environ[name] = secret
    return _reference(name)


@overload
def redacted(value: str) -> str: ...
@overload
def redacted(value: Json) -> Json: ...
def redacted(value: Json) -> Json:
    """A copy of config values with references in place of secrets. Text on its own is free text, and is `masked`."""
    return masked(value) if isinstance(value, str) else _with_references("", value)


def restored(value: Json) -> Json:
    """A copy of saved config values with the secrets put back from the environment."""
    if isinstance(value, dict):
        return {key: restored(item) for key, item in value.items()}
    if isinstance(value, list):
        return [restored(item) for item in value]
    return _REFERENCE.sub(_look_up, value) if isinstance(value, str) else value


def masked(value: Json) -> Json:
    """Free text, or a copy of plain values that hold some, with secrets starred out. The environment is untouched."""
    if isinstance(value, dict):
        return {key: MASK if is_secret(str(key), item) else masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item) for item in value]
    if not isinstance(value, str):
        return value
    text = _replaced(value, dict.fromkeys(_known_secrets(), MASK))
    pieces, position = [], 0
    for start, end in sorted(_secret_spans(text)):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join(pieces) + text[position:]


def masked_argument(argument: str) -> str:
    """One word of a command line, masked. Its value is known to run to its end, whatever spaces or quotes it has."""
    key, _, value = argument.partition("=")
    name = key.lstrip("+~-")
    if _CERTAIN_NAME.fullmatch(name) and _is_secret_in_text(name, value.strip("'\"")):
        return f"{key}={MASK}"
    return str(masked(argument))


def _with_references(key: str, value: Json) -> Json:
    if isinstance(value, dict):
        return {name: _with_references(str(name), item) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_references(key, item) for item in value]
    if not isinstance(value, str) or not value:
        return value
    if _has_secret_name(key) and (is_secret(key, value) or _variable_holding(value)):
        return hide(value)
    references = {secret: _reference(name) for name, secret in reversed(_variables()) if _stands_out(name, secret)}
    shown = _replaced(value, references)
    # A URL whose password came from a variable keeps its host, and needs only that variable to be restored.
    return hide(value) if _is_url_with_credentials(shown) else shown


def _has_secret_name(name: str) -> bool:
    return bool(_CERTAIN_NAME.fullmatch(name) or _AMBIGUOUS_NAME.fullmatch(name))


def _looks_like_a_credential(value: str) -> bool:
    if len(value) < _SHORTEST_CREDENTIAL or _PHRASE_OR_TAG.search(value):
        return False
    if _ISSUED_KEY.search(value):
        return True
    has_letters_and_digits = any(map(str.isalpha, value)) and any(map(str.isdigit, value))
    return has_letters_and_digits and not _SNAKE_CASE_WORDS.fullmatch(value)


def _is_url_with_credentials(value: str) -> bool:
    return "://" in value and bool(_URL.match(value)) and len(value.split()) == 1 and any(_url_credentials(value))


def _url_credentials(url: str) -> Iterator[re.Match[str]]:
    if login := _LOGIN.search(url):
        user, _, password = _REFERENCE.sub("", login["credential"]).partition(":")
        if password or _looks_like_a_credential(user):
            yield login
    for item in _QUERY_ITEM.finditer(url):
        name, value = item.groups()
        if value in _PLACEHOLDERS or _REFERENCE.fullmatch(value):
            continue
        is_named_so = _has_secret_name(name) or _SIGNATURE_NAME.fullmatch(name)
        if is_named_so or (name.lower().endswith("key") and _looks_like_a_credential(value)):
            yield item


def _variables() -> list[tuple[str, str]]:
    """The environment's secrets. A name such as SORT_KEY counts only if its value stands out."""
    return [
        (name, value)
        for name, value in os.environ.items()
        if value and (_has_secret_name(name) or (name.upper().endswith("KEY") and _stands_out(name, value)))
    ]


def _variable_holding(secret: str) -> str | None:
    return next((name for name, value in _variables() if value == secret), None)


def _stands_out(name: str, value: str) -> bool:
    """Whether a variable's value, found inside other text, is the secret and not a coincidence."""
    if _CERTAIN_NAME.fullmatch(name):
        return len(value) >= _SHORTEST_SECRET and not _WORD.fullmatch(value)
    if _looks_like_a_credential(value):
        return True
    is_ordinary = _SNAKE_CASE_WORDS.fullmatch(value) or _PHRASE_OR_TAG.search(value.strip())
    return len(value) >= _SHORTEST_CREDENTIAL and not is_ordinary


def _known_secrets() -> Iterator[str]:
    """What is starred out wherever it appears. Here even a plain word is, if it is certainly a secret."""
    for name, value in _variables():
        if _CERTAIN_NAME.fullmatch(name) or _stands_out(name, value):
            yield from (part for part in _quotable_parts(value.strip()) if len(part) >= _SHORTEST_SECRET)


def _quotable_parts(secret: str) -> Iterable[str]:
    """An HTTP library's error may quote only a part of a URL."""
    if not _URL.fullmatch(secret):
        return [secret]
    if credentials := [match["credential"].split(":", 1)[-1] for match in _url_credentials(secret)]:
        return [secret, *credentials]
    path = _URL_PATH.search(secret)  # with no other credential, the path is one, as in a webhook
    return [secret, path[1]] if path and len(path[1]) >= _SHORTEST_CREDENTIAL else [secret]


def _replaced(text: str, replacements: dict[str, str]) -> str:
    """In one pass, longest first, so that no replacement is made inside another or inside a reference."""
    present = sorted((secret for secret in replacements if secret in text), key=len, reverse=True)
    if not present:
        return text
    pattern = "|".join([_REFERENCE.pattern, *map(re.escape, present)])
    return re.sub(pattern, lambda match: replacements.get(match[0], match[0]), text)


def _secret_spans(text: str) -> Iterator[tuple[int, int]]:
    """No span holds a quote, so a masked command line still splits into the same words."""
    for url in _URL.finditer(text):
        for credential in _url_credentials(url[0]):
            start, end = credential.span("credential")
            yield url.start() + start, url.start() + end
    assignments = (match for match in _ASSIGNMENT.finditer(text) if not _is_prose(match["key"], match["value"]))
    for match in itertools.chain(assignments, _MAPPING_ITEM.finditer(text)):
        if _is_secret_in_text(match["key"], match["value"]):
            yield match.span("value")


def _is_prose(key: str, value: str) -> bool:
    """With no section before it and a word after it, `password=guest` is most likely a line of a prompt."""
    return key.lower() == "password" and bool(_WORD.fullmatch(value.rstrip(".,;:!?)")))


def _is_secret_in_text(key: str, value: str) -> bool:
    if value.lower() in _LITERALS:
        return False
    if _CERTAIN_NAME.fullmatch(key):
        return is_secret(key, value)
    # The value may be a sweep's list, or have run on into the punctuation after it.
    return any(map(_looks_like_a_credential, _END_OF_VALUE.split(value)))


def _reference(name: str) -> str:
    return f"${{oc.env:{name}}}"


def _look_up(match: re.Match[str]) -> str:
    if match[1] not in os.environ:
        raise SetupError(f"This run's config.yaml leaves a secret out. Set the environment variable {match[1]} to it.")
    return os.environ[match[1]]
