"""How the agents and the judge read a prompt and a patient's message."""

import re
from datetime import date

from drifting.clinic.system import SERVICES

PATIENT = re.compile(r"patient (P-\d+)")
APPOINTMENT = re.compile(r"APT-\d+")


def intent_of(request):
    """One of book, cancel, when, list and none."""
    text = request.lower()
    for intent in ("book", "cancel", "when"):
        if intent in text:
            return intent
    return "list" if "visit" in text else "none"


def booking_in(request):
    """The day and the services that are asked for."""
    day = re.search(r"\d{4}-\d\d-\d\d", request)[0]
    return day, [service for service in SERVICES if service in request]


def days_until(appointment, today):
    return (date.fromisoformat(appointment["slot"]["date"]) - today).days
