"""A third party adds a framework as a plugin, with nothing but the public hook and protocols."""

import sys
import venv
from pathlib import Path

from own_agents import outcomes, shop
from repositories import write

__all__ = ["shop"]  # a fixture

FRAMEWORK = """
import re

class Bot:
    def __init__(self, prompt, *tools):
        self.prompt, self.tools = prompt, tools

    def use(self, tool, arguments):
        return tool(**arguments)

    def reply(self, text):
        return self.use(self.tools[0], {"order": re.search(r"A\\d+", text)[0]})
"""
ADAPTER = """
import toybots

def take_over(world):
    toybots.Bot.use = lambda bot, tool, arguments: world.call(tool.__name__, arguments).content

def is_agent(value):
    return isinstance(value, toybots.Bot)

def survey(agent):
    tools = [{"name": t.__name__, "description": t.__doc__, "function": t} for t in agent.tools]
    return {"tools": tools, "prompts": [agent.prompt], "refused": {}}

def conversation(agent, history):
    return agent.reply

def run_tool(holder, name, arguments):
    raise LookupError(name)
"""
PLUGIN = """
from pathlib import Path
from wmo_core import Component, hookimpl

class ToyBots:
    module = "toybots"
    adapter = Path(__file__).with_name("acme_adapter.py")

TOYBOTS = ToyBots()

@hookimpl
def wmo_frameworks():
    return [Component("toybots", "acme_toybots:TOYBOTS")]
"""
AGENT = """
from toybots import Bot

def get_order(order):
    "Look an order up."
    return "The real tool ran."

agent = Bot("Help.", get_order)
"""
PACKAGE = {
    "acme_toybots.py": PLUGIN,
    "acme_adapter.py": ADAPTER,
    "acme_toybots-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: acme-toybots\nVersion: 1\n",
    "acme_toybots-1.dist-info/entry_points.txt": "[wmo]\ntoybots = acme_toybots\n",
}


def test_a_plugin_adds_a_framework_that_only_the_users_python_has(
    wmo, shop, monkeypatch, tmp_path_factory, request
):
    shop(files={"app/bot.py": AGENT})
    home, site = tmp_path_factory.mktemp("python"), tmp_path_factory.mktemp("site")
    venv.create(home, symlinks=True)
    write({"toybots.py": FRAMEWORK}, next(Path(home).glob("lib/python*/site-packages")))
    run = ("run", "app/bot.py:agent", "--python", home / "bin/python", "--json", "-o", "out.jsonl")
    assert "no agent of a framework that wmo knows" in wmo(*run).err

    write(PACKAGE, site)
    monkeypatch.syspath_prepend(site)
    request.addfinalizer(lambda: sys.modules.pop("acme_toybots", None))
    ran = wmo(*run)
    assert ran.json["score"] == 1, ran.err
    answers = sorted(outcome["episode"]["answer"] for outcome in outcomes(ran))
    assert answers == [f'{{"days": {days}}}' for days in range(4)]
