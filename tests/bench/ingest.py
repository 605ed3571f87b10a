"""Time and memory of `wmo ingest`, against world-model-optimizer 0.2.0 on the same file.

The files are the public airline runs, repeated with ids and a first message of their own so that
no trace is a duplicate. Time is the CPU time of the whole command. The two tools take turns, and
each figure is a median, since a machine's speed may change between two runs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import cycle, product
from pathlib import Path
from statistics import median

import peers

AIRLINE = Path(__file__).resolve().parents[3] / "shared/traces/tau-bench/gpt-4o-airline.json"
MB = 1 << 20
TURNS = 3


def as_chat(messages):
    return [{"id": "chat-NUMBER", "messages": messages}]


def as_claude_code(messages):
    rows = []
    for index, message in enumerate(messages[1:]):
        role, content = message["role"], [{"type": "text", "text": message["content"] or ""}]
        if role == "tool":
            block = {"type": "tool_result", "tool_use_id": message["tool_call_id"]}
            role, content = "user", [{**block, "content": message["content"]}]
        for call in message.get("tool_calls") or []:
            block = {"type": "tool_use", "id": call["id"], "name": call["function"]["name"]}
            content.append({**block, "input": json.loads(call["function"]["arguments"])})
        row = {"type": role, "sessionId": "session-NUMBER", "uuid": f"row-NUMBER-{index}"}
        reply_id = {"id": f"msg-NUMBER-{index}"} if role == "assistant" else {}
        rows.append({**row, "message": {**reply_id, "role": role, "content": content}})
    return rows


def as_spans(messages):
    """A span a line, as 0.2.0 writes them: each call, then its result."""
    rows = []
    for message in messages:
        for call in message.get("tool_calls") or []:
            called = {"tool.name": call["function"]["name"], "operation.name": "chat"}
            rows.append(called | {"tool.call.arguments": call["function"]["arguments"]})
        if message["role"] == "tool":
            ran = {"tool.name": message["name"], "operation.name": "execute_tool"}
            rows.append(ran | {"tool.message": message["content"]})
    for row in rows[:1]:
        row["prompt"] = messages[1]["content"]
    return [span(index, row) for index, row in enumerate(rows)]


def as_otlp(messages):
    """Today's conventions, in which each model span repeats the history."""
    rows = []
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            asked = {"operation.name": "chat", "input.messages": json.dumps(messages[:index])}
            rows.append(asked | {"output.messages": json.dumps([message])})
        elif message["role"] == "tool":
            ran = {"operation.name": "execute_tool", "tool.call.id": message["tool_call_id"]}
            rows.append(
                ran | {"tool.name": message["name"], "tool.call.result": message["content"]}
            )
    spans = [span(index, row) for index, row in enumerate(rows)]
    return [{"resourceSpans": [{"scopeSpans": [{"spans": [one]}]}]} for one in spans]


def span(index, fields):
    start = 17 * 10**17 + index * 10**9
    pairs = [{"key": f"gen_ai.{k}", "value": {"stringValue": v}} for k, v in fields.items()]
    ids = {"traceId": "trace-NUMBER", "spanId": f"{index:016x}", "name": fields["operation.name"]}
    times = {"startTimeUnixNano": str(start), "endTimeUnixNano": str(start + 10**8)}
    return ids | times | {"attributes": pairs}


def write(path, rows_of, megabytes):
    """Fill a file, and return the number of steps in it."""
    templates = []
    for run in json.loads(AIRLINE.read_bytes()):
        run["traj"][1]["content"] += " (NUMBER)"
        text = "".join(json.dumps(row) + "\n" for row in rows_of(run["traj"]))
        templates.append((text, sum(message["role"] == "tool" for message in run["traj"])))
    size = steps = 0
    with path.open("w") as file:
        for number, (text, count) in enumerate(cycle(templates)):
            size += file.write(text.replace("NUMBER", str(number)))
            steps += count
            if size >= megabytes * MB:
                return steps
    return steps


def measure(command, folder):
    """The output, CPU seconds and peak megabytes of a command."""
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, cwd=folder, stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"{command[0]} failed.")
        output.seek(0)
        peak = usage.ru_maxrss / (MB if sys.platform == "darwin" else 1024)
        return output.read(), usage.ru_utime + usage.ru_stime, peak


def ours(folder, rows_of, megabytes):
    steps = write(folder / "in.jsonl", rows_of, megabytes)
    command = [sys.executable, "-m", "wmo_core", "ingest", "in.jsonl", "-o", "out.jsonl", "--json"]
    output, seconds, peak = measure(command, folder)
    (folder / "out.jsonl").unlink()
    if (found := json.loads(output)["steps"]) != steps:
        sys.exit(f"wmo read {found} of {steps} steps.")
    return seconds, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use files a tenth of the size")
    sizes, large = ([10], 102) if parser.parse_args().quick else ([10, 100], 1024)
    peer = [peers.world_model_optimizer() / "wmo", "ingest", "--file", "in.jsonl", "--out", "peer"]
    print("| Input | Measure | wmo | Baseline | Ratio |\n|---|---|---|---|---|")

    def row(file, unit, own, label, other):
        print(
            f"| {file} | {unit} | {own:.1f} | {label}: {other:.1f} | {other / own:.1f}x |",
            flush=True,
        )

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Both tools start from compiled bytecode, as they do once installed and used.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
        ours(folder, as_chat, 0)
        measure(peer, folder)
        for size, (label, rows_of) in product(sizes, (("chat", as_chat), ("spans", as_spans))):
            turns = []
            for _ in range(TURNS):
                seconds, peak = ours(folder, rows_of, size)
                _, peer_seconds, peer_peak = measure(peer, folder)
                turns.append((seconds, peak, peer_seconds, peer_peak))
            seconds, peak, peer_seconds, peer_peak = map(median, zip(*turns, strict=True))
            row(f"{size} MB of {label}", "CPU seconds", seconds, "0.2.0", peer_seconds)
            row(f"{size} MB of {label}", "peak MB", peak, "0.2.0", peer_peak)
        for label, rows_of in (
            ("chat", as_chat),
            ("Claude Code rows", as_claude_code),
            ("OTLP", as_otlp),
        ):
            seconds, peak = ours(folder, rows_of, large)
            row(f"{large} MB of {label}, {seconds:.0f} CPU s", "peak MB", peak, "limit", 300)


if __name__ == "__main__":
    main()
