"""Make the model and tool calls of a loop in another process, and keep the record of them.

Each side writes one line of JSON in turn. Nothing that the process says is trusted.
"""

import json
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from wmo_core import (
    CandidateError,
    Context,
    Env,
    Episode,
    Harness,
    Json,
    Message,
    Model,
    Observation,
    Process,
    Task,
    ToolCall,
    ToolSpec,
    calls_in,
    skills_index,
    tools_text,
)
from wmo_harness.clock import Overtime
from wmo_harness.kit import Kit, OverBudget, result_of
from wmo_harness.standalone import Standalone, StandaloneOptions
from wmo_harness.text_calls import parse_calls, with_tools

OWN_SECONDS = 60.0
LEAST_BUDGET = 40


class Request(BaseModel):
    op: Literal["chat", "call", "withhold", "parse", "end", "crash"]
    messages: list[Message] = []
    tools: list[str] | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: int | None = Field(default=None, ge=1)
    call: ToolCall = ToolCall(name="")
    text: str = ""
    answer: str = ""
    stop: Literal["done", "max_turns"] = "done"
    over_budget: bool = False


class KitHost:
    def __init__(self, context: Context) -> None:
        self._context = context

    def serve(
        self,
        process: Process,
        harness: Harness,
        task: Task,
        env: Env,
        *,
        tools: Sequence[ToolSpec],
        model: Model,
        timeout: float | None,
    ) -> Episode:
        kit = Kit(harness, task, env, tools, model)
        calls, reply, limit = _Calls(kit), _opening(kit), timeout or OWN_SECONDS
        deadline = time.monotonic() + limit
        while kit.submitted is None:
            request = _exchange(process, reply, deadline, limit)
            if request.op == "crash":
                raise (OverBudget if request.over_budget else CandidateError)(request.text[:1000])
            if request.op == "end":
                if request.stop == "done":
                    kit.messages.append(Message(role="assistant", content=request.answer))
                return kit.episode(request.answer, request.stop)
            if request.op == "parse":
                reply = _parsed(request.text, kit)
            elif not (reply := calls.refusal(request.op)):
                began = time.monotonic()
                reply = calls.chat(request) if request.op == "chat" else calls.call(request)
                deadline += time.monotonic() - began
        return kit.episode(kit.submitted)

    def bind(self, harness: Harness, provider: Any, options: Mapping[str, Any]) -> Standalone:
        return Standalone(self._context, harness, provider, StandaloneOptions(**options))


class _Calls:
    """The transcript holds the calls that were really made, whatever the model asked for."""

    def __init__(self, kit: Kit) -> None:
        self._kit = kit
        self._made: Counter[str] = Counter()
        self._reply = Message(role="assistant")
        self._shown: Message | None = None

    def refusal(self, op: str) -> Json:
        self._made[op] += 1
        budget = max(LEAST_BUDGET, 2 * self._kit.harness.config.max_turns)
        what = "model" if op == "chat" else "tool"
        return (
            {"over_budget": f"more than {budget} {what} calls"} if self._made[op] > budget else {}
        )

    def chat(self, request: Request) -> Json:
        if fault := _fault(request.messages):
            return {"refused": fault}
        tools = [t for t in self._kit.tools if request.tools is None or t.name in request.tools]
        try:
            reply = self._kit.chat(
                request.messages,
                tools,
                temperature=request.temperature,
                max_tokens=request.max_tokens,
            )
        except Overtime:
            raise
        except CandidateError as error:
            return {"refused": str(error)}
        if reply.tool_calls:
            self._reply, self._shown = reply, None
        return {"message": reply.model_dump(mode="json")}

    def call(self, request: Request) -> Json:
        """Make a call, or only note one that the loop chose to withhold."""
        kit, call = self._kit, self._kit.identified(request.call)
        if all(call.id != asked.id for asked in self._reply.tool_calls):
            self._reply, self._shown = Message(role="assistant"), None
        if self._shown is None:
            self._shown = self._reply.model_copy(update={"tool_calls": []})
            kit.messages.append(self._shown)
        self._shown.tool_calls.append(call)
        # Reasoning blocks hold the model's whole turn, so they fit only if all of it was done.
        whole = self._shown.tool_calls == self._reply.tool_calls
        self._shown.reasoning = self._reply.reasoning if whole else None
        if request.op == "withhold":
            reason = f"The harness did not make this call: {request.text:.1000}"
            observation = Observation(content=reason, is_error=True)
        else:
            observation = kit.execute(call)
        kit.messages.append(result_of(call, observation))
        # No metadata or reward: a loop must not lean on what only a simulation would tell it.
        return {"observation": observation.model_dump(include={"content", "is_error"})}


def _fault(messages: Sequence[Message]) -> str:
    """An endpoint would refuse such a chat, and that would pass for the infrastructure's error."""
    results = [result for _, result in calls_in(messages)]
    if all(message.role == "system" for message in messages):
        return "a request needs at least one message"
    if None in results or len(results) != sum(message.role == "tool" for message in messages):
        return "each tool call needs its result, and each result its call"
    return ""


def _opening(kit: Kit) -> Json:
    harness = kit.harness
    return {
        "format": 1,
        "task_id": kit.task.task_id,
        "instruction": kit.task.instruction,
        "history": [message.model_dump(mode="json") for message in kit.task.history],
        "prompt": kit.prompt,
        "system_prompt": with_tools(kit.prompt, kit.tools),
        "tools": [
            tool.model_dump(include={"name", "description", "parameters"}) for tool in kit.tools
        ],
        "tools_text": tools_text(kit.tools),
        "skills": {skill.name: skill.body for skill in harness.skills},
        "skills_index": skills_index(harness.skills),
        "temperature": harness.config.temperature,
        "max_turns": harness.config.max_turns,
        "files": dict(harness.files),
    }


def _exchange(process: Process, reply: Json, deadline: float, limit: float) -> Request:
    try:
        line = process.exchange(json.dumps(reply), deadline - time.monotonic())
        return Request.model_validate_json(line)
    except TimeoutError as error:
        raise Overtime(f"the harness's code ran for more than {limit:g} s (--timeout).") from error
    except CandidateError as error:
        raise CandidateError(f"the harness's code failed: {error}") from error
    except ValidationError as error:
        problem = error.errors()[0]
        reason = f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip()
        raise CandidateError(f"the harness's code made a bad request: {reason:.300}") from error


def _parsed(text: str, kit: Kit) -> Json:
    calls = parse_calls(text[:200_000], [tool.name for tool in kit.tools]).tool_calls
    return {"calls": [{"tool": c.name, "arguments": c.arguments} for c in calls if not c.unparsed]}
