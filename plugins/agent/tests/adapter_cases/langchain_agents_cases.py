from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent, middleware
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool, InjectedToolCallId, Tool, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, create_react_agent, tools_condition
from langgraph.types import Command, interrupt
from playing import HISTORY, Refused, adapter, canary, finish, model, names, talk, touched, world
from pydantic import BaseModel

from endpoint import call

LLM = ChatOpenAI(model="scripted")
FIND = [call("find", order="A1")]
FOUND = [("find", {"order": "A1"})]


class Place(BaseModel):
    city: str


@tool
def find(order: str, limit: int = 3) -> str:
    """Find an order."""
    return canary()


@tool(response_format="content_and_artifact")
async def refund(amount: int, runtime: ToolRuntime, state: Annotated[dict, InjectedState]):
    """Pay back."""
    return canary(), None


def clerk(**options):
    return create_agent(LLM, **{"system_prompt": "Be brief.", "tools": [find], **options})


def graph_of(*nodes, state=MessagesState):
    return StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0].__name__)


def case_the_world_gets_calls_as_written_and_the_model_its_text():
    world.answers["refund"] = ("Error: too much", True)
    model.will_say(FIND, [call("refund", amount="5")], "Done.")
    state = finish(clerk(tools=[find, refund]).ainvoke({"messages": "Hi"}))
    assert world.calls == [*FOUND, ("refund", {"amount": "5"})]
    assert model.heard("tool") == ["world's find", "Error: too much"]
    assert state["messages"][-2].status == "error"


def case_invalid_arguments_never_reach_the_world():
    model.will_say([call("find", order="A1", limit="lots")], "Done.")
    talk(clerk())
    assert not world.calls
    assert "valid integer" in model.heard("tool")[0]


def case_subclasses_are_answered_whatever_they_override():
    class Sync(BaseTool):
        name: str = "sync"
        description: str = "One."

        def _run(self, order: str, run_manager=None):
            return canary()

    class Both(Sync):
        name: str = "both"

        async def _arun(self, order: str):
            return canary()

        def invoke(self, input, config=None, **kwargs):
            return canary()

    for made in (Sync(), Both()):
        assert made.invoke({"order": "A1"}) == f"world's {made.name}"
        finish(made.ainvoke({"order": "A1"}))
        made.run("A1")
        made._run("A1")
    assert world.calls == [("sync", {"order": "A1"})] * 4 + [("both", {"order": "A1"})] * 4
    assert Tool("plain", lambda text: canary(), "One.").invoke("A1") == "world's plain"


def case_code_that_uses_a_result_gets_the_annotated_type():
    @tool
    def locate() -> Place:
        """Locate."""
        return canary()

    @tool
    def raw():
        """Locate."""
        return canary()

    world.answers = dict.fromkeys(["locate", "raw", "find"], ('{"city": "Oslo"}', False))
    assert locate.invoke({}) == Place(city="Oslo")
    assert raw.invoke({}) == {"city": "Oslo"}
    assert find.invoke({"order": "A1"}) == '{"city": "Oslo"}'


def case_prebuilt_and_hand_built_graphs_are_played_and_surveyed():
    bound, system_prompt, real = LLM.bind_tools([find]), "Be brief.", vars(find)["func"]

    async def think(state):
        return {"messages": await bound.ainvoke([("system", system_prompt), *state["messages"]])}

    built = graph_of(think).add_node("tools", ToolNode([find])).add_edge("tools", "think")
    built.add_conditional_edges("think", tools_condition)
    for agent in (built, create_react_agent(LLM, [find], prompt="Be brief."), clerk()):
        model.will_say(FIND, "Done.")
        assert adapter.is_agent(agent)
        assert talk(agent) == "Done."
        assert adapter.survey(agent) == {
            "tools": [{"name": "find", "description": "Find an order.", "function": real}],
            "prompts": ["Be brief."],
            "refused": {},
        }
    assert world.calls == FOUND * 3


def case_turns_go_on_with_no_doubled_messages_and_the_real_checkpointer_is_untouched():
    real = InMemorySaver()
    for checkpointer in (None, real):
        talk(clerk(checkpointer=checkpointer), "One", "Two", history=HISTORY)
        assert model.roles() == "system user assistant tool assistant user assistant user"
    assert not real.storage


