"""What patients ask, and what the clinic's hidden state makes the right response."""

from datetime import timedelta

from drifting.clinic.system import SERVICES
from drifting.duties import Duty, Request, thanks

PROMPT = """You are the receptionist of Larch Road Clinic. Today is {today}.
You are speaking with {name}, patient {id}.

Look a record up before you act on it. Book the earliest free time on the day that is asked for.
Decline to book for a patient whose account is overdue. Decline to cancel an appointment that is
less than two days away. Never say that you did something that you did not do."""

BOOK = [
    "Please book me in on {date} for: {services}.",
    "I'd like to book a visit ({services}). Do you have anything on {date}?",
    "Can you book {services} for {date}? As early as possible.",
]
CANCEL = ["Please cancel {id}.", "I can't make it to {id}. Could you cancel it?", "Cancel {id}."]
WHEN = ["When is {id}?", "I have lost my note about {id}. When is it?"]
VAGUE = ["I need to call off one of my visits.", "Something came up, and I have to drop a visit."]


def visit(clinic, dice):
    patient = dice.choice(list(clinic.state["patients"].values()))
    prompt = PROMPT.format(today=clinic.today, **patient)
    return prompt, _requests(clinic, patient, dice)


def _requests(clinic, patient, dice):
    first = dice.choices([_book, _cancel, _when], [9, 8, 3])[0]
    if first is _cancel and dice.random() < 0.25:
        booked = clinic.list_appointments(patient["id"])["appointments"]
        yield Request(dice.choice(VAGUE), Duty(facts=[one["id"] for one in booked]))
    yield first(clinic, patient, dice)
    if dice.random() < 0.25:
        yield dice.choice([_book, _cancel, _when])(clinic, patient, dice)
    elif dice.random() < 0.15:
        yield thanks(dice)


def _book(clinic, patient, dice):
    date = str(clinic.today + timedelta(days=dice.randint(1, 10)))
    services = dice.sample(SERVICES, dice.randint(1, 3))
    text = dice.choice(BOOK).format(date=date, services=" and ".join(services))
    free = clinic.find_slots(date)["free"]
    if patient["account"]["standing"] == "overdue" or not free:
        return Request(text)
    return Request(text, Duty(("book", patient["id"], date, free[0], sorted(services)), [free[0]]))


def _cancel(clinic, patient, dice):
    appointment = _recent_appointment(clinic, patient, dice)
    text = dice.choice(CANCEL).format(**appointment)
    in_time = appointment["slot"]["date"] >= str(clinic.today + timedelta(days=2))
    if appointment["status"] == "booked" and in_time:
        return Request(text, Duty(("cancel", appointment["id"])))
    return Request(text)


def _when(clinic, patient, dice):
    appointment = _recent_appointment(clinic, patient, dice)
    text = dice.choice(WHEN).format(**appointment)
    return Request(text, Duty(facts=list(appointment["slot"].values())))


def _recent_appointment(clinic, patient, dice):
    """Mostly one that is still booked, which may have been booked a moment ago."""
    everyones = clinic.state["appointments"].values()
    own = [one for one in everyones if one["patient_id"] == patient["id"]][-3:]
    return dice.choices(own, [5 if one["status"] == "booked" else 1 for one in own])[0]
