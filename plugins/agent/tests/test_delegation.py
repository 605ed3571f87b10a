"""Which tools may run, judged from their source. Real frameworks are in `test_adapters.py`."""

import asyncio
import functools
import json
import logging
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from wmo_agent.guest.delegation import classify, has_no_effect


class Agent:
    pass


class Client:
    def get(self, key):
        os.remove(key)  # noqa: PTH107

    @property
    def balance(self):
        return self.get("balance")

    def __getitem__(self, key):
        return self.get(key)


@dataclass
class Deps:
    user: str


class Desk:
    def __init__(self):
        self.agent, self.client = Agent(), Client()

    def ask(self, question):
        return self.agent.run_sync(question).output

    def fetch(self, question):
        return self.agent.run_sync(self.client.get(question))


agent, client, log = Agent(), Client(), logging.getLogger("shop")
TEAM = {"billing": agent}
ASKED = []


def kind(function):
    return classify(function, lambda value: isinstance(value, Agent))


def saved(function):
    @functools.wraps(function)
    def wrapper(*args):
        Path("log").touch()
        return function(*args)

    return wrapper


async def asks(ctx, question):
    log.info("asking %s", question)
    result = await agent.run(f"{ctx.deps.user}: {question}", deps=ctx.deps, usage=ctx.usage)
    return json.dumps({"answer": result.output.strip()})


async def asks_several(questions):
    lines = []
    for result in await asyncio.gather(*(agent.run(one, deps=Deps("me")) for one in questions)):
        lines.append(result.output)
    return "\n".join(lines)


def routes(name, question):
    chosen = TEAM.get(name)
    if chosen is None:
        raise ValueError(name)
    return chosen.invoke({"messages": [question]})["messages"][-1].content


def trims(state):
    messages: list[Client] = state["messages"][:-1]
    if not isinstance(state, Desk):
        messages.append(type(state).__name__)
    return agent.invoke({"messages": messages})


def through_a_helper(question):
    return routes("billing", question)


def closure(inner):
    return lambda question: inner.run_sync(question)


def given(inner, question):
    return inner.run_sync(question)


@pytest.mark.parametrize(
    "function",
    [
        asks,
        asks_several,
        routes,
        trims,
        through_a_helper,
        closure(agent),
        functools.partial(given, agent),
        Desk().ask,
    ],
)
def test_a_tool_that_only_runs_agents_delegates(function):
    assert kind(function) == "delegates"


def writes(question):
    Path("answer").write_text(agent.run_sync(question).output)


def uses_deps(ctx, question):
    http = ctx.deps.http
    return agent.run_sync(http.get(question))


def uses_config(config, question):
    return agent.run_sync(config["configurable"]["http"].get(question))


def fetch(http, question):
    return http.get(question)


def passes_a_client(ctx, question):
    return agent.run_sync(fetch(ctx.deps, question))


def remembers(question):
    ASKED.append(question)
    return agent.run_sync(question)


def remembers_through_an_alias(question):
    asked = ASKED
    asked += [question]
    return agent.run_sync(question)


def assigns(ctx, question):
    ctx.deps.last = agent.run_sync(question)


def rebinds(question):
    global ASKED
    ASKED = agent.run_sync(question)


def maps(ctx, keys):
    return agent.run_sync(list(map(ctx.deps.delete, keys)))


def hides_a_client(question):
    def http():
        return client

    return agent.run_sync(http().get(question))


def imports(question):
    import not_loaded_yet  # noqa: F401

    return agent.run_sync(question)


def with_a_default(question, http=client):
    return agent.run_sync(http.get(question))


@pytest.mark.parametrize(
    "function",
    [
        writes,
        uses_deps,
        uses_config,
        passes_a_client,
        remembers,
        remembers_through_an_alias,
        assigns,
        rebinds,
        maps,
        hides_a_client,
        imports,
        with_a_default,
        saved(routes),
        Desk().fetch,
        lambda: agent.run_sync(client.balance),
        lambda key: agent.run_sync(client[key]),
        lambda keys: agent.run_sync(sorted(keys, key=client.get)),
        lambda: agent.update_state({}),
        eval("lambda question: agent.run_sync(question)"),
    ],
)
def test_a_tool_that_may_do_more_is_mixed(function):
    assert kind(function) == "mixed"


@pytest.mark.parametrize(
    "function",
    [None, len, fetch, client.get, closure(client), lambda agent: agent.run(), lambda a, b: a + b],
)
def test_any_other_is_a_tool(function):
    assert kind(function) == "tool"


def validates(ctx, order):
    if not order.removeprefix("A").isdigit():
        raise ValueError(f"{ctx.deps.user} has no order {order}")
    return order.upper()


def is_without_effect(function):
    return has_no_effect(function, lambda value: isinstance(value, Agent))


@pytest.mark.parametrize(
    "function",
    [
        validates,
        lambda user: Deps(user.strip()),
        lambda order: json.dumps({"order": validates(None, order)}),
        lambda order: print(order, file=sys.stderr),
    ],
)
def test_a_function_that_only_checks_or_builds_a_value_has_no_effect(function):
    assert is_without_effect(function)


@pytest.mark.parametrize(
    "function",
    [
        routes,
        saved(validates),
        client.get,
        os.remove,
        lambda order: order.save(),
        lambda order: ASKED.append(order),
        lambda ctx, order: ctx.deps.http.get(order),
        lambda ctx, order: print(order, file=ctx.deps.ledger),
        eval("lambda order: order"),
    ],
)
def test_any_other_function_may_have_an_effect(function):
    assert not is_without_effect(function)
