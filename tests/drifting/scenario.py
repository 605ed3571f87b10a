"""All that the benchmark needs to know about one environment."""

import re
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Scenario:
    """A system, and the people and agents around it.

    `open(dice)` gives the system on its first day, and `overnight(system, dice)` changes it.
    `visit(system, dice)` gives a system prompt and the user's requests, each of which is made up
    only when its turn comes. `act(attempt)` is an agent's turn. `user` finds the user in a system
    prompt, and `fresh_id` finds the id that a write returns.
    """

    name: str
    system: type
    open: Callable
    overnight: Callable
    visit: Callable
    act: Callable
    policy: Callable
    user: re.Pattern
    fresh_id: re.Pattern
