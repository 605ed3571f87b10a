"""Ask proposers for changes, and turn each into a candidate or a rejection."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

from wmo_core import (
    BudgetError,
    Candidate,
    CandidateError,
    CandidateRecord,
    Evidence,
    Harnesses,
    InfrastructureError,
    Proposal,
    Proposer,
    UsageError,
    describe,
)
from wmo_search.run import Run, headline
from wmo_search.splits import spread
from wmo_search.vetting import HeldOut, LeakError, check_paths, check_placeholders


class Proposers:
    def __init__(self, run: Run) -> None:
        self._run = run
        flags = {"allow_unsandboxed": run.options.allow_unsandboxed or None}
        self._all = {
            spec: run.context.create(Proposer, spec, **flags) for spec in run.options.proposer
        }
        split = run.plan.split
        known = [
            item.model_dump() for item in (*run.tasks(spread(split.train)), *run.subject.tools)
        ]
        files = run.candidate(run.baseline).files if run.subject.tasks else {}
        self._held_out = HeldOut(run.tasks(spread(split.validation + split.test)), [known, files])

    @property
    def room(self) -> int:
        """How many more candidates the budget allows."""
        return self._run.options.max_candidates + 1 - len(self._run.records)

    def open_for(self, parent: str) -> list[str]:
        """The proposers that may still have ideas for this parent."""
        return [spec for spec in self._all if (parent, spec) not in self._run.plan.barren]

    def ask(self, spec: str, parent: Candidate, evidence: Evidence, round: int) -> None:
        """Record each proposal as it comes. A proposer that fails loses only its proposal."""
        run, before = self._run, len(self._run.records)
        run.context.say(f"  asking {spec}", passing=True)
        place = hashlib.sha256(spec.encode(errors="replace")).hexdigest()[:12]
        memory = run.context.folder("runs", run.id, "proposers", place).absolute()
        evidence = replace(evidence, memory=memory, check=partial(self._check, parent))
        for proposal in islice(_proposals(self._all[spec], parent, evidence), self.room):
            record = CandidateRecord(
                id="", parent=parent.id, status="rejected", proposer=spec, round=round
            )
            candidate = None
            if isinstance(proposal, str):
                record.reason = proposal
            else:
                candidate = self._admit(record, parent, proposal)
            record.id = record.id or self._spare_id(record)
            run.add(record, candidate)
            run.emit("candidate_proposed", candidate=record)
            run.context.say(f"{len(run.records) - 1}. {headline(record.hypothesis or spec)}")
            if record.status == "rejected":
                run.settle(record)
        if len(run.records) == before:
            run.plan.barren.append((parent.id, spec))
            run.save(plan=True)

    def _admit(
        self, record: CandidateRecord, parent: Candidate, proposal: Proposal
    ) -> Candidate | None:
        """Fill in the record. Even a rejected change is committed if it can be, to be looked at."""
        run, candidate = self._run, None
        record.hypothesis = proposal.hypothesis
        try:
            if changes := _real_changes(parent, proposal):
                title = headline(proposal.hypothesis.replace("\0", ""), 72) or "A proposal"
                message = f"{title}\n\nCandidate {len(run.records)} of its search."
                candidate = run.store.commit(parent, changes, message)
                record.id, record.tree = candidate.id, run.store.tree(candidate)
            self._check(parent, proposal)
            for twin in run.records:
                if twin.tree == record.tree:
                    raise CandidateError(f"the same tree was already tried, as {twin.id}")
            record.status = "pending"
        except CandidateError as error:
            record.reason = str(error)
            if isinstance(error, LeakError):
                record.tree = None
        return candidate

    def _check(self, parent: Candidate, proposal: Proposal) -> None:
        if not (changes := _real_changes(parent, proposal)):
            raise CandidateError("an empty change: it leaves every file as it was")
        self._held_out.check(changes)
        check_paths(self._run.subject, changes)
        if self._run.subject.kind == "harness":
            files = {**parent.files, **changes}
            kept = {path: text for path, text in files.items() if text is not None}
            self._run.context.service(Harnesses).check(kept)
            check_placeholders(self._run.placeholders, kept["SYSTEM.md"])

    def _spare_id(self, record: CandidateRecord) -> str:
        return hashlib.sha256(f"{record.parent} {len(self._run.records)}".encode()).hexdigest()[:12]


def _proposals(
    proposer: Proposer, parent: Candidate, evidence: Evidence
) -> Iterator[Proposal | str]:
    """Each proposal, or in its place what went wrong. What no proposer can mend stops the run."""
    try:
        given = proposer.propose(parent, evidence)
        single = isinstance(given, Proposal | str | Mapping)
        for proposal in [given] if single else given or ():  # type: ignore[union-attr]
            if _well_formed(proposal):
                yield proposal  # type: ignore[misc]
            elif isinstance(proposal, CandidateError):  # one that was drafted, and came out invalid
                yield describe(proposal)
            else:
                yield f"the proposer gave {proposal!r:.80}, not Proposal(text, {{path: text}})"
    except (BudgetError, InfrastructureError, UsageError):
        raise
    except (Exception, SystemExit) as error:
        yield f"the proposer failed: {describe(error)}"


def _well_formed(proposal: object) -> bool:
    return (
        isinstance(proposal, Proposal)
        and isinstance(proposal.hypothesis, str)
        and isinstance(proposal.changes, Mapping)
        and all(
            isinstance(p, str) and isinstance(t, str | None) for p, t in proposal.changes.items()
        )
    )


def _real_changes(parent: Candidate, proposal: Proposal) -> dict[str, str | None]:
    return {path: text for path, text in proposal.changes.items() if parent.files.get(path) != text}
