"""Play an agent up to its first model call, to see whether it can be played and what it holds."""

from collections.abc import Callable, Sequence

from wmo_agent.processes import Guest
from wmo_agent.turns import Turns, Unplayable
from wmo_core import (
    Action,
    AgentSurvey,
    AgentTool,
    Bill,
    CandidateError,
    ChatReply,
    ChatRequest,
    Observation,
    Seams,
    Task,
    ToolSpec,
    UsageError,
)

_TASKS_TRIED = 3


class _FirstCall(Exception):
    """The agent got as far as a call. `spec` and `request` are there if that was to a model."""

    def __init__(self, spec: str | None = None, request: ChatRequest | None = None) -> None:
        self.spec, self.request = spec, request


def survey(
    guest: Guest,
    tasks: Sequence[Task],
    tools: Sequence[ToolSpec],
    *,
    silence: float,
    warn: Callable[[str], None],
) -> AgentSurvey:
    """Raise `UsageError` if the agent fails at the very start of each task that is tried."""
    failure = None
    for task in tasks[:: max(1, len(tasks) // _TASKS_TRIED)][:_TASKS_TRIED]:
        with guest.fork() as connection:
            seams = Seams("", tools, _step, _ask, lambda: None, Bill())
            turns = Turns(guest, connection, task, seams, silence=silence, warn=warn)
            try:
                turns.play(task, surveying=True)
            except _FirstCall as first:
                return _found(turns, first)
            except Unplayable as error:
                raise UsageError(str(error)) from error
            except CandidateError as error:
                failure = error
            else:
                return _found(turns, _FirstCall())
    if failure:
        raise UsageError(f"the agent fails before its first call: {failure}")
    return AgentSurvey()


def _step(action: Action) -> Observation:
    raise _FirstCall


def _ask(spec: str, request: ChatRequest) -> ChatReply:
    raise _FirstCall(spec, request)


def _found(turns: Turns, first: _FirstCall) -> AgentSurvey:
    """What the adapters saw, and what the first request shows beside that."""
    tools = [AgentTool(**tool) for part in turns.surveyed for tool in part["tools"]]
    prompts = [prompt for part in turns.surveyed for prompt in part.get("prompts", [])]
    if request := first.request:
        known = {tool.name for tool in tools}
        offered = [tool for tool in request.tools if tool.name not in known]
        tools += [AgentTool(name=tool.name, description=tool.description) for tool in offered]
        prompts += [message.content for message in request.messages if message.role == "system"]
    files = [file for part in turns.surveyed for file in part.get("files", [])]
    unique = {(tool.name, tool.path, tool.function): tool for tool in tools}
    return AgentSurvey(
        tools=list(unique.values()),
        prompts=list(dict.fromkeys(prompts)),
        model=first.spec,
        files=files,
    )
