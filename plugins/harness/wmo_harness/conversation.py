"""A conversation of several turns, whose user is replayed, or played by a model."""

from collections.abc import Callable, Collection, Sequence
from importlib.resources import files
from string import Template

from wmo_core import (
    CandidateError,
    ChatRequest,
    Episode,
    InfrastructureError,
    Message,
    Model,
    Task,
    calls_in,
)

STOP = "###STOP###"
_GREETING = "Hello. How can I help?"
_PROMPT = Template((files(__package__) / "prompts/user.md").read_text(encoding="utf-8"))


def as_asked(task: Task, instruction: str, history: Sequence[Message]) -> Task:
    """As much of a task as its agent may see. What would pass it is kept back."""
    return Task(
        task_id=task.task_id,
        instruction=instruction,
        history=list(history),
        variables=task.variables,
    )


def follow_up(task: Task, agent: Callable[[Task], Episode]) -> Episode:
    """The task's turn, and then one for each of its `follow_ups`."""
    whole = agent(as_asked(task, task.instruction, task.history))
    before = [*task.history, Message(role="user", content=task.instruction)]
    for said in task.follow_ups:
        if whole.stop == "done":
            _add(whole, said, agent(as_asked(task, said, before + whole.messages)))
    return whole


def converse(
    task: Task,
    agent: Callable[[Task], Episode],
    user: Callable[[Sequence[Message]], str],
    *,
    max_turns: int,
    closing: Collection[str],
) -> Episode:
    """Each message of the user's is a task of its own, so any runtime can hold a conversation.

    It ends when the user is done, or with the turn in which a `closing` tool worked.
    """
    whole = Episode()
    for _ in range(max_turns):
        history = task.history + whole.messages
        text = user(history)
        if not whole.messages:
            text = text.replace(STOP, "").strip()
        if not text:
            raise InfrastructureError(
                "the model that plays the user said nothing. Choose another with --user-model."
            )
        if text == STOP:
            return whole
        # "Yes, go ahead" with the stop word still needs the agent to go ahead.
        said = text.replace(STOP, "").strip()
        turn = agent(as_asked(task, said, history))
        _add(whole, said, turn)
        worked = {call.name for call, end in calls_in(turn.messages) if end and not end.is_error}
        if STOP in text or turn.stop == "max_turns" or worked.intersection(closing):
            return whole
    return whole.model_copy(update={"stop": "max_turns"})


def _add(whole: Episode, said: str, turn: Episode) -> None:
    whole.messages = [*whole.messages, Message(role="user", content=said), *turn.messages]
    whole.steps = [*whole.steps, *turn.steps]
    whole.answer, whole.stop = turn.answer, turn.stop


def next_user_message(model: Model, instruction: str, chat: Sequence[Message]) -> str:
    """The user sees what the agent said, never its tools, and with the two roles swapped."""
    system = _PROMPT.substitute(instruction=instruction, stop=STOP)
    seen = [Message(role="system", content=system)]
    heard = [_GREETING]
    for message in chat:
        if message.role == "user":
            seen += [_heard(heard), Message(role="assistant", content=message.content)]
            heard = []
        elif message.role == "assistant":
            heard.append(message.content)
    seen.append(_heard(heard))
    try:
        return model.chat(ChatRequest(messages=seen, temperature=0)).message.content.strip()
    except CandidateError as error:
        reason = f"the model that plays the user failed: {error}"
        raise InfrastructureError(reason, retry=False) from error


def _heard(texts: Sequence[str]) -> Message:
    return Message(role="user", content="\n".join(filter(None, texts)).strip() or "(no reply)")
