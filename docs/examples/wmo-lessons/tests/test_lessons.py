from dataclasses import replace

from wmo_core import Proposer
from wmo_core.testing import ScriptedContext, check_proposer, sample_candidate, sample_evidence


def test_keeps_the_contract():
    check_proposer("lessons")


def test_shows_the_model_a_failure_and_adds_its_lesson():
    context = ScriptedContext("Cancel an order when asked.")
    proposer = context.create(Proposer, "lessons", failures=1)
    proposal = proposer.propose(sample_candidate(), sample_evidence(context))
    assert proposal.changes["SYSTEM.md"].endswith("\nCancel an order when asked.\n")
    assert context.provider.requests[0].messages[0].content.count("never called cancel_order") == 1


def test_pays_for_no_call_when_nothing_failed():
    context = ScriptedContext()
    evidence = replace(sample_evidence(context), outcomes=[])
    assert context.create(Proposer, "lessons").propose(sample_candidate(), evidence) is None
    assert context.provider.requests == []
