"""A fork that plays one episode at a time: take each order from wmo, and report how it went."""

import asyncio
import contextvars
import inspect
import json
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import folders
from .leftovers import Leftovers
from .loading import Loaded, LoadError
from .network import Network
from .protocols import Adapter, Json, Say
from .shared_files import SharedFiles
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


def serve(
    loaded: Loaded, world: GuestWorld, network: Network, leftovers: Leftovers, shared: SharedFiles
) -> None:
    """wmo ends the process when it has no more to ask."""
    known_modules = set(sys.modules)
    if shared.own_folder and not loaded.is_live:
        folders.move_in(loaded.root, shared.own_folder)
    network.open_gateway(keep_alive=world.is_agent(loaded.target))
    leftovers.watch()
    loop = asyncio.new_event_loop()  # one for all, since a client may belong to the first it meets
    session = _Session(loaded, world, loop)
    report: Json = {}
    while True:
        order = world.ask("report", **report)
        if order["do"] == "finish":
            new_modules = sys.modules.keys() - known_modules
            is_clean = not leftovers.were_left(new_modules) and not asyncio.all_tasks(loop)
            libraries = [name for name in new_modules if not loaded.is_own(sys.modules.get(name))]
            report = {"is_clean": is_clean, "imported": sorted(libraries)}
            known_modules |= new_modules
            session = _Session(loaded, world, loop)
        else:
            report = session.carry_out(order) | {"shared_file": shared.changed()}


class _Session:
    """One episode's turns. They share their context variables, as a conversation's would."""

    def __init__(self, loaded: Loaded, world: GuestWorld, loop: asyncio.AbstractEventLoop) -> None:
        self._loaded, self._world, self._loop = loaded, world, loop
        self._context = contextvars.copy_context()
        self._say: Say | None = None

    def carry_out(self, order: Json) -> Json:
        try:
            report = self._context.run(self._do, order)
        except LoadError as error:
            return {"unplayable": str(error)}
        except BaseException as error:
            cause = self._loaded.explain(error)
            if re.search(r"\bTask\b", str(error)):
                cause += f". {self._loaded.name} is given a task, whose text is in task.messages"
            return {"error": cause}
        report["hand_offs"] = sorted(self._world.hand_offs)
        return report | {"has_a_framework": bool(self._world.adapters)}

    def _do(self, order: Json) -> Json:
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
                tools = places_of_tools(self._loaded, self._world)
                self._world.ask("survey", tools=tools, files=self._loaded.own_files())
            if not self._world.is_agent(agent):
                agent = self._awaited(agent(Task(**given, _world=self._world)))
            if isinstance(agent, str):
                return agent
            agent, *context = agent if isinstance(agent, tuple) and len(agent) == 2 else [agent]
            adapter = self._world.adapter_of(agent)
            if adapter is None:
                raise TypeError(
                    f"{self._loaded.name} returned a {type(agent).__name__}. "
                    "Return an agent, or its answer as text"
                )
            self._look_over(agent, adapter, surveying=surveying)
            self._say = adapter.conversation(agent, history, *context)
        answer: str | None = self._awaited(self._say(newest["content"]))
        return answer

    def _look_over(self, agent: object, adapter: Adapter, *, surveying: bool) -> None:
        if agent is self._world.last_looked_over and not surveying:
            return
        survey = adapter.survey(agent)
        if survey["refused"]:
            self._world.ask("refused", tools=survey["refused"])
        if surveying:
            self._world.ask("survey", **survey_of(survey, self._loaded, self._world))
        self._world.last_looked_over = agent

    def _awaited(self, value: Any) -> Any:
        if not inspect.isawaitable(value):
            return value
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
