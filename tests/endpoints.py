"""A mock of an OpenAI-compatible server, on the loopback interface."""

import json
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from harness.store.outputs import read_predictions

KEY = "sk-made-up-0123456789"


def completion(text, reason="stop"):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": reason,
    }
    return {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append((request, self.headers["Authorization"]))
            server.headers.append(dict(self.headers))
            server.tries[key := json.dumps(request["messages"])] += 1
            tries = server.tries[key]
        fault = server.fault(request, tries)
        status, body = 200, completion(f"turn {len(request['messages'])}")
        if isinstance(fault, int):
            status, body = fault, {"error": {"message": f"no, {self.headers['Authorization']}"}}
        elif isinstance(fault, tuple):
            status, body = fault
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", server.retry_after)
        self.send_header("Content-Length", str(20 if fault == "half a body" else len(content)))
        self.end_headers()
        self.wfile.write(content[:20] if fault in ("half a body", "cut off") else content)

    def log_message(self, *_):
        pass


class ServiceHandler(Handler):
    """The server's `reply` gives, for a request's body, JSON or a `Raw` reply."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        with self.server.lock:
            self.server.requests.append(body)
            self.server.headers.append(dict(self.headers) | {"path": self.path})
        if not isinstance(reply := self.server.reply(body), Raw):
            reply = Raw(json.dumps(reply))
        content = reply.text.encode()
        self.send_response(reply.status)
        for each in ("Content-Type", reply.kind), ("Content-Length", len(content)), *reply.headers:
            self.send_header(*each)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST


class Raw(NamedTuple):
    text: str
    kind: str = "application/json"
    status: int = 200
    headers: tuple = ()


@contextmanager
def mock_endpoint(monkeypatch, handler=Handler):
    """It is $OPENAI_BASE_URL. `fault` may give a status, or a status and a body, for a request."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler, bind_and_activate=False) as mock:
        mock.request_queue_size, mock.handle_error = 64, lambda *_: None
        mock.server_bind()
        mock.server_activate()
        mock.requests, mock.tries, mock.lock = [], Counter(), threading.Lock()
        mock.fault, mock.retry_after = lambda request, tries: None, "0"
        mock.headers, mock.url = [], f"http://127.0.0.1:{mock.server_port}/v1"
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", mock.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield mock
        mock.shutdown()


def rows(outcome):
    return read_predictions(Path(outcome.json["systems"][0]["folders"]["predictions"]))
