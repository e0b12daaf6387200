"""A model server on loopback, as strict as the provider that it stands in for."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.standins.model_dialects import DIALECTS, Refusal


@dataclass
class Call:
    path: str
    headers: dict
    body: dict

    @property
    def messages(self):
        system = [{"role": "system", "content": self.body.get("system")}] * ("system" in self.body)
        return [
            (m["role"], c if isinstance(c := m["content"], str) else _joined(c))
            for m in system + self.body["messages"]
        ]

    @property
    def system(self):
        return "".join(text for role, text in self.messages if role == "system")

    @property
    def text(self):
        return "\n\n".join(text for _, text in self.messages)

    @property
    def last(self):
        return self.messages[-1][1]

    @property
    def role(self):
        roles = re.findall(r"^# Your role: (\S+)$", self.text, re.MULTILINE)
        return roles[-1] if roles else None


def _joined(blocks):
    return "\n\n".join(block["text"] for block in blocks)


@dataclass
class Reply:
    text: str = ""
    finish_reason: str = "stop"
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: dict | list | str | None = None  # sent as it is, in place of a completion
    hang: bool = False  # until the server closes


class ModelServer:
    """`respond(call)` gives text, a dict to send as JSON text, or a Reply."""

    def __init__(self, respond, *, delay=0.0, provider="openai-compat", key=None, limit=None):
        self.respond, self.delay, self.provider = respond, delay, provider
        self.key, self.limit = key, limit
        self.dialect = DIALECTS[provider]
        self.calls = []  # every request, the refused ones too
        self.refusals = []
        self.peak = self._running = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.standin = self
        self.url = f"http://127.0.0.1:{self._http.server_port}{self.dialect.root}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def env(self):
        return {
            "STEELYARD_PROVIDER": self.provider,
            "STEELYARD_MODEL": "stand-in",
            "STEELYARD_BASE_URL": self.url,
        }

    def configure(self, settings, **more):
        chosen = {"provider": self.provider, "model": "stand-in", "base_url": self.url}
        models = type(settings.models)(**{**dict(settings.models), **chosen, **more})
        return settings.model_copy(update={"models": models})

    def answer(self, call):
        with self._lock:
            self.calls.append(call)
            self._running += 1
            self.peak = max(self.peak, self._running)
            crowded = self.limit is not None and self._running > self.limit
        try:
            if crowded:
                raise Refusal(429, "Too many calls at once")
            self.dialect.check(call, self.key)
            self._closing.wait(self.delay)
            return self._completed(call, self.respond(call))
        except Refusal as refusal:
            self.refusals.append(refusal)
            return Reply(status=refusal.status, body={"error": {"message": refusal.message}})
        finally:
            with self._lock:
                self._running -= 1

    def _completed(self, call, reply):
        if not isinstance(reply, Reply):
            reply = Reply(reply if isinstance(reply, str) else json.dumps(reply))
        if reply.hang:
            self._closing.wait()
        if reply.body is not None:
            return reply
        if reply.status != 200:
            body = {"error": {"message": reply.text or "Scripted failure"}}
        else:
            body = self.dialect.complete(call, reply.text, reply.finish_reason)
        return Reply(status=reply.status, headers=reply.headers, body=body)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.standin.answer(Call(self.path, headers, body))
        content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        try:
            self.send_response(reply.status)
            for name, value in {"Content-Type": "application/json", **reply.headers}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)
        except ConnectionError:  # the client has hung up, as it does when it cancels
            self.close_connection = True

    def log_message(self, *_):
        pass
