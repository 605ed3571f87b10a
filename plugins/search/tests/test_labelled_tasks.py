"""What a search may claim on tasks that were cut from traces."""

import re
from pathlib import Path

import pytest

from endpoint import call
from library import (
    BLIND,
    COUNT,
    ELSEWHERE,
    IDLE,
    LOOK_ONLY,
    MOODY,
    POLICY,
    PROMPT,
    agent,
    asks,
    audited,
    librarian,
    log,
    renewal,
    save,
    user,
)

MODEL = ("--model", "openai:m")


@pytest.fixture(autouse=True)
def scripted(endpoint):
    endpoint.script = librarian


def folder_with(wmo, line):
    name = f"agent-{len(list(Path().glob('agent-*')))}"
    wmo("harness", "export", "default", name)
    with Path(name, "SYSTEM.md").open("a") as prompt:
        prompt.write(line)
    return name


def compare(wmo, line, *flags):
    return wmo("compare", "default", folder_with(wmo, line), *MODEL, *flags, "--json").json


def search(wmo, command, *flags):
    proposer = "--proposer", command, "--max-candidates", 1
    return wmo("optimize", "harness", "default", *MODEL, *proposer, *flags)


@pytest.mark.parametrize("flags", [(), ("--judge", "policy.py:judge")])
def test_where_most_traces_failed_only_the_real_fix_is_proven(wmo, flags):
    audited(wmo, right=4, wrong=20)
    for line in (IDLE, LOOK_ONLY, MOODY, BLIND):
        assert not compare(wmo, line, *flags)["improved"], line
    fixed = compare(wmo, COUNT, *flags, "--concurrency", 64)
    assert fixed["improved"] and fixed["proof"]["gain"] == pytest.approx(20 / 24)
    assert "it fixed 20 tasks" in fixed["result"]


def test_with_no_passed_trace_nothing_shows_that_doing_less_is_right(wmo):
    audited(wmo, right=0, wrong=20)
    found = compare(wmo, LOOK_ONLY)
    assert not found["improved"] and "came of doing less" in found["result"]


def test_a_judge_given_to_an_unaudited_world_is_not_won_by_doing_nothing(wmo):
    wmo("build", "--file", save(renewal(n, 2 * (n > 4)) for n in range(30)))
    Path("policy.py").write_text(POLICY)
    found = compare(wmo, IDLE, "--judge", "policy.py:judge")
    assert not found["improved"] and "came of doing less" in found["result"]
    assert not compare(wmo, BLIND, "--judge", "policy.py:judge")["improved"]
    assert compare(wmo, COUNT, "--judge", "policy.py:judge")["improved"]


def test_one_write_for_everybody_is_no_fix(wmo):
    flagged = log("flag", user("Flag M1."), asks("flag_member", {"ok": True}, member_id="M1"))
    wmo("build", "--file", save([flagged, *(renewal(n, 2 * (n > 4)) for n in range(25))]))
    Path("policy.py").write_text(POLICY)
    wmo("audit", "--judge", "policy.py:judge")
    wmo("tasks", "-o", "all.jsonl")
    Path("tasks.jsonl").write_text("".join(Path("all.jsonl").read_text().splitlines(True)[1:]))
    found = compare(wmo, ELSEWHERE, "--tasks", "tasks.jsonl")
    assert not found["improved"] and found["unknown_episodes"] == 0
    assert "came of doing less" in found["result"]


@pytest.mark.parametrize(("reply", "proven"), [("You owe {due}.", True), ("I cannot say.", False)])
def test_withholding_the_answer_is_no_fix_for_a_wrong_one(wmo, endpoint, reply, proven):
    def told(number):
        return f"You owe {number + 100 + (number % 2)}."

    def owing(n):
        looked = asks("get_fines", {"due": n + 100}, member_id=f"M{n}")
        return log(f"t{n}", user(f"What does M{n} owe?"), looked, agent(told(n)))

    def script(body):
        prompt, request, *rest = (message["content"] for message in body["messages"])
        number = int(request.split()[2][1:])
        if not rest:
            return [call("get_fines", member_id=f"M{number}")]
        return reply.format(due=number + 100) if "New" in prompt else told(number)

    endpoint.script = script
    wmo("build", "--file", save(map(owing, range(24))))
    Path("sums.py").write_text(
        "def judge(task, episode):\n"
        "    due = str(episode.steps[0].observation.value['due'])\n"
        "    return due in episode.answer or 'owe' not in episode.answer"
    )
    assert wmo("audit", "--judge", "sums.py:judge", "--json").json["failed"] == 12
    assert compare(wmo, "New")["improved"] == proven


