"""A user's judge may be async, may answer with a dict, and may name criteria."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from wmo_core import (
    BudgetError,
    Context,
    Episode,
    InfrastructureError,
    Judge,
    Ledger,
    Outcome,
    Task,
    Verdict,
)
from wmo_core.testing import ContractError, check_judge

TASK = Task(task_id="t", instruction="Cancel 7.")
MODEL = ("--model", "openai:m")


def asked(function):
    return Verdict.of(SimpleNamespace(judge=function), TASK, Episode())


def answering(answer):
    return asked(lambda task, episode: answer)


@pytest.mark.parametrize(
    "source",
    [
        "async def judge(task, episode): return 0.5",
        "class judge:\n    async def judge(self, task, episode): return 0.5",
        "class J:\n    async def __call__(self, task, episode): return 0.5\njudge = J()",
        "class J:\n    async def check(self, task, episode): return 0.5\njudge = J().check",
        "import asyncio\ndef judge(task, episode): return asyncio.sleep(0, {'score': 0.5})",
    ],
    ids=["function", "class", "object", "method", "wrapper"],
)
def test_every_form_of_judge_may_be_async(source):
    Path("my.py").write_text(source)
    assert Verdict.of(Context().create(Judge, "my.py:judge"), TASK, Episode()).score == 0.5
    check_judge("my.py:judge")


def test_async_judges_share_one_loop_and_run_at_once_whoever_calls_them():
    together = asyncio.Barrier(40)  # like a client, it is bound to the first loop that uses it
    in_threads = threading.Barrier(40)

    async def judge(task, episode):
        await asyncio.wait_for(together.wait(), 20)
        await asyncio.to_thread(in_threads.wait, 20)
        return 1

    async def from_a_running_loop():
        return asked(judge).score

    with ThreadPoolExecutor(40) as pool:
        assert list(pool.map(lambda _: asyncio.run(from_a_running_loop()), range(40))) == [1] * 40


def test_an_async_judge_may_ask_another():
    async def inner(task, episode):
        return 0.25

    async def outer(task, episode):
        return asked(inner)

    assert asked(outer).score == 0.25


@pytest.mark.parametrize("error", [BudgetError("spent"), InfrastructureError("down")])
def test_a_spent_budget_or_an_outage_passes_through_even_a_task_group(error):
    async def fail(error):
        raise error

    async def in_a_group(task, episode):
        async with asyncio.TaskGroup() as group:
            group.create_task(fail(KeyError("beside it")))
            group.create_task(fail(error))

    for judge in (lambda task, episode: fail(error), in_a_group):
        with pytest.raises(type(error)):
            asked(judge)


@pytest.mark.parametrize("error", [KeyError("k"), SystemExit(0), asyncio.CancelledError()])
def test_an_async_crash_is_no_score_and_spares_the_next_episode(error):
    async def fail():
        raise error

    async def judge(task, episode):
        await asyncio.create_task(fail())

    assert asked(judge).reason.startswith(f"the judge raised {type(error).__name__}")
    assert answering(asyncio.sleep(0, 1)).score == 1


@pytest.mark.parametrize(
    ("answer", "score", "said", "criteria"),
    [
        ({"score": True, "reason": "fine"}, 1, "fine", {}),
        ({"score": None, "reason": "unsure", "criteria": {"a": 1}}, None, "unsure", {}),
        ({"score": 1, "criteria": {"a": False}}, 1, "", {"a": 0}),
        ({"criteria": {"a": True, "b": 0.5}, "reason": "so-so"}, 0.5, "so-so", {"a": 1, "b": 0.5}),
        (Verdict(criteria={"a": True, "b": False}), 0, "", {"a": 1, "b": 0}),
        ({"score": 1, "reasn": "x"}, None, '"reasn". Did you mean "reason"?', {}),
        ({"score": 2}, None, "not a score from 0 to 1", {}),
        ({"score": 1, "reason": ["x"]}, None, "not text", {}),
        ({"reason": "x", "criteria": {}}, None, 'neither a "score" nor', {}),
        ({"criteria": {"a": 1, "b": None}}, None, 'criterion "b"', {}),
        (Verdict(criteria={"a": 1, "b": float("nan")}), None, 'criterion "b"', {}),
    ],
)
def test_what_a_dict_and_its_criteria_mean(answer, score, said, criteria):
    verdict = answering(answer)
    assert (verdict.score, verdict.criteria) == (score, criteria)
    assert said in verdict.reason


@pytest.mark.parametrize(
    ("criteria", "kept", "warning"),
    [
        (frozenset(["tone"]), {}, "of type frozenset"),
        ({"stars": 5, "tone": True}, {"tone": 1}, 'criterion "stars"'),
        ({41: 1}, {}, "one is 41"),
    ],
)
def test_a_score_outlives_criteria_that_make_no_sense(capsys, criteria, kept, warning):
    for _ in range(2):
        verdict = answering(Verdict(score=0.5, criteria=criteria))
        assert (verdict.score, verdict.criteria) == (0.5, kept)
    assert Outcome(task_id="t", score=1, criteria=criteria).criteria == kept
    assert capsys.readouterr().err.count(warning) == 1


def test_a_verdict_with_criteria_of_its_own_kind_keeps_its_score():
    class Graded(Verdict):
        criteria: list[str]

    assert answering(Graded(score=1, criteria=["tone"])).score == 1


def printing(**answer):
    return f"command:echo '{json.dumps(answer)}'"


def test_a_command_gives_criteria_and_is_told_of_a_key_that_nobody_reads(capsys):
    def verdict(**answer):
        return Verdict.of(Context().create(Judge, printing(**answer)), TASK, Episode())

    assert verdict(criteria={"a": False}) == Verdict(score=0, criteria={"a": 0})
    assert 'unknown key "scor"' in verdict(scor=1).reason
    assert verdict(score=True, critera={}).score == 1
    assert '"critera". Did you mean "criteria"?' in capsys.readouterr().err


@pytest.mark.parametrize(("name", "shared"), [("all", 0.5), ("mean", 0.75)])
def test_combined_judges_keep_the_criteria_of_each(name, shared):
    specs = [printing(criteria={"a": 1, "both": 0.5}), printing(criteria={"b": 0, "both": 1})]
    verdict = Verdict.of(Context().create(Judge, name, judges=specs), TASK, Episode())
    assert verdict.criteria == {"a": 1, "b": 0, "both": shared}


def test_the_contract_takes_criteria_and_names_a_misspelt_key():
    check_judge(lambda task, episode: {"criteria": {"answers": bool(episode.answer)}})
    check_judge(lambda task, episode: {"score": 1 if episode.answer else None})
    check_judge(lambda task, episode: 1 if episode.answer else None)
    with pytest.raises(ContractError, match='Did you mean "criteria"'):
        check_judge(lambda task, episode: {"critera": {"a": 1}})


ASKS_THRICE = """
import asyncio

