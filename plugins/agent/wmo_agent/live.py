"""`--live`: let a read-only tool really run when the world has no answer, and keep its result."""

import json
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from wmo_core import (
    Action,
    AgentSurvey,
    Json,
    Observation,
    OwnAgent,
    ToolSpec,
    UsageError,
    read_text,
    suggest,
)

RunTool = Callable[[Action], str | None]
"""Gives a real tool's result, or None if it failed."""


def check_live_tools(agent: OwnAgent, survey: AgentSurvey, tools: Sequence[ToolSpec]) -> None:
    if agent.live and agent.entry.startswith("command:"):
        raise UsageError("--live needs FILE.py:NAME: wmo cannot call the tools of a command.")
    known = {tool.name for tool in survey.tools} | {tool.name for tool in tools}
    for name in (*agent.live, *agent.delegate):
        if name not in known:
            raise UsageError(f'the agent has no tool "{name}". {suggest(name, known)}')
    for tool in tools:
        if tool.name in agent.live and tool.effect == "write":
            raise UsageError(
                f"--live is for tools that only read, and the world has {tool.name} as one that "
                "writes. Leave it out."
            )


class LiveResults:
    """A file of traces, one for each real call. So a call is made once, and both sides see it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        self._results: dict[str, str] = {}
        for line in read_text(path).split("\n") if path.exists() else []:
            try:
                _, asked, answered = json.loads(line)["messages"]
                call = asked["tool_calls"][0]["function"]
                self._results[_key(call["name"], json.loads(call["arguments"]))] = answered[
                    "content"
                ]
            except (ValueError, LookupError, TypeError):
                continue  # a line that a crash cut short

    def result(self, action: Action, run: RunTool) -> str | None:
        key = _key(action.name, action.arguments)
        with self._lock:
            if key not in self._results and (content := run(action)) is not None:
                with self.path.open("a", encoding="utf-8") as file:
                    file.write(f"\n{json.dumps(_trace(action, content))}")
                self._results[key] = content
            return self._results.get(key)


class LiveSteps:
    """One episode's calls, each answered by the world, or else by the real tool."""

    def __init__(
        self,
        step: Callable[[Action], Observation],
        tools: Sequence[ToolSpec],
        live: Sequence[str],
        real: RunTool,
    ) -> None:
        self._step, self._live, self._real = step, live, real
        self._reading = {*live, *(tool.name for tool in tools if tool.effect in ("read", "none"))}
        self._written: set[str] = set()

    def __call__(self, action: Action) -> Observation:
        answer, values = self._step(action), _values_in(action.arguments)
        if action.name not in self._reading:
            self._written |= values
        if action.name not in self._live or answer.metadata.get("source") != "unknown":
            return answer
        if values & self._written:  # production knows nothing of this episode's write
            return answer
        content = self._real(action)
        if content is None:
            return answer
        return Observation(content=content, metadata={"source": "live"})


def _values_in(value: object) -> set[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return {found for item in value for found in _values_in(item)}
    return {str(value)}


def _key(name: str | None, arguments: Json) -> str:
    return json.dumps([name, arguments], sort_keys=True)


def _trace(action: Action, content: str) -> Json:
    function = {"name": action.name, "arguments": json.dumps(action.arguments)}
    call = {"id": "live", "type": "function", "function": function}
    return {
        "messages": [
            {"role": "user", "content": f"Call {action.name}."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "live", "content": content},
        ]
    }