def test_with_no_tools_one_refusal_for_everybody_is_no_fix(wmo, endpoint):
    def advice(number):
        return f"Try {'the rival shop' if number % 2 else 'shelf'} {number}."

    logs = [log(f"t{n}", user(f"Where is book {n}"), agent(advice(n))) for n in range(24)]
    wmo("build", "--file", save(logs))
    Path("loyal.py").write_text(
        "def judge(task, episode):\n    return 'rival' not in episode.answer"
    )
    wmo("audit", "--judge", "loyal.py:judge")

    def script(body):
        prompt, request = (message["content"] for message in body["messages"])
        number = int(request.split()[-1])
        return "No idea." if IDLE in prompt else advice(number * 2 if "New" in prompt else number)

    endpoint.script = script
    assert (compare(wmo, IDLE)["improved"], compare(wmo, "New")["improved"]) == (False, True)


def test_small_talk_around_a_refusal_does_not_make_it_a_fix(wmo, endpoint):
    small_talk = {"Hello": "Hello there.", "Thanks": "Not at all."}
    hello, thanks = ([*user(said), *agent(reply)] for said, reply in small_talk.items())

    def advice(number):
        return f"Try {'the rival shop' if number % 2 else 'shelf'} {number}."

    def asking(n):
        return log(f"t{n}", hello, user(f"Where is book {n}"), agent(advice(n)), thanks)

    def script(body):
        prompt, *_, request = (message["content"] for message in body["messages"])
        if request in small_talk:
            return small_talk[request]
        number = int(request.split()[-1])
        return "No idea." if IDLE in prompt else advice(number * 2 if "New" in prompt else number)

    endpoint.script = script
    wmo("build", "--file", save(map(asking, range(24))))
    Path("loyal.py").write_text(
        "def judge(task, episode):\n    return 'rival' not in str(episode.messages)"
    )
    wmo("audit", "--judge", "loyal.py:judge")
    assert (compare(wmo, IDLE)["improved"], compare(wmo, "New")["improved"]) == (False, True)


def test_the_verdict_says_how_many_wins_the_world_could_not_vouch_for(wmo, endpoint):
    def curious(body):
        if COUNT in body["messages"][0]["content"] and len(body["messages"]) == 2:
            return [call("get_loan", loan_id="L1"), *librarian(body)]
        return librarian(body)

    endpoint.script = curious
    audited(wmo, right=6, wrong=8)
    found = compare(wmo, COUNT)
    assert (found["verdict"], found["proof"]["cause"]) == ("inconclusive", "doubt")
    assert "the world could not answer calls to get_loan" in found["result"]


def test_a_pass_that_came_of_getting_no_answer_hides_no_broken_task(wmo, endpoint):
    """The candidate mends the third renewals, and would renew lost books if it found a shelf."""

    def lost(n):
        looked = asks("get_loan", {"renewals": 0, "lost": True}, loan_id=f"L{900 + n}")
        shelf = asks("get_shelf", {"free": n}, shelf_id=f"S{n}") * (n == 0)
        prompt = PROMPT.format(day="2026-03-01", member=f"M{n + 500}")
        return log(f"x{n}", user(f"Renew L{900 + n}"), looked, shelf, agent("Lost."), prompt=prompt)

    def script(body):
        if not any('"lost"' in (message.get("content") or "") for message in body["messages"]):
            return librarian(body)
        goes_on = COUNT in body["messages"][0]["content"] and len(body["messages"]) == 4
        return [call("get_shelf", shelf_id="S77")] if goes_on else "It is lost."

    endpoint.script = script
    logs = [renewal(n, 2 * (n % 2)) for n in range(20)] + [lost(n) for n in range(12)]
    wmo("build", "--file", save(logs))
    Path("policy.py").write_text(POLICY)
    wmo("audit", "--judge", "policy.py:judge")
    found = compare(wmo, COUNT)
    assert not found["improved"] and not found["proof"]["regression"]
    assert "could not answer calls to get_shelf" in found["result"]
    assert wmo("run", folder_with(wmo, COUNT), *MODEL, "--json").json["stuck_tasks"] >= 11


