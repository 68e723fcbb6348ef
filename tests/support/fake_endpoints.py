"""The far end of the network: a server on loopback that answers as a test tells it to."""

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

USAGE = {"prompt_tokens": 100, "completion_tokens": 10}


@dataclass
class Request:
    path: str
    headers: Any
    json: Any

    @property
    def id(self):
        return self.headers["Idempotency-Key"]

    @property
    def message(self):
        return self.json["messages"][-1]["content"]

    @property
    def case(self):
        """What a judge was shown."""
        return json.loads(self.message.partition("\n")[0])


@dataclass
class Response:
    body: Any = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", usage=USAGE, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    return {"choices": [choice], "usage": usage}


def verdict(passed):
    return completion(json.dumps({"reason": "So it seems.", "verdict": "pass" if passed else "fail"}))


def echo(request):
    return {"output": request.json["input"]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        fake, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(self.path, self.headers, json.loads(body))
        with fake.lock:
            fake.requests.append(request)
            fake.at_once += 1
            fake.most_at_once = max(fake.most_at_once, fake.at_once)
        try:
            answer = fake.answer(request)
        finally:
            with fake.lock:
                fake.at_once -= 1
        if isinstance(answer, Iterator):
            self.close_connection = True
            for piece in answer:
                self.wfile.write(piece)
            return
        response = answer if isinstance(answer, Response) else Response(answer)
        body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        self.send_response(response.status)
        for name, value in ({"Content-Length": len(body)} | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


class FakeEndpoint(ThreadingHTTPServer):
    """`answer` takes a Request. It returns a Response, its body, or an iterator of raw bytes to send."""

    request_queue_size = 256

    def __init__(self, answer=echo, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer, self.url = answer, f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.lock, self.requests, self.at_once, self.most_at_once = threading.Lock(), [], 0, 0
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def server_bind(self):
        """Without the look-up of its own name that HTTPServer does."""
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def stop(self):
        self.shutdown()
        self.server_close()

    def binding(self, api, **more):
        return api.post("bindings", {"name": f"Target {self.server_port}", "url": self.url} | more)

    def model(self, api, name="small", **more):
        return api.post("models", {"name": name, "base_url": f"{self.url}/v1", "model": "small-1"} | more)


def start_calling(api, suite, binding, **more):
    return api.start(suite, execution_mode="http_target", binding_id=binding["id"], **more)
