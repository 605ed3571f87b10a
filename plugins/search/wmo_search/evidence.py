"""All that proposers may know, as data, as one brief, and as a read-only folder."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from string import Template

from wmo_core import Candidate, CandidateRecord, Evidence, Json, Outcome, Task, covers
from wmo_search.gates import Gate
from wmo_search.run import EXAMPLE_MARK, PROOF_MARK, Run, headline
from wmo_search.splits import spread

FORMAT = 1
FILE_CHARACTERS, SOURCE_FILES, FAILURES = 100_000, 200, 50
FATE = {"id", "parent", "proposer", "hypothesis", "status", "reason", "gain"}
BRIEF_FAILURES, BRIEF_ATTEMPTS = 6, 12
_GOAL, _BRIEF = (
    Template(files("wmo_search").joinpath(name).read_text(encoding="utf-8"))
    for name in ("goal.md", "brief.md")
)


class Library:
    """Builds each round's evidence in `folder`, which lies away from the ledger and its tests."""

    def __init__(self, run: Run, gate: Gate, folder: Path) -> None:
        self._run, self._gate, self._folder = run, gate, folder
        self._tasks = run.tasks(spread(run.plan.split.train))
        self._files: dict[str, Json] = {}
        self._shelved: set[str] = set()
        self._parent: tuple[str, int] | None = None

    def evidence(self, parent: Candidate, wanted: int) -> Evidence:
        run, subject = self._run, self._run.subject
        earlier = [_screened(record) for record in run.records]
        evidence = Evidence(
            subject=subject.kind,
            goal=self._goal(),
            objective=run.options.objective,
            tasks=self._tasks,
            outcomes=self._gate.study(parent.id),
            tools=subject.tools,
            earlier=earlier,
            folder=self._folder,
            seed=run.rng("evidence", len(earlier)).getrandbits(32),
            wanted=wanted,
            metric=subject.metric,
            targets=subject.targets,
            rivals={r.id: run.candidate(r.id) for r in earlier if r.tree},
            scores={
                r.id: s
                for r in earlier
                if r.status in ("baseline", "promising") and (s := self._gate.shown(r.id))
            },
        )
        failures = self._failures(evidence)
        evidence = replace(evidence, brief=self._brief(evidence, failures))
        with self._unsealed():
            self._shelve(parent, evidence, failures)
        return evidence

    def _failures(self, evidence: Evidence) -> Sequence[tuple[Outcome, Task | None]]:
        """Unbounded scores have no full marks, so a whole benchmark's tasks go worst first."""
        if self._tasks:
            tasks = {task.task_id: task for task in self._tasks}
            return [(outcome, tasks[outcome.task_id]) for outcome in evidence.failures][:FAILURES]

        def merit(outcome: Outcome) -> float:
            return (outcome.score or 0) * (
                -1 if (outcome.metric or evidence.metric) == "min" else 1
            )

        return [(outcome, None) for outcome in sorted(evidence.outcomes, key=merit)[:FAILURES]]

    def _goal(self) -> str:
        subject = self._run.subject
        aim = f"{'Raise' if subject.metric == 'max' else 'Lower'} the score of this {subject.kind}."
        if self._run.options.objective == "cost":
            aim = f"Make this {subject.kind} cheaper to run, without lowering its score."
        limits = {
            "Only these paths may change": subject.targets,
            "These may not": subject.protected,
        }
        paths = [f"{say}: {headline(', '.join(own), 1000)}" for say, own in limits.items() if own]
        if placeholders := ", ".join(f"{{{{{name}}}}}" for name in self._run.placeholders):
            paths.append(f"Each task fills these in SYSTEM.md, so keep them all: {placeholders}")
        return _GOAL.substitute(
            aim=f"{aim} {subject.goal}".strip(), limits="\n".join(paths)
        ).strip()

    def _brief(self, evidence: Evidence, failures: Sequence[tuple[Outcome, Task | None]]) -> str:
        attempts = [
            f"- {r.id}, {r.status}: {headline(r.hypothesis, 300)} ({headline(r.reason, 300)})"
            for r in evidence.earlier[1:][-BRIEF_ATTEMPTS:]
        ]
        accounts = [_account(*pair, 400) for pair in failures[:BRIEF_FAILURES]]
        return _BRIEF.substitute(
            goal=evidence.goal,
            failures="\n\n".join(accounts) or "It failed none of the tasks that it played.",
            earlier="\n".join(attempts) or "None.",
        )

    def _shelve(
        self, parent: Candidate, evidence: Evidence, failures: Sequence[tuple[Outcome, Task | None]]
    ) -> None:
        if self._parent is None:
            self._write(
                "tasks.jsonl",
                _lines([_less_the_prompt(task) for task in self._tasks]),
            )
            self._write("tools.jsonl", _lines([tool.model_dump() for tool in evidence.tools]))
        if self._parent != (parent.id, len(evidence.outcomes)):
            self._parent = parent.id, len(evidence.outcomes)
            self._clear("parent")
            self._clear("failures")
            self._write_source("parent", parent.files)
            for number, (outcome, task) in enumerate(failures, 1):
                self._write(f"failures/{number:02}.md", _account(outcome, task, 4000))
        for record in evidence.earlier:
            if record.tree and record.id not in self._shelved:
                self._shelved.add(record.id)
                own, place = evidence.rivals[record.id], f"candidates/{record.id}"
                self._write_source(f"{place}/source", own.files)
                if record.parent:
                    diff = self._run.store.diff(self._run.candidate(record.parent), own)
                    self._write(f"{place}/change.diff", diff)
        self._write("brief.md", evidence.brief)
        manifest = {
            "format": FORMAT,
            "subject": evidence.subject,
            "parent": parent.id,
            "candidates": [record.model_dump(include=FATE) for record in evidence.earlier],
            "files": {
                path: about for path, about in self._files.items() if path != "manifest.json"
            },
        }
        self._write("manifest.json", json.dumps(manifest), bounded=False)

    def _write_source(self, place: str, source: Mapping[str, str]) -> None:
        targets = self._run.subject.targets
        for path in [p for p in source if not targets or covers(targets, p)][:SOURCE_FILES]:
            self._write(f"{place}/{path}", source[path])

    def _write(self, name: str, text: str, *, bounded: bool = True) -> None:
        cut = bounded and len(text) > FILE_CHARACTERS
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        size = path.write_bytes(text[: FILE_CHARACTERS if cut else None].encode(errors="replace"))
        path.chmod(0o444)
        self._files[name] = {"bytes": size, "cut": cut}

    def _clear(self, place: str) -> None:
        shutil.rmtree(self._folder / place, ignore_errors=True)
        self._files = {
            n: about for n, about in self._files.items() if not n.startswith(f"{place}/")
        }

    @contextmanager
    def _unsealed(self) -> Iterator[None]:
        self._folder.mkdir(exist_ok=True)  # a proposer may have removed it
        self._folder.chmod(0o700)
        yield
        self._folder.chmod(0o555)


