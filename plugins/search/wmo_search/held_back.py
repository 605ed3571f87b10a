"""Keep a run's validation and test tasks out of what comes from outside the run."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from wmo_core import Candidate, CopyCheck
from wmo_search.focus import targeted
from wmo_search.run import Run
from wmo_search.splits import spread


class HeldBack:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._sources = [path.resolve() for path in run.subject.task_sources]
        self._sources_inside = []
        if repository := run.subject.repository:
            root = repository.resolve()
            inside = [path for path in self._sources if path.is_relative_to(root)]
            self._sources_inside = [path.relative_to(root).as_posix() for path in inside]

    def is_quoted_in(self, text: str) -> bool:
        """Whether a text has an id, a request or an answer that only held-out tasks have."""
        return bool(self._run.subject.tasks and self._copy_check.refusal({"text": text}))

    def holds_tasks(self, path: str) -> bool:
        """Whether the tasks were read from this file of a candidate."""
        return any(f"{path}/".startswith(f"{source}/") for source in self._sources_inside)

    def safe_paths(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if not self.holds_tasks(path)]

    def task_files(self, candidate: Candidate) -> list[str]:
        return list(filter(self.holds_tasks, candidate.files)) if self._sources_inside else []

    def without_tasks(self, candidate: Candidate) -> Candidate:
        if not self.task_files(candidate):
            return candidate
        return replace(candidate, files=_Some(candidate.files, self.safe_paths(candidate.files)))

    def safe_links(self, links: Mapping[str, Path]) -> dict[str, Path]:
        """Less those that lead to the tasks, or to the root with its ledger."""
        closed = [*self._sources, self._run.context.root.resolve()]

        def is_safe(place: Path) -> bool:
            return not any(one.is_relative_to(place) or place.is_relative_to(one) for one in closed)

        return {name: place for name, place in links.items() if is_safe(place.resolve())}

    @cached_property
    def _copy_check(self) -> CopyCheck:
        run, split = self._run, self._run.plan.split
        files = run.candidate(run.baseline).files
        known = [
            [item.model_dump() for item in (*run.tasks(spread(split.train)), *run.subject.tools)],
            {path: files[path] for path in self.safe_paths(targeted(run.subject, files))},
        ]
        return CopyCheck.for_held_out(run.tasks(spread(split.validation + split.test)), known=known)


class _Some(Mapping[str, str]):
    """Some of a tree's files, each still read only when it is asked for."""

    def __init__(self, files: Mapping[str, str], paths: Iterable[str]) -> None:
        self._files, self._paths = files, dict.fromkeys(paths)

    def __getitem__(self, path: str) -> str:
        if path not in self._paths:
            raise KeyError(path)
        return self._files[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
