"""The pages of worlds, and a root that the first release stored."""

import html
import re
import shlex
import tarfile
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from fixtures import REPOSITORY
from oracles import act
from orders import record_traces
from wmo_core import Context, Ledger, Observation, Step, Trace, Worlds
from wmo_dashboard.server import app


def get(path):
    reply = TestClient(app(Context()), base_url="http://localhost").get(path)
    return html.unescape(reply.text)


@pytest.fixture
def shop(wmo):
    record_traces(12)
    wmo("build", "--file", "traces.jsonl", "--name", "shop")
    return Path(".wmo/models/shop")


def test_a_world_shows_its_unanswered_calls_and_next_steps_that_work(wmo, shop):
    assert "wmo eval --name shop" in get("/worlds/shop")
    wmo("eval")
    page = get("/worlds/shop")

    assert re.search(r'<b>get_order</b> \{"order": "A10\d\d"\}', page)
    [command] = re.findall(r"<code>wmo (build .*?)</code>", page)
    assert wmo(*shlex.split(command.replace("TRACES", "traces.jsonl"))).status == 0
    for path in ("/", "/worlds/shop"):
        assert "/worlds/shop/findings" in get(path) and "/worlds/shop/traces" in get(path)


def test_a_world_shows_its_rules():
    def trace(n):
        said = Observation(content=f"Hello, user{n * 37}!")
        step = Step(action=act("get_greeting", who=f"user{n * 37}"), observation=said)
        return Trace(trace_id=str(n), steps=[step])

    Context().service(Worlds).build("hall", map(trace, range(12)))
    assert 'get_greeting → "Hello, {who}!"' in get("/worlds/hall")


def test_another_models_figures_are_not_shown_as_the_worlds(wmo, shop, endpoint):
    endpoint.script = lambda body: '{"days": 3}'
    wmo("eval")
    assert wmo("eval", "--model", "openai:other", "--json").json["answered"] == 3

    assert ">0% answered" in get("/")
    assert "with openai:other, it answered 3 of 3" in get("/worlds/shop")


@pytest.mark.parametrize("file", ["world.json", "*/traces.db", "*/rule/rules.json"])
def test_a_damaged_world_is_named_with_its_cure(shop, file):
    next(shop.glob(file)).write_text("")
    assert "no worlds yet" not in get("/")
    assert "is damaged" in get("/worlds/shop") and "wmo build" in get("/worlds/shop")
    assert ("is damaged" in get("/")) == ("rule" not in file)


def test_runs_of_the_first_release_say_what_they_were_about(wmo):
    with tarfile.open(REPOSITORY / "tests/stored/format-1.tar.gz") as archive:
        archive.extractall(filter="data")
    interrupted, proven = (run.run for run in Context().service(Ledger).runs())

    assert "in shop with openai:gpt-4o-mini" in get("/")
    assert f"wmo runs resume {interrupted}" in get(f"/runs/{interrupted}")
    for report in ("r.html", "r.md"):
        wmo("runs", "report", proven, "-o", report)
    for text in (get(f"/runs/{proven}"), Path("r.html").read_text(), Path("r.md").read_text()):
        assert "Test: 5 won, 0 lost" in text and "Where is my order A1000?" in text
