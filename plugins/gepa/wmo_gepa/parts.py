"""The pieces of text that a model may rewrite, and which of them is next."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from wmo_core import Candidate, CandidateError, Evidence, Proposal, covers

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_FRONT_MATTER = re.compile(r"\s*---.*?\n---[ \t]*(\r?\n|\Z)", re.DOTALL)
_BLOCK_START = re.compile(r"(?<=\n)(?=[^\s)\]}])")
_STRUCTURED = ("config.toml", "examples.jsonl")


@dataclass(frozen=True)
class Part:
    """A piece of a file. `text` is to be rewritten, and `before` and `after` are the rest."""

    path: str
    before: str
    text: str
    after: str

    @classmethod
    def of(cls, path: str, whole: str, start: int, end: int) -> "Part":
        """The space at each end stays outside, since a model's reply loses it."""
        span = whole[start:end]
        end = start + len(span.rstrip())
        start = min(end, start + len(span) - len(span.lstrip()))
        return cls(path, whole[:start], whole[start:end].replace("\r\n", "\n"), whole[end:])

    def file_with(self, text: str, original: str) -> str:
        """The whole file with a new text for this part, in the `original` file's line endings."""
        text = text.replace("\r\n", "\n")
        if "\r\n" in original:
            text = text.replace("\n", "\r\n")
        return self.before + text + self.after


def parts_of(path: str, whole: str, most: int) -> list[Part]:
    """A file, less a skill's front matter, in parts of at most `most` characters."""
    if _NOT_TEXT.search(whole):
        return []
    start = _start_of_body(path, whole)
    parts: list[Part] = []
    while len(whole) - start > most:
        end = _best_cut(whole, start, start + most)
        if end <= start:  # one endless line: this is data, not writing
            return parts
        parts.append(Part.of(path, whole, start, end))
        start = end
    return [*parts, Part.of(path, whole, start, len(whole))]


def _start_of_body(path: str, whole: str) -> int:
    """Where a file's text begins, after any front matter or byte-order mark."""
    front_matter = _FRONT_MATTER.match(whole)
    if front_matter and path.endswith(".md"):
        return front_matter.end()
    return 1 if whole.startswith("\ufeff") else 0


def _best_cut(whole: str, start: int, limit: int) -> int:
    """The start of a late line: if it can be, an unindented one, and one after an empty line."""
    unindented = [match.start() for match in _BLOCK_START.finditer(whole, start + 1, limit)]
    after_gap = [cut for cut in unindented if whole.endswith(("\n\n", "\n\r\n"), 0, cut)]
    if after_gap:
        return after_gap[-1]
    if unindented:
        return unindented[-1]
    return whole.rfind("\n", start, limit) + 1


def choose(parent: Candidate, evidence: Evidence, clues: str, turn: int, most: int) -> Part | None:
    """Files take turns, those that the `clues` name first. So do the parts of each."""
    paths = sorted(_editable(parent, evidence), key=lambda path: _rank(path, clues))
    parts_by_file: list[list[Part]] = []
    for path in paths:
        text = parent.files[path]
        may_be_empty = path == "SYSTEM.md" or len(paths) == 1
        if not text.strip() and not may_be_empty:
            continue
        parts = parts_of(path, text, most)
        if parts and _may_change(path, text, evidence):
            parts_by_file.append(parts)
        if len(parts_by_file) > turn:  # a repository's files are read only as far as is needed
            break
    if not parts_by_file:
        return None
    lap, place = divmod(turn, len(parts_by_file))
    parts = parts_by_file[place]
    return parts[lap % len(parts)]


def _editable(parent: Candidate, evidence: Evidence) -> Iterator[str]:
    for path in parent.files:
        if evidence.subject == "harness" and path in _STRUCTURED:
            continue
        if not evidence.targets or covers(evidence.targets, path):
            yield path


def _rank(path: str, clues: str) -> tuple[bool, bool, bool, str]:
    """A sort key: the system prompt, then the files that the clues name, with hidden ones last."""
    name = PurePosixPath(path).name
    return (path != "SYSTEM.md", name not in clues, name.startswith("."), path)


def _may_change(path: str, text: str, evidence: Evidence) -> bool:
    """A protected file may lie among the targets, and only the search knows which."""
    try:
        evidence.check(Proposal("", {path: text + "\n"}))
    except CandidateError:
        return False
    return True