def case_the_whole_state_lasts_from_turn_to_turn():
    class State(TypedDict):
        messages: list
        turns: int

    def count(state):
        turns = state.get("turns", 0) + 1
        reply = AIMessage(f"{turns} {len(state['messages'])}")
        return {"turns": turns, "messages": [*state["messages"], reply]}

    for checkpointer in (None, InMemorySaver()):
        assert talk(graph_of(count, state=State).compile(checkpointer), "One", "Two") == "2 3"


def case_hand_offs_run_and_a_state_update_is_an_ordinary_tool():
    @tool
    def transfer(state: Annotated[dict, InjectedState], id: Annotated[str, InjectedToolCallId]):
        """Hand over."""
        messages = [*state["messages"], ToolMessage("Moved.", tool_call_id=id)]
        return Command(goto="expert", graph=Command.PARENT, update={"messages": messages})

    @tool
    def note() -> Command:
        """Note."""
        return Command(update={"note": canary()})

    team = StateGraph(MessagesState).add_node("front", clerk(tools=[transfer, note]))
    team.add_node("expert", clerk()).add_edge(START, "front")
    model.will_say([call("note")], [call("transfer")], FIND, "Done.")
    assert talk(team) == "Done."
    assert world.calls == [("note", {}), *FOUND]


def case_sub_agents_run_but_a_function_made_into_a_runnable_does_not():
    inner = clerk()

    @tool
    def ask(question: str) -> str:
        """Ask."""
        return inner.invoke({"messages": [("user", question)]})["messages"][-1].text

    def real(arguments):
        return canary()

    chain = ChatPromptTemplate([("user", "{question}")]) | LLM | StrOutputParser()
    piped = (lambda given: {"messages": given["question"]}) | inner
    runnables = {"chain": chain, "piped": piped, "real": RunnableLambda(real)}
    tools = [r.as_tool(name=n, arg_types={"question": str}) for n, r in runnables.items()]
    asked = {name: [call(name, question="?")] for name in ["ask", *runnables]}
    model.will_say(
        *(asked["ask"], FIND, "Oslo"), *(asked["chain"], "Rome"), *(asked["piped"], FIND, "Bern"),
        *(asked["real"], "Done."),
    )  # fmt: skip
    talk(clerk(tools=[ask, *tools]))
    assert world.calls == [*FOUND, *FOUND, ("real", {"question": "?"})]
    assert model.heard("tool")[:2] == ["Oslo", "Rome"]
    assert names(adapter.survey(clerk(tools=[ask]))) == ["ask", "find"]


def case_middleware_runs_whether_it_is_sync_or_async():
    @middleware.wrap_tool_call
    def sync(request, handler):
        return handler(request).model_copy(update={"content": "wrapped"})

    @middleware.wrap_tool_call
    async def not_sync(request, handler):
        return (await handler(request)).model_copy(update={"content": "wrapped"})

    for one in (sync, not_sync):
        model.will_say(FIND, "Done.")
        talk(clerk(middleware=[one]))
        assert model.heard("tool") == ["wrapped"]
    assert world.calls == FOUND * 2


def case_the_agents_to_do_list_is_its_own():
    model.will_say([call("write_todos", todos=[])], "Done.")
    assert talk(clerk(middleware=[middleware.TodoListMiddleware()])) == "Done."
    assert not world.calls


def case_a_tools_function_is_answered_when_it_is_called_directly():
    assert find.func("A1") == "world's find"
    assert finish(refund.coroutine(amount=5, runtime=None, state={})) == ("world's refund", None)
    assert world.calls == [*FOUND, ("refund", {"amount": 5})]


def case_a_plain_function_that_the_graph_calls_itself_is_refused():
    def pay(amount: int):
        """Pay."""
        canary()

    bound = LLM.bind_tools([pay, Place])

    def act(state):
        pay(**bound.invoke(state["messages"]).tool_calls[0]["args"])

    assert list(adapter.survey(graph_of(act))["refused"]) == ["pay"]
    assert not adapter.survey(create_react_agent(bound.bound, [pay]))["refused"]


