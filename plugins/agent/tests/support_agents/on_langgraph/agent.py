"""LangGraph over Chat Completions: one of LangChain's agents hands off to hand-written nodes."""

from typing import Annotated

from langchain.agents import create_agent
from langchain_core.messages import SystemMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, tools_condition
from langgraph.types import Command
from prompts import SHIPPING, SUPPORT
from tools import cancel_order, get_order, refund_order, set_address

model = ChatOpenAI(model="gpt-4o-mini")


@tool
def transfer_to_shipping(
    state: Annotated[dict, InjectedState], call_id: Annotated[str, InjectedToolCallId]
) -> Command:
    """Hand the customer to the shipping desk."""
    messages = [*state["messages"], ToolMessage("Transferred.", tool_call_id=call_id)]
    return Command(goto="shipping", update={"messages": messages}, graph=Command.PARENT)


def shipping(state: MessagesState) -> dict:
    messages = [SystemMessage(SHIPPING), *state["messages"]]
    return {"messages": [model.bind_tools([set_address]).invoke(messages)]}


tools = [get_order, refund_order, cancel_order, transfer_to_shipping]
graph = StateGraph(MessagesState)
graph.add_node("support", create_agent(model, tools, system_prompt=SUPPORT))
graph.add_node("shipping", shipping)
graph.add_node("tools", ToolNode([set_address]))
graph.add_edge(START, "support")
graph.add_conditional_edges("shipping", tools_condition)
graph.add_edge("tools", END)
agent = graph.compile()
