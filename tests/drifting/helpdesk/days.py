"""How the IT desk begins, and what happens to it with no agent there."""

from drifting.helpdesk.system import Helpdesk

TEAMS = ["design", "finance", "research", "sales"]
SURNAMES = ["abara", "berg", "costa", "dubois", "endo", "farouk", "grant", "haas"]
USERNAMES = [f"{initial}.{surname}" for surname in SURNAMES for initial in "jmt"]
NEXT_STATUS = {"waiting": "assigned", "assigned": "resolved", "resolved": "resolved"}


def open_desk(dice):
    return Helpdesk(
        {
            "seed": dice.random(),
            "now": "2026-09-06T08:00:00",
            "users": {username: _user(dice) for username in USERNAMES},
            "pools": {team: dice.randint(40, 200) for team in TEAMS},
            "tickets": {},
        }
    )


def overnight(desk, dice):
    """Disks fill, accounts lock and unlock, pools are resized, and tickets move on."""
    for user in desk.state["users"].values():
        user["used"] = min(user["quota"], max(1, user["used"] + dice.randint(-4, 9)))
        if user["locked"] and dice.random() < 0.4:
            user.update(locked=False, failures=0)
        elif dice.random() < 0.2:
            user.update(locked=True, failures=dice.randint(3, 18))
    for team in dice.sample(TEAMS, 2):
        desk.state["pools"][team] = dice.randint(10, 240)
    for ticket in desk.state["tickets"].values():
        if dice.random() < 0.4:
            ticket["status"] = NEXT_STATUS[ticket["status"]]


def _user(dice):
    quota = dice.choice([100, 150, 200])
    used = dice.randint(30, quota - 10)
    return {
        "team": dice.choice(TEAMS),
        "quota": quota,
        "used": used,
        "locked": False,
        "failures": 0,
    }
