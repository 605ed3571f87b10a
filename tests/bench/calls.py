"""Our CPU time for a model call with 400 in flight, beside bare httpx calls in the same run.

The server is a stand-in in another process. It answers a wave of calls once all 400 have arrived.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import re
import socket
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from wmo_core import ChatRequest, Context, Ledger, Meter

IN_FLIGHT = 400
MESSAGES = [{"role": "system", "content": "Be helpful. " * 300}, {"role": "user", "content": "Hi"}]
BODY = {"model": "gpt-5", "messages": MESSAGES, "max_tokens": 4096}
REPLY = {
    "choices": [{"message": {"content": "Hello. " * 40}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 900, "completion_tokens": 80},
}


def serve(listener):
    reply = json.dumps(REPLY).encode()
    response = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(reply), reply)
    waiting = []

    async def converse(reader, writer):
        while head := await reader.read(1):
            head += await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
            waiting.append(writer)
            if len(waiting) == IN_FLIGHT:
                while waiting:
                    waiting.pop().write(response)

    async def forever():
        await (await asyncio.start_server(converse, sock=listener, backlog=2048)).serve_forever()

    asyncio.run(forever())


def bare(url):
    """At its cheapest: one client for all threads costs many times as much."""
    options = {"verify": httpx.create_ssl_context(), "trust_env": False, "timeout": 600}
    clients = [httpx.Client(**options) for _ in range(IN_FLIGHT)]
    return lambda n: clients[n].post(f"{url}/chat/completions", json=BODY).json()


def metered(url, root, max_usd):
    context = Context(root)
    context.service(Meter).open_account("bench", max_usd=max_usd)
    model = context.model(f"openai:gpt-5@{url}")
    return lambda _: model.chat(ChatRequest(messages=MESSAGES))


def cpu_ms(call, waves):
    """The median wave, after one that opens the connections."""
    times = []
    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        for _ in range(waves + 1):
            started = time.process_time()
            list(pool.map(call, range(IN_FLIGHT)))
            times.append((time.process_time() - started) * 1000 / IN_FLIGHT)
    return statistics.median(times[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    waves = 3 if parser.parse_args().quick else 15
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    multiprocessing.Process(target=serve, args=(listener,), daemon=True).start()
    with tempfile.TemporaryDirectory() as root:
        os.chdir(root)  # away from any wmo.toml
        baseline = cpu_ms(bare(url), waves)
        rows = {
            "bare httpx, a client for each thread": baseline,
            "wmo, priced and in the ledger": cpu_ms(metered(url, ".wmo", None), waves),
            "wmo, also under --max-usd": cpu_ms(metered(url, ".wmo", 1e6), waves),
        }
        assert len(Context().service(Ledger).receipts()) == 2 * (waves + 1) * IN_FLIGHT
    print(f"| {IN_FLIGHT} calls in flight | CPU ms a call | Ratio to bare httpx |\n|---|---|---|")
    for name, milliseconds in rows.items():
        print(f"| {name} | {milliseconds:.2f} | {milliseconds / baseline:.2f} |")


if __name__ == "__main__":
    main()
