"""A parent as surfaces that a proposal's JSON can name, and that JSON as changes to files."""

import hashlib
import json
from collections.abc import Mapping
from itertools import islice
from pathlib import PurePosixPath

from pydantic import BaseModel, Field

from wmo_core import (
    Candidate,
    Evidence,
    HarnessDelta,
    HarnessDoc,
    Json,
    Proposal,
    SurfaceKind,
    SurfaceOp,
    UsageError,
    apply_delta,
    covers,
    parse,
)

_LISTED_FILES = 100


class HarnessParent:
    """Its surfaces are the document's. `files` is the text that an edit must match."""

    form = "harness"

    def __init__(self, parent: Candidate) -> None:
        self._doc = HarnessDoc.from_files("parent", parent.files)
        self.files = self._doc.to_files()

    def surfaces(self) -> dict[str, Json]:
        listed = {}
        for surface in self._doc.surfaces:
            file = {
                SurfaceKind.PROMPT: "SYSTEM.md",
                SurfaceKind.SKILL: f"skills/{surface.slug}.md",
                SurfaceKind.CODE: surface.path or "runtime.py",
            }.get(surface.kind)
            where = {"file": f"parent/{file}"} if file else {"content": surface.content}
            listed[surface.id] = {"hash": surface.content_hash, **where}
        return listed

    def proposal(self, text: str) -> Proposal:
        delta = HarnessDelta.parse(self._doc, text)
        child = apply_delta(self._doc, delta, "child").to_files()
        paths = [p for p in {**self.files, **child} if child.get(p) != self.files.get(p)]
        return Proposal(delta.expected_effect, {path: child.get(path) for path in paths})


class _FileDelta(BaseModel):
    expected_effect: str
    preconditions: dict[str, str] = {}
    ops: list[SurfaceOp] = Field(min_length=1)


class FilesParent:
    """A surface is a file, named by its path. Not all are listed, so preconditions are optional."""

    form = "files"

    def __init__(self, parent: Candidate, evidence: Evidence) -> None:
        self._files, self._targets = parent.files, evidence.targets or ["."]

    def surfaces(self) -> dict[str, Json]:
        paths = islice((p for p in self._files if covers(self._targets, p)), _LISTED_FILES)
        return {p: {"hash": _hash(self._files[p]), "file": f"parent/{p}"} for p in paths}

    def proposal(self, text: str) -> Proposal:
        delta, changes = _parse(text), dict[str, str | None]()
        for path, expected in delta.preconditions.items():
            if (found := _hash(self._files[path]) if path in self._files else None) != expected:
                raise ValueError(f"stale precondition on {path}: its hash is {found}")
        for op in delta.ops:
            path = str(PurePosixPath(op.surface_id))
            if {"", "..", ".git"} & set(path.split("/")):
                raise ValueError(f'the path "{op.surface_id}" leaves the tree')
            if path in changes:
                raise ValueError(f"{path} has more than one op")
            changes[path] = _applied(op, self._files.get(path))
        return Proposal(delta.expected_effect, changes)


def _parse(text: str) -> _FileDelta:
    try:
        given = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the proposal is not valid JSON: {error}") from error
    if isinstance(given, Mapping) and isinstance(ops := given.get("ops"), list):
        # A harness has several kinds of surface, and a repository only one.
        given = {**given, "ops": [o | {"kind": "code"} if isinstance(o, dict) else o for o in ops]}
    try:
        return parse(_FileDelta, given, "the proposal")
    except UsageError as error:
        raise ValueError(str(error)) from error


def _applied(op: SurfaceOp, old: str | None) -> str | None:
    if (old is None) != (op.op == "add"):
        state = "does not exist" if old is None else "already exists"
        raise ValueError(f"cannot {op.op} {op.surface_id}: it {state}")
    if old is None or op.edits is None:
        return op.content
    for edit in op.edits:
        before, after = edit.old, edit.new
        if old.count("\r\n") == old.count("\n") > 0:  # a model writes \n whatever it has read
            before, after = (t.replace("\r\n", "\n").replace("\n", "\r\n") for t in (before, after))
        if before not in old or old.find(before) != old.rfind(before):
            how = "matches more than once" if before in old else "never matches"
            raise ValueError(f"the edit of {edit.old!r:.80} {how} in {op.surface_id}")
        old = old.replace(before, after)
    return old


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogateescape"), digest_size=16).hexdigest()
