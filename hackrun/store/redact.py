"""Keeps keys and passwords out of everything that is written down.

A secret is written as a reference to the environment variable that holds it, so a saved config still runs.
"""

import os
import re
from typing import Any

from hackrun.errors import SetupError

_NAME = r"(?:api_?key|secret|password|(?:hub|hf|access|auth|api)_token|(?<![a-z0-9_])token)"
_SECRET_KEY = re.compile(rf"{_NAME}$", re.IGNORECASE)
_IN_TEXT = re.compile(rf"({_NAME}=)((?!\$\{{)[^\s&'\",}}]+)|(://)((?!\$\{{)[^/\s:@]*:[^/\s@]+)(?=@)", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$|^HACKRUN_SECRET_", re.IGNORECASE)
_REFERENCE = re.compile(r"\$\{oc\.env:(\w+)\}")
_SHORTEST = 6  # a shorter value would be found inside ordinary words


def hide(secret: str) -> str:
    """Put a secret in this process's environment, where workers inherit it. Returns the reference to it."""
    name = next((name for name, value in _secrets() if value == secret), None)
    if name is None:
        name = next(f"HACKRUN_SECRET_{i}" for i in range(1, 10**6) if f"HACKRUN_SECRET_{i}" not in os.environ)
        os.environ[name] = secret
    return f"${{oc.env:{name}}}"


def redacted(value: Any) -> Any:
    """A copy without the values of secret-looking keys, passwords in URLs, or secrets from the environment."""
    if isinstance(value, dict):
        return {key: hide(item) if _is_secret(key, item) else redacted(item) for key, item in value.items()}
    if isinstance(value, list):
        return [redacted(item) for item in value]
    if not isinstance(value, str):
        return value
    for name, secret in _secrets():
        if len(secret) >= _SHORTEST:
            value = value.replace(secret, f"${{oc.env:{name}}}")
    return _IN_TEXT.sub(lambda match: (match[1] or match[3]) + hide(match[2] or match[4]), value)


def restored(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: restored(item) for key, item in value.items()}
    if isinstance(value, list):
        return [restored(item) for item in value]
    return _REFERENCE.sub(_look_up, value) if isinstance(value, str) else value


def _is_secret(key: Any, value: Any) -> bool:
    return bool(isinstance(value, str) and value and _SECRET_KEY.search(str(key)) and not _REFERENCE.fullmatch(value))


def _secrets() -> list[tuple[str, str]]:
    return [(name, value) for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]


def _look_up(match: re.Match[str]) -> str:
    if match[1] not in os.environ:
        raise SetupError(f"This run's config.yaml leaves a secret out. Set the environment variable {match[1]} to it.")
    return os.environ[match[1]]
