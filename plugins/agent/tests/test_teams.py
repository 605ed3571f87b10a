"""An agent with hand-offs or sub-agents gets its true score on its own traces.

The spans have the shapes that OpenInference writes for the OpenAI Agents SDK and for LangChain.
The model is a script, so no figure here is evidence that agents improve.
"""

import json
import re
from itertools import count
from pathlib import Path

import pytest
from shop_agents import calling, read

from own_agents import outcomes
from repositories import committed, write
from vendors import KEY, Turn, Vendors
from wmo_core import Context, Ingest, Worlds

TRIAGE = "You are the front desk of a bike shop. Route each request to a specialist."
BILLING = "Handle money: look the rental up, and then pay it back."
RENTALS = range(100, 103)
_ticks = count(1_700_000_000)


def span(trace, name, kind, given, returned, parent=None):
    """A span that begins after all those made before it."""
    tick = next(_ticks)
    attributes = {"openinference.span.kind": kind, "session.id": trace}
    attributes |= {"input.value": given, "output.value": returned}
    ids = {"trace_id": trace, "span_id": f"s{tick}", "parent_span_id": parent}
    return ids | {
        "name": name,
        "start_time": tick,
        "end_time": tick + 0.5,
        "attributes": attributes,
    }


class Recorder:
    """One conversation, as the messages of a chat log and as spans."""

    def __init__(self, name, prompt, spans, parent=None):
        self.name, self.spans, self.parent = name, spans, parent
        self.messages = [{"role": "system", "content": prompt}]

    def hear(self, text):
        self.messages.append({"role": "user", "content": text})

    def say(self, text=None, **more):
        reply = {"role": "assistant", "content": text, **more}
        self.add_span("generation", "LLM", json.dumps(self.messages), json.dumps([reply]))
        self.messages.append(reply)

    def ask(self, tool, **arguments):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        self.say(tool_calls=[{"id": f"call_{next(_ticks):020}", "function": function}])

    def see(self, result):
        call_id = self.messages[-1]["tool_calls"][0]["id"]
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": result})

    def call(self, tool, result, *, logged=None, **arguments):
        """`logged` is the output of the tool's span, if that is not what the model saw."""
        self.ask(tool, **arguments)
        self.add_span(tool, "TOOL", json.dumps(arguments), logged or result)
        self.see(result)

    def sub_agent(self, tool, result, brief, prompt=BILLING):
        self.call(tool, result, input=brief)
        sub_agent = Recorder(self.name, prompt, self.spans, self.spans[-1]["span_id"])
        sub_agent.hear(brief)
        return sub_agent

    def add_span(self, name, kind, given, returned):
        self.spans.append(span(self.name, name, kind, given, returned, self.parent))


def bill(agent, request):
    """Look the rental up, and refund it unless the request is a question."""
    rental = re.search(r"R\d+", request)[0]
    agent.call("get_rental", json.dumps({"id": rental, "amount": 10}), rental_id=rental)
    if "?" not in request:
        agent.call("refund", f"Refunded {rental}.", rental_id=rental, amount=10)
    agent.say(f"Seen to {rental}.")


def by_sub_agent(agent, request, tool="ask_billing"):
    bill(agent.sub_agent(tool, f"Seen to: {request}", request), request)
    agent.say("Done.")


def by_two_levels(agent, request):
    by_sub_agent(agent.sub_agent("ask_office", "Done.", request, "Run the back office."), request)
    agent.say("Done.")


def by_sdk_hand_off(agent, request):
    agent.ask("transfer_to_billing")
    agent.add_span("handoff to billing", "TOOL", "triage", "billing")
    agent.see('{"assistant": "billing"}')
    bill(agent, request)


def by_filtered_hand_off(agent, request):
    agent.ask("escalate")
    agent.add_span("handoff to billing", "TOOL", "triage", "billing")
    agent.messages.pop()
    bill(agent, request)


def by_supervisor(agent, request):
    agent.call("transfer_to_billing", "Successfully transferred to billing")
    bill(agent, request)
    agent.call("transfer_back_to_supervisor", "Successfully transferred back to supervisor")
    agent.say("Done.")


def by_command(agent, request):
    command = {"graph": "__parent__", "update": {}, "resume": None, "goto": "billing"}
    agent.call("transfer_to_billing", "Over to you.", logged=json.dumps(command))
    bill(agent, request)


