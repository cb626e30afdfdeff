"""Errors that a user can act on. The command line prints their message alone and exits 2."""

_LONGEST_MESSAGE = 600  # characters


class HackrunError(Exception):
    """Something went wrong, and the message says what."""


class SetupError(HackrunError, ValueError):
    """The configuration, or something it names, cannot work."""


class InputError(HackrunError, ValueError):
    """A log or data file cannot be read."""


def describe(error: BaseException) -> str:
    """One line for an exception, short enough for a log row."""
    message = " ".join(str(error).split())[:_LONGEST_MESSAGE]
    if isinstance(error, HackrunError):
        return message
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
