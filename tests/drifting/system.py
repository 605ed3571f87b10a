"""What the two real systems share: state, a clock, refusals and a search."""

import copy
import inspect
import re
from datetime import datetime, time, timedelta
from random import Random

from wmo_core import Observation

JSON_TYPES = {
    str: {"type": "string"},
    int: {"type": "integer"},
    list: {"type": "array", "items": {"type": "string"}},
}


class RefusedError(Exception):
    """The system will not do this, and has changed nothing."""


class System:
    """A system whose `TOOLS` are its methods. All that it knows is in `state`, as plain JSON.

    Its clock and its random ids depend only on the state that it began in and on the number of
    writes since, so the same calls get the same results. `journal` lists the writes.
    """

    TOOLS = ()

    def __init__(self, state):
        self.state = copy.deepcopy(state)
        self.journal = []

    @classmethod
    def tools(cls):
        """The tools in OpenAI's form."""
        return [{"type": "function", "function": _schema(getattr(cls, name))} for name in cls.TOOLS]

    @property
    def now(self):
        return datetime.fromisoformat(self.state["now"])

    @property
    def today(self):
        return self.now.date()

    def step(self, action):
        try:
            tool = self._tool(action.name, action.arguments)
            return Observation(content=self.reply(tool(**action.arguments)))
        except RefusedError as refusal:
            return Observation(content=self.refusal(str(refusal)), is_error=True)

    def wait(self, seconds):
        self.state["now"] = (self.now + timedelta(seconds=seconds)).isoformat()

    def sleep(self):
        """Go on to eight o'clock on the next morning."""
        self.state["now"] = datetime.combine(self.today + timedelta(days=1), time(8)).isoformat()

    def commit(self, *write):
        """Note a write, which takes some seconds. Returns the dice for its ids."""
        self.journal.append(write)
        dice = Random(f"{self.state['seed']} {self.state['now']}")
        self.wait(dice.randint(5, 90))
        return dice

    def record(self, table, key):
        if key not in self.state[table]:
            raise RefusedError(f"{key} was not found among the {table}")
        return self.state[table][key]

    def _tool(self, name, arguments):
        if name not in self.TOOLS:
            raise RefusedError(f"there is no tool {name}")
        tool = getattr(self, name)
        if {key: type(value) for key, value in arguments.items()} != _parameters(tool):
            raise RefusedError(f"wrong arguments for {name}")
        return tool


def search(articles, query):
    """The titles of the two articles that share the most words with the query."""
    shared = {
        title: len(_words(query) & _words(f"{title} {text}")) for title, text in articles.items()
    }
    ranked = sorted(articles, key=shared.get, reverse=True)
    return [title for title in ranked[:2] if shared[title]]


def _words(text):
    return set(re.findall(r"[a-z]{4,}", text.lower()))


def _parameters(tool):
    return inspect.get_annotations(tool)


def _schema(tool):
    properties = {name: JSON_TYPES[kind] for name, kind in _parameters(tool).items()}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}