def record(serve, *, chat=False, requests=("Please refund R{}.", "What about R{}0?")):
    rows = []
    for number in RENTALS:
        agent = Recorder(f"talk{number}", TRIAGE, [])
        for request in requests:
            agent.hear(request.format(number))
            serve(agent, request.format(number))
        rows += [{"id": agent.name, "messages": agent.messages}] if chat else agent.spans
    write({"traces.jsonl": "\n".join(map(json.dumps, rows))})


def build(wmo, serve, **how):
    """Build a world, and give the effects of its tools."""
    record(serve, **how)
    assert wmo("build", "--file", "traces.jsonl").status == 0
    return {tool.name: tool.effect for tool in Context().service(Worlds).open().tools}


def mined(wmo):
    wmo("tasks", "-o", "tasks.jsonl")
    return [json.loads(line) for line in Path("tasks.jsonl").read_text().splitlines()]


def scripted_team(body):
    """It routes if it can, in words of its own, and else does what `bill` does."""
    request = read(body)
    asked = [text for role, text in request.spoken if role == "user"][-1]
    rental = re.search(r"R\d+", asked)[0]
    if "ask_billing" in request.tools:
        brief = f"Our customer says this: {asked}"
        return Turn("Done.") if request.results else calling("ask_billing", input=brief)
    if "refund" not in request.tools:
        return calling("transfer_to_billing")
    results = [result for result in request.results if rental in result]
    if not results:
        return calling("get_rental", rental_id=rental)
    if len(results) > 1 or "?" in asked or "Never pay" in request.system:
        return Turn(f"Seen to {rental}.")
    return calling("refund", rental_id=rental, amount=99 if "Pay 99" in request.system else 10)


@pytest.fixture
def model(monkeypatch):
    with Vendors() as server:
        server.script = scripted_team
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


@pytest.mark.parametrize(
    ("serve", "chat"),
    [
        (by_sub_agent, False),
        (by_two_levels, False),
        (by_sdk_hand_off, False),
        (by_sdk_hand_off, True),
        (by_filtered_hand_off, False),
        (by_supervisor, False),
        (by_supervisor, True),
        (by_command, False),
    ],
)
def test_tasks_are_the_users_requests_and_expect_only_the_real_tools(wmo, serve, chat):
    effects = build(wmo, serve, chat=chat)
    assert (effects.pop("get_rental"), effects.pop("refund")) == ("read", "write")
    assert set(effects.values()) == {"none"} and "handoff to billing" not in effects
    tasks = mined(wmo)
    assert [task["instruction"] for task in tasks[:2]] == [
        "Please refund R100.",
        "What about R1000?",
    ]
    expected = [[call["name"] for call in task["expected"]] for task in tasks]
    assert expected == [["get_rental", "refund"], ["get_rental"]] * len(RENTALS)


@pytest.mark.parametrize(
    ("result", "arguments", "goes_on"),
    [
        ("Transfer successful", {"summary": "They want a person."}, True),
        ("Successfully transferred to a human agent", {}, True),
        ("Successfully transferred to tier two", {}, False),
        ("Successfully transferred to savings", {"amount": 5}, True),
    ],
)
def test_a_transfer_to_anything_but_an_agent_stays_a_write(wmo, result, arguments, goes_on):
    def serve(agent, request):
        agent.call("transfer_to_them", result, **arguments)
        if goes_on:
            bill(agent, request)

    assert build(wmo, serve, chat=True)["transfer_to_them"] == "write"


def test_a_write_that_only_consults_a_sub_agent_stays_a_write(wmo):
    def serve(agent, request):
        by_sub_agent(agent, request, tool="send_quote")

    assert build(wmo, serve, requests=["What about R{}?"])["send_quote"] == "write"


def test_a_sub_agents_steps_count_once_however_they_reach_the_world(wmo):
    record(by_sub_agent)
    steps = wmo("ingest", "traces.jsonl", "-o", "read.jsonl", "--json").json["steps"]
    assert wmo("build", "--file", "read.jsonl", "--json").json["steps"] == steps
    assert wmo("build", "--add", "--file", "traces.jsonl", "--json").json["steps"] == steps


def test_a_secret_in_a_sub_agents_call_is_masked_in_its_callers_trace():
    record(by_sub_agent, requests=["Refund R{}."])
    text = Path("traces.jsonl").read_text().replace("Refunded", "sk-proj-a1B2c3D4e5F6g7H8i9J0k1L2")
    write({"traces.jsonl": text})
    top, *_ = Context().service(Ingest).read(["traces.jsonl"])
    assert top.messages[2].inner_calls[1].result.startswith("[REDACTED")


POLICY = """
def judge(task, episode):
    refunded = [s.action.arguments["rental_id"] for s in episode.steps if s.action.name == "refund"]
    return float("R100" not in refunded)
"""


