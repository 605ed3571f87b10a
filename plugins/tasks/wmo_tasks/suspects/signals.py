"""What a signal is, and what each kind weighs."""

from dataclasses import dataclass

# The weights are reasoned, and not fitted. Each is twice the one below it.
CONTRADICTION = 8.0  # the trace itself shows that the agent misled the user
STRONG = 4.0  # rare in a conversation that went well
MODERATE = 2.0  # something went wrong, though perhaps not by the agent's fault
WEAK = 1.0  # common in good conversations too
FAINT = 0.5  # a right refusal, or a large job, causes it as well

LONGEST_QUOTE = 60


@dataclass(frozen=True)
class Signal:
    """One sign of failure. `message` is the place in the conversation that `reason` is about."""

    name: str
    reason: str
    message: int | None
    weight: float


@dataclass(frozen=True)
class Kind:
    """A kind of signal."""

    name: str
    weight: float

    def at(self, message: int, reason: str) -> Signal:
        return Signal(self.name, reason, message, self.weight)


FALSE_SUCCESS = Kind("success claimed after an error", CONTRADICTION)
LOOP = Kind("loop", STRONG)
DUPLICATE_WRITE = Kind("write made twice", STRONG)
UNDONE_WRITE = Kind("write undone", STRONG)
USER_GIVES_UP = Kind("user gives up", STRONG)
UNANSWERED_USER = Kind("user left with no answer", STRONG)
UNRECOVERED_ERROR = Kind("error never recovered from", MODERATE)
UNMENTIONED_ERROR = Kind("error kept from the user", MODERATE)
UNANSWERED_CALL = Kind("call with no result", MODERATE)
REDONE_WRITE = Kind("write done again", MODERATE)
PERHAPS_UNDONE_WRITE = Kind("write perhaps undone", MODERATE)
UNSOURCED_VALUE = Kind("value from nowhere", MODERATE)
USER_CORRECTS = Kind("user corrects the agent", MODERATE)
USER_REPEATS = Kind("user repeats themselves", MODERATE)
ADMITTED_MISTAKE = Kind("agent admits a mistake", MODERATE)
RECOVERED_ERROR = Kind("error recovered from", WEAK)
REPEATED_CALL = Kind("repeated call", WEAK)
USER_WITHDRAWS = Kind("user drops the request", WEAK)
USER_DISPUTES = Kind("user disputes an answer", FAINT)
USER_ESCALATES = Kind("user asks for a person", FAINT)
LONG_CONVERSATION = Kind("long conversation", FAINT)

# A refused write is an act that the agent got wrong. A failed look-up is often just a typo or a
# probe, and changes nothing.
UNRECOVERED_LOOK_UP = Kind(UNRECOVERED_ERROR.name, WEAK)
RECOVERED_LOOK_UP = Kind(RECOVERED_ERROR.name, FAINT)


def quoted(text: str) -> str:
    """The start of the text, on one line and in quotation marks."""
    line = " ".join(text[: 4 * LONGEST_QUOTE].split())
    if len(line) > LONGEST_QUOTE:
        line = line[:LONGEST_QUOTE].rsplit(" ", 1)[0] + "…"
    return f"“{line}”"
