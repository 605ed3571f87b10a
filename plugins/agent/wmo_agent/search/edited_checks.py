"""Find where a change has edited what it is measured by.

Judges, settings and tasks are read from the working tree, which in CI may be the very change that
is being judged.
"""

from collections.abc import Collection
from pathlib import Path

from wmo_agent.search.subject import scoring_specs
from wmo_core import Candidate, Subject, files_behind

_SETTINGS = Path("wmo.toml")


def edited_checks(subject: Subject, old: Candidate, changed: Collection[str]) -> list[str]:
    """The changed paths that do the measuring, and that the working tree has otherwise than `old`.

    A new judge or a new task only adds a check, so neither counts. New settings may loosen one.
    """
    judges = {file for spec in scoring_specs(subject) for file in files_behind(spec)}
    settings = _SETTINGS.resolve()
    edited = []
    for file in {*judges, settings, *subject.task_sources}:
        if not (subject.repository and file.is_relative_to(subject.repository)):
            continue
        path = file.relative_to(subject.repository).as_posix()
        if path not in changed or (path not in old.files and file != settings):
            continue
        before, now = old.files.get(path, "").splitlines(), _lines_of(file)
        has_only_more_tasks = file in subject.task_sources and set(before) <= set(now)
        if before != now and not has_only_more_tasks:
            edited.append(path)
    return sorted(edited)


def _lines_of(file: Path) -> list[str]:
    """As a commit's files are decoded."""
    return file.read_text("utf-8", "surrogateescape").splitlines() if file.is_file() else []
