"""A change to a harness document, which applies whole or not at all."""

from __future__ import annotations

import json
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from wmo_core.compat.harness_doc import HarnessDoc, Surface, SurfaceKind, digest

__all__ = ["FailureSignature", "GateRecord", "HarnessDelta", "SurfaceOp", "apply_delta"]


class FailureSignature(BaseModel):
    """The failures that a delta answers."""

    mechanism: str
    task_ids: list[str] = []
    unmet_assertions: list[str] = []


class GateRecord(BaseModel):
    accepted: bool
    reason: str
    suite_delta: float = 0.0
    suite_fraction_delta: float = 0.0
    full_delta: float = 0.0
    full_fraction_delta: float = 0.0
    holdout_delta: float | None = None
    holdout_fraction_delta: float | None = None


class Edit(BaseModel):
    old: str = Field(min_length=1)
    new: str


class SurfaceOp(BaseModel):
    """A replace keeps the surface's path and budget unless it gives others."""

    op: Literal["add", "replace", "remove"]
    surface_id: str
    rationale: str
    kind: SurfaceKind | None = None
    content: str | None = None
    edits: list[Edit] | None = Field(default=None, min_length=1)
    path: str | None = None
    budget: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = (self.content is not None, self.edits is not None)
        if not self.rationale.strip():
            raise ValueError(f"the op on {self.surface_id} has no rationale")
        if self.op == "add" and (self.kind is None or given != (True, False)):
            raise ValueError(f"adding {self.surface_id} takes a kind and content, and no edits")
        if self.op == "replace" and sum(given) != 1:
            raise ValueError(f"replacing {self.surface_id} takes either content or edits")
        if self.op == "remove" and any(given):
            raise ValueError(f"removing {self.surface_id} takes no content and no edits")
        return self


class HarnessDelta(BaseModel):
    """`preconditions` holds the content hash of each surface that is replaced or removed."""

    delta_id: str
    parent_doc_hash: str
    trigger: FailureSignature
    expected_effect: str
    preconditions: dict[str, str] = {}
    ops: list[SurfaceOp] = Field(min_length=1)
    child_doc_hash: str | None = None
    verdict: GateRecord | None = None

    @classmethod
    def parse(cls, parent: HarnessDoc, text: str) -> HarnessDelta:
        """The delta in a proposal's JSON. `ValueError` says in one line what is wrong."""
        try:
            proposal: Any = json.loads(text.removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the proposal is not valid JSON: {error}") from error
        if not isinstance(proposal, dict):
            raise ValueError("the proposal must be a JSON object")
        asked = {
            k: proposal[k] for k in ("expected_effect", "preconditions", "ops") if k in proposal
        }
        try:
            return cls(
                delta_id=digest(parent.doc_hash + json.dumps(asked.get("ops"), sort_keys=True)),
                parent_doc_hash=parent.doc_hash,
                trigger=FailureSignature(mechanism=""),
                **asked,
            )
        except ValidationError as error:
            raise ValueError(_first_problem(error)) from error


def apply_delta(parent: HarnessDoc, delta: HarnessDelta, child_name: str) -> HarnessDoc:
    """The child, whose hash is noted on the delta. `ValueError` gives the reason for a refusal."""
    if delta.parent_doc_hash != parent.doc_hash:
        raise ValueError(f"the delta is for {delta.parent_doc_hash}, not for {parent.doc_hash}")
    hashes = parent.surface_hashes()
    for id, expected in delta.preconditions.items():
        if hashes.get(id) != expected:
            found = f"its hash is {hashes[id]}" if id in hashes else "there is no such surface"
            raise ValueError(f"stale precondition on {id}: {found}")
    changed: dict[str, Surface | None] = {}
    try:
        for op in delta.ops:
            if op.surface_id in changed:
                raise ValueError(f"{op.surface_id} has more than one op")
            if op.op != "add" and op.surface_id in hashes.keys() - delta.preconditions.keys():
                raise ValueError(f"the op on {op.surface_id} has no precondition")
            changed[op.surface_id] = _applied(op, parent.surface(op.surface_id))
        surfaces = {surface.id: surface for surface in parent.surfaces} | changed
        child = HarnessDoc(name=child_name, surfaces=list(filter(None, surfaces.values())))
    except ValidationError as error:
        raise ValueError(_first_problem(error)) from error
    delta.child_doc_hash = child.doc_hash
    return child


def _applied(op: SurfaceOp, old: Surface | None) -> Surface | None:
    if (old is None) != (op.op == "add"):
        state = "already exists" if old else "does not exist"
        raise ValueError(f"cannot {op.op} {op.surface_id}: it {state}")
    if old and op.kind not in (None, old.kind):
        raise ValueError(f"{op.surface_id} is of the kind {old.kind}, not {op.kind}")
    if op.op == "remove":
        return None
    given = op.model_dump(include={"kind", "content", "path", "budget"}, exclude_none=True)
    fields = (old.model_dump() if old else {"id": op.surface_id}) | given
    for edit in op.edits or []:
        at = fields["content"].find(edit.old)
        if at < 0 or at != fields["content"].rfind(edit.old):
            how = "never matches" if at < 0 else "matches more than once"
            raise ValueError(f"the edit of {edit.old!r:.80} {how} in {op.surface_id}")
        fields["content"] = fields["content"].replace(edit.old, edit.new)
    return Surface(**fields)


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return f"{place}{': ' if place else ''}{problem['msg'].removeprefix('Value error, ')}"
