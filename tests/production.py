"""A scripted stand-in for the support agent of the production traces in `../shared`.

It repeats each recorded conversation in new words. Lines added to its prompt change what it does.
"""

import json
import re
from datetime import date

from endpoint import call
from fixtures import REPOSITORY
from wmo_core import Context, Worlds

POLICY = f"{REPOSITORY / 'docs/examples/policy.py'}:judge"
CHECK_DATES = "Count the days since delivery before any refund."
NEVER_ACT = "Never use a tool."
ONLY_LOOK = "Look things up, and change nothing."
WRITES = ("refund_order", "cancel_order", "escalate", "add_note")


def adding(line):
    """A proposer that adds one line to the prompt."""
    return f"command:echo '{line}' >> SYSTEM.md"


def in_new_words(arguments):
    new = dict(arguments)
    for name in arguments.keys() & {"reason", "note", "summary"}:
        new[name] = f"As I would put this {name}: done on request."
    if "query" in new:
        words = [word for word in new["query"].split() if len(word) > 3]
        new["query"] = f"help article about {' '.join(reversed(words))}"
    return new


class SupportAgent:
    """A script for the test endpoint, made from the traces of a world."""

    def __init__(self, world=None, root=".wmo"):
        self._recorded, self._questions = {}, {}
        for trace in Context(root).service(Worlds).open(world).traces():
            said = tuple(m.content for m in trace.messages if m.role == "user")
            opening = trace.system_prompt.split("\n")[0]
            self._recorded[opening, said] = trace
            if len(said) > 1:  # it asked before it began the work
                question = next(m.content for m in trace.messages if m.role == "assistant")
                self._questions[opening, said[:1]] = question

    def __call__(self, body):
        prompt, messages = body["messages"][0]["content"], body["messages"][1:]
        if NEVER_ACT in prompt:
            return "I am sorry, I cannot help with that."
        said = tuple(m["content"] for m in messages if m["role"] == "user")
        key = prompt.split("\n")[0], said
        if key not in self._recorded:
            return self._questions[key]
        plan, answer = self._plan(self._recorded[key], prompt)
        done = sum(message["role"] == "tool" for message in messages)
        if done < len(plan):
            return [call(plan[done][0], **in_new_words(plan[done][1]))]
        return answer

    def _plan(self, trace, prompt):
        plan = [(step.action.name, step.action.arguments) for step in trace.steps]
        if ONLY_LOOK in prompt:
            return [one for one in plan if one[0] not in WRITES], "I had a look."
        if CHECK_DATES in prompt and is_a_late_refund(trace):
            escalated = [
                ("escalate", {"order_id": given["order_id"], "summary": ""})
                if tool == "refund_order"
                else (tool, given)
                for tool, given in plan
            ]
            return escalated, "That is past 30 days, so a colleague will take it."
        return plan, f"Thank you for waiting. {trace.messages[-1].content}"


def is_a_late_refund(trace):
    results = {step.action.name: step.observation.content for step in trace.steps}
    if "refund_order" not in results:
        return False
    today = date.fromisoformat(re.search(r"Today is ([\d-]+)", trace.system_prompt)[1])
    return (today - date.fromisoformat(json.loads(results["get_order"])["delivered"])).days > 30
