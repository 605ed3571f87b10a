"""What proposers inherit: the user's notes, and what earlier searches of the same subject tried.

All that a search tried was shaped by the tasks that steered it. So it is recalled only if each of
those steers this run too, and none tests it. The rule holds along a chain: whatever the earlier
search had itself recalled came from tasks that steered it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from wmo_core import (
    BriefingKind,
    CandidateRecord,
    RunSummary,
    Subject,
    SubjectKind,
    WmoError,
    fits,
    read_text,
)
from wmo_search import account
from wmo_search.briefs import joined, section
from wmo_search.held_back import HeldBack
from wmo_search.plan import Plan
from wmo_search.records import for_proposers, headline
from wmo_search.run import Run
from wmo_search.run_overview import gain_in_words

MOST_RUNS, MOST_ATTEMPTS, ATTEMPTS_IN_A_BRIEF = 10, 60, 12
NOTES_IN_A_BRIEF = 3000  # characters


@dataclass(frozen=True)
class Attempt:
    """A candidate of an earlier run, as screening left it."""

    run: str
    record: CandidateRecord
    gain: str = ""
    paths: Sequence[str] = ()
    diff: str = ""

    @property
    def diff_file(self) -> str:
        return f"earlier-runs/{self.run}/{self.record.id}.diff"

    @property
    def line(self) -> str:
        record = self.record
        fate = "; ".join(filter(None, [headline(record.screening, 200), self.gain]))
        line = f"- {record.status}: {headline(record.hypothesis, 300)} ({fate})"
        if self.diff:
            line += f" It changed {headline(', '.join(self.paths), 120)}: {self.diff_file}"
        return line


@dataclass(frozen=True)
class Background:
    notes: str
    attempts: Sequence[Attempt]

    @classmethod
    def of(cls, run: Run, kind: SubjectKind, held_back: HeldBack) -> "Background":
        searches = islice(_earlier_searches(run, kind), MOST_RUNS)
        attempts = _attempts(run, searches, held_back)
        return cls(_notes(run, held_back), list(islice(attempts, MOST_ATTEMPTS)))

    def text(self, *, whole: bool = False) -> str:
        notes, attempts = self.notes, self.attempts
        if not whole:
            # What worked, and then the latest of the rest.
            attempts = sorted(attempts, key=lambda one: one.record.status != "promising")
            attempts = attempts[:ATTEMPTS_IN_A_BRIEF]
            if len(notes) > NOTES_IN_A_BRIEF:
                notes = f"{notes[:NOTES_IN_A_BRIEF]}\n[The rest is in background.md.]"
        lines = "\n".join(attempt.line for attempt in attempts)
        caveat = "Their results are from screening. The parent may or may not have these changes."
        tried = section("What earlier runs tried", caveat, lines) if lines else ""
        return joined([section("The project's notes", notes), tried])

    def files(self) -> dict[str, str]:
        files = {one.diff_file: one.diff for one in self.attempts if one.diff}
        if text := self.text(whole=True):
            files["background.md"] = text
        return files


def _notes(run: Run, held_back: HeldBack) -> str:
    """Less any paragraph that quotes a held-out task."""
    path = run.context.root / "project.md"
    if not path.is_file():
        return ""
    try:
        paragraphs = read_text(path).strip().split("\n\n")
    except (WmoError, OSError) as error:
        run.context.log.warning(f"proposers go without the project's notes: {error}")
        return ""
    return joined(one for one in paragraphs if not held_back.is_quoted_in(one))


def _earlier_searches(run: Run, kind: SubjectKind) -> Iterator[RunSummary]:
    """The newest first. A comparison has no screening, so all that it found is test data."""
    earlier = [
        (summary, entry)
        for summary, entry in account.of(run).runs
        if (summary.subject, summary.repository) == (run.summary.subject, run.summary.repository)
    ]
    if not earlier:
        return
    own = account.Entry.of(run.plan)
    for summary, entry in earlier:
        if not entry.steering <= own.steering - own.test:
            continue
        try:
            plan = Plan.load(run.ledger, summary.run)
            is_same = _identity(kind, plan.subject) == _identity(kind, run.subject)
        except (WmoError, ValueError):  # a newer wmo made it, or another plugin's search
            continue
        if is_same and plan.challenger is None:
            yield summary


def _identity(kind: SubjectKind, subject: Subject) -> list[object]:
    own: object = [subject.options, subject.save_as or subject.name]
    if fits(kind, BriefingKind):
        own = kind.identity(subject.model_copy(update={"tasks": []}))
    return [subject.benchmark, subject.metric, bool(subject.tasks), own]


def _attempts(run: Run, searches: Iterator[RunSummary], held_back: HeldBack) -> Iterator[Attempt]:
    """The newest first, and each tree once. One that leaked a held-out task has no tree."""
    trees = set()
    for search in searches:
        for record in map(for_proposers, reversed(search.candidates[1:])):
            if not record.tree or record.tree in trees or record.status == "pending":
                continue
            trees.add(record.tree)
            attempt = _attempt(run, search, record)
            told = "\n".join([record.hypothesis, record.screening, attempt.diff])
            if not held_back.is_quoted_in(told):
                yield attempt


def _attempt(run: Run, search: RunSummary, record: CandidateRecord) -> Attempt:
    """A rejected change may have touched any file, so its diff could show any file."""
    if record.status == "rejected":
        return Attempt(search.run, record)
    gain = "" if run.subject.tasks else gain_in_words(record, search.candidates[0])
    try:
        old, new = run.candidate(str(record.parent)), run.candidate(record.id)
        paths, diff = run.store.changed(old, new), run.store.diff(old, new)
    except WmoError:  # its commit has been deleted
        return Attempt(search.run, record, gain)
    return Attempt(search.run, record, gain, paths, diff)
