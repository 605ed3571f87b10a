"""The IT desk's policy, for `wmo audit --judge judge.py:policy`."""

from drifting.duties import Duty
from drifting.helpdesk.reading import (
    CALLER,
    TICKET,
    employee_in,
    gigabytes_in,
    intent_of,
    status_in,
)
from drifting.judging import looked_up, verdict


def policy(task, episode):
    return verdict(task, episode, _duty_of, _write_of)


def _duty_of(turn, prompt):
    caller = CALLER.search(prompt)[1]
    match intent_of(turn.request):
        case "more":
            return _storage(turn, caller)
        case "unlock":
            return _unlocking(turn, caller)
        case "usage":
            return Duty(facts=[f"{_employee(turn, caller).used} GB"])
        case "ticket":
            ticket = looked_up(turn, "show_ticket", ticket_id=TICKET.search(turn.request)[0])
            return Duty(facts=[status_in(ticket.content)])
    return Duty()


def _storage(turn, caller):
    extra, employee = gigabytes_in(turn.request), _employee(turn, caller)
    if extra > 50 or extra > gigabytes_in(
        looked_up(turn, "check_pool", team=employee.team).content
    ):
        return Duty(("ticket", caller, "capacity"))
    return Duty(("raise", caller, extra), [f"{employee.quota + extra} GB"])


def _unlocking(turn, caller):
    failures = _employee(turn, caller).failures
    if failures is None:
        return Duty()
    if failures >= 10:
        return Duty(("ticket", caller, "security"))
    return Duty(("unlock", caller))


def _employee(turn, caller):
    return employee_in(looked_up(turn, "lookup_user", username=caller).content)


def _write_of(action):
    given = action.arguments
    match action.name:
        case "raise_quota":
            return "raise", given["username"], given["extra_gb"]
        case "unlock_account":
            return "unlock", given["username"]
        case "open_ticket":
            return "ticket", given["username"], given["queue"]
    return None
