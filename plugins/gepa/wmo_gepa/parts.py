"""The pieces of text that a model may rewrite."""

import re
from dataclasses import dataclass

PACKAGE_FILES = ("__init__", "index", "mod")  # each stands for its folder
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_FRONT_MATTER = re.compile(r"\s*---.*?\n---[ \t]*(\r?\n|\Z)", re.DOTALL)
_BLOCK_START = re.compile(r"(?<=\n)(?=[^\s)\]}])")
_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:export|default|async|pub) )*(?:def|class|function|fn|func) (?!__)(\w+)"
    r"(?= ?[(:<{\[]| extends)"
    r"|^(?:(?:export|const|let) )*(?!__)(\w{3,})(?:: [^=\n]+)? =",
    re.MULTILINE,
)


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


def defined_names(text: str) -> set[str]:
    """The functions, classes and constants that some code defines, in most languages."""
    return {keyed or assigned for keyed, assigned in _DEFINITION.findall(text)}
