"""The worlds on offer. One that is built, or built again, is served with no restart."""

import json
import re
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from starlette.exceptions import HTTPException

from wmo_core import (
    Context,
    Json,
    Model,
    SavedWorld,
    UsageError,
    WorldInfo,
    Worlds,
    read_text,
    suggest,
    write_whole,
)

WORLD_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
_CARD = "card.json"


class Catalog:
    def __init__(
        self, context: Context, only: list[str] | None, model: str | None, judge: str | None
    ) -> None:
        self._context, self._worlds = context, context.service(Worlds)
        self.model, self._judge = model, judge
        self._open: dict[str, SavedWorld] = {}
        self._opening = threading.Lock()
        # A mistake in a flag should show now, and not at some client's first request.
        for spec in filter(None, (model, judge)):
            context.model(spec)
        for name in only or ():
            self._open[name] = self._worlds.open(name, model=model)
        self._only = set(only) if only else None

    def list(self) -> Sequence[WorldInfo]:
        return [i for i in self._worlds.list() if self._only is None or i.name in self._only]

    def world(self, name: str) -> SavedWorld:
        offered = {info.name: info for info in self.list()}
        if name not in offered:
            raise HTTPException(404, self._why_not(name, offered))
        with self._opening:
            if name not in self._open or self._open[name].info.built != offered[name].built:
                self._open[name] = self._worlds.open(name, model=self.model)
            return self._open[name]

    def judge(self, world: WorldInfo) -> Model | None:
        spec = self._judge or self.model or world.model
        return self._context.model(spec, role="judge") if spec else None

    def add(self, info: WorldInfo, words: Json) -> None:
        """Offer a world that a client built, with the title and the like that it gave."""
        with write_whole(info.folder / _CARD) as file:
            json.dump(card(info) | words, file, indent=2)
        if self._only is not None:
            self._only.add(info.name)

    def _why_not(self, name: str, offered: Iterable[str]) -> str:
        """A damaged world is not listed, and opening it tells how. A folder's name is not tried."""
        if self._only is None and WORLD_NAME.fullmatch(name) and not Path(name).exists():
            try:
                self._worlds.open(name, model=False)
            except UsageError as error:
                return str(error)
        return f'unknown world "{name}". {suggest(name, offered)}'


def card(info: WorldInfo) -> Json:
    """A world as clients of 0.2.0 expect it described. Its folder may hold words to add."""
    saved: Json = {}
    with suppress(UsageError, ValueError, TypeError):  # no world is held back for its card
        saved = dict(json.loads(read_text(info.folder / _CARD)))
    provider, _, model = (info.model or "").partition(":")
    unset = ("task", "fidelity", "cost_per_step_usd", "latency_per_step_s", "license", "traces_hf")
    return {
        **{"schema_version": 1, "title": info.name, "description": "", "tags": []},
        **dict.fromkeys(unset),
        **saved,
        "name": info.name,
        "corpus": {"traces": info.traces, "steps": info.steps, "source": None},
        "provider": provider,
        "model_id": model,
        "built_at": info.built.isoformat(),
    }
