"""Which file of a repository gepa rewrites, what it shows of the rest, and a reply of edits."""

import re

import pytest

from wmo_core import Candidate, CandidateError, CandidateRecord, Evidence, Outcome, Proposer
from wmo_core.testing import ScriptedContext

FILES = {
    **{f"locale/{name}/shop.po": 'msgid "one"\n' for name in ("ar", "de", "fr")},
    "shop/dates.py": "def today():\n    return 0\n",
    "shop/numbers.py": "from .words import ONE\n\n\ndef spell(n):\n    return ONE * n\n",
    "shop/report.py": "from .numbers import spell\n\nTITLE = spell(2)\n",
    "shop/words.py": "ONE = 'uno'\n",
    "tests/test_numbers.py": "def test_it():\n    assert spell(0) == ''\n\n\ntest_else = 0\n",
}
FOCUS = ["shop/numbers.py", "shop/words.py", *list(FILES)[:4], "shop/report.py"]


def propose(reply="", files=FILES, options=None, **given):
    context = ScriptedContext(reply)
    usual = {"subject": "repo", "focus": FOCUS, "targets": ["shop", "locale"]}
    evidence = Evidence(outcomes=[Outcome(task_id="run-1", score=2)], **usual | given)
    proposer = context.create(Proposer, "gepa", **(options or {}))
    proposals = list(proposer.propose(Candidate("a", files), evidence))
    return proposals, [request.messages[0].content for request in context.provider.requests]


def chosen(requests):
    return [re.search(r"# The text, from shop/(\w+)", request)[1] for request in requests]


def edits(*pairs):
    blocks = [f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE" for old, new in pairs]
    return "Hypothesis: It is faster.\n```\n" + "\n".join(blocks) + "\n```"


def test_the_profiles_files_get_most_turns_and_a_translation_none():
    _, requests = propose(overview="shop/numbers.py:4 spell\nshop/words.py:1", wanted=6)

    assert chosen(requests) == ["numbers", "words", "numbers", "numbers", "numbers", "dates"]


def test_requests_of_one_round_take_different_files():
    assert [chosen(propose(slot=slot)[1]) for slot in (0, 1)] == [["numbers"], ["words"]]


@pytest.mark.parametrize("overview", ["The time goes to f7.", "shop/numbers.py:30"])
def test_of_a_long_file_it_takes_the_part_that_the_profile_names(overview):
    files = {"shop/numbers.py": "".join(f"def f{n}():\n    return {n}\n\n\n" for n in range(10))}
    _, (request,) = propose(files=files, options={"part_characters": 100}, overview=overview)

    assert "def f7" in request.partition("It is only a part")[0]


def test_it_sees_the_overview_the_background_and_the_code_around_the_file():
    _, (request,) = propose(overview="It takes 2 s.", background="Caching was tried.")

    for text in ("It takes 2 s.", "Caching was tried.", "ONE = 'uno'", "assert spell(0) == ''"):
        assert text in request
    assert "shop/report.py:3: TITLE = spell(2)" in request
    assert "test_else" not in request and "def today" not in request


def test_of_an_agent_it_sees_only_targets_that_are_not_withheld():
    _, (request,) = propose(subject="agent", withheld=["shop/words.py"])

    assert "TITLE" in request and "uno" not in request and "spell(0)" not in request


def test_it_sees_what_a_dropped_candidate_changed_in_the_file():
    worse = {**FILES, "shop/numbers.py": FILES["shop/numbers.py"].replace("* n", "* -n")}
    earlier = [
        CandidateRecord(id="a", status="baseline"),
        CandidateRecord(id="b", parent="a", status="dropped"),
    ]
    rivals = {"a": Candidate("a", FILES), "b": Candidate("b", worse)}

    assert "+    return ONE * -n" in propose(earlier=earlier, rivals=rivals)[1][0]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_reply_may_be_edits(end):
    files = {"shop/numbers.py": f"import a{end}x = 1{end}y = 2"}
    (proposal,), _ = propose(edits(("import a", "import a\nimport b"), ("y = 2", "y = 3")), files)

    assert proposal.hypothesis == "It is faster."
    assert proposal.changes == {"shop/numbers.py": f"import a{end}import b{end}x = 1{end}y = 3"}


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (edits(("nowhere", "x")), "never matches"),
        (edits(("def spell(n):", "def spell(n")), "does not parse"),
        ("<<<<<<< SEARCH\ndef spell(n):\n=======\n", "not complete"),
    ],
)
def test_a_bad_edit_is_refused(reply, why):
    (refusal,), _ = propose(reply)

    assert isinstance(refusal, CandidateError) and why in str(refusal)
