"""Play episodes on a cluster's workers, while the judge, the meter and the keys stay here.

A worker has the world and the harness's code. Each of its model calls comes back to this machine,
so the budget and the receipts are those of a local run.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Any, TypeVar, cast

from wmo_core import (
    Bill,
    CandidateError,
    ChatReply,
    ChatRequest,
    Cluster,
    Context,
    Episode,
    Harness,
    InfrastructureError,
    Json,
    Meter,
    Outcome,
    Settings,
    Task,
    UsageError,
)
from wmo_harness.player import Player, PlayOptions, _Attempt

T = TypeVar("T")
_PLAYERS_KEPT = 4


@dataclass(frozen=True)
class _Order:
    """`player` is the same for all episodes that one worker's `Player` may play."""

    player: str
    options: PlayOptions
    has_world: bool
    tables: Json
    files: dict[str, str]
    task: Task


@dataclass(frozen=True)
class _Question:
    """What a worker wants of a model: one of its methods, or with no arguments its attribute."""

    spec: str | None
    role: str
    member: str
    arguments: Json | None = None


class RemotePlayer(Player):
    def __init__(self, context: Context, options: PlayOptions, cluster: Cluster) -> None:
        if options.env and options.env.rpartition(":")[0].endswith(".py"):
            raise UsageError(
                "workers cannot see --env's file. Install it there, and write MODULE:NAME."
            )
        super().__init__(context, options)
        self._cluster, self._name, self._tables = cluster, token_hex(8), _tables(context)

    def _play(self, harness: Harness, task: Task, attempt: _Attempt) -> Episode:
        def answer(question: _Question) -> Any:
            with attempt.clock.calling("the model"):  # which ends an episode that nobody wants
                model = self._context.model(question.spec, role=question.role)
                member = getattr(model, question.member)
                return member if question.arguments is None else member(**question.arguments)

        options = PlayOptions(**self._options.model_dump(include=set(PlayOptions.model_fields)))
        # The judges stay here, with the labels and the files that they need.
        task = task.model_copy(update={"judges": [], "must_act": False})
        order = _Order(
            self._name, options, bool(self.world), self._tables, dict(harness.files), task
        )
        folder = cast(Any, self.world).info.folder.resolve() if self.world else None
        with attempt.clock.paused():  # the worker keeps the time, so waiting for one is not counted
            outcome: Outcome = self._cluster.call(f"{__name__}:play", order, folder, answer)
        attempt.episode = outcome.episode
        if outcome.owner == "candidate":
            raise CandidateError(outcome.error)
        if outcome.error or not outcome.episode:
            raise InfrastructureError(str(outcome.error), retry=outcome.retry)
        return outcome.episode


def _tables(context: Context) -> Json:
    """The settings that bear on an episode, whether from the file or from the environment."""
    settings, found = context.settings, dict[str, Json]()
    for kind in ("runtime", "simulator", "service"):
        for _, component in context.registry.components(kind):
            name, prefix = component.name, settings.variable(kind, component.name, "")
            wanted = kind != "service" or name in ("worlds", "sandbox")
            in_file = name in settings.tables.get(kind, {})
            if wanted and (in_file or any(one.startswith(prefix) for one in os.environ)):
                options = settings.options(
                    kind, name, getattr(component.load(), "Options", None), {}
                )
                found.setdefault(kind, {})[name] = (
                    options.model_dump(exclude_unset=True) if options else {}
                )
    return found


# The rest runs on a worker.

_Ask = Callable[[_Question], Any]
_asks: dict[str, _Ask] = {}
_ask: ContextVar[_Ask] = ContextVar("ask")
_players: dict[str, Player] = {}
_building = threading.Lock()


def play(order: _Order, world: Path, ask: _Ask) -> Outcome:
    _ask.set(ask)
    _asks[episode := token_hex(8)] = ask
    try:
        harness = Harness.from_files(order.files)
        return _player(order, world).outcome(episode, harness, order.task, threading.Event())
    finally:
        del _asks[episode]


def unjudged(task: Task, episode: Episode) -> float:
    return 0


def _player(order: _Order, world: Path) -> Player:
    with _building:
        if (key := f"{order.player} {world}") not in _players:
            own = {
                "world": str(world) if order.has_world else None,
                "judge": [f"{__name__}:unjudged"],
            }
            context = _WorkerContext(world.parent / "root", settings=Settings(order.tables))
            _players[key] = Player(context, order.options.model_copy(update=own))
            for old in list(_players)[:-_PLAYERS_KEPT]:
                del _players[old]
        return _players[key]


class _WorkerContext(Context):
    def service(self, protocol: type[T]) -> T:
        return cast(T, _FarMeter()) if protocol is Meter else super().service(protocol)


class _FarMeter:
    def model(self, spec: str | None, role: str) -> "_FarModel":
        return _FarModel(spec, role)

    def assign(self, role: str, spec: str) -> None:
        """The real meter has been told already."""

    @contextmanager
    def charging(self, episode: str) -> Iterator[Bill]:
        """Episodes share a world and its model, so the thread says whose call it is."""
        _ask.set(_asks[episode])
        yield Bill()


@dataclass
class _FarModel:
    spec: str | None
    role: str

    @cached_property
    def native_tools(self) -> bool:
        return bool(_ask.get()(_Question(self.spec, self.role, "native_tools")))

    def chat(self, request: ChatRequest) -> ChatReply:
        return cast(ChatReply, self._call("chat", request=request))

    def ask(self, prompt: str, *, system: str = "", max_tokens: int = 4096) -> str:
        return str(self._call("ask", prompt=prompt, system=system, max_tokens=max_tokens))

    def _call(self, method: str, **arguments: Any) -> Any:
        return _ask.get()(_Question(self.spec, self.role, method, arguments))
