"""One turn of a scripted agent.

A model keeps nothing between requests, so the turn is run from its start for each one. Calls that
were already made return their results, and the first new call ends the run.
"""

from dataclasses import dataclass
from random import Random

from drifting.turns import day_in
from endpoint import call


@dataclass(frozen=True)
class Agent:
    """A scripted agent. Agents of one `name` choose alike.

    `slips` is the share of turns in which it is open to the recorded agent's mistakes, and
    `blunders` the share of writes in which it makes a mistake that no trace shows.
    """

    name: str
    slips: float = 0.0
    blunders: float = 0.0
    reads: bool = True
    writes: bool = True
    openings: tuple = ("They would like", "Asked in chat for", "As requested,", "Handling")


class NewCall(Exception):
    """The turn cannot go on until this call has been made."""


class GiveUp(Exception):
    """The turn ends early, with this reply."""


class Attempt:
    """What an agent knows and can do in the last of the `turns`."""

    def __init__(self, agent, prompt, user, turns):
        self.agent = agent
        self.user = user
        self.today = day_in(prompt)
        self.request = turns[-1].request
        self._results = [step.observation for step in turns[-1].steps]
        self._seed = f"{agent.name} {self.today} {user} {turns[0].request} {len(turns)}"
        self.slips = self.chance("slip", agent.slips)

    def dice(self, choice):
        """Each choice has its own dice, so that one choice never shifts another."""
        return Random(f"{self._seed} {choice}")

    def chance(self, choice, share):
        return self.dice(choice).random() < share

    def call(self, tool, **arguments):
        if not self._results:
            raise NewCall(call(tool, **arguments))
        return self._results.pop(0)

    def need(self, tool, **arguments):
        """A call that the turn cannot do without."""
        result = self.call(tool, **arguments)
        if result.failed:
            raise GiveUp("Sorry, our system would not let me do that.")
        return result

    def maybe(self, tool, **arguments):
        """A look-up that is made or skipped at random, and whose result is ignored."""
        if self.chance(tool, 0.35):
            self.call(tool, **arguments)

    def write(self, tool, blunders, **arguments):
        """A needed write. A blunder makes it twice, or changes it by one of the `blunders`."""
        if not self.agent.writes:
            raise GiveUp("Sorry, I am not able to make changes.")
        if not self.chance("blunder", self.agent.blunders):
            return self.need(tool, **arguments)
        blunder = self.dice("which blunder").choice([*blunders, "twice"])
        if blunder != "twice":
            return self.need(tool, **arguments | blunder)
        result = self.need(tool, **arguments)
        self.call(tool, **arguments)
        return result

    def try_anyway(self, tool, **arguments):
        """Now and then, make a write that the system is bound to refuse, which does no harm."""
        if self.agent.writes and (self.slips or self.chance("try anyway", 0.3)):
            self.call(tool, **arguments)

    def note(self, *topics):
        """Free text on one of the topics."""
        dice = self.dice(f"note {self.agent.openings}")
        ending = dice.choice(["", ".", " today.", ", see the chat.", f" ({self.user})."])
        return f"{dice.choice(self.agent.openings)} {dice.choice(topics)}{ending}"

    def query(self, keywords):
        """A search for some of the keywords, in any order."""
        dice = self.dice(f"query {self.agent.openings}")
        return " ".join(dice.sample(keywords.split(), dice.randint(2, 4)))

    def done(self, what):
        claim = self.dice("claim").choice(["Done", "All set", "That is taken care of"])
        return f"{claim}: {what}."
