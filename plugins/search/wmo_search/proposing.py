"""Ask a proposer for changes. Whatever it gives, the search gets proposals or reasons."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice

from wmo_core import (
    BudgetError,
    Candidate,
    CandidateError,
    Evidence,
    InfrastructureError,
    Proposal,
    Proposer,
    UsageError,
    describe,
)
from wmo_search.admission import Admission
from wmo_search.budget import Budget
from wmo_search.run import Run
from wmo_search.turns import Turn


class Proposers:
    def __init__(self, run: Run, budget: Budget, admission: Admission) -> None:
        self._run, self._budget, self._admission = run, budget, admission
        unsandboxed = run.options.allow_unsandboxed or None  # None leaves it to the settings
        self._by_spec = {
            spec: run.context.create(Proposer, spec, allow_unsandboxed=unsandboxed)
            for spec in run.options.proposer
        }

    def ask(self, turn: Turn, evidence: Evidence) -> Iterator[Proposal | CandidateError]:
        """Each proposal as it comes, or in its place what went wrong with it."""
        run = self._run
        self._budget.allow(1)  # a proposal that cannot be measured is not worth paying for
        run.context.say(f"  asking {turn.proposer}", passing=True)
        folder = hashlib.sha256(turn.proposer.encode(errors="replace")).hexdigest()[:12]
        evidence = replace(
            evidence,
            memory=run.context.folder("runs", run.id, "proposers", folder).absolute(),
            check=partial(self._admission.check, turn.parent),
        )
        proposals = _proposals(self._by_spec[turn.proposer], turn.parent, evidence)
        had_ideas = False
        for proposal in islice(proposals, run.candidates_left):
            had_ideas = True
            yield proposal
        if not had_ideas:
            run.plan.out_of_ideas.append((turn.parent.id, turn.proposer))
            run.save(plan=True)


def _proposals(
    proposer: Proposer, parent: Candidate, evidence: Evidence
) -> Iterator[Proposal | CandidateError]:
    """A proposer that fails loses only its proposal. What no proposer can mend stops the run."""
    try:
        for given in _each(proposer.propose(parent, evidence)):
            if isinstance(given, Proposal) and _is_well_formed(given):
                yield given
            elif isinstance(given, CandidateError):  # one that was drafted, and came out invalid
                yield CandidateError(describe(given))
            else:
                wanted = "Proposal(text, {path: text})"
                yield CandidateError(f"the proposer gave {given!r:.80}, not {wanted}")
    except (BudgetError, InfrastructureError, UsageError):
        raise
    except (Exception, SystemExit) as error:
        yield CandidateError(f"the proposer failed: {describe(error)}")


def _each(given: Proposal | Iterable[object] | None) -> Iterable[object]:
    """A text or a mapping is one wrong answer, and not many."""
    if isinstance(given, Proposal | str | Mapping):
        return [given]
    return given or ()


def _is_well_formed(proposal: Proposal) -> bool:
    if not isinstance(proposal.hypothesis, str) or not isinstance(proposal.changes, Mapping):
        return False
    changes = proposal.changes.items()
    return all(isinstance(path, str) and isinstance(text, str | None) for path, text in changes)
