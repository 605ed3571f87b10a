"""Find where a change has edited what it is measured by.

Judges, settings and tasks are read from the working tree, which in CI may be the very change that
is being judged.
"""

import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wmo_agent.search.judge_files import JudgeFiles
from wmo_agent.search.renames import renames
from wmo_agent.search.subject import scoring_specs
from wmo_core import Settings, Subject


@dataclass
class EditedChecks:
    """The paths of a change that do the measuring.

    The working tree has the change's version of those that are `edited`, and wmo's own Python has
    it of those that are `installed`. A judge that was `added` leaves the earlier ones as they were.
    """

    edited: list[str] = field(default_factory=list)
    installed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


def edited_checks(
    settings: Settings, subject: Subject, old: Mapping[str, str], changes: Mapping[str, str | None]
) -> EditedChecks:
    """`old` are the files before the change. A new task only adds a check, and does not count."""
    repository = subject.repository
    assert repository
    files = JudgeFiles(repository / path for path in {*old, *changes})
    named_by = files.behind([*scoring_specs(subject), *_specs_in(settings)])
    judges = _paths_in(repository, named_by)
    old_judges = [repository / path for path in judges if path in old]
    of_old_judges = _paths_in(repository, (one for file in old_judges for one in named_by[file]))
    tasks = _paths_in(repository, subject.task_sources)
    settings_file = _paths_in(repository, [Settings.FILE.resolve()])
    moved_from = renames(old, changes)

    found = EditedChecks()
    for path in sorted(changes.keys() & {*judges, *tasks, *settings_file}):
        before, now = _lines(old.get(moved_from.get(path, path))), _lines_of(repository / path)
        if now in (before, _lines(old.get(path))):
            if before != _lines(changes[path]) and _is_installed_as(path, changes[path]):
                found.installed.append(path)
        elif path in tasks and set(before or ()) <= set(now or ()):
            continue
        elif before is None and path in judges - of_old_judges:
            found.added.append(path)
        else:
            found.edited.append(path)
    return found


def _is_installed_as(path: str, text: str | None) -> bool:
    """`pip install .` copies src/app/rules.py to app/rules.py, where no checkout changes it."""
    parts = Path(path).parts
    sites = [Path(folder) for folder in sys.path if folder.endswith("-packages")]
    copies = [site.joinpath(*parts[start:]) for site in sites for start in range(len(parts))]
    return bool(text) and any(_lines_of(copy) == _lines(text) for copy in copies)


def _specs_in(settings: Settings) -> Iterator[str]:
    """Each text of the settings that may name a judge or an environment, or a file of theirs."""
    play = settings.tables.get("benchmark", {}).get("world", {})
    return _texts_in([play.get("judge"), play.get("env"), settings.tables.get("judge")])


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _paths_in(repository: Path, files: Iterable[Path]) -> set[str]:
    inside = [file for file in files if file.is_relative_to(repository)]
    return {file.relative_to(repository).as_posix() for file in inside}


def _lines(text: str | None) -> list[str] | None:
    return None if text is None else text.splitlines()


def _lines_of(file: Path) -> list[str] | None:
    """As a commit's files are decoded."""
    return _lines(file.read_text("utf-8", "surrogateescape") if file.is_file() else None)
