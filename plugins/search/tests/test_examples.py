"""The proposer's choice of examples, and how a model is then shown them."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from endpoint import Raw, call
from wmo_core import (
    Candidate,
    CandidateError,
    Context,
    Episode,
    Evidence,
    Harness,
    Message,
    Outcome,
    Proposer,
    Task,
    ToolCall,
)
from wmo_core.testing import check_proposer

PARENT = Candidate("parent", {"SYSTEM.md": "Help the user."})
TOOLS = ("lock_door", "open_window", "dim_lamp")
HOUSE = """
from wmo_core import EnvState, Observation, ToolSpec

class House:
    room = {"type": "object", "properties": {"room": {"type": "string"}}, "required": ["room"]}
    tools = [ToolSpec(name="lock_door", parameters=room)]
    def reset(self, task=None, seed_state=None): return EnvState()
    def step(self, action): return Observation(content="ok")
    def close(self): pass
"""


def user(text):
    return Message(role="user", content=text)


def agent(text):
    return Message(role="assistant", content=text)


def served(tool, room, result="ok", **fields):
    made = ToolCall(id="c1", name=tool, arguments={"room": room})
    return [
        Message(role="assistant", tool_calls=[made]),
        Message(role="tool", tool_call_id="c1", content=result, **fields),
        agent("Done."),
    ]


def task(number, tool="lock_door", **fields):
    fields = {"reference": served(tool, f"R{number}"), **fields}
    return Task(task_id=f"t{number}", **{"instruction": f"See to room R{number}.", **fields})


def propose(tasks, parent=PARENT, options=None, **evidence):
    proposer = Context().create(Proposer, "examples", **options or {})
    return proposer.propose(parent, Evidence(tasks=tasks, **evidence))


def child(proposal, parent=PARENT):
    return Candidate("child", {**parent.files, **proposal.changes})


def examples(proposals):
    return Harness.from_files(child(proposals[0]).files).examples


def chosen(proposal):
    lines = proposal.changes["examples.jsonl"].splitlines()
    return [json.loads(line).get("task") for line in lines]


MANY = [task(number) for number in range(40)]


def test_keeps_the_contract():
    check_proposer("examples")


def test_an_example_is_the_request_and_how_it_was_served():
    assert examples(propose([task(1)])) == ([user("See to room R1."), *served("lock_door", "R1")],)


def test_rare_tools_are_shown_beside_common_ones():
    tasks = [*MANY, task(98, "open_window"), task(99, "dim_lamp")]
    for seed in range(5):
        shown = examples(propose(tasks, options={"max_examples": 3}, seed=seed))
        assert {example[1].tool_calls[0].name for example in shown} == set(TOOLS)


def test_failed_tasks_are_favoured():
    failures = [Outcome(task_id=f"t{number}", score=0) for number in range(4)]
    picks = [t for s in range(30) for t in chosen(propose(MANY, outcomes=failures, seed=s)[0])]
    assert sum(pick in ("t0", "t1", "t2", "t3") for pick in picks) > 2 * len(picks) / 10


def test_a_seed_repeats_and_other_seeds_differ():
    assert propose(MANY, seed=1) == propose(MANY, seed=1) != propose(MANY, seed=2)
    assert len({frozenset(chosen(one)) for one in propose(MANY, wanted=3)}) == 3


def test_a_later_round_replaces_its_examples_and_keeps_the_users():
    own = json.dumps({"messages": [{"role": r, "content": "Hi"} for r in ("user", "assistant")]})
    parent = replace(PARENT, files={**PARENT.files, "examples.jsonl": f"\ufeff{own}\r\n\r\n"})
    for seed in range(3):
        [proposal] = propose(MANY, parent, seed=seed)
        parent = child(proposal, parent)
        assert parent.files["examples.jsonl"].startswith(own)
        assert len(chosen(proposal)) == 1 + 8


def test_it_has_no_idea_without_something_new_to_show():
    tried = child(propose([task(1)])[0])
    assert propose([]) is None
    assert propose([task(1, reference=[])]) is None
    assert propose([task(1, reference=served("lock_door", "R1", is_error=True))]) is None
    assert propose([task(1)], tried) is None
    assert propose([task(1)], rivals={"tried": tried}) is None
    assert propose(MANY, subject="repo") is None


def test_a_draw_that_the_search_would_reject_is_drawn_again():
    def check(proposal):
        if "t0" in chosen(proposal):
            raise CandidateError("it holds held-out data")

    for seed in range(10):
        assert "t0" not in chosen(propose(MANY[:16], seed=seed, check=check)[0])


def test_size_is_bounded_however_long_the_traces_are():
    wordy = [task(n, reference=served("lock_door", f"R{n}", "x" * 10**5)) for n in range(30)]
    shown = examples(propose(wordy, options={"max_examples": 30, "max_characters": 2000}))
    assert 1000 < sum(len(message.content) for example in shown for message in example) <= 2000


def test_a_request_comes_with_the_turn_that_explains_its_values():
    history = [user("Hi."), agent("Hello."), user("Lock up."), agent("Room R1?")]
    [example] = examples(propose([task(1, instruction="Yes.", history=history)]))
    assert example[:3] == [*history[2:], user("Yes.")]


def test_an_example_that_would_teach_inventing_values_comes_last():
    tasks = [*(task(number, instruction="The usual.") for number in range(20)), task(99)]
    assert chosen(propose(tasks, options={"max_examples": 1})[0]) == ["t99"]


def test_a_conversation_shows_a_recorded_turn_and_never_the_brief():
    turn = [user("Lock R1."), *served("lock_door", "R1")]
    whole = task(1, conversation=True, reference=[user("Hi."), agent("Hello."), *turn])
    assert examples(propose([whole])) == (turn,)


def test_without_a_trace_it_shows_a_passed_episode_or_the_expected_calls():
    calls = [ToolCall(name="lock_door", arguments={"room": "R1"})]
    bare = task(1, reference=[], expected=calls)
    outcome = Outcome(task_id="t1", score=1, episode=Episode(messages=served("lock_door", "R1")))
    assert examples(propose([bare], outcomes=[outcome]))[0][1:] == outcome.episode.messages
    assert examples(propose([bare]))[0][1].tool_calls == calls


@pytest.fixture
def play(wmo):
    """Play requests in a house, with the proposed examples or the given text in their place."""

    def run(model, rooms=("R77",), text=None):
        files = dict(child(propose(MANY[:3])[0]).files)
        files["config.toml"] = "[harness]\ntemperature = 0\nmax_turns = 1\nmax_output_tokens = 30"
        Path("agent").mkdir(exist_ok=True)
        for name, content in (files | ({} if text is None else {"examples.jsonl": text})).items():
            Path("agent", name).write_text(content)
        Path("house.py").write_text(HOUSE)
        calls = [ToolCall(name="lock_door", arguments={"room": room}) for room in rooms]
        tasks = [
            Task(task_id=room, instruction=f"Take care of room {room}.", expected=[made])
            for room, made in zip(rooms, calls, strict=True)
        ]
        Path("tasks.jsonl").write_text("\n".join(one.model_dump_json() for one in tasks))
        places = ["--env", "house.py:House", "--tasks", "tasks.jsonl"]
        return wmo("run", "agent", *places, "--model", model, "--json")

    return run


def test_a_model_with_native_tools_reads_them_in_its_prompt(play, endpoint):
    endpoint.script = lambda body: [call("lock_door", room="R77")]
    assert play("openai:any").json["score"] == 1
    system, request = endpoint.requests[0]["messages"]
    assert '{"tool": "lock_door", "arguments": {"room": "R1"}}' in system["content"]
    assert request["content"] == "Take care of room R77."


def test_a_model_without_them_meets_the_examples_as_earlier_turns(play, endpoint):
    refusal = Raw(400, {"error": {"message": "this model does not support tools"}})
    endpoint.script = lambda body: refusal if body.get("tools") else "Hello."
    play("openai:any")
    roles = [message["role"] for message in endpoint.requests[-1]["messages"]]
    assert roles == ["system", *["user", "assistant"] * 6, "user"]


def test_a_real_small_model_learns_from_them_and_reads_them_once(play, small_model):
    rooms = ("R55", "R66", "R77", "R88")
    without, taught = (play(f"local:{small_model}", rooms, text).json for text in ("", None))
    assert taught["score"] > without["score"]
    read = taught["bill"]["input_tokens"] - taught["bill"]["cached_input_tokens"]
    assert read < 1.5 * taught["bill"]["input_tokens"] / len(rooms)


@pytest.mark.parametrize("line", ["{oops", '{"mesages": []}', '{"messages": []}', "[]"])
def test_a_bad_line_of_examples_is_named(play, endpoint, line):
    ran = play("openai:any", text=f"\n{line}\n")
    assert ran.status == 2
    assert "examples.jsonl line 2" in ran.err
