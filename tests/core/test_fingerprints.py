"""What `Fingerprints` makes of components, files and folders."""

import gc
import weakref
from pathlib import Path

import pytest

from repositories import write
from wmo_core import Benchmark, Context, Fingerprints, Judge, Meter, Worlds
from wmo_core.testing import TinyWorld

OWN = """
class Own:
    def judge(self, task, episode): return 1
    def fingerprints(self): return {"the rubric": open("rubric").read()}
"""


def of_judge(spec):
    prints = Fingerprints(Context())
    prints.add_created(Judge, spec)
    return prints.result()


def of_path(path):
    prints = Fingerprints(Context())
    prints.add_path("it", Path(path))
    return prints.result()


def test_a_judge_inside_another_may_say_what_it_depends_on():
    write({"own.py": OWN, "rubric": "strict"})
    before = of_judge("all:own.py:Own,match")
    write({"rubric": "lax"})
    after = of_judge("all:own.py:Own,match")
    assert after["the rubric"] != before["the rubric"]


@pytest.mark.parametrize(
    ("command", "read"),
    [
        ("judge --rules=a", True),
        ("judge 'my a'", True),
        ("sh -c 'judge $(cat a)'", True),
        ("judge < a", True),
        ("judge >a", False),
        ("sh -c 'judge >> a'", False),
        ("judge | tee -a a", False),
        ("judge --output a", False),
        ("judge 'never closed " + "x" * 5000, False),
    ],
    ids=range(9),
)
def test_a_file_that_a_command_reads_counts_and_one_that_it_writes_does_not(command, read):
    write({"a": "1", "my a": "1"})
    before = of_judge(f"command:{command}")
    write({"a": "2", "my a": "2"})
    assert (of_judge(f"command:{command}") != before) == read


def test_the_path_by_which_a_file_is_named_does_not_count():
    write({"judge.sh": "echo 1"})
    assert of_judge("command:sh ./judge.sh") == of_judge(f"command:sh {Path.cwd()}/judge.sh")


def test_a_folder_counts_by_its_content_and_not_by_its_caches():
    write({"data/a/rows": "12"})
    before = of_path("data")
    write({"data/__pycache__/a.pyc": "", "data/a/rows": "12"})
    assert of_path("data") == before
    write({"data/a/rows": "21"})
    assert of_path("data") != before


def test_a_context_that_is_done_with_keeps_nothing_alive(endpoint):
    context = Context()
    context.create(Judge, "llm:openai:m")
    meter = weakref.ref(context.service(Meter))
    del context
    gc.collect()
    assert meter() is None


class OwnWorlds:
    """A replacement for the service, whose worlds say nothing of what they depend on."""

    traces_kept = 2

    def list(self):
        return []

    def open(self, name=None, *, model=None):
        world = TinyWorld()
        traces = [*world.traces()][: self.traces_kept]
        world.traces = lambda *, messages=True: iter(traces)
        return world

    def build(self, name, traces, *, model=None, add=False):
        raise NotImplementedError


def test_another_plugins_world_counts_by_its_traces(endpoint, monkeypatch):
    def fingerprints():
        context = Context()
        context._services[Worlds] = OwnWorlds()
        return context.create(Benchmark, "world", model="openai:m").fingerprints()

    before = fingerprints()
    assert fingerprints() == before
    monkeypatch.setattr(OwnWorlds, "traces_kept", 1)
    assert fingerprints() != before
