"""Signs in what the user and the agent say to each other."""

import re
from collections import deque
from collections.abc import Iterator, Sequence

from wmo_core import Message
from wmo_tasks.suspects import english
from wmo_tasks.suspects.calls import PlacedCall
from wmo_tasks.suspects.signals import (
    ADMITTED_MISTAKE,
    LONG_CONVERSATION,
    USER_CORRECTS,
    USER_DISPUTES,
    USER_ESCALATES,
    USER_GIVES_UP,
    USER_REPEATS,
    USER_WITHDRAWS,
    Signal,
    quoted,
)

MANY_MESSAGES = 10
# In bytes, which measure what is said more evenly across scripts than characters do.
SHORTEST_REQUEST = 25
MESSAGES_COMPARED = 3
ALIKE = 0.7

COMPLAINTS = (
    (USER_GIVES_UP, english.GIVING_UP),
    (USER_CORRECTS, english.CORRECTION),
    (USER_WITHDRAWS, english.WITHDRAWAL),
    (USER_DISPUTES, english.DISPUTE),
    (USER_ESCALATES, english.ASKING_FOR_A_PERSON),
)


class _Wording:
    """A message as its runs of three characters, which can be compared in any language."""

    def __init__(self, text: str) -> None:
        self.runs = set(zip(text, text[1:], text[2:], strict=False))
        self.numbers = set(re.findall(r"\d+", text))

    def is_like(self, earlier: "_Wording") -> bool:
        """The same question about another number is a new question."""
        shared = len(self.runs & earlier.runs)
        in_either = len(self.runs) + len(earlier.runs) - shared
        return shared >= ALIKE * in_either and self.numbers <= earlier.numbers


def complaints(messages: Sequence[Message]) -> Iterator[Signal]:
    """What a user says before the agent has done anything is not about the agent."""
    agent_began = False
    for place, message in enumerate(messages):
        agent_began = agent_began or message.role == "assistant"
        if message.role != "user" or not agent_began:
            continue
        for kind, phrases in COMPLAINTS:
            if words := english.words_from(phrases, message.content):
                yield kind.at(place, f"The user said {quoted(words)}")
                break


def admissions(messages: Sequence[Message]) -> Iterator[Signal]:
    for place, message in enumerate(messages):
        if message.role != "assistant":
            continue
        if words := english.words_from(english.ADMISSION, message.content):
            yield ADMITTED_MISTAKE.at(place, f"The agent said {quoted(words)}")


def repeated_requests(messages: Sequence[Message], calls: Sequence[PlacedCall]) -> Iterator[Signal]:
    """A message much like a recent one. After a write, the same words ask for the next job."""
    writes = {call.place for call in calls if call.wrote}
    recent: deque[_Wording] = deque(maxlen=MESSAGES_COMPARED)
    for place, message in enumerate(messages):
        if place in writes:
            recent.clear()
        if message.role != "user":
            continue
        text = english.ends_of(message.content).casefold()
        if len(text.encode(errors="replace")) < SHORTEST_REQUEST:
            continue
        wording = _Wording(text)
        if any(wording.is_like(earlier) for earlier in recent):
            yield USER_REPEATS.at(place, f"The user said again {quoted(message.content)}")
        recent.append(wording)


def length(messages: Sequence[Message]) -> Iterator[Signal]:
    places = [place for place, message in enumerate(messages) if message.role == "user"]
    if len(places) >= MANY_MESSAGES:
        yield LONG_CONVERSATION.at(places[-1], f"The user had to write {len(places)} messages.")
