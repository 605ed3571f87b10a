"""The user's working tree as a commit, and its place among the candidates of a run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from wmo_core import (
    Candidate,
    CandidateError,
    CandidateRecord,
    Candidates,
    Context,
    RunSummary,
    UsageError,
    covers,
    suggest,
)
from wmo_repo.environments.builds import entries
from wmo_repo.paths import from_root
from wmo_repo.project import Project
from wmo_repo.repository import Repository, some

_ANCESTORS_LOOKED_AT = 200
_MADE_BY_TOOLS = re.compile(r"\..*|__pycache__|node_modules|venv|wmo\.toml|.*\.(egg-info|pyc|so|o)")


@dataclass(frozen=True)
class WorkingTree:
    """`edited` is `head` with the uncommitted `edits`. It lacks the `strays`."""

    project: Project
    store: Candidates
    head: Candidate
    edited: Candidate
    edits: list[str]
    strays: list[str]

    @classmethod
    def read(cls, context: Context, project: Project, message: str) -> "WorkingTree":
        """The one at `project.repository`. Later edits to it change nothing here."""
        store, root = context.service(Candidates), project.repository.root
        head, uncommitted = store.get("HEAD", root), project.uncommitted(context)
        # A new file outside the targets is a stray. An edit out there is tried, and rejected.
        edits = [
            path
            for path in uncommitted
            if path in head.files or covers(project.protection.targets, path)
        ]
        if ignored := _ignored_in_targets(project):
            context.say(
                f"Left out, since git ignores them: {some(ignored)}. "
                "To try such a file, first run: git add -f FILE"
            )
        try:
            edited = store.snapshot(root, edits, message)
        except CandidateError as error:
            raise UsageError(f"cannot try the working tree: {error}") from error
        return cls(project, store, head, edited, edits, sorted(set(uncommitted) - set(edits)))

    def changes_to(self, parent: Candidate) -> tuple[dict[str, str | None], list[str]]:
        """What gives the parent this tree's targets, and the paths that are left out.

        Those are what was committed outside the targets, or in protected files. Otherwise a commit
        to the README would have every later try rejected.
        """
        paths = self.store.changed(parent, self.edited)
        taken = {path for path in paths if path in self.edits} | set(self._changeable(paths))
        texts = {path: self.edited.files.get(path) for path in sorted(taken)}
        changes = {path: text for path, text in texts.items() if text != parent.files.get(path)}
        return changes, [path for path in paths if path not in taken]

    def started_from(self, records: Sequence[CandidateRecord]) -> str:
        """The candidate whose targets HEAD has, or else the nearest that is in HEAD's history."""
        usable = [record for record in records if record.status != "rejected"]
        by_tree = {record.tree: record.id for record in usable}
        words = ("--first-parent", "--format=%T", f"-{_ANCESTORS_LOOKED_AT}", self.head.id, "--")
        trees = self.project.repository.git("log", "--no-show-signature", *words).split()
        if trees[0] in by_tree:
            return by_tree[trees[0]]
        for record in usable:
            if not self._changeable(self._differences(record, self.head)):
                return record.id
        return next((by_tree[tree] for tree in trees if tree in by_tree), records[0].id)

    def is_kept_in(self, records: Sequence[CandidateRecord]) -> bool:
        """Whether one of these candidates holds all of the uncommitted edits."""
        return not self.edits or any(
            set(self.edits).isdisjoint(self._differences(record, self.edited))
            for record in reversed(records)
            if record.tree
        )

    def _differences(self, record: CandidateRecord, other: Candidate) -> list[str]:
        return self.store.changed(self.store.get(record.id, self.project.repository.root), other)

    def _changeable(self, paths: Sequence[str]) -> list[str]:
        targets, protected = self.project.protection.targets, self.project.protection.patterns()
        return [path for path in paths if covers(targets, path) and not covers(protected, path)]


def _ignored_in_targets(project: Project) -> list[str]:
    """The files that git ignores there, less the linked ones and those that tools leave."""
    root, targets = project.repository.root, project.protection.targets
    links = [from_root(project.options.folder, link) for link in project.options.link]
    found = set()
    for top in project.repository.ignored():
        if _is_made_by_tools(top.rpartition("/")[2]) or (root / top / "pyvenv.cfg").exists():
            continue
        for file in entries(root / top):
            path = file.relative_to(root).as_posix()
            is_wanted = covers(targets, path) and not covers(links, path)
            if is_wanted and not _is_made_by_tools(path.removeprefix(top)) and file.is_file():
                found.add(path)
    return sorted(found)


def _is_made_by_tools(path: str) -> bool:
    return any(map(_MADE_BY_TOOLS.fullmatch, path.split("/")))


def candidate_of(run: str, records: Sequence[CandidateRecord], name: str) -> CandidateRecord:
    """A candidate by its id, the start of that or its whole commit, or `baseline` or `best`."""
    if name == "baseline":
        return records[0]
    if name == "best":
        good = [one for one in records if one.status in ("promising", "champion")]
        unpruned = [one for one in good if not one.pruned]
        return max(unpruned, key=lambda one: one.gain or 0, default=records[0])
    found = [one for one in records if name and one.id.startswith(name[: len(one.id)])]
    if len(found) == 1:
        return found[0]
    if found:
        raise UsageError(f'"{name}" begins {len(found)} candidates. Write more of the id.')
    known = ["baseline", "best", *(record.id for record in records[-12:])]
    raise UsageError(f'the run {run} has no candidate "{name}". {suggest(name, known)}')


def worktree_of(run: RunSummary) -> Repository:
    """The working tree around us, which must be one of the run's repository."""
    here = Repository.around_here()
    if run.repository is None or not run.repository.is_dir():
        raise UsageError(f"the run {run.run} has no repository at {run.repository or 'all'}.")
    if _git_folder(Repository(run.repository)) != _git_folder(here):
        raise UsageError(
            f"the run {run.run} is of the repository {run.repository}, and {here.root} is no "
            "worktree of that. Make one there with: git worktree add --detach FOLDER"
        )
    return here


def _git_folder(repository: Repository) -> str:
    return str((repository.root / repository.git("rev-parse", "--git-common-dir")).resolve())
