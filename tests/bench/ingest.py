"""Time and memory of `wmo ingest`, against world-model-optimizer 0.2.0 on the same file.

The files are the public airline runs, repeated with ids and a first message of their own so that
no trace is a duplicate. Time is the CPU time of the whole command.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path

import peers

AIRLINE = Path(__file__).resolve().parents[3] / "shared/traces/tau-bench/gpt-4o-airline.json"
MB = 1 << 20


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
        rows.append({**row, "message": {"role": role, "content": content}})
    return rows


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
        for size in sizes:
            seconds, peak = ours(folder, as_chat, size)
            _, peer_seconds, peer_peak = measure(peer, folder)
            row(f"{size} MB of chat", "CPU seconds", seconds, "0.2.0", peer_seconds)
            row(f"{size} MB of chat", "peak MB", peak, "0.2.0", peer_peak)
        for label, rows_of in (("chat", as_chat), ("Claude Code rows", as_claude_code)):
            seconds, peak = ours(folder, rows_of, large)
            row(f"{large} MB of {label}, {seconds:.0f} CPU s", "peak MB", peak, "limit", 300)


if __name__ == "__main__":
    main()
