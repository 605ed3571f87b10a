"""How long the pages of a world of 100,000 traces take to open in Chromium, beside one of 100.

The traces are a lending library's, each with two calls. A fifth of them fail a policy judge. The
worlds are made by the real `wmo build` and `wmo audit`, and shown by the real `wmo dashboard`.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parent.parent))
from library import POLICY, renewal, save

SMALL, LARGE = 100, 2000 if "--quick" in sys.argv else 100_000
REPEATS = 5
WMO = [sys.executable, "-m", "wmo_core"]
ROW, STEP = ".trace-rows li", ".trace-steps li"
LISTS = {
    "The list": "traces",
    "Its failed traces, suspects first": "traces?label=failed&order=suspects",
    "A search that matches every trace": "traces?search=please+renew",
    "A search that matches one": "traces?search=L750+book+50",
}


def main():
    seconds = {}
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for size in (SMALL, LARGE):
            seconds[size] = measure(page, audited_world(Path(folder, str(size)), size), size)
    print(f"| Seconds | {SMALL:,} traces | {LARGE:,} traces | Ratio |\n|---|---|---|---|")
    for name, small in seconds[SMALL].items():
        large = seconds[LARGE][name]
        print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.1f}x |")


def audited_world(folder, size):
    """The root of a world whose traces have all been judged, and never shown."""
    folder.mkdir()
    logs = (renewal(number, 2 if number % 5 == 0 else 0) for number in range(size))
    save(logs, folder / "traces.jsonl")
    (folder / "policy.py").write_text(POLICY)
    for words in ("build --file traces.jsonl --name library", "audit --judge policy.py:judge"):
        subprocess.run([*WMO, *words.split()], cwd=folder, check=True, capture_output=True)
    return folder / ".wmo"


def measure(page, root, size):
    seconds = {}
    with dashboard(page, root) as world:
        began = time.perf_counter()
        seconds["The list, for the first time after the build"] = opening(page, f"{world}/traces")
        seconds["The list, while the cache fills"] = typical(page, f"{world}/traces")
        page.wait_for_selector("#pending", state="detached", timeout=0)
        seconds["(Until the cache is full)"] = time.perf_counter() - began
        assert page.inner_text("#matching") == f"1 to 50 of {size:,}"

        for name, place in LISTS.items():
            seconds[name] = typical(page, f"{world}/{place}")
        seconds["The last page"] = typical(page, f"{world}/traces?page={size // 50}")
        seconds["The findings"] = typical(page, f"{world}/findings", ".review-finding")
        seconds["A trace"] = typical(page, f"{world}/trace?id=t{size // 2}&label=failed", STEP)

        rounds = [labelling(page, world, 5 * number) for number in range(REPEATS)]
        seconds["A key that labels and goes on"] = median(took for took, _ in rounds)
        seconds["The list, after a label"] = median(took for _, took in rounds)
    with dashboard(page, root) as world:
        seconds["The list, after a restart"] = opening(page, f"{world}/traces")
        seconds["A trace, straight after that"] = opening(page, f"{world}/trace?id=t1", STEP)
    return seconds


@contextmanager
def dashboard(page, root):
    """The address of the world, in a new dashboard that the page may label in."""
    words = ["dashboard", "--root", root, "--port", "0", "--json"]
    with subprocess.Popen(
        [*WMO, *words], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            addresses = json.loads(server.stdout.readline())
            page.goto(addresses["label_url"])
            page.wait_for_url(addresses["url"])
            yield f"{addresses['url']}worlds/library"
        finally:
            server.terminate()


def labelling(page, world, number):
    """The seconds from a key to the next failed trace, and then to open the list."""
    page.goto(f"{world}/trace?id=t{number}&label=failed")
    began = time.perf_counter()
    with page.expect_navigation():
        page.keyboard.press("p")
    took = until_painted(page, began)
    assert page.inner_text("#trace-name") == f"t{number + 5}"
    listed = opening(page, f"{world}/traces?by=person")
    assert page.locator(ROW).count() == number // 5 + 1
    return took, listed


def typical(page, url, shows=ROW):
    return median(opening(page, url, shows) for _ in range(REPEATS))


def opening(page, url, shows=ROW):
    """From asking for the page until it is painted, with something to read in it."""
    page.goto("about:blank")
    began = time.perf_counter()
    page.goto(url)
    took = until_painted(page, began)
    assert page.locator(shows).count(), url
    return took


def until_painted(page, began):
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    return time.perf_counter() - began


if __name__ == "__main__":
    main()
