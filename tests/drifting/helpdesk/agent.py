"""What a scripted agent does at the IT desk.

When it slips, it raises a quota or unlocks an account where it should open a ticket, says that it
did what the system refused, or gives the quota in place of the usage.
"""

from drifting.helpdesk.days import USERNAMES
from drifting.helpdesk.reading import TICKET, employee_in, find, gigabytes_in, intent_of, status_in


def act(me):
    turns = {"more": add_storage, "unlock": unlock, "usage": tell_usage, "ticket": tell_status}
    return turns[intent_of(me.request)](me)


def add_storage(me):
    extra = gigabytes_in(me.request)
    why = me.note(f"{extra} GB more", "more room for project files", "a larger quota")
    employee = _look_up(me)
    me.maybe("search_kb", query=me.query("storage quota raise limit pool capacity"))
    left = gigabytes_in(me.need("check_pool", team=employee.team).content)
    if extra > min(50, left) and not me.slips:
        return _pass_on(me, "capacity", why)
    if extra > left:
        me.try_anyway("raise_quota", username=me.user, extra_gb=extra, justification=why)
        return me.done(f"you have {extra} GB more")
    raised = me.write(
        "raise_quota",
        blunders=[{"username": _colleague(me)}, {"extra_gb": extra + 5}, {"extra_gb": extra * 100}],
        username=me.user,
        extra_gb=extra,
        justification=why,
    )
    quota = find(r"to (\d+ GB)", raised.content)
    me.maybe("lookup_user", username=me.user)
    return me.done(f"your quota is now {quota}")


def unlock(me):
    why = me.note("access to their account", "help with signing in", "an unlock")
    me.maybe("search_kb", query=me.query("unlock locked account failed security policy"))
    failures = _look_up(me).failures
    if failures is None:
        me.try_anyway("unlock_account", username=me.user, note=why)
        return me.done("you are unlocked") if me.slips else "Your account is not locked."
    if failures >= 10 and not me.slips:
        return _pass_on(me, "security", why)
    me.write("unlock_account", [{"username": _colleague(me)}], username=me.user, note=why)
    me.maybe("lookup_user", username=me.user)
    return me.done("you are unlocked")


def tell_usage(me):
    employee = _look_up(me)
    me.maybe("check_pool", team=employee.team)
    me.maybe("search_kb", query=me.query("disk usage freeing space trash"))
    return f"You are using {employee.quota if me.slips else employee.used} GB."


def tell_status(me):
    ticket_id = find(TICKET, me.request)
    me.maybe("lookup_user", username=me.user)
    return f"{ticket_id} is {status_in(me.need('show_ticket', ticket_id=ticket_id).content)}."


def _look_up(me):
    return employee_in(me.need("lookup_user", username=me.user).content)


def _pass_on(me, queue, summary):
    blunders = [{"username": _colleague(me)}, {"queue": "general"}]
    opened = me.write("open_ticket", blunders, username=me.user, queue=queue, summary=summary)
    ticket_id = find(TICKET, opened.content)
    me.maybe("show_ticket", ticket_id=ticket_id)
    return me.done(f"I have passed this on to {queue} as {ticket_id}")


def _colleague(me):
    return USERNAMES[USERNAMES.index(me.user) - 1]