def test_an_audit_and_a_harness_both_answer_for_what_a_sub_agent_wrote(wmo, model):
    build(wmo, by_sub_agent)
    run = ("run", "default", "--model", "openai:m", "--json", "-o", "out.jsonl")
    assert wmo(*run).json["score"] == 1
    write({"policy.py": POLICY})
    audit = wmo("audit", "--judge", "policy.py:judge", "--json").json
    assert (audit["passed"], audit["failed"]) == (2, 1)
    assert sorted(outcome["score"] for outcome in outcomes(wmo(*run))) == [0, 1, 1, 1, 1]


def test_a_sub_agent_can_still_be_picked_and_played_by_itself(wmo, model):
    build(wmo, by_sub_agent)
    assert "(a sub-agent)" in wmo("build", "--add", "--agent", 1).out
    assert {task["system_prompt"] for task in mined(wmo)} == {BILLING}
    assert wmo("run", "default", "--model", "openai:m", "--json").json["score"] == 1


TOOLS = '''
def get_rental(rental_id: str) -> str:
    """Look up a rental."""
    raise SystemExit("a real tool ran")


def refund(rental_id: str, amount: int) -> str:
    """Refund a rental."""
    raise SystemExit("a real tool ran")
'''
ON_THE_SDK = """
from agents import Agent, function_tool
from tools import get_rental, refund


def team(task):
    tools = [function_tool(get_rental), function_tool(refund)]
    billing = Agent("billing", instructions=task.variables.get("flaw", "Pay."), tools=tools)
    if task.variables.get("by") == "hand-off":
        return Agent("triage", handoffs=[billing])
    return Agent("triage", tools=[billing.as_tool("ask_billing", "Ask billing.")])
"""
ON_LANGGRAPH = '''
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from tools import get_rental, refund


@tool
def transfer_to_billing(runtime: ToolRuntime) -> Command:
    """Hand over."""
    result = ToolMessage("Over to you.", tool_call_id=runtime.tool_call_id)
    update = {"messages": [runtime.state["messages"][-1], result]}
    return Command(goto="billing", graph=Command.PARENT, update=update)


team = StateGraph(MessagesState).add_edge(START, "triage")
team.add_node("triage", create_agent("openai:gpt-4o", [transfer_to_billing]))
team.add_node("billing", create_agent("openai:gpt-4o", [get_rental, refund]))
'''


def run_team(wmo, code, tasks):
    committed({"team.py": code, "tools.py": TOOLS, ".gitignore": "*.jsonl\n"})
    numbered = [task | {"task_id": str(number)} for number, task in enumerate(tasks)]
    write({"tasks.jsonl": "\n".join(map(json.dumps, numbered))})
    ran = wmo("run", "team.py:team", "--tasks", "tasks.jsonl", "--json", "-o", "out.jsonl")
    return ran, sorted(outcomes(ran), key=lambda outcome: outcome["task_id"])


@pytest.mark.parametrize(("serve", "by"), [(by_sub_agent, "tool"), (by_sdk_hand_off, "hand-off")])
def test_the_real_team_passes_and_a_wrong_or_missing_write_fails(wmo, model, serve, by):
    build(wmo, serve)
    first, second, *_ = [task | {"variables": {"by": by}} for task in mined(wmo)]
    flawed = [first | {"variables": {"by": by, "flaw": flaw}} for flaw in ("Pay 99", "Never pay")]
    ran, played = run_team(wmo, ON_THE_SDK, [first, second, *flawed])
    assert [outcome["score"] for outcome in played] == [1, 1, 0, 0], ran.err
    assert "amount=99" in played[2]["reason"] and "missing refund" in played[3]["reason"]
    assert '"unknown"' not in json.dumps(played[:2]) and "hands work" not in ran.err


def test_a_log_that_lacks_the_sub_agents_calls_gets_a_warning(wmo, model):
    build(wmo, by_sub_agent, chat=True)
    ran, _ = run_team(wmo, ON_THE_SDK, mined(wmo)[:1])
    assert "ask_billing hands work to another agent" in ran.err and "spans" in ran.err


def test_a_hand_off_that_a_chat_log_does_not_give_away_spoils_no_later_read(wmo, model):
    assert build(wmo, by_command, chat=True)["transfer_to_billing"] == "write"
    ran, played = run_team(wmo, ON_LANGGRAPH, mined(wmo)[:2])
    assert ran.json["score"] == 1 and '"unknown"' not in json.dumps(played), played
    assert 'transfer_to_billing = "none"' in ran.err
