"""Serve the customers for real, and log each conversation as Chat Completions' messages."""

import asyncio

import customers
from agent import agent
from langchain_core.messages import SystemMessage, convert_to_openai_messages
from prompts import SUPPORT


def answer(text, name):
    state = runner.run(agent.ainvoke({"messages": [("user", text)]}))
    messages = convert_to_openai_messages([SystemMessage(SUPPORT), *state["messages"]])
    customers.log(id=name, messages=messages)


with asyncio.Runner() as runner:
    customers.serve(answer)
