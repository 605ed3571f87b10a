"""What a cluster's worker runs to play one episode, and what passes between it and `remote.py`.

The worker builds an ordinary `Player`. Only its meter differs: every model that it gives out sends
its calls back to the machine that asked for the episode.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Any, TypeVar

from wmo_core import (
    Bill,
    Candidate,
    ChatReply,
    ChatRequest,
    Context,
    Episode,
    Fingerprints,
    Harness,
    Meter,
    Model,
    Outcome,
    Provider,
    Settings,
    Task,
    UsageError,
)
from wmo_harness.fingerprints import add_environment
from wmo_harness.player import Player, PlayOptions

T = TypeVar("T")

ENTRY_POINT = f"{__name__}:play"
_PLAYERS_KEPT = 4


@dataclass(frozen=True)
class EpisodeRequest:
    """All that a worker needs to play an episode. Those of one `player_id` share a `Player`.

    `files` are a harness. The user's own agent is named by `project`, and fetched once.
    """

    player_id: str
    options: PlayOptions
    settings: Settings
    has_world: bool
    files: dict[str, str]
    project: str
    task: Task


@dataclass(frozen=True)
class PlayedEpisode:
    """A worker's outcome, and the fingerprints of the world or environment as it has them."""

    outcome: Outcome
    conditions: dict[str, str]


@dataclass(frozen=True)
class _KeptPlayer:
    """A worker's `Player`, with the fingerprints of where it plays."""

    player: Player
    conditions: dict[str, str]
    projects: dict[str, Candidate] = field(default_factory=dict)


@dataclass(frozen=True)
class ProjectQuestion:
    """A worker wants the files of this episode's agent."""


@dataclass(frozen=True)
class ModelQuestion(ABC):
    """What a worker wants of the model that `spec` and `role` name."""

    spec: str | None
    role: str

    @abstractmethod
    def put_to(self, model: Model) -> object: ...


@dataclass(frozen=True)
class _NativeTools(ModelQuestion):
    def put_to(self, model: Model) -> bool:
        return model.native_tools


@dataclass(frozen=True)
class _Chat(ModelQuestion):
    request: ChatRequest

    def put_to(self, model: Model) -> ChatReply:
        return model.chat(self.request)


@dataclass(frozen=True)
class _Ask(ModelQuestion):
    prompt: str
    system: str
    max_tokens: int

    def put_to(self, model: Model) -> str:
        return model.ask(self.prompt, system=self.system, max_tokens=self.max_tokens)


Relay = Callable[[ModelQuestion | ProjectQuestion], Any]
"""Sends a question to the machine that asked for an episode, and returns the answer."""

# Episodes share a world and its model, so it is the thread that says whose relay a call takes.
_relay_of_thread: ContextVar[Relay] = ContextVar("relay")
_relay_of_episode: dict[str, Relay] = {}
_players: dict[tuple[str, Path], _KeptPlayer] = {}
_players_lock = threading.Lock()


def settings_for_a_worker(settings: Settings) -> Settings:
    """Those of what it builds in order to play. Others may hold keys, and stay on this machine."""
    return settings.only(kinds=["runtime", "simulator"], services=["worlds", "sandbox", "agents"])


def play(request: EpisodeRequest, world_folder: Path, relay: Relay) -> PlayedEpisode:
    """Play one episode. The score of its outcome means nothing, since no judge is here."""
    episode_id = token_hex(8)
    _relay_of_thread.set(relay)
    _relay_of_episode[episode_id] = relay
    try:
        kept = _player_for(request, world_folder)
        played = _played(request, kept, relay)
        outcome = kept.player.outcome(episode_id, played, request.task, threading.Event())
        return PlayedEpisode(outcome, kept.conditions)
    finally:
        del _relay_of_episode[episode_id]


def _played(request: EpisodeRequest, kept: _KeptPlayer, relay: Relay) -> Harness | Candidate:
    if not request.options.agent:
        return Harness.from_files(request.files)
    if request.project not in kept.projects:
        kept.projects.setdefault(request.project, Candidate("", relay(ProjectQuestion())))
    return kept.projects[request.project]


def no_judge(task: Task, episode: Episode) -> float:
    return 0


def _player_for(request: EpisodeRequest, world_folder: Path) -> _KeptPlayer:
    """The last few players are kept, since it takes time to open a world."""
    key = (request.player_id, world_folder)
    with _players_lock:
        if key not in _players:
            _players[key] = _new_player(request, world_folder)
            for old_key in list(_players)[:-_PLAYERS_KEPT]:
                del _players[old_key]
        return _players[key]


def _new_player(request: EpisodeRequest, world_folder: Path) -> _KeptPlayer:
    options = request.options.model_copy()
    options.world = str(world_folder) if request.has_world else None
    options.judge = [f"{__name__}:no_judge"]
    if options.agent:
        options.agent = options.agent.model_copy(update={"is_remote": True, "gates": {}})
    context = _WorkerContext(world_folder.parent / "root", settings=request.settings)
    player, prints = Player(context, options), Fingerprints(context)
    add_environment(context, prints, options, player)
    return _KeptPlayer(player, dict(prints.result()))


@dataclass
class _RelayedModel:
    """A `Model` on the machine that asked for this thread's episode."""

    spec: str | None
    role: str

    @cached_property
    def native_tools(self) -> bool:
        relay = _relay_of_thread.get()
        return bool(relay(_NativeTools(self.spec, self.role)))

    def chat(self, request: ChatRequest) -> ChatReply:
        relay = _relay_of_thread.get()
        reply: ChatReply = relay(_Chat(self.spec, self.role, request))
        return reply

    def ask(self, prompt: str, *, system: str = "", max_tokens: int = 4096) -> str:
        relay = _relay_of_thread.get()
        return str(relay(_Ask(self.spec, self.role, prompt, system, max_tokens)))


class _RelayedMeter(Meter):
    """A worker's `Meter`. The real one, on the other machine, keeps the budget and the receipts."""

    def model(self, spec: str | None, role: str) -> Model:
        return _RelayedModel(spec, role)

    def assign(self, role: str, spec: str) -> None:
        """The real meter has been told already."""

    def adopt(self, spec: str, provider: Provider) -> None:
        raise UsageError(f"a worker cannot call a provider object, as {spec} is. Drop --backend.")

    def open_account(
        self, run: str | None, *, max_usd: float | None = None, spent: float = 0
    ) -> None:
        """The real meter's account is open already."""

    @contextmanager
    def charging(self, candidate: str | None) -> Iterator[Bill]:
        """`play` gives the episode's id as the candidate, so a new thread finds its relay here."""
        if candidate is not None:
            _relay_of_thread.set(_relay_of_episode[candidate])
        yield Bill()


class _WorkerContext(Context):
    """A context whose meter is the `_RelayedMeter`."""

    def service(self, protocol: type[T]) -> T:
        stand_ins: dict[type, Any] = {Meter: _RelayedMeter()}
        service: T = stand_ins.get(protocol) or super().service(protocol)
        return service
