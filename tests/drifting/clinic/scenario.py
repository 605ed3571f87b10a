"""The clinic, put together."""

from drifting.clinic import agent, days, judge, reading, system, users
from drifting.scenario import Scenario

CLINIC = Scenario(
    name="clinic",
    system=system.Clinic,
    open=days.open_clinic,
    overnight=days.overnight,
    visit=users.visit,
    act=agent.act,
    policy=judge.policy,
    user=reading.PATIENT,
    fresh_id=reading.APPOINTMENT,
)
