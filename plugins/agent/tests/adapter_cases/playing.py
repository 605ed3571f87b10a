"""Run one adapter's cases, and print each one's failure as JSON: `playing.py ADAPTER [WORD]`."""

import asyncio
import importlib.util
import inspect
import json
import os
import sys
import traceback
from collections import namedtuple
from pathlib import Path

from wmo_agent.guest import delegation

PLUGIN = Path(__file__).resolve().parents[2]
sys.path.append(str(PLUGIN.parents[1] / "tests"))

from endpoint import Endpoint, Raw, call  # noqa: E402

Answer = namedtuple("Answer", "content is_error")
HISTORY = [
    {"role": "user", "content": "Where is A1?"},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "h", **call("find", order="A1")}]},
    {"role": "tool", "tool_call_id": "h", "content": "in Oslo"},
    {"role": "assistant", "content": "In Oslo."},
]
touched = []


class Refused(BaseException):
    pass


def canary():
    touched.append(traceback.extract_stack()[-2].name)
    return "real"


class Model(Endpoint):
    """Gives its replies in turn, and then repeats the last. Each tool call has its own id."""

    def will_say(self, *replies):
        self.requests.clear()
        self.script = lambda body: replies[min(len(self.requests), len(replies)) - 1]

    def respond(self, body):
        raw = super().respond(body)
        choice = raw.body["choices"][0]
        for index, one in enumerate(choice["message"].get("tool_calls", ())):
            one.update(id=f"call_{self.calls}_{index}", index=index)
        if not body.get("stream"):
            return raw
        choice["delta"] = choice.pop("message")
        chunk = json.dumps({**raw.body, "object": "chat.completion.chunk"})
        return Raw(200, f"data: {chunk}\n\ndata: [DONE]\n\n", {"Content-Type": "text/event-stream"})

    def heard(self, role, request=-1):
        return [m["content"] for m in self.requests[request]["messages"] if m["role"] == role]

    def roles(self):
        return " ".join(message["role"] for message in self.requests[-1]["messages"])


class World:
    def __init__(self):
        self.calls, self.answers, self.live = [], {}, set()

    def call(self, name, arguments):
        self.calls.append((name, json.loads(json.dumps(arguments))))
        return Answer(*self.answers.get(name, (f"world's {name}", False)))

    async def acall(self, name, arguments):
        return self.call(name, arguments)

    def runs_itself(self, name, function):
        return name in self.live or delegation.classify(function, adapter.is_agent) == "delegates"

    def has_no_effect(self, function):
        return delegation.has_no_effect(function, adapter.is_agent)

    def note_hand_off(self, name):
        pass

    def refuse(self, name, why):
        raise Refused(name)


def load(path):
    spec = importlib.util.spec_from_file_location(f"loaded_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def finish(value):
    return loop.run_until_complete(value) if inspect.isawaitable(value) else value


def talk(agent, *texts, history=()):
    """The agent's answer to the last of these messages."""
    say = adapter.conversation(agent, list(history))
    return [finish(say(text)) for text in texts or ["Hello"]][-1]


def names(survey):
    return sorted(tool["name"] for tool in survey["tools"])


def failure_of(case):
    world.__init__()
    touched.clear()
    model.will_say("Done.")
    try:
        case()
        assert not touched, f"real tools ran: {touched}"
    except BaseException:
        return f"{traceback.format_exc(-6)}the world's calls: {world.calls}"
    return None


if __name__ == "__main__":
    sys.modules["playing"] = sys.modules[__name__]
    loop, world = asyncio.new_event_loop(), World()
    asyncio.set_event_loop(loop)
    with Model() as model:
        os.environ.update(OPENAI_BASE_URL=model.url, OPENAI_API_KEY="none")
        adapter = importlib.import_module(f"wmo_agent.adapters.{sys.argv[1]}")
        adapter.take_over(world)
        cases = vars(load(Path(__file__).with_name(f"{sys.argv[1]}_cases.py")))
        chosen = [n for n in cases if n.startswith("case_") and "".join(sys.argv[2:]) in n]
        print(json.dumps({name: failure_of(cases[name]) for name in chosen}))
