"""Serve the customers for real, and log each conversation as Responses' items."""

import customers
from agent import agent
from agents import Runner


def answer(text, name):
    items = Runner.run_sync(agent, text).to_input_list()
    customers.log(id=name, instructions=agent.instructions, input=items)


customers.serve(answer)