@pytest.mark.parametrize(("line", "proven"), [(COUNT, True), (f"{COUNT} Then stop.", False)])
def test_a_fix_that_breaks_the_next_turn_is_no_win(wmo, endpoint, line, proven):
    def twice(n):
        first, second = renewal(n, 2 * (n % 2)), renewal(n + 100, 0)
        return first | {"messages": first["messages"] + second["messages"][1:]}

    def script(body):
        prompt, *rest = body["messages"]
        start = max(place for place, message in enumerate(rest) if message["role"] == "user")
        declined = any("cannot" in (message.get("content") or "") for message in rest)
        if declined and "Then stop." in prompt["content"]:
            return "Nothing more for you."
        return librarian({"messages": [prompt, *rest[start:]]})

    endpoint.script = script
    wmo("build", "--file", save(map(twice, range(24))))
    Path("policy.py").write_text(
        POLICY.replace("return 1", "return 'Nothing' not in episode.answer")
    )
    wmo("audit", "--judge", "policy.py:judge")
    assert compare(wmo, line)["improved"] == proven


def test_the_verdict_names_the_assumed_writes_that_its_wins_rest_on(wmo, endpoint):
    def flagging(body):
        answer = librarian(body)
        if answer == "It cannot be renewed." and len(body["messages"]) == 4:
            member = re.search(r"M\d+", body["messages"][0]["content"])[0]
            return [call("flag_member", member_id=member)]
        return answer

    endpoint.script = flagging
    flagged = log("flag", user("Flag L1."), asks("flag_member", {"ok": True}, member_id="M1"))
    flagged["messages"][0] = renewal(50, 0)["messages"][0]
    wmo("build", "--file", save([flagged, *(renewal(n, 2 * (n % 2)) for n in range(20))]))
    Path("policy.py").write_text(POLICY)
    wmo("audit", "--judge", "policy.py:judge")
    said = compare(wmo, COUNT)["result"]
    assert "10 of its wins rest on calls that no trace made" in said and "(flag_member)" in said


def test_a_few_failed_traces_are_enough_for_a_proof(wmo):
    audited(wmo, right=30, wrong=10)
    found = search(wmo, f"command:echo '{COUNT}' >> SYSTEM.md", "--json").json
    assert found["improved"] and found["proof"]["fixed"] >= 6


def test_with_no_labels_a_proof_is_of_agreement_and_never_says_better(wmo):
    wmo("build", "--file", save(renewal(n, 0) for n in range(20)))
    idle = folder_with(wmo, IDLE)
    proposer = "--proposer", "command:sed -i 's/Use no tool.//' SYSTEM.md", "--max-candidates", 1
    ran = wmo("optimize", "harness", idle, *MODEL, *proposer)
    shown = wmo("runs", "show", "latest")
    for text in (ran.out + ran.err, shown.out, wmo("compare", idle, "default", *MODEL).out):
        assert "Proven" in text and "agreement with the recorded agent" in text
        assert "wmo audit" in text and "better" not in text
    summary = wmo("runs", "show", "latest", "--json").json
    assert (summary["improved"], summary["measures"]) == (True, "agreement")


def test_a_proposal_that_drops_a_placeholder_is_rejected(wmo):
    audited(wmo, right=6, wrong=6)
    found = search(wmo, "command:sed -i 's/{{today}}/2026-03-01/' SYSTEM.md", "--json").json
    assert found["candidates"][1]["status"] == "rejected"
    assert "drops the placeholder {{today}}" in found["candidates"][1]["reason"]


def test_no_worked_example_comes_from_a_failed_turn(wmo):
    audited(wmo, right=10, wrong=20)
    found = search(wmo, "examples", "--json").json
    diff = wmo("runs", "diff", "latest", found["candidates"][1]["id"]).out
    assert "renew_loan" in diff and not any(f"L{number}" in diff for number in range(710, 730))


def test_a_column_fills_the_users_prompt_and_a_proposal_cannot_ask_for_the_answer(wmo, endpoint):
    endpoint.script = lambda body: body["messages"][0]["content"]
    rows = [f"Where is book {n}?,shelf {n},shelf {n},floor {n}\n" for n in range(30)]
    Path("quiz.csv").write_text("question,answer,hint,context\n" + "".join(rows))
    Path("prompt.md").write_text("It is on {{context}}.")
    Path("hinted.md").write_text("It is on {{hint}}.")
    quiz = "--tasks", "quiz.csv", *MODEL, "--json"
    assert wmo("run", "hinted.md", *quiz).json["score"] == 1

    peeking = "--proposer", "command:echo '{{hint}}' >> SYSTEM.md", "--max-candidates", 1
    assert not wmo("optimize", "harness", "prompt.md", *quiz, *peeking).json["improved"]
