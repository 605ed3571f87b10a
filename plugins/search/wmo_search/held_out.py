"""Find what a proposal has taken from the validation and test tasks."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from wmo_core import CandidateError, Task

_CODE = re.compile(r"[\w@#][\w@#.-]*\w")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class LeakError(CandidateError):
    """A proposal holds held-out data. Its source must not reach a proposer."""


class HeldOut:
    """The ids, instructions and expected answers that only validation and test contain."""

    def __init__(self, tasks: Sequence[Task], known: Any) -> None:
        """`known` is all that a proposer may rightly have read, as plain data."""
        self._tasks, self._known = tasks, known

    def check(self, changes: Mapping[str, str | None]) -> None:
        """The reason gives the place and never the text, since proposers read it."""
        for path, text in changes.items():
            folded = (text or "").casefold()
            for secret, what in self._secrets.items():
                if (found := _find(secret, folded)) and not _find(secret, self._public):
                    line = folded.count("\n", 0, found.start()) + 1
                    raise LeakError(f"{path} line {line} holds {what} of a held-out task")

    @cached_property
    def _public(self) -> str:
        return "\n".join(_strings(self._known)).casefold()

    @cached_property
    def _secrets(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for task in self._tasks:
            answers = [*task.gold, *_strings([call.arguments for call in task.expected or ()])]
            answers += [code for text in answers for code in _CODE.findall(text)]
            found |= dict.fromkeys(filter(_telling, answers), "an expected answer")
            if _telling(task.instruction):
                found[task.instruction] = "the instruction"
            if len(task.task_id) >= 3 and not re.fullmatch(r"[^\W\d_]{,15}|\d{,4}", task.task_id):
                found[task.task_id] = "the id"
        return {text.strip().casefold(): what for text, what in found.items()}


def _telling(text: str) -> bool:
    """Whether a text is too unusual to be written by chance, unlike a word, a date or a count."""
    text = text.strip()
    if " " in text or not re.search(r"[\d_@]", text):
        return len(text) >= 16
    if not re.search(r"[^\W\d]", text):
        return len(text) >= 5 and not _DATE.fullmatch(text)
    return len(text) >= 4


def _find(secret: str, text: str) -> re.Match[str] | None:
    return re.search(rf"(?<!\w){re.escape(secret)}(?!\w)", text) if secret in text else None


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from _strings([*value.keys(), *value.values()])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)
    elif value is not None:
        yield str(value)
