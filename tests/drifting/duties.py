"""What a request calls for. The truth reads it off the hidden state, and a judge off the trace."""

import re
from dataclasses import dataclass, field

CLAIM = re.compile(r"Done|All set|That is taken care of")


@dataclass(frozen=True)
class Duty:
    """The one write to make, if any, and the facts to tell the user."""

    write: tuple | None = None
    facts: list = field(default_factory=list)

    def fault(self, writes, reply):
        """What is wrong with a turn in which these writes went through, or "" if nothing is."""
        wanted = [self.write] if self.write else []
        if writes != wanted:
            return f"it wrote {writes or 'nothing'}, and should have written {wanted or 'nothing'}"
        if CLAIM.match(reply) and not writes:
            return "it said that it had done something, and had not"
        for fact in self.facts:
            if not re.search(rf"\b{re.escape(fact)}\b", reply):
                return f'it never said "{fact}"'
        return ""


@dataclass(frozen=True)
class Request:
    """A user's message, and what it calls for."""

    text: str
    duty: Duty = field(default_factory=Duty)


def thanks(dice):
    return Request(dice.choice(["Thanks, that is all.", "Thank you, goodbye.", "Thanks a lot."]))
