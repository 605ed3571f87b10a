"""The Python API and `wmo serve` beside 0.2.0, on a world that 0.2.0 built.

It lists each value of 0.2.0's that ours lacks or changes, and then times both servers. The model
is a scripted endpoint that answers at once, so the times are overhead only.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
from peers import world_model_optimizer

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS))

from endpoint import Endpoint  # noqa: E402

PROGRAM = Path(__file__).with_name("serving_program.py")
# One reply serves as a step's and as a judge's.
REPLY = json.dumps(
    {"output": "Lost.", "is_error": False, "state_note": "asked"}
    | {"reward": 0.5, "success": False, "critique": "Half done.", "step_rewards": [1]}
)
# These differ from run to run, or count the tokens of prompts that are not alike.
VARYING = {"id", "session_id", "run_id", "duration_seconds", "input_tokens"}
# Of these, only the presence counts.
WORDED = {"detail", "message", "card"}
WORLD = "/world_models/orders"


def differences(theirs, ours, where):
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key, value in theirs.items():
            if key not in ours:
                yield f"{where}.{key} is missing"
            elif key not in VARYING | WORDED:
                yield from differences(value, ours[key], f"{where}.{key}")
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        for number, pair in enumerate(zip(theirs, ours, strict=True)):
            yield from differences(*pair, f"{where}[{number}]")
    elif theirs != ours:
        yield f"{where} was {theirs!r:.60}, and is {ours!r:.60}"


def look(order):
    return {"action": {"kind": "tool_call", "name": "get_order", "arguments": {"id": order}}}


def start(client):
    return f"{WORLD}/sessions/{client.post(f'{WORLD}/sessions', json={}).json()['session_id']}"


def responses(client):
    session, builds = start(client), "/world_models/builds"
    for method, path, body in [
        ("GET", "/healthz", None),
        ("GET", "/world_models", None),
        ("POST", f"{WORLD}/sessions", {"task": "t", "seed_state": {"structured": {"a": 1}}}),
        ("POST", "/world_models/other/sessions", {}),
        ("POST", f"{session}/step", look("never recorded")),
        ("PUT", f"{session}/step", {}),
        ("POST", f"{session}/score", None),
        ("GET", session, None),
        ("GET", f"{session}/usage", None),
        ("DELETE", session, None),
        ("GET", f"{WORLD}/sessions/nobody", None),
        ("POST", f"{WORLD}/sessions/nobody/step", {"action": {}}),
        ("GET", f"{WORLD}/knowledge", None),
        ("PUT", f"{WORLD}/knowledge/a.md", {"content": "x"}),
        ("GET", f"{builds}/none", None),
        ("POST", builds, {"name": "new", "file": "none", "provider": "openai", "model": "m"}),
    ]:
        reply = client.request(method, path, json=body)
        yield f"{method} {path.replace(session, 'S')}", [reply.status_code, reply.json()]


def serve(command, root, steps):
    """Its responses, the seconds until it answers, and the milliseconds for each kind of step."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    began, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen([*command, "--root", root, "--port", str(port)], **quiet)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
            while server.poll() is None:
                try:
                    start(client)
                    break
                except httpx.ConnectError:
                    time.sleep(0.02)
            figures = [time.perf_counter() - began]
            answers = dict(responses(client))
            for order in ("A101", "never recorded"):
                sessions = [start(client) for _ in range(steps)]
                began = time.perf_counter()
                for session in sessions:
                    client.post(f"{session}/step", json=look(order)).raise_for_status()
                figures.append((time.perf_counter() - began) / steps * 1000)
            return answers, figures
    finally:
        server.terminate()
        server.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the steps")
    steps, peer = 50 if parser.parse_args().quick else 500, world_model_optimizer()
    with tempfile.TemporaryDirectory() as folder, Endpoint(lambda body: REPLY) as model:
        os.chdir(folder)
        os.environ.update(OPENAI_BASE_URL=model.url, OPENAI_API_KEY="scripted")
        os.environ["PYTHONPATH"] = str(TESTS / "guard")
        traces = subprocess.check_output([sys.executable, TESTS.parent / "docs/examples/orders.py"])
        Path("orders.jsonl").write_bytes(traces)

        def program(python, root, *more):
            return subprocess.check_output([python, PROGRAM, root, model.url, REPLY, *more])

        program(peer / "python", "theirs", "orders.jsonl")
        shutil.copytree("theirs", "ours")
        old = json.loads(program(peer / "python", "theirs"))
        new = json.loads(program(sys.executable, "ours"))
        old_http, theirs = serve([peer / "wmo", "serve"], "theirs", steps)
        command = [sys.executable, "-m", "wmo_core", "serve", "--model", "openai:scripted"]
        new_http, ours = serve(command, "ours", steps)

    found = [*differences(old, new, "Python"), *differences(old_http, new_http, "HTTP")]
    print(f"{len(old)} results in Python and {len(old_http)} over HTTP: {len(found)} differences.")
    print(*(f"- {line}\n" for line in found), sep="")
    print("| Over HTTP | wmo | 0.2.0 | Ratio |\n|---|---|---|---|")
    labels = ("Start to first session (s)", "A recorded step (ms)", "A model step (ms)")
    for label, a, b in zip(labels, ours, theirs, strict=True):
        print(f"| {label} | {a:.2f} | {b:.2f} | {b / a:.1f} |")


if __name__ == "__main__":
    main()
