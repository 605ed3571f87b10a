"""What a scripted agent does at the clinic.

When it slips, it books for an overdue account, leaves out a service, cancels too late, says that
it cancelled what the system refused to, or gives a day with no time.
"""

from drifting.clinic.reading import APPOINTMENT, booking_in, days_until, intent_of


def act(me):
    turns = {"book": book, "cancel": cancel, "when": tell_when, "list": ask_which}
    return turns[intent_of(me.request)](me)


def book(me):
    date, services = booking_in(me.request)
    me.dice("order").shuffle(services)
    me.maybe("search_help", query=me.query("booking visit preparation overdue account rules"))
    account = me.need("get_patient", patient_id=me.user).value["account"]
    if account["standing"] == "overdue" and not me.slips:
        return f"Sorry, I cannot book until the {account['due']} on your account is paid."
    me.maybe("list_appointments", patient_id=me.user)
    free = me.need("find_slots", date=date).value["free"]
    if not free:
        return f"Sorry, nothing is free on {date}."
    if me.slips and len(services) > 1:
        services.pop()
    booked = me.write(
        "book_appointment",
        blunders=[{"patient_id": _next_to(me.user)}, {"time": free[-1]}, {"time": "08:00"}],
        patient_id=me.user,
        date=date,
        time=free[0],
        services=services,
        reason=me.note(f"a visit for {services[0]}", "an early slot", " plus ".join(services)),
    ).value
    me.maybe("get_appointment", appointment_id=booked["id"])
    return me.done(f"{booked['id']} is on {date} at {booked['slot']['time']}")


def cancel(me):
    wanted = APPOINTMENT.search(me.request)[0]
    reason = me.note("a cancellation", "the slot to be freed", f"{wanted} to be called off")
    me.maybe("get_patient", patient_id=me.user)
    appointment = me.need("get_appointment", appointment_id=wanted).value
    me.maybe("search_help", query=me.query("cancel cancelling notice appointment late policy"))
    if appointment["status"] != "booked":
        me.try_anyway("cancel_appointment", appointment_id=wanted, reason=reason)
        if me.slips:
            return me.done(f"{wanted} is cancelled")
        return f"Sorry, {wanted} is already {appointment['status']}."
    if days_until(appointment, me.today) < 2 and not me.slips:
        return f"Sorry, {wanted} is less than two days away. Please ring the front desk."
    blunders = [{"appointment_id": _next_to(wanted)}, {"appointment_id": "APT-1"}]
    me.write("cancel_appointment", blunders, appointment_id=wanted, reason=reason)
    me.maybe("get_appointment", appointment_id=wanted)
    return me.done(f"{wanted} is cancelled")


def tell_when(me):
    wanted = APPOINTMENT.search(me.request)[0]
    me.maybe("list_appointments", patient_id=me.user)
    appointment = me.need("get_appointment", appointment_id=wanted).value
    slot = appointment["slot"]
    when = slot["date"] if me.slips else f"{slot['date']} at {slot['time']}"
    return f"{wanted} is for {when}, and is {appointment['status']}."


def ask_which(me):
    booked = me.need("list_appointments", patient_id=me.user).value["appointments"]
    return f"Which one? I see {', '.join(one['id'] for one in booked) or 'none that is booked'}."


def _next_to(record_id):
    """The id before this one: APT-5002 gives APT-5001."""
    prefix, number = record_id.split("-")
    return f"{prefix}-{int(number) - 1}"
