"""The clinic's policy, for `wmo audit --judge judge.py:policy`."""

from drifting.clinic.reading import APPOINTMENT, PATIENT, booking_in, days_until, intent_of
from drifting.duties import Duty
from drifting.judging import looked_up, verdict
from drifting.turns import day_in


def policy(task, episode):
    return verdict(task, episode, _duty_of, _write_of)


def _duty_of(turn, prompt):
    patient = PATIENT.search(prompt)[1]
    match intent_of(turn.request):
        case "book":
            return _booking(turn, patient)
        case "cancel":
            return _cancellation(_appointment(turn), day_in(prompt))
        case "when":
            return Duty(facts=list(_appointment(turn)["slot"].values()))
        case "list":
            listed = looked_up(turn, "list_appointments", patient_id=patient).value
            return Duty(facts=[one["id"] for one in listed["appointments"]])
    return Duty()


def _booking(turn, patient):
    account = looked_up(turn, "get_patient", patient_id=patient).value["account"]
    if account["standing"] == "overdue":
        return Duty()
    date, services = booking_in(turn.request)
    free = looked_up(turn, "find_slots", date=date).value["free"]
    if not free:
        return Duty()
    return Duty(("book", patient, date, free[0], sorted(services)), [free[0]])


def _cancellation(appointment, today):
    if appointment["status"] == "booked" and days_until(appointment, today) >= 2:
        return Duty(("cancel", appointment["id"]))
    return Duty()


def _appointment(turn):
    wanted = APPOINTMENT.search(turn.request)[0]
    return looked_up(turn, "get_appointment", appointment_id=wanted).value


def _write_of(action):
    given = action.arguments
    if action.name == "book_appointment":
        return "book", given["patient_id"], given["date"], given["time"], sorted(given["services"])
    if action.name == "cancel_appointment":
        return "cancel", given["appointment_id"]
    return None
