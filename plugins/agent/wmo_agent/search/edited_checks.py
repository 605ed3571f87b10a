"""Find where a change has edited what it is measured by.

Judges, settings and tasks are read from the working tree, which in CI may be the very change that
is being judged.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

from wmo_agent.search.subject import scoring_specs
from wmo_core import Candidate, Settings, Subject, files_behind


def edited_checks(
    settings: Settings, subject: Subject, old: Candidate, changed: Collection[str]
) -> list[str]:
    """The changed paths that do the measuring, and that the working tree has otherwise than `old`.

    A new judge or a new task only adds a check, so neither counts. New settings may loosen one,
    and so may a file that comes or goes, if a judge of `old` would read it.
    """
    repository = subject.repository
    assert repository
    specs = [*scoring_specs(subject), *_specs_in(settings)]
    judges = _paths_in(repository, (file for spec in specs for file in files_behind(spec)))
    old_judges = "\n".join(old.files[path] for path in judges if path in old.files)
    tasks = _paths_in(repository, subject.task_sources)
    settings_file = _paths_in(repository, [Settings.FILE.resolve()])

    def is_loosened(path: str) -> bool:
        before, now = old.files.get(path, "").splitlines(), _lines_of(repository / path)
        if path in settings_file:
            return before != now
        if path in tasks:
            return not set(before) <= set(now)
        was_there, is_there = path in old.files, (repository / path).is_file()
        if was_there and is_there:
            return path in judges and before != now
        came, went = path in judges and not was_there, was_there and not is_there
        return (came or went) and _is_named_in(old_judges, PurePosixPath(path))

    return sorted(filter(is_loosened, changed))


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


def _is_named_in(source: str, path: PurePosixPath) -> bool:
    """A module is named by an import, and any other file by its whole name."""
    if path.suffix != ".py":
        return bool(re.search(rf"(?<![\w.-]){re.escape(path.name)}(?![\w.-])", source))
    module = path.parent.name if path.stem == "__init__" else path.stem
    return bool(re.search(rf"^\s*(from|import)\b.*\b{re.escape(module)}\b", source, re.MULTILINE))


def _lines_of(file: Path) -> list[str]:
    """As a commit's files are decoded."""
    return file.read_text("utf-8", "surrogateescape").splitlines() if file.is_file() else []
