"""When two calls count as the same."""

from collections.abc import Collection

from wmo_core import Action, Task

_SOME_TEXT = "(any text)"


class Comparer:
    """Compares calls, less what a task exempts, the wording of free text, and a free order."""

    def __init__(self, task: Task, ignore: Collection[str]) -> None:
        self._exempt = {*ignore, *task.exempt}
        self._free_text = set(task.free_text or []) - self._exempt
        self._unordered = task.unordered or []

    def normalised(self, action: Action) -> Action:
        """The call with only what counts. Of free text, that is only whether there is any."""
        action = action.without(self._exempt).in_order(self._unordered)
        written = {name: _SOME_TEXT for name, text in self.free_text(action).items() if text}
        arguments = action.without(self._free_text).arguments | written
        return action.model_copy(update={"arguments": arguments})

    def free_text(self, action: Action) -> dict[str, str]:
        return {
            name: str(value or "").strip()
            for name, value in action.arguments.items()
            if f"{action.name}.{name}" in self._free_text
        }

    def key(self, action: Action) -> str:
        return self.normalised(action).key()
