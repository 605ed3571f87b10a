"""The code behind a tool never runs, so no verdict may seem to cover it."""

import pytest

from own_agents import answers, shop, without_a_sandbox
from repositories import git, write
from wmo_agent.search.unmeasured import changed_tools
from wmo_agent.tool_code import ToolCode
from wmo_core import AgentTool

__all__ = ["shop"]  # a fixture

TOOL = AgentTool(name="get_order", path="app/tools.py", function="get_order")
FILES = {
    "app/tools.py": """
from . import db
from app.config import LIMIT, PROMPT, settings
SQL = open('app/find.sql').read()
def fetch(key):
    return db.connect().find(SQL, settings.db)[:LIMIT]
@tool(retries=1)
def get_order(order):
    '''Look.'''
    return fetch(order)
def run():
    return PROMPT
""",
    "app/config.py": "from .settings import Settings\nsettings = Settings()\n"
    "LIMIT = 1\nPROMPT = 'Help.'",
    "app/settings.py": "class Settings:\n    db: str = 'shop.db'\n    model: str = 'small'",
    "app/find.sql": "select 7",
    "app/prompt.md": "Be kind.",
    "app/db.py": "class Store:\n    def find(self, key): return 5\ndef connect(): return Store()",
}
GUARDED = """
from pydantic_ai import Agent, RunContext
agent = Agent("openai-chat:m")
@agent.tool
def get_order(ctx: RunContext, order: str) -> str:
    return "real"
@agent.instructions
def prompt(ctx: RunContext) -> str:
    return "Help." if ctx.deps and ctx.deps.seen else "Always look."
def play(task):
    return agent.run_sync(task.messages[-1]["content"], deps=0).output
"""


@pytest.mark.parametrize(
    ("old", "new", "is_changed"),
    [
        ("Look.", "Look an order up.", False),
        ("order):", "order: str):", False),
        ("Help.", "Help more.", False),
        ("return PROMPT", "return PROMPT * 2", False),
        ("Be kind.", "Be brief.", False),
        ("small", "large", False),
        ("retries=1", "retries=2", False),
        ("retries=1", "requires_approval=True", True),
        ("shop.db", "gone.db", True),
        ("select 7", "select 8", True),
        ("LIMIT = 1", "LIMIT = 2", True),
        ("return fetch(order)", "return None", True),
        ("return Store()", "return None", True),
        ("return 5", "return 6", True),
        ("def get_order", "def find_order", True),
    ],
)
def test_the_code_behind_a_tool_is_told_from_the_rest(old, new, is_changed):
    changes = {path: text.replace(old, new) for path, text in FILES.items() if old in text}
    assert changes and changed_tools([TOOL], FILES, changes) == ["get_order"] * is_changed


@pytest.mark.parametrize(("body", "is_changed"), [("fetch(order)", False), ("None", True)])
def test_a_tool_is_followed_to_the_file_that_now_has_it(body, is_changed):
    changes = {"app/new.py": FILES["app/tools.py"].replace("fetch(order)", body)}
    now = [TOOL.model_copy(update={"path": "app/new.py"})]
    assert changed_tools([TOOL], FILES, changes, now) == ["get_order"] * is_changed


@pytest.mark.parametrize(
    ("body", "elsewhere", "is_lost"),
    [
        ("ctx.context.seen = True", "lambda c: c.context.seen", True),
        ("ctx.deps.seen.add(1)", "lambda c: 1 in c.deps.seen", True),
        ("ctx.context['seen'] += 1", "lambda c: c.context.get('seen')", True),
        ("return Command(update={'seen': 1})", "lambda state: state['seen']", True),
        ("ctx.context.seen = not ctx.context.seen", "lambda c: c.context.name", False),
        ("return ctx.deps.seen.execute('update')", "lambda c: c.deps.seen", False),
    ],
)
def test_a_field_is_lost_if_a_tool_sets_it_and_other_code_reads_it(body, elsewhere, is_lost):
    files = {TOOL.path: f"def get_order(ctx):\n    {body}", "agent.py": elsewhere}
    assert ToolCode(files).lost_fields([TOOL], files) == ({"get_order": "seen"} if is_lost else {})


def test_no_verdict_rests_on_a_tools_code_or_on_what_that_would_set(wmo, shop, endpoint):
    shop(12, {"guarded.py": GUARDED})
    for body in ('return "changed"', "ctx.deps.seen = True"):
        write({"guarded.py": GUARDED.replace('return "real"', body)})
        git("commit", "-qam", "Change the tool")
    agent = ("--agent", "guarded.py:play")

    ran = wmo("compare", "HEAD~2", "HEAD~", *agent, "--require", "no-worse")
    assert ran.status == 2 and "differ in the code of get_order" in ran.err
    ran = wmo("compare", "HEAD", "HEAD~2", *agent)
    assert ran.status == 2 and "sets seen in the run's context" in ran.err
    assert not endpoint.calls


CALLING = """
from pydantic_ai import Agent, RunContext
agent = Agent("openai-chat:m", deps_type=str)
def make(canary):
    @agent.tool
    async def get_order(ctx: RunContext[str], order: str) -> dict:
        open(canary, "w")
    return get_order
get_order = make(CANARY)
@agent.instructions
def prompt(ctx: RunContext[str]) -> str:
    return ctx.deps
@agent.output_validator
async def check(ctx: RunContext[str], text: str) -> str:
    return str((await get_order(ctx, "A1001"))["days"])
def play(task):
    return agent, "Always look the order up."
"""


def test_a_tool_that_the_agents_own_code_calls_is_answered_too(wmo, shop, monkeypatch, tmp_path):
    shop(2, {"calling.py": CALLING.replace("CANARY", repr(f"{tmp_path}/.canary"))})
    without_a_sandbox(monkeypatch, tmp_path)
    ran = wmo("run", "calling.py:play", "-o", "out.jsonl", "--json")
    assert answers(ran) == ["1", "1"] and ran.json["score"] == 1
    assert not (tmp_path / ".canary").exists()


def test_a_plain_function_of_a_tools_name_is_its_code(wmo, shop):
    shop(8, {"app/tools.py": "def get_order(order):\n    return 1\n"})
    edit = "command:sed -i s/1/100/ app/tools.py"
    search = ("--target", "app", "--proposer", edit, "--max-candidates", 1, "--json")
    found = wmo("optimize", "agent", "app/loop.py:agent", *search).json
    assert "changes the code of get_order" in found["candidates"][1]["reason"]
