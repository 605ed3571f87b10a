"""Three small real environments, against which a world's answers can be checked.

Each begins every episode in the same state, and `calls` yields what an erratic agent might do.
"""

import json
import random
import subprocess
import tempfile
import uuid
from collections import Counter
from pathlib import Path

from wmo_core import Action, Observation, Step, ToolCall, Trace

PEOPLE = ["ana", "bo", "chen", "dev", "eli", "fay", "gus", "hana"]
WORDS = "login export search billing sync upload cache report mobile email slow broken".split()  # noqa: SIM905


class RefusalError(Exception):
    pass


class Oracle:
    def step(self, action):
        try:
            result = getattr(self, action.name)(**action.arguments)
        except RefusalError as refusal:
            return Observation(content=f"Error: {refusal}", is_error=True)
        return Observation(content=result if isinstance(result, str) else json.dumps(result))


def act(tool, /, **arguments):
    return Action.of(ToolCall(name=tool, arguments=arguments))


def phrase(rng):
    return " ".join(rng.sample(WORDS, 3))


class Tracker(Oracle):
    """Stores JSON records: tickets that are opened, changed, closed, deleted and listed."""

    def __init__(self):
        rng = random.Random(0)
        self.tickets, self.made = {}, 0
        for _ in range(15):
            ticket = self.create_ticket(phrase(rng), rng.choice(["low", "high"]))
            ticket.update(status=rng.choice(["open", "open", "closed"]), owner=rng.choice(PEOPLE))

    def create_ticket(self, title, priority):
        self.made += 1
        name = f"T-{100 + self.made}"
        ticket = {"id": name, "title": title, "priority": priority, "status": "open"}
        return self.tickets.setdefault(name, ticket | {"owner": None, "comments": []})

    def get_ticket(self, ticket_id):
        if ticket_id not in self.tickets:
            raise RefusalError(f"no ticket {ticket_id}")
        return self.tickets[ticket_id]

    def update_ticket(self, ticket_id, **fields):
        self._open(ticket_id).update(fields)
        return self.tickets[ticket_id]

    def add_comment(self, ticket_id, text):
        comments = self.get_ticket(ticket_id)["comments"]
        comments.append({"number": len(comments) + 1, "text": text})
        return {"ok": True}

    def close_ticket(self, ticket_id):
        self._open(ticket_id)["status"] = "closed"
        return f"Closed {ticket_id}."

    def delete_ticket(self, ticket_id):
        return {"deleted": self.tickets.pop(self.get_ticket(ticket_id)["id"])["id"]}

    def list_tickets(self, status):
        return [name for name, ticket in self.tickets.items() if ticket["status"] == status]

    def _open(self, ticket_id):
        if self.get_ticket(ticket_id)["status"] != "open":
            raise RefusalError(f"{ticket_id} is closed")
        return self.tickets[ticket_id]

    def calls(self, rng):
        pair = rng.sample(sorted(self.tickets), 2)
        for _ in range(10):
            name = rng.choice(pair) if rng.random() < 0.95 else f"T-{rng.randrange(200, 999)}"
            fields = {"title": phrase(rng), "owner": rng.choice(PEOPLE)}
            changed = dict(rng.sample(sorted(fields.items()), rng.randint(1, 2)))
            choices = {
                "get_ticket": (8, {"ticket_id": name}),
                "update_ticket": (3, {"ticket_id": name, **changed}),
                "add_comment": (2, {"ticket_id": name, "text": phrase(rng)}),
                "close_ticket": (1.5, {"ticket_id": name}),
                "delete_ticket": (1, {"ticket_id": name}),
                "create_ticket": (
                    2,
                    {"title": phrase(rng), "priority": rng.choice(["low", "high"])},
                ),
                "list_tickets": (1.5, {"status": rng.choice(["open", "closed"])}),
            }
            [tool] = rng.choices(list(choices), [weight for weight, _ in choices.values()])
            yield act(tool, **choices[tool][1])
            if tool == "create_ticket":
                pair[0] = f"T-{100 + self.made}"


