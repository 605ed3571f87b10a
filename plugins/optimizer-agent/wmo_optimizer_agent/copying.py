"""Refuse a change that holds what only one or two training tasks hold."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

from wmo_core import Candidate, CandidateError, Evidence, Task, covers

_WORD = re.compile(r"\w[\w@.-]*\w")
_CODES = re.compile(
    r"""[\w.-]+@[\w-]+\.[a-z.]+       # an address
      | (?=.*[^\W\d])(\D*\d){4}.*     # letters, and at least four digits
      | (?=.*[A-Z])(?=.*\d)[A-Z\d]{6,}  # a booking code
      | (?!.*000$)\d{6,}              # a long number that is not round
    """,
    re.VERBOSE,
)
_NUMBERED = re.compile(r"(?=.*[^\W\d])(?=.*\d).{5,}|.{16,}")
_SENTENCE, _FILES = 24, 200
_COMMON = 0.25  # what more than this share of the tasks hold is a rule of the domain


def check_copying(changes: Mapping[str, str | None], parent: Candidate, evidence: Evidence) -> None:
    """What the tools say is free to use, and so is what an accepted tree already had."""
    accepted = [
        evidence.rivals[record.id]
        for record in evidence.earlier
        if record.status != "rejected" and record.id in evidence.rivals
    ]
    known = [tool.model_dump_json() for tool in evidence.tools]
    known += [tree.files.get(path, "") for tree in (parent, *accepted) for path in changes]
    targets = (path for path in parent.files if covers(evidence.targets or ["."], path))
    known += [parent.files[path] for path in islice(targets, _FILES)]
    allowed, specific = _folded("\n".join(known)), _specific(evidence)
    for path, text in changes.items():
        folded = _folded(text or "")
        for string, task in specific.items():
            if _holds(folded, string) and not _holds(allowed, string):
                raise CandidateError(f'{path} copies "{string:.80}" from the task {task}')


def _specific(evidence: Evidence) -> dict[str, str]:
    """Each telling string, and a task that has it. A benchmark's tasks have only their ids."""
    holders: dict[str, dict[str, str]] = defaultdict(dict)
    for task in evidence.tasks:
        for string in _telling(task):
            holders[_folded(string)][task.group or task.task_id] = task.task_id
    most = max(1, _COMMON * len({task.group or task.task_id for task in evidence.tasks}))
    found = {text: min(tasks.values()) for text, tasks in holders.items() if len(tasks) <= most}
    names = [one.task_id for one in evidence.tasks] + [one.task_id for one in evidence.outcomes]
    return found | {_folded(name): name for name in names if _NUMBERED.fullmatch(name)}


def _telling(task: Task) -> Iterator[str]:
    sentences = [task.instruction, *task.gold, *task.outputs]
    yield from (text for text in sentences if len(text.strip()) >= _SENTENCE)
    calls = [json.dumps(call.arguments, ensure_ascii=False) for call in task.expected or ()]
    said = [message.content for message in (*task.history, *task.reference)]
    words = set(_WORD.findall("\n".join(sentences + calls + said)))
    yield from (word for word in words if len(word) <= 200 and _CODES.fullmatch(word))


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _holds(text: str, string: str) -> bool:
    return string in text and bool(re.search(rf"(?<!\w){re.escape(string)}(?!\w)", text))
