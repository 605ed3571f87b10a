"""A change to a harness document, which applies whole or not at all."""

from __future__ import annotations

import json
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from wmo_core.compat.harness_doc import HarnessDoc, Surface, SurfaceKind, digest
from wmo_core.data.edits import apply_edit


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
        has_content, has_edits = self.content is not None, self.edits is not None
        if not self.rationale.strip():
            raise ValueError(f"the op on {self.surface_id} has no rationale")
        if self.op == "add" and (self.kind is None or not has_content or has_edits):
            raise ValueError(f"adding {self.surface_id} takes a kind and content, and no edits")
        if self.op == "replace" and has_content == has_edits:
            raise ValueError(f"replacing {self.surface_id} takes either content or edits")
        if self.op == "remove" and (has_content or has_edits):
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
        fields = ("expected_effect", "preconditions", "ops")
        asked = {name: proposal[name] for name in fields if name in proposal}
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
    _check_preconditions(parent, delta)
    surfaces: dict[str, Surface | None] = {surface.id: surface for surface in parent.surfaces}
    try:
        surfaces |= _changed_surfaces(parent, delta)
        kept = [surface for surface in surfaces.values() if surface]
        child = HarnessDoc(name=child_name, surfaces=kept)
    except ValidationError as error:
        raise ValueError(_first_problem(error)) from error
    delta.child_doc_hash = child.doc_hash
    return child


def _check_preconditions(parent: HarnessDoc, delta: HarnessDelta) -> None:
    hashes = parent.surface_hashes()
    for id, expected in delta.preconditions.items():
        if id not in hashes:
            raise ValueError(f"stale precondition on {id}: there is no such surface")
        if hashes[id] != expected:
            raise ValueError(f"stale precondition on {id}: its hash is {hashes[id]}")


def _changed_surfaces(parent: HarnessDoc, delta: HarnessDelta) -> dict[str, Surface | None]:
    """What each op makes of its surface, by id. None stands for one that is removed."""
    changed: dict[str, Surface | None] = {}
    for op in delta.ops:
        old = parent.surface(op.surface_id)
        if op.surface_id in changed:
            raise ValueError(f"{op.surface_id} has more than one op")
        if old and op.op != "add" and op.surface_id not in delta.preconditions:
            raise ValueError(f"the op on {op.surface_id} has no precondition")
        changed[op.surface_id] = _applied(op, old)
    return changed


def _applied(op: SurfaceOp, old: Surface | None) -> Surface | None:
    if old and op.op == "add":
        raise ValueError(f"cannot add {op.surface_id}: it already exists")
    if not old and op.op != "add":
        raise ValueError(f"cannot {op.op} {op.surface_id}: it does not exist")
    if old and op.kind not in (None, old.kind):
        raise ValueError(f"{op.surface_id} is of the kind {old.kind}, not {op.kind}")
    if op.op == "remove":
        return None
    given = op.model_dump(include={"kind", "content", "path", "budget"}, exclude_none=True)
    fields = (old.model_dump() if old else {"id": op.surface_id}) | given
    for edit in op.edits or []:
        fields["content"] = apply_edit(fields["content"], edit.old, edit.new, where=op.surface_id)
    return Surface(**fields)


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
