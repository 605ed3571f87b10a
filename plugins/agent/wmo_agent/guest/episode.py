"""One episode, in a process of its own: take each order from wmo, and report how it went."""

import asyncio
import inspect
import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import folders
from .loading import Loaded, LoadError
from .network import Network
from .protocols import Json, Say
from .surveying import places_of_tools, survey_of
from .world import GuestWorld


@dataclass
class Task:
    """What a function of the task is given. `messages` end with the user's newest."""

    task_id: str
    messages: list[Json]
    variables: dict[str, str]
    system_prompt: str
    _world: GuestWorld = field(repr=False)

    def call(self, name: str, arguments: Json | str | None = None) -> str:
        """The world's answer to a tool call. The arguments may be JSON text, as a model's are."""
        answer = self._world.ask("call", name=name, arguments=arguments)
        return str(answer["content"])


def serve(loaded: Loaded, world: GuestWorld, network: Network, folder: Path) -> None:
    """wmo ends the process when it has no more to ask."""
    known_modules = set(sys.modules)
    if not loaded.is_live:
        folders.move_in(loaded.root, folder, world.warn)
    network.open_gateway()
    session = _Session(loaded, world)
    report: Json = {}
    while True:
        order = world.ask("report", **report)
        try:
            report = session.carry_out(order)
        except LoadError as error:
            report = {"unplayable": str(error)}
        except BaseException as error:
            report = {"error": loaded.explain(error)}
        new_modules = [name for name in list(sys.modules) if name not in known_modules]
        report["imported"] = [name for name in new_modules if _is_a_library(name, loaded)]
        report["has_a_framework"] = bool(world.adapters)
        known_modules.update(new_modules)


def _is_a_library(name: str, loaded: Loaded) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None)
    return isinstance(file, str) and loaded.path_of(file) is None


class _Session:
    def __init__(self, loaded: Loaded, world: GuestWorld) -> None:
        self._loaded, self._world = loaded, world
        self._say: Say | None = None
        self._loop: asyncio.AbstractEventLoop | None = None

    def carry_out(self, order: Json) -> Json:
        if order["do"] == "live":
            return self._run_really(order["name"], order["arguments"])
        if self._loaded.command:
            return self._run_command(order["task"])
        return {"answer": self._turn(order["task"], surveying=order["do"] == "survey")}

    def _turn(self, given: Json, *, surveying: bool) -> str | None:
        *history, newest = given["messages"]
        if self._say is None:
            agent = self._loaded.target
            if surveying:
                self._world.ask("survey", tools=places_of_tools(self._loaded, self._world))
            if not self._world.is_agent(agent):
                agent = self._awaited(agent(Task(**given, _world=self._world)))
            if isinstance(agent, str):
                return agent
            adapter = self._world.adapter_of(agent)
            if adapter is None:
                raise TypeError(
                    f"{self._loaded.name} returned a {type(agent).__name__}. "
                    "Return an agent, or its answer as text"
                )
            survey = adapter.survey(agent)
            if survey["refused"]:
                self._world.ask("refused", tools=survey["refused"])
            if surveying:
                self._world.ask("survey", **survey_of(survey, self._loaded, self._world))
            self._say = adapter.conversation(agent, history)
        answer: str | None = self._awaited(self._say(newest["content"]))
        return answer

    def _awaited(self, value: Any) -> Any:
        """One loop serves all turns, since a client may belong to the loop that first used it."""
        if not inspect.isawaitable(value):
            return value
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        return self._loop.run_until_complete(value)

    def _run_command(self, task: Json) -> Json:
        """Files, and not pipes, so that a child which it leaves behind holds up nothing."""
        given, out, err = (Path.home() / name for name in ("task.json", "stdout", "stderr"))
        given.write_text(json.dumps(task) + "\n")
        with given.open("rb") as stdin, out.open("wb") as stdout, err.open("wb") as stderr:
            status = subprocess.call(
                self._loaded.command, shell=True, stdin=stdin, stdout=stdout, stderr=stderr
            )
        if status == 0:
            return {"answer": out.read_bytes().decode(errors="replace").strip()}
        complaint = " ".join(err.read_bytes().decode(errors="replace").split())
        if len(complaint) > 800:
            complaint = f"{complaint[:500]} […] {complaint[-300:]}"
        return {"error": f"the command exited with status {status}. {complaint}".strip()}

    def _run_really(self, name: str, arguments: Json) -> Json:
        """Look for the tool in the agent, and then among all that the user's modules define."""
        holders = [self._loaded.target, *self._loaded.own_values()]
        for holder in holders:
            for adapter in self._world.adapters:
                try:
                    running = adapter.run_tool(holder, name, arguments)
                except LookupError as error:
                    if type(error) is not LookupError:  # the tool's own KeyError
                        raise
                else:
                    return {"answer": self._awaited(running)}
        functions: list[Callable[..., object]] = [
            holder for holder in holders if inspect.isfunction(holder) and holder.__name__ == name
        ]
        if not functions:
            raise LoadError(f"--live: the agent has no tool or function called {name}.")
        result = self._awaited(functions[0](**arguments))
        return {"answer": result if isinstance(result, str) else json.dumps(result, default=str)}