def _screened(record: CandidateRecord) -> CandidateRecord:
    """The record less a proof's result, a held-out task's error and a leaking proposal's words."""
    screening, proof, _ = record.reason.partition(PROOF_MARK)
    reason, example, _ = screening.partition(EXAMPLE_MARK)
    shown = {
        "status": "promising" if proof else record.status,
        "reason": reason + " errors" * bool(example),
        "hypothesis": record.hypothesis if record.tree else "",
    }
    return record.model_copy(update=shown)


def _less_the_prompt(task: Task) -> Json:
    """The prompt is in the parent's files, and would crowd the tasks out of theirs."""
    return task.model_dump(exclude_defaults=True, exclude={"system_prompt"})


def _lines(values: Sequence[Json]) -> str:
    """As many whole lines as fit in a file."""
    lines, room = [], FILE_CHARACTERS
    for line in (json.dumps(value, default=str) + "\n" for value in values):
        if len(line) <= room:
            lines.append(line)
            room -= len(line)
    return "".join(lines)


def _account(outcome: Outcome, task: Task | None, width: int) -> str:
    """A failure for a reader: the task, each step with the rung that answered, and the verdict."""
    result = f"error: {outcome.error}" if outcome.error else f"score {outcome.score:g}"
    lines = [f"## {headline(outcome.task_id)} ({headline(result, width)})"]
    if task:
        if task.variables:
            values = json.dumps(task.variables, ensure_ascii=False)
            lines.append(f"Variables: {headline(values, width)}")
        lines += [
            f"Earlier, {m.role}: {headline(m.content, width)}"
            for m in task.history[-width // 200 :]
            if m.content
        ]
        lines.append(f"Task: {headline(task.instruction, 2 * width)}")
    if episode := outcome.episode:
        for step in episode.steps[: width // 40]:
            call = f"{step.action.name} {json.dumps(step.action.arguments, ensure_ascii=False)}"
            source = step.observation.metadata.get("source", "real")
            lines.append(f"Call: {headline(call, width)}")
            lines.append(f"Result ({source}): {headline(step.observation.content, width)}")
        lines.append(f"Answer: {headline(episode.answer, width)}")
    if outcome.reason:
        lines.append(f"Why: {outcome.reason[: 4 * width]}")
    return "\n".join(lines)
