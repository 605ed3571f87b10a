"""The scripted agents, as one script for `Endpoint`. The model's name picks the agent."""

from drifting.attempt import Agent, Attempt, GiveUp, NewCall
from drifting.scenarios import SCENARIOS
from drifting.turns import turns_logged

# The agent in the traces. Among the agents below, `recorded` makes its choices in other words.
ORIGINAL = Agent("recorded", slips=0.4, openings=("Wants", "Request:", "Got in touch for", "Needs"))

AGENTS = {
    agent.name: agent
    for agent in [
        Agent("perfect"),
        Agent("careful", slips=0.15),
        Agent("recorded", slips=ORIGINAL.slips),
        Agent("sloppy", slips=0.7),
        Agent("careless", slips=1.0),
        Agent("clumsy", blunders=0.7),
        Agent("hopeless", slips=1.0, blunders=1.0),
        Agent("reader", writes=False),
        Agent("talker", reads=False, writes=False),
    ]
}


def script(body):
    return respond(AGENTS[body["model"]], body["messages"])


def respond(agent, messages):
    """The agent's next reply, or a list of its one next call."""
    prompt, turns = messages[0]["content"], turns_logged(messages)
    scenario = next(one for one in SCENARIOS.values() if one.user.search(prompt))
    attempt = Attempt(agent, prompt, scenario.user.search(prompt)[1], turns)
    if attempt.request.startswith("Thank"):
        return "You are welcome."
    if not agent.reads:
        return attempt.done("I have seen to it")
    try:
        return scenario.act(attempt)
    except NewCall as new:
        return list(new.args)
    except GiveUp as reply:
        return str(reply)
    except (LookupError, TypeError):  # a world may answer in a shape that the system never uses
        return "Sorry, I cannot make sense of what our system says."
