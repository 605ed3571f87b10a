"""A script in the place of a model. It refunds postage too, unless its prompt says not to.

It serves OpenAI's Responses API on loopback, and opens a shell in which OPENAI_BASE_URL leads
there. It ends when that shell does.
"""

import json
import os
import re
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def next_item(request: dict) -> dict:
    items = request["input"]
    results = [item["output"] for item in items if item.get("type") == "function_call_output"]
    order_id = re.findall(r"A\d+", json.dumps(items))[0]
    if not results:
        return call("get_order", order_id=order_id)
    if len(results) > 1:
        return say(f"{order_id} is refunded.")
    if "price" not in results[0]:
        return say(f"I cannot find {order_id}.")
    order = json.loads(results[0])
    postage = 0 if "Never refund postage" in json.dumps(request) else order["postage"]
    return call("refund_order", order_id=order_id, amount=order["price"] + postage)


def call(name: str, **arguments: object) -> dict:
    ids = {"id": new_id("fc"), "call_id": new_id("call")}
    return {"type": "function_call", **ids, "name": name, "arguments": json.dumps(arguments)}


def say(text: str) -> dict:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/responses"):
            self.send_error(404, "The stand-in plays only the example agent's own model")
            return
        response = {
            "id": new_id("resp"),
            "object": "response",
            "status": "completed",
            "model": request["model"],
            "output": [next_item(request)],
            "usage": {"input_tokens": 200, "output_tokens": 20, "total_tokens": 220},
        }
        body = json.dumps(response).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


server = Server(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{server.server_port}/v1"
os.environ["OPENAI_API_KEY"] = "stand-in"
print("The stand-in answers for OpenAI in this shell. To end it: exit", flush=True)
sys.exit(subprocess.call(os.environ.get("SHELL", "sh")))