class Bank(Oracle):
    """Speaks prose and does sums. It has a clock, random ids, and a setting that reads obey."""

    def __init__(self):
        self.balances = {name: 200 + 137 * n for n, name in enumerate(PEOPLE)}
        self.rate = 1

    def balance(self, holder):
        return f"{holder.upper()} has ${self.balances[holder]:.2f}."

    def deposit(self, holder, amount):
        self.balances[holder] += amount
        return f"Paid in ${amount:.2f}. The balance is ${self.balances[holder]:.2f}."

    def wire(self, payer, payee, amount):
        if amount > self.balances[payer]:
            raise RefusalError(f"{payer} is short of funds")
        self.balances[payer] -= amount
        self.balances[payee] += amount
        return "Done."

    def holdings(self):
        return f"The bank holds ${sum(self.balances.values()):.2f}."

    def choose_plan(self, plan):
        self.rate = {"basic": 1, "plus": 2, "gold": 3}[plan]
        return "Noted."

    def quote_interest(self, amount):
        return f"{amount * self.rate / 100:.2f} a year"

    def get_time(self):
        return f"2025-03-01T{random.SystemRandom().randrange(86400):05}"

    def order_card(self, holder):
        return f"Card {uuid.uuid4()} is on its way."

    def calls(self, rng):
        people = rng.sample(PEOPLE, 3)
        for _ in range(10):
            (one, other), amount = rng.sample(people, 2), rng.randrange(5, 600)
            yield rng.choice(
                [
                    *[act("balance", holder=one)] * 4,
                    *[act("deposit", holder=one, amount=amount)] * 2,
                    *[act("wire", payer=one, payee=other, amount=amount)] * 2,
                    act("holdings"),
                    act("choose_plan", plan=rng.choice(["basic", "plus", "gold"])),
                    act("quote_interest", amount=rng.choice([100, 500, 1000])),
                    act("get_time"),
                    act("order_card", holder=one),
                ]
            )


class Shell(Oracle):
    """The real `sh`, in a folder of its own."""

    def __init__(self):
        self.folder = tempfile.TemporaryDirectory()
        for word in WORDS[:3]:
            Path(self.folder.name, f"{word}.txt").write_text(f"notes on {word}\n")

    def terminal(self, command):
        done = subprocess.run(
            ["sh", "-c", command], cwd=self.folder.name, capture_output=True, text=True
        )
        if done.returncode:
            raise RefusalError(done.stderr)
        return done.stdout

    def calls(self, rng):
        for _ in range(6):
            one, other = (f"{word}.txt" for word in rng.sample(WORDS[:5], 2))
            commands = [
                "ls",
                f"cat {one}",
                f"wc -l {one}",
                f"grep -l {rng.choice(WORDS)} *",
                "cat *",
            ]
            commands += [f"echo {phrase(rng)} >> {one}", f"rm {one}", f"mv {one} {other}"]
            yield act("terminal", command=rng.choice([*commands, f"rm {one} {other}"]))


def record(oracle, seeds):
    """A trace of the real environment for each seed."""
    for seed in seeds:
        real = oracle()
        steps = [Step(action=a, observation=real.step(a)) for a in real.calls(random.Random(seed))]
        yield Trace(trace_id=str(seed), steps=steps)


def compare(world, oracle, seeds):
    """Play fresh episodes on the world's own answers, and count what became of the `calls`."""
    counts = Counter()
    for trace in record(oracle, seeds):
        env = world.env()
        for step in trace.steps:
            given, real = env.step(step.action), step.observation
            counts["calls"] += 1
            if given.metadata["source"] == "assumed":
                counts["assumed"] += 1
            elif given.metadata["source"] != "unknown":
                counts["answered"] += 1
                counts["exact"] += value(given.content) == value(real.content)
    return counts


def value(text):
    try:
        return json.loads(text)
    except ValueError:
        return text
