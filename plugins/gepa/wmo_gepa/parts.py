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
    """`text` is to be rewritten. With `before` and `after`, it makes up the file."""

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
        lines = text.replace("\r\n", "\n")
        return (
            self.before + lines.replace("\n", "\r\n" if "\r\n" in original else "\n") + self.after
        )


def parts_of(path: str, whole: str, most: int) -> list[Part]:
    """A file, less a skill's front matter. A long one is cut where an unindented line begins."""
    if _NOT_TEXT.search(whole):
        return []
    head = _FRONT_MATTER.match(whole) if path.endswith(".md") else None
    start = head.end() if head else int(whole.startswith("\ufeff"))
    parts: list[Part] = []
    while len(whole) - start > most:
        cuts = [m.start() for m in _BLOCK_START.finditer(whole, start + 1, start + most)]
        after_gap = [cut for cut in cuts if whole.endswith(("\n\n", "\n\r\n"), 0, cut)]
        end = (after_gap or cuts or [whole.rfind("\n", start, start + most) + 1])[-1]
        if end <= start:  # one endless line: this is data, not writing
            return parts
        parts.append(Part.of(path, whole, start, end))
        start = end
    return [*parts, Part.of(path, whole, start, len(whole))]


def choose(parent: Candidate, evidence: Evidence, clues: str, turn: int, most: int) -> Part | None:
    """Files take turns, those that the `clues` name first. So do the parts of each."""
    paths = sorted(_editable(parent, evidence), key=lambda path: _rank(path, clues))
    files: list[list[Part]] = []
    for path in paths:  # a repository's files are read only as far as is needed
        text = parent.files[path]
        wanted = text.strip() or path == "SYSTEM.md" or len(paths) == 1
        if wanted and (parts := parts_of(path, text, most)) and _may_change(path, text, evidence):
            files.append(parts)
        if len(files) > turn:
            break
    if not files:
        return None
    lap, place = divmod(turn, len(files))
    return files[place][lap % len(files[place])]


def _editable(parent: Candidate, evidence: Evidence) -> Iterator[str]:
    for path in parent.files:
        structured = evidence.subject == "harness" and path in _STRUCTURED
        if not structured and (not evidence.targets or covers(evidence.targets, path)):
            yield path


def _rank(path: str, clues: str) -> tuple[bool, bool, bool, str]:
    name = PurePosixPath(path).name
    return (path != "SYSTEM.md", name not in clues, name.startswith("."), path)


def _may_change(path: str, text: str, evidence: Evidence) -> bool:
    """A protected file may lie among the targets, and only the search knows which."""
    try:
        evidence.check(Proposal("", {path: text + "\n"}))
    except CandidateError:
        return False
    return True