async def judge(task, episode, context):
    ask = context.model().ask
    ask("Well?")
    await asyncio.to_thread(ask, "Well?")
    await asyncio.get_running_loop().run_in_executor(None, ask, "Well?")
    even = int(task.instruction.split()[-1]) % 2 == 0
    return {"criteria": {"is polite": True, f"is {'even' if even else 'odd'}": even}}
"""


@pytest.fixture
def questions(endpoint):
    endpoint.script = lambda body: "Yes."
    rows = [json.dumps({"task_id": f"q{n}", "instruction": f"Say {n}"}) for n in range(12)]
    Path("tasks.jsonl").write_text("\n".join(rows))
    Path("prompt.md").write_text("Help.")
    Path("my.py").write_text(ASKS_THRICE)
    return "prompt.md", "--tasks", "tasks.jsonl", "--judge", "my.py:judge", *MODEL


def test_a_run_bills_an_async_judge_and_keeps_its_criteria(wmo, questions):
    card = wmo("run", *questions, "-o", "out.jsonl", "--json").json
    assert card["criteria"] == {
        "is odd": {"tasks": 6, "score": 0},
        "is even": {"tasks": 6, "score": 1},
        "is polite": {"tasks": 12, "score": 1},
    }
    outcomes = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert {(one["bill"]["calls"], one["criteria"]["is polite"]) for one in outcomes} == {(4, 1)}
    receipts = Context().service(Ledger).receipts()
    assert [receipt.role for receipt in receipts].count("judge") == 36
    assert all(receipt.candidate for receipt in receipts)

    resumed = wmo("run", *questions, "-o", "out.jsonl", "--resume")
    assert "12 of 12 episodes are already played" in resumed.err
    assert "Criteria  0.000 on 6 tasks: is odd\n          1.000 on 6 tasks: is even" in resumed.out


def test_the_reflecting_proposer_reads_the_criteria_of_a_failure(wmo, endpoint, questions):
    Path("my.py").write_text("def judge(task, episode): return {'criteria': {'is warm': 0.25}}")
    wmo("optimize", "harness", *questions, "--proposer", "gepa", "--max-candidates", 1)
    assert "is warm 0.25" in json.dumps(endpoint.requests)


def test_a_proposer_sees_the_criteria_of_the_training_tasks_alone(wmo, questions):
    Path("my.py").write_text(
        "def judge(task, episode): return {'criteria': {f'mind {task.task_id}.': 0.25}}"
    )
    Path("spy.py").write_text(
        "import json, pathlib\n"
        "def propose(parent, evidence):\n"
        "    failure = (evidence.folder / 'failures/01.md').read_text()\n"
        "    seen = [evidence.brief, failure, [task.task_id for task in evidence.tasks]]\n"
        "    pathlib.Path('seen.json').write_text(json.dumps(seen))\n"
    )
    wmo("optimize", "harness", *questions, "--proposer", "spy.py:propose")
    brief, failure, training = json.loads(Path("seen.json").read_text())
    assert {f"q{n}" for n in range(12) if f"mind q{n}. 0.25" in brief} == set(training)
    assert len(training) < 12 and f"Criteria: mind {training[0]}. 0.25" in failure
