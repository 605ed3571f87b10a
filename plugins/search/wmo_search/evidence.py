"""All that proposers may know, as data, as one brief, and as a read-only folder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wmo_core import Candidate, CandidateRecord, Evidence, Json, SubjectKind, covers
from wmo_search import briefs
from wmo_search.briefs import Failure
from wmo_search.gates.protocols import Screening
from wmo_search.read_only_folder import FILE_CHARACTERS, ReadOnlyFolder
from wmo_search.records import for_proposers
from wmo_search.run import Run
from wmo_search.splits import spread

FORMAT = 1
SOURCE_FILES = 200
IN_THE_MANIFEST = {"id", "parent", "proposer", "hypothesis", "status", "reason", "gain"}


class EvidenceFolder:
    """Builds each turn's evidence in `folder`, which lies away from the ledger and its tests."""

    def __init__(self, run: Run, kind: SubjectKind, screening: Screening, folder: Path) -> None:
        self._run, self._kind, self._screening = run, kind, screening
        self._folder = ReadOnlyFolder(folder)
        self._tasks = run.tasks(spread(run.plan.split.train))
        self._written_candidates: set[str] = set()
        self._written_parent: tuple[str, int] | None = None  # its id, and how many outcomes it had

    def about(self, parent: Candidate, wanted: int) -> Evidence:
        run, subject = self._run, self._run.subject
        earlier = [for_proposers(record) for record in run.records]
        evidence = Evidence(
            subject=subject.kind,
            goal=briefs.goal(subject, run.options, self._kind.rules(subject)),
            objective=run.options.objective,
            tasks=self._tasks,
            outcomes=self._screening.study(parent.id),
            tools=subject.tools,
            earlier=earlier,
            folder=self._folder.path,
            seed=run.rng("evidence", len(earlier)).getrandbits(32),
            wanted=wanted,
            metric=subject.metric,
            targets=subject.targets,
            rivals={record.id: run.candidate(record.id) for record in earlier if record.tree},
            scores=self._scores(earlier),
        )
        failures = briefs.failures(evidence)
        evidence = replace(evidence, brief=briefs.brief(evidence, failures))
        with self._folder.writing():
            if self._written_parent is None:
                self._write_tasks_and_tools(evidence)
            self._write_parent(parent, evidence, failures)
            self._write_new_candidates(evidence)
            self._folder.write("brief.md", evidence.brief)
            self._write_manifest(parent, evidence)
        return evidence

    def _scores(self, records: Sequence[CandidateRecord]) -> dict[str, dict[str, float]]:
        ids = [record.id for record in records if record.status in ("baseline", "promising")]
        scores = {name: self._screening.scores_for_proposers(name) for name in ids}
        return {name: by_task for name, by_task in scores.items() if by_task}

    def _write_tasks_and_tools(self, evidence: Evidence) -> None:
        """A task's prompt is in the parent's files, and would crowd other tasks out of theirs."""
        tasks = [
            t.model_dump(exclude_defaults=True, exclude={"system_prompt"}) for t in self._tasks
        ]
        self._folder.write("tasks.jsonl", _json_lines(tasks))
        self._folder.write("tools.jsonl", _json_lines([t.model_dump() for t in evidence.tools]))

    def _write_parent(self, parent: Candidate, evidence: Evidence, failures: list[Failure]) -> None:
        if self._written_parent == (parent.id, len(evidence.outcomes)):
            return
        self._written_parent = parent.id, len(evidence.outcomes)
        self._folder.clear("parent")
        self._folder.clear("failures")
        self._write_source("parent", parent.files)
        for number, failure in enumerate(failures, 1):
            self._folder.write(f"failures/{number:02}.md", failure.account(width=4000))

    def _write_new_candidates(self, evidence: Evidence) -> None:
        run = self._run
        for record in evidence.earlier:
            if not record.tree or record.id in self._written_candidates:
                continue
            self._written_candidates.add(record.id)
            candidate, place = evidence.rivals[record.id], f"candidates/{record.id}"
            self._write_source(f"{place}/source", candidate.files)
            if record.parent:
                diff = run.store.diff(run.candidate(record.parent), candidate)
                self._folder.write(f"{place}/change.diff", diff)

    def _write_source(self, place: str, source: Mapping[str, str]) -> None:
        targets = self._run.subject.targets
        paths = [path for path in source if not targets or covers(targets, path)]
        for path in paths[:SOURCE_FILES]:
            self._folder.write(f"{place}/{path}", source[path])

    def _write_manifest(self, parent: Candidate, evidence: Evidence) -> None:
        manifest = {
            "format": FORMAT,
            "subject": evidence.subject,
            "parent": parent.id,
            "candidates": [one.model_dump(include=IN_THE_MANIFEST) for one in evidence.earlier],
            "files": self._folder.listing,
        }
        self._folder.write_unlisted("manifest.json", json.dumps(manifest))


def _json_lines(values: Sequence[Json]) -> str:
    """As many whole lines as fit in a file."""
    lines, room = [], FILE_CHARACTERS
    for value in values:
        line = json.dumps(value, default=str) + "\n"
        if len(line) <= room:
            lines.append(line)
            room -= len(line)
    return "".join(lines)
