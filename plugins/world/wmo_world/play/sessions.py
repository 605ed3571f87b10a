"""The `Sessions` service: an episode's history, state and bill."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from uuid import uuid4

from wmo_core import (
    Action,
    Bill,
    Context,
    EnvState,
    EpisodeScore,
    Meter,
    Model,
    Observation,
    Phase,
    RunRecord,
    SavedWorld,
    Session,
    Step,
    UsageTotals,
)
from wmo_world.play.scoring import score


class WorldSessions:
    def __init__(self, context: Context) -> None:
        self._context = context

    def start(self, world: SavedWorld, session: Session | None = None) -> "WorldSession":
        return WorldSession(self._context, world, session or Session(id=uuid4().hex))


class WorldSession:
    """One episode. Calls from several threads take turns, so each step sees those before it."""

    def __init__(self, context: Context, world: SavedWorld, session: Session) -> None:
        self.session = session
        self._context = context
        self._world = world
        self._began = time.monotonic()
        self._bills: list[tuple[Phase, Bill]] = []
        self._lock = threading.Lock()

    @property
    def usage(self) -> RunRecord:
        bills = list(self._bills)
        by_phase: dict[Phase, list[Bill]] = {}
        for phase, bill in bills:
            by_phase.setdefault(phase, []).append(bill)
        return RunRecord(
            run_id=self.session.id,
            duration_seconds=time.monotonic() - self._began,
            total=_totals([bill for _, bill in bills]),
            by_phase={phase: _totals(its_bills) for phase, its_bills in by_phase.items()},
        )

    def step(self, action: Action, actual: Observation | None = None) -> Observation:
        with self._lock, self._charging(Phase.SERVE, self._world.model):
            observation = self._world.answer(action, self.session)
            self._append(action, actual.model_copy(deep=True) if actual else observation)
        return observation

    def seed(self, steps: Iterable[Step]) -> None:
        with self._lock:
            for step in list(steps):
                self._append(step.action, step.observation.model_copy(deep=True))

    def fork(self) -> "WorldSession":
        with self._lock:
            history = self.session.history
            changes = {
                "id": uuid4().hex,
                "state": self.session.state.model_copy(deep=True),
                # Scoring writes on the last step, so that one is not shared.
                "history": history[:-1] + [step.model_copy(deep=True) for step in history[-1:]],
            }
            return WorldSession(self._context, self._world, self.session.model_copy(update=changes))

    def score(self, judge: Model | None) -> EpisodeScore:
        with self._lock, self._charging(Phase.JUDGE, judge):
            scored = score(self.session, judge)
            if self.session.history:
                self.session.history[-1].observation.reward = scored.reward
        return scored

    def _append(self, action: Action, observation: Observation) -> None:
        session = self.session
        # Most steps leave the state alone, and a large one should not be copied for each.
        before = session.history[-1].state_before if session.history else None
        if before is None or before != session.state:
            before = session.state.model_copy(deep=True)
        action = action.model_copy(deep=True)  # the caller may reuse its own
        step = Step(action=action, observation=observation, state_before=before, task=session.task)
        session.history.append(step)
        _take_notes(session.state, observation)

    @contextmanager
    def _charging(self, phase: Phase, model: Model | None) -> Iterator[None]:
        if model is None:
            yield
            return
        with self._context.service(Meter).charging(None) as bill:
            try:
                yield
            finally:
                if bill.calls:
                    self._bills.append((phase, bill))


def _take_notes(state: EnvState, observation: Observation) -> None:
    """Keep in the state what the world's model noted for later steps."""
    note = observation.metadata.get("state_note")
    if isinstance(note, str) and note.strip():
        separator = "\n" if state.scratchpad else ""
        state.scratchpad += f"{separator}- {note.strip()}"
    profile = observation.metadata.get("state_update")
    if isinstance(profile, str) and profile.strip():
        state.structured["profile"] = profile.strip()


def _totals(bills: list[Bill]) -> UsageTotals:
    return UsageTotals(
        calls=sum(bill.calls for bill in bills),
        input_tokens=sum(bill.input_tokens for bill in bills),
        output_tokens=sum(bill.output_tokens for bill in bills),
        cost_usd=sum(bill.usd or 0.0 for bill in bills),
        unpriced_calls=sum(bill.unpriced_calls for bill in bills),
    )
