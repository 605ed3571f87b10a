"""Ask proposers for changes. Whatever they give, the search gets proposals or reasons."""

import hashlib
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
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
from wmo_search.try_outs import TryOuts
from wmo_search.turns import Turn

# A signal that comes just before a wait begins, or to another thread, does not end that wait.
_SECONDS_TO_NOTICE_CTRL_C = 0.25

Given = Proposal | CandidateError


@dataclass
class _Request:
    """A turn under way. On a thread of its own, it leaves its `results` and `error` here."""

    turn: Turn
    evidence: Evidence
    had_ideas: bool = False
    results: deque[Given] = field(default_factory=deque)
    error: BaseException | None = None
    done: threading.Event = field(default_factory=threading.Event)


class Proposers:
    """Only one that says it is `concurrent` is called from other threads, or twice at once."""

    def __init__(self, run: Run, budget: Budget, admission: Admission, try_outs: TryOuts) -> None:
        self._run, self._budget = run, budget
        self._admission, self._try_outs = admission, try_outs
        unsandboxed = run.options.allow_unsandboxed or None  # None leaves it to the settings
        self._by_spec = {
            spec: run.context.create(Proposer, spec, allow_unsandboxed=unsandboxed)
            for spec in run.options.proposer
        }
        self.concurrent = {
            spec for spec, one in self._by_spec.items() if getattr(one, "concurrent", None) is True
        }

    def ask(
        self, turns: Sequence[Turn], evidence: Sequence[Evidence]
    ) -> Iterator[tuple[Turn, Given]]:
        """Each turn's proposals, or in the place of one what went wrong with it.

        Their order does not depend on who finishes first, so that a seeded run repeats. An error
        is raised only after all that has been paid for, and Ctrl-C after all that is finished.
        """
        self._budget.allow(1)  # a proposal that cannot be measured is not worth paying for
        names = ", ".join(dict.fromkeys(turn.proposer for turn in turns))
        self._run.context.say(f"  asking {names}", passing=True)
        requests = [_Request(*pair) for pair in zip(turns, evidence, strict=True)]
        here: list[_Request] = []
        aside: list[_Request] = []
        for request in requests:
            has_a_thread = len(turns) > 1 and request.turn.proposer in self.concurrent
            (aside if has_a_thread else here).append(request)
        try:
            for request in aside:
                threading.Thread(target=self._work_aside, args=[request], daemon=True).start()
            try:
                yield from self._work_here(here, promised=len(aside))
            except Exception:
                yield from _awaited(aside)
                raise
            yield from _awaited(aside)
        except KeyboardInterrupt:
            for request in aside:
                yield from _finished(request)
            raise
        if errors := [request.error for request in aside if request.error]:
            # A spent budget leads on to the proof, which must not hide a failure.
            raise min(errors, key=lambda error: isinstance(error, BudgetError))
        self._note_who_is_out_of_ideas(requests)

    def _work_here(self, requests: list[_Request], promised: int) -> Iterator[tuple[Turn, Given]]:
        """One may give more than was wanted, but not take the places `promised` to others."""
        promised += sum(request.turn.wanted for request in requests)
        for request in requests:
            promised -= request.turn.wanted
            with closing(self._answers(request, self._run.candidates_left - promised)) as answers:
                for given in answers:
                    yield request.turn, given

    def _work_aside(self, request: _Request) -> None:
        try:
            for given in self._answers(request, request.turn.wanted):
                request.results.append(given)
        except BaseException as error:
            request.error = error
        finally:
            request.done.set()

    def _answers(self, request: _Request, most: int) -> Generator[Given, None, None]:
        run, turn = self._run, request.turn
        folder = hashlib.sha256(turn.proposer.encode(errors="replace")).hexdigest()[:12]
        with self._try_outs.offered(turn.parent, turn.wanted) as try_out:
            evidence = replace(
                request.evidence,
                memory=run.context.folder("runs", run.id, "proposers", folder).absolute(),
                check=partial(self._admission.check, turn.parent),
                try_out=try_out,
            )
            # A rival lacks the files that hold test tasks.
            parent = evidence.rivals.get(turn.parent.id, turn.parent)
            proposals = _proposals(self._by_spec[turn.proposer], parent, evidence)
            for given in islice(proposals, most):
                request.had_ideas = True
                yield given

    def _note_who_is_out_of_ideas(self, requests: Sequence[_Request]) -> None:
        """One that was asked several times about a parent must have had nothing each time."""
        asked = [(request.turn.parent.id, request.turn.proposer) for request in requests]
        answered = {pair for pair, one in zip(asked, requests, strict=True) if one.had_ideas}
        if spent := [pair for pair in dict.fromkeys(asked) if pair not in answered]:
            self._run.plan.out_of_ideas += spent
            self._run.save(plan=True)


def _awaited(requests: Sequence[_Request]) -> Iterator[tuple[Turn, Given]]:
    for request in requests:
        while not request.done.wait(_SECONDS_TO_NOTICE_CTRL_C):
            pass
        yield from _finished(request)


def _finished(request: _Request) -> Iterator[tuple[Turn, Given]]:
    while request.results:
        yield request.turn, request.results.popleft()


def _proposals(proposer: Proposer, parent: Candidate, evidence: Evidence) -> Iterator[Given]:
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