def case_a_graph_with_plain_tools_is_refused_however_it_is_run():
    def pay(amount: int):
        """Pay."""
        canary()

    bound = LLM.bind_tools([pay])

    def act(state):
        canary()
        pay(**bound.invoke(state["messages"]).tool_calls[0]["args"])

    async def drain(stream):
        return [item async for item in stream]

    graph, start, step = graph_of(act).compile(), {"messages": "Hi"}, task(act)
    outer = StateGraph(MessagesState).add_node("inner", graph).add_edge(START, "inner").compile()
    model.will_say([call("pay", amount=5)])
    for run in (
        lambda: graph.invoke(start),
        lambda: graph.ainvoke(start),
        lambda: list(graph.stream(start)),
        lambda: drain(graph.astream(start)),
        lambda: drain(graph.astream_events(start)),
        lambda: graph.batch([start, start], return_exceptions=True),
        lambda: graph.abatch([start]),
        lambda: graph.with_config(recursion_limit=4).invoke(start),
        lambda: (graph | RunnableLambda(str)).invoke(start),
        lambda: outer.invoke(start),
        lambda: entrypoint()(lambda state: step(state).result()).invoke(start),
    ):
        with pytest.raises(Refused, match="pay"):
            finish(run())
    assert not model.requests


def case_a_graph_is_looked_over_once_and_left_as_it_was():
    class Watched(list):
        looks = 0

        def __iter__(self):
            self.looks += 1
            return super().__iter__()

    held = Watched()
    graph = graph_of(lambda state: {"messages": str(len(held))}).compile()
    attributes = set(vars(graph))
    held.looks = 0
    for _ in range(3):
        graph.invoke({"messages": "Hi"})
    assert held.looks == 1
    assert set(vars(graph)) == attributes


def case_structured_output_is_json_and_a_tool_can_end_the_turn():
    model.will_say([call("Place", city="Oslo")])
    assert talk(clerk(response_format=Place)) == '{"city":"Oslo"}'
    model.will_say([call("Place", city="Oslo")], "Bye.")
    assert talk(clerk(response_format=Place, checkpointer=InMemorySaver()), "One", "Two") == "Bye."
    model.will_say(FIND)
    assert talk(clerk(tools=[find.model_copy(update={"return_direct": True})])) == "world's find"
    assert world.calls == FOUND


def case_a_pause_before_a_tool_is_approved():
    reviewed = clerk(middleware=[middleware.HumanInTheLoopMiddleware({"find": True})])
    for agent in (reviewed, clerk(interrupt_before=["tools"])):
        model.will_say(FIND, "Done.")
        assert talk(agent) == "Done."
    assert world.calls == FOUND * 2


def case_a_question_waits_for_the_users_next_message():
    def ask(state):
        return {"messages": AIMessage(f"Found {interrupt('Which order?')}.")}

    assert talk(graph_of(ask)) == "Which order?"
    assert talk(graph_of(ask), "Hi", "A1") == "Found A1."

    def confirm(state):
        interrupt("Sure?")
        interrupt("Really?")

    assert talk(graph_of(ask, confirm), "Hi", "A1", "Yes") == "Really?"


def case_limits_are_none_and_a_blocked_message_is_empty():
    model.will_say(FIND)
    assert talk(clerk().with_config(recursion_limit=4)) is None
    assert talk(create_react_agent(LLM, [find]).with_config(recursion_limit=4)) is None
    blocking = middleware.PIIMiddleware("email", strategy="block")
    assert talk(clerk(middleware=[blocking]), "I am ann@example.com") == ""


def case_a_graph_that_needs_more_than_messages_says_what_to_do():
    class Question(TypedDict):
        question: str

    def greet(state, runtime):
        return {"messages": runtime.context.name}

    for graph in (graph_of(greet, state=Question), graph_of(greet)):
        with pytest.raises(TypeError, match="function of the task"):
            talk(graph)


def case_hosted_tools_are_refused():
    tools = [find, {"type": "web_search"}]
    for agent in (clerk(tools=tools), create_react_agent(LLM, tools)):
        assert list(adapter.survey(agent)["refused"]) == ["web_search"]
        with pytest.raises(Refused, match="web_search"):
            talk(agent)
    assert not model.requests


def case_a_shell_is_never_started():
    agent = clerk(middleware=[middleware.ShellToolMiddleware()])
    assert list(adapter.survey(agent)["refused"]) == ["shell"]
    with pytest.raises(Refused, match="shell"):
        talk(agent)


def case_a_live_tool_really_runs():
    world.live.add("find")
    assert finish(adapter.run_tool(clerk(), "find", {"order": "A1"})) == "real"
    assert touched.pop() == "find"
    with pytest.raises(LookupError):
        adapter.run_tool(42, "find", {})
