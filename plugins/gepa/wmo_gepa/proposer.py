"""The proposer `gepa`: merge where that may pay, and otherwise reflect and rewrite."""

from collections.abc import Iterator
from random import Random

from pydantic import BaseModel, Field, PositiveInt

from wmo_core import Candidate, CandidateError, Candidates, Context, Evidence, Proposal
from wmo_gepa import parts, reflection
from wmo_gepa.merging import Match, find_match
from wmo_gepa.rewriting import check_syntax, fenced, prompt, rewrite


class GepaProposer:
    class Options(BaseModel):
        failures: PositiveInt = Field(3, description="How many the model sees at once.")
        part_characters: int = Field(24_000, ge=100, description="A longer file is cut in parts.")
        merge: bool = True

    def __init__(self, context: Context) -> None:
        self._context = context
        self._options: GepaProposer.Options = context.options
        self._model = context.model()

    def propose(self, parent: Candidate, evidence: Evidence) -> Iterator[Proposal | CandidateError]:
        rng = Random(evidence.seed)
        first = sum(record.proposer == self._context.name for record in evidence.earlier)
        for turn in range(first, first + evidence.wanted):
            try:
                merged = self._merge(parent, evidence, rng) if self._options.merge else None
                if not (proposal := merged or self._reflect(parent, evidence, turn, rng)):
                    return
                yield proposal
            except CandidateError as error:
                yield error

    def _reflect(
        self, parent: Candidate, evidence: Evidence, turn: int, rng: Random
    ) -> Proposal | None:
        if not (batch := reflection.batch(evidence, self._options.failures, rng)):
            return None
        failures, most = reflection.report(batch, evidence), self._options.part_characters
        if not (part := parts.choose(parent, evidence, evidence.goal + failures, turn, most)):
            return None
        request, old = reflection.request(part, failures, evidence), parent.files[part.path]
        new = rewrite(self._model, part.path, part.text, request)
        check_syntax(part.path, old, text := part.file_with(new.text, old))
        hypothesis = f"A new {part.path} does better on the tasks that the old one did worst on."
        return Proposal(new.hypothesis or hypothesis, {part.path: text})

    def _merge(self, parent: Candidate, evidence: Evidence, rng: Random) -> Proposal | None:
        """Each pair is tried once in a run. An empty file in `memory` is the note of that."""
        notes = evidence.memory / "merged-v1"
        tried = [note.name for note in (notes / parent.id).glob("*")]
        if not (match := find_match(parent.id, evidence, tried, rng)):
            return None
        try:
            changes: dict[str, str | None] | CandidateError = self._united(parent, match, evidence)
        except CandidateError as error:
            changes = CandidateError(f"the merge with {match.partner} failed: {error}")
        for one, other in ((parent.id, match.partner), (match.partner, parent.id)):
            (notes / one).mkdir(parents=True, exist_ok=True)
            (notes / one / other).touch()
        if isinstance(changes, CandidateError):
            raise changes
        hypothesis = (
            f"Merged with {match.partner}, it gains the {match.theirs} training tasks where that "
            f"one is better, and keeps the {match.ours} where {parent.id} is."
        )
        return Proposal(hypothesis, changes) if changes else None

    def _united(self, parent: Candidate, match: Match, evidence: Evidence) -> dict[str, str | None]:
        """The partner's changes. The model is asked only about a file that both changed."""
        partner, ancestor = evidence.rivals[match.partner], evidence.rivals[match.ancestor]
        changes: dict[str, str | None] = {}
        for path in self._context.service(Candidates).changed(ancestor, partner):
            old, ours, theirs = (one.files.get(path) for one in (ancestor, parent, partner))
            if ours == old:
                changes[path] = theirs
            elif ours and theirs and ours != theirs:
                if max(len(ours), len(theirs)) > self._options.part_characters:
                    continue  # too long to write out again, so the parent's stands
                sides = {"old": fenced(old or ""), "ours": fenced(ours), "theirs": fenced(theirs)}
                request = prompt("merge", goal=evidence.goal, path=path, **sides)
                new = rewrite(self._model, path, max(ours, theirs, key=len), request)
                text = parts.Part.of(path, ours, 0, len(ours)).file_with(new.text, ours)
                check_syntax(path, ours, text)
                changes[path] = text
        return changes
