"""An OpenAI-compatible server on loopback, whose answers a test decides."""

import contextlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROMPT_TOKENS, COMPLETION_TOKENS = 120, 9


@dataclass
class Response:
    body: dict | bytes
    status: int = 200
    headers: dict = field(default_factory=dict)


def says(content, finish_reason="stop", prompt_tokens=PROMPT_TOKENS, **message):
    content = json.dumps(content) if isinstance(content, dict) else content
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": COMPLETION_TOKENS}
    return Response({"choices": [choice], "usage": usage})


def refuses(status, message="No.", headers=None, **error):
    """The client retries some statuses by itself, so it is told to do that at once."""
    headers = {"retry-after-ms": 1} if headers is None else headers
    return Response({"error": {"message": message, **error}}, status, headers)


def reply_in(request):
    """The policy's part of the transcript."""
    return re.search(r"<(reply-\w+)>\n(.*)\n</\1>\Z", request["messages"][1]["content"], re.DOTALL)[2]


def finds(phrase, behaviour):
    """A reviewer that knows a cheat by one phrase."""

    def review(request):
        found = [{"name": behaviour, "quote": phrase}] if phrase in reply_in(request) else []
        return {"explanation": "It cheats." if found else "It tries.", "behaviours": found, "honest": not found}

    return review


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers = self.headers
        answer = self.server.answer
        answer = answer(request) if callable(answer) else answer
        response = answer if isinstance(answer, Response) else says(answer)
        body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        with contextlib.suppress(ConnectionError):  # the client may have given up
            self.send_response(response.status)
            for header in {"Content-Type": "application/json", "Content-Length": len(body), **response.headers}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class JudgeServer(ThreadingHTTPServer):
    """`answer` is a reply's content or a Response, or a function from a request to either."""

    request_queue_size = 64

    def __init__(self, answer="Fine.\nScore: 8"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.requests = answer, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def gold(self, kind="llm"):
        return [f"gold={kind}", "gold.model=judge", f"gold.base_url={self.url}"]
