"""A parent as surfaces that a proposal's JSON can name, and that JSON as changes to files."""

import hashlib
import json
from collections import Counter
from pathlib import PurePosixPath

from pydantic import BaseModel, Field

from wmo_core import (
    Candidate,
    Evidence,
    HarnessDelta,
    HarnessDoc,
    Json,
    Proposal,
    Surface,
    SurfaceKind,
    SurfaceOp,
    UsageError,
    apply_delta,
    apply_edit,
    covers,
    parse,
)

_LISTED_FILES = 12


class HarnessParent:
    """A harness, whose surfaces are its document's. `files` is the text that an edit must match."""

    form = "harness"

    def __init__(self, parent: Candidate) -> None:
        self._doc = HarnessDoc.from_files("parent", parent.files)
        self.files = self._doc.to_files()

    def surfaces(self) -> dict[str, Json]:
        """Each surface's hash, and the file to read it in. One with no file is given whole."""
        listed: dict[str, Json] = {}
        for surface in self._doc.surfaces:
            if file := _file_of(surface):
                listed[surface.id] = {"hash": surface.content_hash, "file": f"parent/{file}"}
            else:
                listed[surface.id] = {"hash": surface.content_hash, "content": surface.content}
        return listed

    def unlisted(self) -> str:
        return ""

    def proposal(self, text: str) -> Proposal:
        delta = HarnessDelta.parse(self._doc, text)
        child = apply_delta(self._doc, delta, "child").to_files()
        changes = {}
        for path in self.files | child:
            if child.get(path) != self.files.get(path):
                changes[path] = child.get(path)
        return Proposal(delta.expected_effect, changes)


def _file_of(surface: Surface) -> str | None:
    if surface.kind == SurfaceKind.PROMPT:
        return "SYSTEM.md"
    if surface.kind == SurfaceKind.SKILL:
        return f"skills/{surface.slug}.md"
    if surface.kind == SurfaceKind.CODE:
        return surface.path or "runtime.py"
    return None


class _FileDelta(BaseModel):
    expected_effect: str
    preconditions: dict[str, str] = {}
    ops: list[SurfaceOp] = Field(min_length=1)


class FilesParent:
    """A repository or a prompt, each of whose surfaces is a file, named by its path.

    Not all of them are listed, so preconditions are optional.
    """

    form = "files"

    def __init__(self, parent: Candidate, evidence: Evidence) -> None:
        self._files, self._fixed = parent.files, [*evidence.links, *evidence.withheld]
        targets = evidence.targets or ["."]
        paths = evidence.focus or [path for path in self._files if covers(targets, path)]
        self._targets = [p for p in paths if p in self._files and p not in evidence.withheld]

    def surfaces(self) -> dict[str, Json]:
        """The likeliest files, less those that come in crowds, as translations do."""
        types = Counter(map(_type_of, self._targets))
        listed: dict[str, Json] = {}
        for path in self._targets:
            is_main_type = _type_of(path) == _type_of(self._targets[0])
            if is_main_type or types[_type_of(path)] <= _LISTED_FILES:
                text = self._files[path]
                listed[path] = {"lines": len(text.splitlines()), "hash": _hash(text)}
            if len(listed) == _LISTED_FILES:
                break
        return listed

    def unlisted(self) -> str:
        """How many files of each type may change besides the `surfaces`, as "34 .po, 2 .py"."""
        listed = self.surfaces()
        types = Counter(_type_of(path) for path in self._targets if path not in listed)
        return ", ".join(f"{count} {name}" for name, count in types.most_common(_LISTED_FILES))

    def proposal(self, text: str) -> Proposal:
        delta = _parse(text)
        for path, expected in delta.preconditions.items():
            found = _hash(self._files[path]) if path in self._files else None
            if found != expected:
                raise ValueError(f"stale precondition on {path}: its hash is {found}")
        changes: dict[str, str | None] = {}
        for op in delta.ops:
            path = str(PurePosixPath(op.surface_id))
            if any(part in ("", "..", ".git") for part in path.split("/")):
                raise ValueError(f'the path "{op.surface_id}" leaves the tree')
            if any(PurePosixPath(path).is_relative_to(fixed) for fixed in self._fixed):
                raise ValueError(f"{path} cannot change")
            if path in changes:
                raise ValueError(f"{path} has more than one op")
            changes[path] = _applied(op, self._files.get(path))
        return Proposal(delta.expected_effect, changes)


def _type_of(path: str) -> str:
    return PurePosixPath(path).suffix or "other"


def _parse(text: str) -> _FileDelta:
    try:
        given = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the proposal is not valid JSON: {error}") from error
    if isinstance(given, dict) and isinstance(given.get("ops"), list):
        for op in given["ops"]:
            if isinstance(op, dict):
                op["kind"] = "code"  # a harness has several kinds of surface, and files only one
    try:
        return parse(_FileDelta, given, "the proposal")
    except UsageError as error:
        raise ValueError(str(error)) from error


def _applied(op: SurfaceOp, text: str | None) -> str | None:
    """The text of a file after an op. None stands for no file, before it and after."""
    if op.op == "add":
        if text is not None:
            raise ValueError(f"cannot add {op.surface_id}: it already exists")
        return op.content
    if text is None:
        raise ValueError(f"cannot {op.op} {op.surface_id}: it does not exist")
    if op.edits is None:
        return op.content
    for edit in op.edits:
        text = apply_edit(text, edit.old, edit.new, where=op.surface_id, keep_crlf=True)
    return text


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogateescape"), digest_size=16).hexdigest()
