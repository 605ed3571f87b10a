"""The IT desk, put together."""

from drifting.helpdesk import agent, days, judge, reading, system, users
from drifting.scenario import Scenario

HELPDESK = Scenario(
    name="helpdesk",
    system=system.Helpdesk,
    open=days.open_desk,
    overnight=days.overnight,
    visit=users.visit,
    act=agent.act,
    policy=judge.policy,
    user=reading.CALLER,
    fresh_id=reading.TICKET,
)
