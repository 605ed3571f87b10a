"""Say what a world's answers depend on, so that a run can tell whether it is still the same."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

from wmo_core import Context, Fingerprints, Model, UsageError, WorldInfo, write_whole
from wmo_world import folders
from wmo_world.ladder import FREE_RUNGS
from wmo_world.world import LadderWorld

_TRACES_DIGEST = "traces.sha256"
_LEARNED = {"tools", "agents", "agent", "free_text", "unordered"}


class FingerprintedWorld(LadderWorld):
    """A saved world that is `Fingerprinted`. A rebuild from the same traces changes nothing."""

    def __init__(self, context: Context, info: WorldInfo, build: Path, model: Model | None) -> None:
        super().__init__(info, build, model)
        self._context = context

    def fingerprints(self) -> dict[str, str]:
        prints = Fingerprints(self._context)
        prints.add(f"the world {self.name}", [self.content_digest, list(self.rungs)])
        for rung in self.rungs.values():
            prints.add_component(rung)
        if self.model is not None:
            prints.add(f"the prompt of the world {self.name}", self.prompt)
            prints.add_model("world", self.info.model)
        return prints.result()

    @cached_property
    def content_digest(self) -> str:
        """Of the traces and of what was learned. The free rungs follow from those."""
        prints = Fingerprints(self._context)
        prints.add("content", [folders.REVISION, self._traces_digest()])
        prints.add("content", self.info.model_dump(include=_LEARNED))
        for rung in sorted(self.rungs.keys() - set(FREE_RUNGS)):
            for path in sorted((self.build / rung).rglob("*")):
                if path.is_file() and not self._belongs_to_a_free_rung(path):
                    prints.add_file(path)
        return "".join(digest for _, digest in sorted(prints.result().items()))

    def _belongs_to_a_free_rung(self, path: Path) -> bool:
        """A rung that builds on one which the ladder leaves out keeps it in its own folder."""
        return any(part in FREE_RUNGS for part in path.relative_to(self.build).parts)

    def _traces_digest(self) -> str:
        """A build's traces never change, so their digest is worked out once and kept with them."""
        kept = self.build / _TRACES_DIGEST
        with suppress(OSError):
            return kept.read_text(encoding="utf-8")
        digest = self.archive.content_digest()
        if self.build.is_dir():  # else a rebuild has removed it
            with suppress(OSError, UsageError), write_whole(kept) as file:  # it may be read-only
                file.write(digest)
        return digest
