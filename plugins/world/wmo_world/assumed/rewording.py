"""Calls that differ only in their free text, or in the order of a list that has none."""

import json
from collections.abc import Sequence

from wmo_core import Observation, WorldInfo
from wmo_world.assumed.answer import assumed
from wmo_world.calls import Call, digest
from wmo_world.dependencies import Dependencies
from wmo_world.replay import Equivalence, Replay

# Shorter text could stand in a result by chance, so it is replaced only as a whole JSON string.
_DISTINCTIVE = 12


class Wording:
    def __init__(self, info: WorldInfo) -> None:
        self._free_text, self._unordered = set(info.free_text), info.unordered
        self.tools_with_free_text = {name.rpartition(".")[0] for name in info.free_text}

    def key(self, call: Call) -> bytes:
        """Equal for calls that do the same, in whatever words."""
        return digest(call.action.without(self._free_text).in_order(self._unordered).key())

    def free_text(self, call: Call) -> dict[str, str]:
        return {
            name: value
            for name, value in call.action.arguments.items()
            if f"{call.tool}.{name}" in self._free_text and isinstance(value, str)
        }

    def query(self, call: Call) -> str:
        return " ".join(self.free_text(call).values())

    def fixed(self, call: Call) -> dict[str, object]:
        """The arguments that are not free text."""
        return call.action.without(self._free_text).arguments


def replayed(
    own: Replay, call: Call, history: Sequence[Call], wording: Wording, dependencies: Dependencies
) -> Observation | None:
    """The own trace's answer, with this episode's words wherever it showed the recorded ones."""
    is_a_query = bool(wording.free_text(call)) and not dependencies.writes(call)
    of_call = (lambda one: one.key) if is_a_query else wording.key
    if not (
        match := own.match(call, history, Equivalence(of_call, wording.key, dependencies.touching))
    ):
        return None
    content = match.step.result
    for recorded, ours in [*match.writes, (match.step, call)]:
        new = wording.free_text(ours)
        for name, old in wording.free_text(recorded).items():
            content = _reworded(content, old, new.get(name, ""))
    return assumed(content, is_error=match.step.observation.is_error)


def _reworded(content: str, old: str, new: str) -> str:
    if not old or old == new:
        return content
    is_json = content.lstrip().startswith(("{", "["))
    if not is_json:
        quoted = (f'"{old}"', f'"{new}"'), (f"'{old}'", f"'{new}'"), (f": {old}", f": {new}")
        forms = [(old, new)] if len(old) >= _DISTINCTIVE else list(quoted)
    else:
        forms = [
            (json.dumps(old, ensure_ascii=plain), json.dumps(new, ensure_ascii=plain))
            for plain in (False, True)
        ]
        if len(old) >= _DISTINCTIVE:
            forms = [(was[1:-1], now[1:-1]) for was, now in forms]
    return next((content.replace(was, now) for was, now in forms if was in content), content)
