"""A scripted stand-in for OpenAI's Chat Completions, over real HTTP on loopback."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    """A response given as it is, such as an error. A `cut` one stops halfway through."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)
    cut: bool = False


def call(name, /, **arguments):
    return {"type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


class Endpoint(ThreadingHTTPServer):
    """`script(body)` returns text, a list of `call`s, or a `Raw`. Tokens served are counted."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, script=lambda body: "Hello."):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = script
        self.requests, self.headers = [], []
        self.calls = self.input_tokens = self.output_tokens = 0
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that was killed on purpose is no error."""

    def route(self, path, headers, content):
        if path != "/v1/chat/completions":
            return Raw(404, {"error": {"message": "Not found"}})
        return self.respond(json.loads(content))

    def respond(self, body):
        said = self.script(body)
        if isinstance(said, Raw):
            return said
        message = {"role": "assistant", "content": said if isinstance(said, str) else None}
        if not isinstance(said, str):
            message["tool_calls"] = [{"id": f"call_{n}", **one} for n, one in enumerate(said)]
        used = len(json.dumps(body["messages"])) // 4, len(json.dumps(message)) // 4
        with self.lock:
            self.calls += 1
            self.input_tokens += used[0]
            self.output_tokens += used[1]
        finish = "stop" if isinstance(said, str) else "tool_calls"
        usage = {"prompt_tokens": used[0], "completion_tokens": used[1], "total_tokens": sum(used)}
        choice = {"index": 0, "message": message, "finish_reason": finish}
        reply = {"id": "chatcmpl-1", "object": "chat.completion", "created": 0}
        return Raw(200, {**reply, "model": body["model"], "choices": [choice], "usage": usage})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(json.loads(content))
        self.server.headers.append(self.headers)
        raw = self.server.route(self.path, self.headers, content)
        data = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.send_response(raw.status)
        for name, value in {"Content-Type": "application/json", **raw.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if raw.cut else data)
        self.close_connection |= raw.cut

    def log_message(self, *_):
        pass
