"""The contracts of a judge, a proposer and a benchmark."""

import ast
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import PurePosixPath
from typing import Literal

from wmo_core import (
    Benchmark,
    Candidate,
    Context,
    Episode,
    Evidence,
    Harness,
    InfrastructureError,
    Judge,
    Outcome,
    Proposal,
    Proposer,
    Task,
    UsageError,
    Verdict,
    covers,
)
from wmo_core.data.verdicts import answer_of
from wmo_core.testing.fakes import ScriptedContext
from wmo_core.testing.rules import (
    ContractError,
    Options,
    at_once,
    built,
    expect,
    leaving,
    require,
    surviving,
)
from wmo_core.testing.sample_repository import sample_repository, sample_repository_evidence
from wmo_core.testing.samples import sample_candidate, sample_episode, sample_evidence, sample_tasks


def check_judge(
    component: object,
    *,
    task: Task | None = None,
    good: Episode | None = None,
    bad: Episode | None = None,
    options: Options = None,
    context: Context | None = None,
) -> None:
    """The judge must score `good`, an episode of `task`. Give `bad`, and that must score lower."""
    judge = built(Judge, component, context or ScriptedContext(), options)
    task = task or sample_tasks()[0]
    good = good or sample_episode(task)
    verdict = _verdict(judge, task, good, "a good episode")
    require(verdict.score is not None, f"judge gave no score to a good episode: {verdict.reason}")
    worse = _verdict(judge, task, bad or sample_episode(task, good=False), "a bad episode").score
    require(
        bad is None or (worse is not None and worse < (verdict.score or 0)),
        f"a bad episode must score below a good one: {worse} against {verdict.score}.",
    )
    _verdict(judge, task, Episode(stop="max_turns"), "an episode with no messages")
    for again in at_once(lambda: Verdict.of(judge, task, good), "judge"):
        require(
            again.score == verdict.score,
            f"one episode scored {verdict.score} and then {again.score}: keep no state.",
        )
    down = ScriptedContext(InfrastructureError("the model is down"))
    try:
        score = Verdict.of(built(Judge, component, down, options), task, good).score
    except (InfrastructureError, ContractError):
        return
    require(
        score is None or not down.provider.requests,
        f"judge gave {score} though its model was down. Let the model's errors pass.",
    )


def _verdict(judge: Judge, task: Task, episode: Episode, which: str) -> Verdict:
    with surviving(f"judge, given {which},"), leaving((task, episode), "judge", "task or episode"):
        given = answer_of(judge, task, episode)
    verdict = Verdict.from_answer(given)
    declines = given is None or (isinstance(given, Mapping) and given.get("score", 0) is None)
    require(
        isinstance(given, Verdict) or declines or verdict.score is not None,
        f"judge must give a Verdict or a score from 0 to 1, and gave {given!r:.80}: "
        f"{verdict.reason}",
    )
    return verdict


def check_proposer(
    component: object,
    *,
    subject: Literal["harness", "repo"] = "harness",
    parent: Candidate | None = None,
    evidence: Evidence | None = None,
    options: Options = None,
    context: Context | None = None,
) -> None:
    """The proposer must have an idea for `parent` and `evidence`, or the samples of `subject`."""
    require(subject in ("harness", "repo"), f'subject must be "harness" or "repo": {subject!r}.')
    context = context or ScriptedContext()
    proposer = built(Proposer, component, context, options)
    if subject == "repo":
        parent = parent or sample_repository()
        evidence = evidence or sample_repository_evidence(context)
    else:
        parent, evidence = parent or sample_candidate(), evidence or sample_evidence(context)
    proposals = _proposals(proposer, parent, evidence, "propose")
    require(
        proposals,
        "propose had no idea for this evidence. Pass an evidence= that gives one, "
        'or subject="repo" if it is for repositories.',
    )
    for proposal in proposals:
        _check_proposal(expect(proposal, Proposal, "propose"), parent, evidence)
    _proposals(proposer, parent, replace(evidence, outcomes=()), "propose, given no outcomes,")


def _proposals(proposer: Proposer, parent: Candidate, evidence: Evidence, how: str) -> list[object]:
    shared = (evidence.tasks, evidence.outcomes)
    files = dict(parent.files)
    with surviving(how), leaving(shared, "propose", "evidence"):
        given = proposer.propose(parent, evidence)
        if isinstance(given, Iterable) and not isinstance(given, str | dict):
            proposals: list[object] = list(islice(given, evidence.wanted))
        else:
            proposals = [] if given is None else [given]
    require(files == dict(parent.files), "propose must return its changes, not make them.")
    return proposals


def _check_proposal(proposal: Proposal, parent: Candidate, evidence: Evidence) -> None:
    hypothesis, changes = proposal.hypothesis, proposal.changes
    require(isinstance(hypothesis, str) and hypothesis.strip(), "a proposal needs a hypothesis.")
    require(hasattr(changes, "items"), f"changes must map paths to text, and is {changes!r:.80}.")
    for path, text in changes.items():
        require(
            isinstance(path, str) and not {"/", "..", ".git"} & set(PurePosixPath(path).parts),
            f"a changed path must be a string that stays inside the candidate: {path!r}.",
        )
        require(isinstance(text, str | None), f"the new {path} must be text, or None to delete it.")
    child = {path: text for path, text in {**parent.files, **changes}.items() if text is not None}
    require(child != dict(parent.files), "a proposal must change something. Else return None.")
    try:
        json.dumps(proposal.metadata, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise ContractError(f"metadata is stored, so it must be JSON: {error}.") from error
    if evidence.subject == "repo":
        _check_change_to_a_repository(proposal, parent, evidence)
    if evidence.subject == "harness":
        try:
            Harness.from_files(child)
        except UsageError as error:
            raise ContractError(f"a proposal must leave a valid harness: {error}") from error


def _check_change_to_a_repository(
    proposal: Proposal, parent: Candidate, evidence: Evidence
) -> None:
    for path, text in proposal.changes.items():
        if text == parent.files.get(path):
            continue
        require(
            not evidence.targets or covers(evidence.targets, path),
            f"a proposal must stay inside evidence.targets, and changed {path}.",
        )
        if path.endswith(".py") and not _syntax_error(parent.files.get(path, "")):
            error = _syntax_error(text or "")
            require(not error, f"a proposal must leave {path} valid Python: {error}.")


def _syntax_error(source: str) -> str:
    try:
        ast.parse(source.encode(errors="surrogateescape"))
    except (SyntaxError, ValueError) as error:
        return str(error)
    return ""


def check_benchmark(
    component: object,
    *,
    candidate: Candidate | None = None,
    tasks: Sequence[Task] | None = None,
    options: Options = None,
    context: Context | None = None,
) -> None:
    """The benchmark must score `candidate` on `tasks`, by default the samples."""
    context = context or ScriptedContext()
    benchmark = built(Benchmark, component, context, options)
    candidate, tasks = candidate or sample_candidate(), tasks or sample_tasks()
    for asked in (tasks, tasks[-1:]):
        with surviving("run"), leaving(asked, "run", "tasks"):
            outcomes = [expect(one, Outcome, "run") for one in benchmark.run(candidate, asked)]
        wanted, given = sorted(t.task_id for t in asked), sorted(o.task_id for o in outcomes)
        require(given == wanted, f"run must give one outcome for each of {wanted}, not {given}.")
        require(
            any(outcome.score is not None for outcome in outcomes),
            f"run scored no task: {outcomes[0].error}",
        )
