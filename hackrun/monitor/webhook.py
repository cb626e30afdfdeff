"""Posts alarms and the verdict to a URL, from a thread of its own, so that training never waits for the server."""

import atexit
import queue
import threading
import time
import urllib.error
import urllib.request

import msgspec

from hackrun.monitor.monitor import News, logger
from hackrun.records import Alarm, Json
from hackrun.report.terminal import alarm_line
from hackrun.results import Result
from hackrun.text import for_chat

REQUEST_SECONDS = 10.0
FLUSH_SECONDS = 3.0  # that the end of a run waits for what is still unsent
_RETRY_DELAYS = (0.5, 2.0)  # seconds
_WORTH_A_RETRY = (408, 429, 500, 502, 503, 504)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow a redirect with a GET, and the message would be lost without a word."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Webhook:
    """The URL is a secret, so no message here holds it. `run` names the run in each post."""

    name = "the webhook"

    def __init__(self, url: str, run: str) -> None:
        self._url, self._run = url, run
        self._queue: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._unsent = 0
        self._changed = threading.Condition()
        self._sender: threading.Thread | None = None
        self._failures: set[str] = set()

    def notify(self, news: News) -> None:
        if isinstance(news, Alarm):
            self._post(alarm_line(news).plain, alarm=news)

    def send_verdict(self, result: Result, error: str | None = None) -> None:
        """`error` says why training did not reach its end."""
        ending = f" Training did not finish: {error}" if error and error.rstrip(".") not in result.headline else ""
        self._post(f"Verdict: {result.verdict}. {result.headline}{ending}", alarm=None, verdict=result.verdict)

    def flush(self) -> None:
        """Give what is still unsent a moment to go."""
        with self._changed:
            if not self._changed.wait_for(lambda: not self._unsent, FLUSH_SECONDS):
                self._complain("it has not answered, so its last messages may be lost")

    def _post(self, text: str, **fields: Json) -> None:
        body = {"text": for_chat(f"hackrun, {self._run}: {text}"), "run": self._run, **fields}
        data = msgspec.json.encode(body)
        with self._changed:
            self._unsent += 1
            if self._sender is None:
                self._sender = threading.Thread(target=self._send_all, daemon=True, name="hackrun-webhook")
                self._sender.start()
                atexit.register(self.flush)
        self._queue.put(data)

    def _send_all(self) -> None:
        while True:
            self._send(self._queue.get())
            with self._changed:
                self._unsent -= 1
                self._changed.notify_all()

    def _send(self, data: bytes) -> None:
        headers = {"Content-Type": "application/json", "User-Agent": "hackrun"}
        for delay in (*_RETRY_DELAYS, None):
            try:
                request = urllib.request.Request(self._url, data, headers)
                urllib.request.build_opener(_NoRedirects).open(request, timeout=REQUEST_SECONDS).close()
                return
            except urllib.error.HTTPError as error:
                problem, retry = f"it answered HTTP {error.code}", error.code in _WORTH_A_RETRY
            except TimeoutError:  # it may have got the message, and a second one would wait as long
                problem, retry = f"it did not answer in {REQUEST_SECONDS:g} seconds", False
            except Exception as error:
                cause = error.reason if isinstance(error, urllib.error.URLError) else error
                problem, retry = f"it cannot be reached ({type(cause).__name__})", True
            if delay is None or not retry:
                self._complain(problem)
                return
            time.sleep(delay)

    def _complain(self, problem: str) -> None:
        if problem not in self._failures:
            self._failures.add(problem)
            logger.warning("A message to notify.webhook was not delivered: %s.", problem)
