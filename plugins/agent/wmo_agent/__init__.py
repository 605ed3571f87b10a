"""Run and improve the agent that you already have."""

WMO_API = 1
