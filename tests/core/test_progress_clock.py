"""On a terminal, a progress line that stands still counts its seconds."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

SLOW = """
    import time

    class Slow:
        def __init__(self, context): self.context = context
        def configure(self, parser): pass
        def run(self, args):
            self.context.say("Asking", passing=True)
            input()
            print("a debugger's prompt", flush=True)
            time.sleep(1.2)
            return Report({}, "")

    @hookimpl
    def wmo_commands(): return [Component("slow", "acme_one:Slow")]
"""


def test_it_counts_until_something_else_is_printed(install, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}:{install('one', SLOW)}")
    ours, theirs = pty.openpty()
    words = [sys.executable, "-m", "wmo_core", "slow"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=theirs, stderr=theirs) as child:
        os.close(theirs)
        shown = b""
        while b" s)" not in shown:
            shown += os.read(ours, 1000)
        child.communicate(b"\n")
    with suppress(OSError):  # a terminal's end of file
        while more := os.read(ours, 1000):
            shown += more
    os.close(ours)
    before, after = shown.decode().split("a debugger's prompt")
    assert child.returncode == 0 and "\r\x1b[KAsking (" in before and "Asking" not in after
