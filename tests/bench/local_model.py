"""What a reply of the embedded model costs, with and without its cache and its batches.

The baseline is the same model reading the whole prompt for one request at a time.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

from wmo_core import ChatRequest, Context, Message, Provider

SYSTEM = Message(role="system", content="You are a helpful assistant. " * 100)


def per_reply(model, first, count):
    """CPU and wall seconds for each of `count` replies of 20 tokens, asked for at once."""

    def ask(number):
        question = Message(role="user", content=f"Tell me a long story about {number} sailors.")
        return model.chat(ChatRequest(messages=[SYSTEM, question], max_tokens=20))

    cpu, wall = time.process_time(), time.perf_counter()
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(ask, range(first, first + count)))
    return (time.process_time() - cpu) / count, (time.perf_counter() - wall) / count


def main(size):
    model = Context().create(Provider, f"local:HuggingFaceTB/SmolLM2-{size}-Instruct")
    rows = {
        "alone, nothing cached (baseline)": per_reply(model, 100, 1),
        "alone, system prompt cached": per_reply(model, 200, 1),
        "8 at once": per_reply(model, 300, 8),
        "32 at once": per_reply(model, 400, 32),
    }
    baseline = next(iter(rows.values()))[1]
    print(f"SmolLM2-{size}-Instruct, a system prompt of 600 tokens, replies of 20 tokens\n")
    print("| Reply | CPU seconds | Seconds | Times faster |\n|---|---|---|---|")
    for name, (cpu, wall) in rows.items():
        print(f"| {name} | {cpu:.2f} | {wall:.2f} | {baseline / wall:.1f} |")


if __name__ == "__main__":
    main("135M" if "--quick" in sys.argv else "360M")
