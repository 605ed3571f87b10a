"""How the agents and the judge read a prompt, an employee's message and the desk's prose."""

import re
from dataclasses import dataclass

CALLER = re.compile(r"Caller: (\S+)")
TICKET = re.compile(r"TKT-\w+")


@dataclass(frozen=True)
class Employee:
    """What `lookup_user` says. `failures` is None unless the account is locked."""

    team: str
    used: int
    quota: int
    failures: int | None


def intent_of(request):
    """One of more, unlock, ticket, usage and none."""
    signs = {"GB": "more", "nlock": "unlock", "TKT-": "ticket", "space": "usage"}
    return next((intent for sign, intent in signs.items() if sign in request), "none")


def employee_in(text):
    is_locked = "is locked" in text
    return Employee(
        team=find(r"in team (\w+)", text),
        used=int(find(r"uses (\d+) GB", text)),
        quota=int(find(r"(\d+) GB quota", text)),
        failures=int(find(r"(\d+) failed", text)) if is_locked else None,
    )


def gigabytes_in(text):
    return int(find(r"(\d+) GB", text))


def status_in(text):
    return find(r"queue is (\w+)", text)


def find(pattern, text):
    if found := re.findall(pattern, text):
        return found[0]
    raise LookupError(f"what it needed: the answer was {text!r}")
