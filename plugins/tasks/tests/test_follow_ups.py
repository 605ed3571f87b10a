"""Which of the user's later messages are replayed after the turn that went wrong."""

from pathlib import Path

import pytest

from library import POLICY, agent, asks, renewal, save, user
from wmo_core import Context, Tasks, Worlds

WRONG = renewal(0, 2)
RECEIPT = "rc_0a0b0c0d"
THANKS = [*user("Thanks."), *agent("Not at all.")]
COMPLAINT = [*user("That's not what I asked."), *agent("Sorry.")]
ANOTHER = renewal(1, 0)["messages"][1:]
UNDOING = [*user("Undo that."), *asks("cancel_renewal", {"ok": True}, loan_id="L700")]
ITS_RECEIPT = [*user("Show the receipt."), *asks("get_receipt", {"paid": 0}, receipt_id=RECEIPT)]


@pytest.mark.parametrize(
    ("later", "replayed"),
    [
        (THANKS, ["Thanks."]),
        (user("Thanks."), []),
        (THANKS + COMPLAINT + THANKS, ["Thanks."]),
        (ANOTHER + THANKS, ["Please renew L701.", "Thanks."]),
        (THANKS + ANOTHER, ["Thanks.", "Please renew L701."]),
        (UNDOING + ANOTHER, []),
        (ANOTHER + ITS_RECEIPT, ["Please renew L701."]),
    ],
)
def test_only_later_turns_that_do_not_rest_on_the_mistake(wmo, later, replayed):
    wmo("build", "--file", save([WRONG | {"messages": WRONG["messages"] + later}]))
    Path("policy.py").write_text(POLICY)
    wmo("audit", "--judge", "policy.py:judge")
    [task] = Context().service(Tasks).mine(Context().service(Worlds).open())
    assert (task.follow_ups, task.expected) == (replayed, None)
