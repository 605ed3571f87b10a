"""The `Candidates` service: commits under private refs, in our repository or the user's."""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from wmo_core import Candidate, CandidateError, Context, Shipment, UsageError
from wmo_store.candidates import edits
from wmo_store.candidates.git import CACHES, Commit, GitError, git, users_git
from wmo_store.candidates.tree import SUBMODULE, Tree

REFS = "refs/wmo/candidates"
# With a fixed author and date, the same change to the same parent is the same candidate.
_SIGNATURE = b"wmo <wmo@localhost> 946684800 +0000"


class GitCandidates:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._private = context.root.resolve() / "candidates.git"
        self._git_dirs = {self._private: self._private}
        self._texts: dict[str, str] = {}

    def commit(
        self, parent: Candidate | None, changes: Mapping[str, str | None], message: str
    ) -> Candidate:
        base = self.stored(parent) if parent else None
        repository = (parent and parent.repository) or self._private
        git_dir = base.commit.git_dir if base else self._git_dir(repository)
        note = _message(message)
        script = [
            b"commit refs/wmo/draft\nmark :1\ncommitter %s\n" % _SIGNATURE,
            b"data %d\n%s" % (len(note), note),
            b"from %s\n" % base.commit.name.encode() if base else b"",
            edits.import_commands(base.entries if base else {}, changes),
            b"\nget-mark :1\nreset refs/wmo/draft\n\n",  # so the draft ref is never written
        ]
        name = git(git_dir, "fast-import", "--quiet", stdin=b"".join(script))
        return self._keep(Commit(git_dir, name.decode().strip()), repository)

    def get(self, revision: str, repository: Path | None = None) -> Candidate:
        repository = repository.resolve() if repository else self._private
        git_dir = self._git_dir(repository)
        # HEAD is the linked worktree's own, where the user works in one.
        ask = git if repository == self._private else users_git
        try:
            name = ask(
                repository, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
            )
        except GitError as error:
            fix = "Commit your files first" if revision == "HEAD" else "Check the name"
            raise UsageError(f'{repository} has no commit "{revision}". {fix}.') from error
        return self._candidate(Commit(git_dir, name.decode().strip()), repository)

    def tree(self, candidate: Candidate) -> str:
        commit = self.stored(candidate).commit
        return git(commit.git_dir, "rev-parse", f"{commit.name}^{{tree}}").decode().strip()

    def diff(self, old: Candidate, new: Candidate) -> str:
        before, after = self.stored(old).commit, self.stored(new).commit
        plain = ("--no-ext-diff", "--no-textconv", "--no-renames")
        patch = git(after.git_dir, "diff-tree", "-p", *plain, before.name, after.name)
        return patch.decode(errors="replace")

    def changed(self, old: Candidate, new: Candidate) -> list[str]:
        before, after = self.stored(old).commit, self.stored(new).commit
        names = git(after.git_dir, "diff-tree", "-r", "-z", "--name-only", before.name, after.name)
        return os.fsdecode(names).split("\0")[:-1]

    def export(self, candidate: Candidate, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot make {folder}: {error.strerror}. Name a folder.") from error
        with tempfile.TemporaryDirectory(prefix="wmo-") as git_dir:
            self.stored(candidate).commit.check_out(folder.resolve(), Path(git_dir))

    def shipments(self, candidate: Candidate) -> list[Shipment]:
        return [Shipment(path, commit.name, commit.pack) for path, commit in self.parts(candidate)]

    def parts(self, candidate: Candidate, at: str = ".") -> Iterator[tuple[str, Commit]]:
        """Each commit of a checkout, and its place. A submodule that is not fetched stays empty."""
        tree, repository = self.stored(candidate), candidate.repository
        yield at, tree.commit
        if not repository or repository == self._private:
            return
        for path, entry in tree.entries.items():
            if entry.mode == SUBMODULE and (repository / path / ".git").exists():
                with suppress(UsageError):
                    yield from self.parts(self.get(entry.blob, repository / path), f"{at}/{path}")

    def changes(self, candidate: Candidate, folder: Path) -> dict[str, str | None]:
        commit, folder = self.stored(candidate).commit, folder.resolve()
        # The checkout's own .git is not asked: whatever edited the files could edit that too.
        with tempfile.TemporaryDirectory(prefix="wmo-") as temporary:
            git_dir = Path(temporary)
            commit.borrow(git_dir)
            git(git_dir, "read-tree", commit.name, tree=folder)
            status = git(git_dir, "status", "--porcelain", "-zuall", "--no-renames", tree=folder)
        entries = self.stored(candidate).entries
        lines = os.fsdecode(status).split("\0")[:-1]
        return _read_changes(
            folder,
            {
                line[3:]: line[1] == "D"
                for line in lines
                if line[3:] not in entries or entries[line[3:]].mode != SUBMODULE
            },
            candidate.files,
        )

    def snapshot(self, repository: Path, paths: Sequence[str], message: str) -> Candidate:
        head = self.stored(self.get("HEAD", repository))
        parent = head.commit
        paths = [path for path in paths if path in head.entries or not _is_cache(path)]
        _check_files({path: repository / path for path in paths}, len(paths))
        # The user's own git reads the files, since their filters and line endings apply to them.
        with tempfile.TemporaryDirectory(prefix="wmo-") as temporary:
            quiet = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.splitIndex=false")
            run = partial(users_git, repository, *quiet, env={"GIT_INDEX_FILE": f"{temporary}/i"})
            listed = os.fsencode("".join(f"{path}\0" for path in paths))
            run("read-tree", parent.name)
            run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=listed)
            tree = run("write-tree").strip()
        text = b"tree %s\nparent %s\n" % (tree, parent.name.encode())
        text += b"author %s\ncommitter %s\n\n%s" % (_SIGNATURE, _SIGNATURE, _message(message))
        name = git(parent.git_dir, "hash-object", "-wt", "commit", "--stdin", stdin=text)
        return self._keep(Commit(parent.git_dir, name.decode().strip()), repository.resolve())

    def stored(self, candidate: Candidate) -> Tree:
        """The candidate's commit. One that was made by hand from plain files is stored first."""
        files = candidate.files
        if not isinstance(files, Tree):
            by_hand = candidate.repository is None
            made = self.commit(None, files, "") if by_hand else None
            return self.stored(made or self.get(candidate.id, candidate.repository))
        return files

    def _candidate(self, commit: Commit, repository: Path) -> Candidate:
        return Candidate(commit.name[:12], Tree(commit, self._texts), repository)

    def _keep(self, commit: Commit, repository: Path) -> Candidate:
        git(commit.git_dir, "update-ref", f"{REFS}/{commit.name}", commit.name)
        return self._candidate(commit, repository)

    def _git_dir(self, repository: Path) -> Path:
        if repository == self._private and not repository.exists():
            self._create_private()
        if repository not in self._git_dirs:
            try:
                found = users_git(repository, "rev-parse", "--git-common-dir").rstrip(b"\n")
            except GitError as error:
                raise UsageError(
                    f"cannot use {repository} as a git repository ({error.complaint})."
                ) from error
            self._git_dirs[repository] = (repository / os.fsdecode(found)).resolve()
        return self._git_dirs[repository]

    def _create_private(self) -> None:
        """Build it aside and rename it, so that another process never sees half of one."""
        with tempfile.TemporaryDirectory(dir=self._context.folder().resolve()) as temporary:
            draft = Path(temporary, "draft")
            draft.mkdir()
            git(draft, "init", "--quiet", "--bare", "--template=")
            try:
                draft.rename(self._private)
            except OSError:
                if not self._private.exists():
                    raise


def _message(text: str) -> bytes:
    return text.replace("\0", "").strip().encode(errors="replace") + b"\n"


def _read_changes(
    folder: Path, deleted: Mapping[str, bool], before: Mapping[str, str]
) -> dict[str, str | None]:
    """The text of each path that git saw change. A change of mode alone is no change."""
    written = {path: folder / path for path, gone in deleted.items() if not gone}
    _check_files(written, len(deleted))
    texts = {p: file.read_bytes().decode(errors="surrogateescape") for p, file in written.items()}
    return {p: texts.get(p) for p in deleted if p not in texts or texts[p] != before.get(p)}


def _check_files(files: Mapping[str, Path], changed: int) -> None:
    for path, file in files.items():
        if file.is_symlink() or (file.exists() and not file.is_file()):
            raise CandidateError(f"{path!r} is a link or a repository; only files may change.")
    edits.check_size(changed, sum(file.stat().st_size for file in files.values() if file.exists()))


def _is_cache(path: str) -> bool:
    return any(fnmatch(part, cache.rstrip("/")) for part in path.split("/") for cache in CACHES)
