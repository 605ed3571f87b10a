"""A reader that stops early, as `head` does, never turns a failure into a success."""

import os
import subprocess
import sys

import pytest

from orders import record_traces
from repositories import committed, git, write

COMPARE = ["--benchmark", "cat score.json", "--deterministic", "--fail-on-regression"]


def status_with_no_reader(words, *, stderr_too=False):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        stderr = closed if stderr_too else subprocess.DEVNULL
        command = [sys.executable, "-m", "wmo_core", *words]
        return subprocess.run(command, stdout=closed, stderr=stderr).returncode


@pytest.mark.parametrize("stderr_too", [False, True])
def test_a_comparison_keeps_its_exit_status(stderr_too):
    committed({"score.json": '{"score": 2}'})
    write({"score.json": '{"score": 1}'})
    git("commit", "-qam", "Worse")
    worse, better = ["compare", "HEAD~", "HEAD", *COMPARE], ["compare", "HEAD", "HEAD~", *COMPARE]
    assert status_with_no_reader(worse, stderr_too=stderr_too) == 1
    assert status_with_no_reader(better, stderr_too=stderr_too) == 0
    assert status_with_no_reader(["compare", "--debug"], stderr_too=stderr_too) == 2


def test_streaming_to_a_reader_that_has_had_enough_is_no_failure():
    record_traces(300)
    assert status_with_no_reader(["ingest", "traces.jsonl", "-o", "/dev/stdout"]) == 0


def test_a_broken_pipe_of_a_commands_own_is_a_failure(install, wmo):
    source = """
        class Send:
            def configure(self, parser): pass
            def run(self, args): raise BrokenPipeError("the socket closed")

        @hookimpl
        def wmo_commands(): return [Component("send", "acme_one:Send")]
    """
    install("one", source)
    ran = wmo("send")
    assert (ran.status, "the socket closed" in ran.err) == (1, True)
