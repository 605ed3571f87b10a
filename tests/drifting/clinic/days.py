"""How the clinic begins, and what happens to it with no agent there."""

from datetime import timedelta

from drifting.clinic.system import SERVICES, Clinic

FIRST_NAMES = ["Ada", "Bruno", "Chloe", "Dev", "Elif", "Femi"]
LAST_NAMES = ["Marsh", "Novak", "Ortiz", "Park", "Quinn"]


def open_clinic(dice):
    names = [f"{first} {last}" for first in FIRST_NAMES for last in LAST_NAMES]
    patients = [_patient(f"P-{number}", name, dice) for number, name in enumerate(names, 101)]
    clinic = Clinic(
        {
            "seed": dice.random(),
            "now": "2026-03-01T08:00:00",
            "patients": {patient["id"]: patient for patient in patients},
            "appointments": {},
            "cancellations": 700,
        }
    )
    for patient in patients:
        _book_by_phone(clinic, patient["id"], dice)
    return clinic


def overnight(clinic, dice):
    """Visits take place, reminders go out, bills fall due or are paid, and people ring in."""
    for appointment in clinic.booked():
        if appointment["slot"]["date"] < str(clinic.today):
            appointment["status"] = "completed"
        elif appointment["slot"]["date"] <= str(clinic.today + timedelta(days=2)):
            appointment["reminder_sent"] = True
    patients = clinic.state["patients"]
    for patient_id in dice.sample(sorted(patients), 5):
        patients[patient_id]["account"] = _account(dice)
    for patient_id in dice.sample(sorted(patients), 4):
        _book_by_phone(clinic, patient_id, dice)


def _patient(patient_id, name, dice):
    insurance = {"plan": dice.choice(["basic", "plus"]), "member": dice.randint(10_000, 99_999)}
    return {"id": patient_id, "name": name, "insurance": insurance, "account": _account(dice)}


def _account(dice):
    if dice.random() < 0.25:
        return {"standing": "overdue", "due": dice.randint(20, 300)}
    return {"standing": "good", "due": 0}


def _book_by_phone(clinic, patient_id, dice):
    date = str(clinic.today + timedelta(days=dice.randint(1, 8)))
    if free := clinic.find_slots(date)["free"]:
        services = [dice.choice(SERVICES)]
        clinic.book_appointment(patient_id, date, dice.choice(free), services, "Booked by phone")
