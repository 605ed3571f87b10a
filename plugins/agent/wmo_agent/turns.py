"""Play an episode's turns: answer all that the agent asks, and keep the record of what it did."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict

from wmo_agent.gateway.protocols import Request, UnsupportedRequest
from wmo_agent.gateway.routes import Gateway
from wmo_agent.hand_offs import AskedCalls, shown_in_traces
from wmo_agent.processes import Connection, Guest
from wmo_core import (
    Action,
    CandidateError,
    ChatReply,
    ChatRequest,
    Episode,
    InfrastructureError,
    Json,
    Message,
    Observation,
    Seams,
    Step,
    Task,
    ToolCall,
    chat_completions_body,
)

MOST_CALLS_IN_A_TURN = 200


class Unplayable(InfrastructureError):
    """wmo cannot stand in for something that the agent needs. That is no fault of the agent's."""

    def __init__(self, message: str) -> None:
        super().__init__(message, retry=False)


class Turns:
    """One episode of a task. The world's steps, hand-offs and each turn's answer are on record.

    What sub-agents and guardrails say to each other is not, since the user never hears it.
    """

    def __init__(
        self,
        guest: Guest,
        connection: Connection,
        task: Task,
        seams: Seams,
        *,
        silence: float,
        warn: Callable[[str], None],
    ) -> None:
        self.model_calls = 0
        earlier = [one.content.strip() for one in task.history if one.role == "user"]
        self._unheard = [text for text in earlier if text not in task.instruction]
        self.surveyed: list[Json] = []
        self._guest, self._connection, self._task, self._seams = guest, connection, task, seams
        self._silence, self._warn = silence, warn
        self._gateway = Gateway(guest.token, self._ask, self._call, seams.tools, warn)
        self._record = Episode()
        self._calls_made = 0
        self._asked_for: set[str] = set()
        self._asked = AskedCalls()
        self._hand_offs: set[str] = set()
        self._blocked: list[str] = []
        self._has_a_framework = False

    def play(self, turn: Task, *, surveying: bool = False) -> Episode:
        self._record, self._asked = Episode(), AskedCalls()
        messages = [*turn.history, Message(role="user", content=turn.instruction)]
        task = {
            "task_id": turn.task_id,
            "messages": _as_chat_completions(messages),
            "variables": turn.variables,
            "system_prompt": self._task.system_prompt,
        }
        answer = self.order({"do": "survey" if surveying else "turn", "task": task})
        self._warn_of_tools_that_ran()
        self._tell_of_hand_offs()
        for warning in self._asked.misread(self._hand_offs, self._seams.tools):
            self._warn(warning)
        shown = shown_in_traces(self._hand_offs, self._task, self._seams.tools)
        self._record.steps = self._asked.with_hand_offs(self._record.steps, shown)
        if answer is None:
            self._record.stop = "max_turns"
        else:
            self._record.answer = _whole_characters(answer)
            self._record.messages.append(Message(role="assistant", content=self._record.answer))
        return self._record

    def order(self, order: Json) -> str | None:
        """Have the guest do something, and give its answer. None means that it ran out of turns."""
        if not self._connection.is_waiting:
            self._serve()
        self._connection.answer(order)
        report = self._serve()
        self._has_a_framework = report.get("has_a_framework", True)
        self._hand_offs.update(report.get("hand_offs", []))
        self._guest.shared_file = self._guest.shared_file or report.get("shared_file")
        if "unplayable" in report:
            raise Unplayable(report["unplayable"])
        if self._blocked and ("error" in report or not self.model_calls):
            raise Unplayable(_round_the_gateway(", ".join(self._blocked)))
        if "error" in report:
            raise CandidateError(_whole_characters(report["error"]))
        answer = report.get("answer")
        return None if answer is None else str(answer)

    @property
    def dropped_its_history(self) -> bool:
        """Whether the task has earlier turns, and no model was told of any."""
        return bool(self._unheard and self.model_calls)

    def finish(self) -> None:
        """After an episode that ended well, ask whether its fork can play another."""
        if not self._connection.is_waiting or self._record.stop != "done":
            return
        self._connection.answer({"do": "finish"})
        with suppress(CandidateError):  # its answer is in, so it may die if it likes
            report = self._connection.receive(self._silence, lambda: None)
            self._guest.preload(report.get("imported", []))
            self._connection.is_clean = report.get("is_clean", False)

    def _serve(self) -> Json:
        """Answer the guest until it reports, or has made too many calls."""
        self._connection.is_waiting = False
        for _ in range(MOST_CALLS_IN_A_TURN):
            message = self._connection.receive(self._silence, self._seams.check)
            if message["kind"] == "report":
                self._connection.is_waiting = True
                return message
            self._connection.answer(self._answer(message))
            self._seams.check()
        return {}

    def _answer(self, message: Json) -> Json:
        match message["kind"]:
            case "http":
                try:
                    return asdict(self._gateway.answer(Request(**message["request"])))
                except UnsupportedRequest as error:
                    raise Unplayable(str(error)) from error
            case "call":
                self._hand_offs.update(message.get("hand_offs", []))
                self._tell_of_hand_offs()
                answer = self._call(message["name"], message["arguments"])
                return {"content": answer.content, "is_error": answer.is_error}
            case "refused":
                tools = "; ".join(f"{name} ({why})" for name, why in message["tools"].items())
                raise Unplayable(
                    f"wmo cannot take over these tools, and will not let them run: {tools}. "
                    "Name an agent that lacks them, or has function tools in their place."
                )
            case "blocked":
                if message["place"] not in self._blocked:
                    self._blocked.append(message["place"])
                    self._warn(_round_the_gateway(message["place"]))
            case "warning":
                self._warn(message["text"])
            case "survey":
                self.surveyed.append(message)
        return {}

    def _ask(self, spec: str, request: ChatRequest) -> ChatReply:
        self.model_calls += 1
        if any(text in message.content for text in self._unheard for message in request.messages):
            self._unheard = []
        reply = self._seams.ask(spec, request)
        self._asked_for |= {call.name for call in reply.message.tool_calls}
        self._asked.note(request, reply, len(self._record.steps))
        return reply

    def _call(self, name: str, arguments: Json | str | None) -> Observation:
        self._calls_made += 1
        number = self._calls_made + sum(len(one.tool_calls) for one in self._task.history)
        call = ToolCall.written(f"call{number:05}", name, arguments)
        if call.unparsed is None:
            copy = Action.model_validate(Action.of(call).model_dump())  # the world may change it
            answer = self._seams.step(copy)
        else:
            answer = Observation(
                content="the arguments are not a valid JSON object.", is_error=True
            )
        result = Message(
            role="tool", content=answer.content, tool_call_id=call.id, is_error=answer.is_error
        )
        self._record.steps.append(Step(action=Action.of(call), observation=answer))
        self._record.messages += [Message(role="assistant", tool_calls=[call]), result]
        return answer

    def _tell_of_hand_offs(self) -> None:
        """A world that takes one for a write knows later reads only as they were after it."""
        writes = {tool.name for tool in self._seams.tools if tool.effect == "write"}
        for call in self._asked.take_finished(self._hand_offs & writes):
            self._seams.step(Action.of(call))

    def _warn_of_tools_that_ran(self) -> None:
        """A framework may rightly keep a call from the world, as when a guardrail stops it."""
        asked_for = self._asked_for & {tool.name for tool in self._seams.tools}
        if asked_for and not self._calls_made and not self._has_a_framework:
            self._warn(
                "the model called tools, and no call reached the world. A loop of your own must "
                "send each to task.call or WMO_WORLD_URL, or else your real tools run."
            )


def _as_chat_completions(messages: list[Message]) -> list[Json]:
    plain = [m.model_copy(update={"reasoning": None}) for m in messages if m.role != "system"]
    written: list[Json] = chat_completions_body(ChatRequest(messages=plain), "")["messages"]
    return written


def _round_the_gateway(place: str) -> str:
    return (
        f"the agent tried to reach {place}, which goes round wmo's gateway and was refused. "
        "If that is its model, let its client take the address from OPENAI_BASE_URL or "
        "ANTHROPIC_BASE_URL."
    )


def _whole_characters(text: str) -> str:
    return text.encode(errors="replace").decode()
