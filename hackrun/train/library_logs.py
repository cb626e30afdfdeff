"""Sends the libraries' chatter to a file, and switches their telemetry off."""

import contextlib
import logging
import os
import traceback
from collections.abc import Iterator
from pathlib import Path

from hackrun.store.redact import redacted

_ENVIRONMENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "TOKENIZERS_PARALLELISM": "false",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "TRL_EXPERIMENTAL_SILENCE": "1",
}
_LOGGERS = ("transformers", "datasets", "huggingface_hub", "torch", "trl", "peft", "accelerate", "py.warnings")


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return str(redacted(super().format(record)))


@contextlib.contextmanager
def libraries_logged_to(path: Path | None) -> Iterator[None]:
    """Inside, the libraries' messages go to `path` with any secrets masked, or with None nowhere."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    handler = logging.FileHandler(path, delay=True) if path else logging.NullHandler()
    handler.setFormatter(_Redacting("%(asctime)s %(levelname)s %(name)s: %(message)s"))

    import transformers  # it adds a handler of its own as it loads
    from huggingface_hub.utils import enable_progress_bars

    transformers.logging.disable_progress_bar()
    enable_progress_bars()  # a download is worth seeing
    loggers = [logging.getLogger(name) for name in _LOGGERS]
    usual = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [handler], False
    logging.captureWarnings(True)
    try:
        yield
    finally:
        logging.captureWarnings(False)
        for logger, (handlers, propagate) in zip(loggers, usual, strict=True):
            logger.handlers, logger.propagate = handlers, propagate
        handler.close()


def keep_traceback(path: Path) -> None:
    """Append that of the exception being handled, since the terminal gets only its message."""
    with contextlib.suppress(OSError), path.open("a") as file:
        file.write(redacted(traceback.format_exc()))
