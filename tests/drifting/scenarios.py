"""The environments, by name."""

from drifting.clinic.scenario import CLINIC
from drifting.helpdesk.scenario import HELPDESK

SCENARIOS = {scenario.name: scenario for scenario in (CLINIC, HELPDESK)}
