"""Each suite fails a wrong component, and says what is wrong.

Each wrong one is a scaffold's component with one fault put in, so that the fault is the cause.
"""

import re
from pathlib import Path

import pytest

from wmo_authoring.scaffold import KINDS, TEMPLATES
from wmo_core import Action, ChatRequest, Episode, InfrastructureError, Judge, ToolCall, testing
from wmo_core.testing import ContractError, ScriptedContext, ScriptedProvider

ENTRY = {
    "question": "?",
    "calls": [{"tool": "t", "arguments": {}, "result": "r"}] * 2,
    "answer": ".",
}
SAMPLES = {
    "judge": {"good": Episode(answer="Done."), "bad": Episode(answer="very " * 500)},
    "reader": {"sample": [ENTRY, ENTRY]},
    "receipts": {"priced": "a:b", "options": {"usd_per_million": {"a:b": 1}}},
    "simulator": {"action": Action.of(ToolCall(name="get_order"))},
}

# The kind, the right code, the wrong code, and what the suite must say.
FAULTS = [
    ("provider", 'role="assistant"', 'role="user"', 'role must be "assistant"'),
    ("provider", "return ChatReply(", "return dict(", "chat must give ChatReply"),
    ("provider", "messages[-1]", "messages.pop()", "must not change the request"),
    ("provider", "=heard,", "=heard, cached_input_tokens=999,", "a part of the input"),
    ("provider", "=heard,", "=0,", "or be None if it is unknown"),
    ("provider", "def chat(", "def talk(", "has no method chat(request)"),
    ("proposer", '"SYSTEM.md": f', '"../SYSTEM.md": f', "stays inside the candidate"),
    ("proposer", '"SYSTEM.md": f', '"config.toml": f', "must leave a valid harness"),
    ("proposer", "Proposal(hypothesis,", 'Proposal("",', "needs a hypothesis"),
    ("proposer", "yield Proposal(hypothesis", "yield (hypothesis", "propose must give Proposal"),
    ("proposer", r"{prompt}\n\n{reminder}", "{prompt}", "must change something"),
    ("proposer", 'files["SYSTEM.md"]', 'files.pop("SYSTEM.md")', "return its changes"),
    ("proposer", '== "harness"', '== "prompt"', "had no idea"),
    ("proposer", "= Counter()", "= Counter(); evidence.failures[0]", "given no outcomes"),
    ("judge", "return Verdict(", "return 7 or Verdict(", "a score from 0 to 1, and gave 7"),
    ("judge", "return Verdict(", "return '1' or Verdict(", "and gave '1'"),
    ("judge", "return Verdict(", "return float('nan') or Verdict(", "and gave nan"),
    ("judge", "float(0 < words <= self.max_words)", "1.0", "must score below a good one"),
    ("judge", "float(0 < words <= self.max_words)", "None", "gave no score"),
    ("judge", "split())", "split()); 1 / words", "an episode with no messages"),
    ("judge", "split())", "split()); task.gold.clear()", "must not change the task"),
    ("judge", "split())", "split()); self.max_words -= 20", "keep no state"),
    ("benchmark", "in tasks:", "in tasks[1:]:", "one outcome for each of"),
    ("benchmark", "yield Outcome(", "yield dict(", "run must give Outcome"),
    ("benchmark", "score=1 -", "error='down', score=1 -", "a score or an error"),
    ("receipts", "None if rate is None", "0.0 if rate is None", "unknown model must be None"),
    ("receipts", "else rate *", "else -rate *", "never cost less"),
    ("receipts", "receipt.model_dump_json()", "str(receipt.usd + 1)", "with usd=None"),
    ("reader", "return any(", "return True or any(", "recognises must refuse"),
    ("reader", "return any(", "return source.name.endswith('.log') and any(", "by its content"),
    ("reader", "isinstance(value, dict) and ", "", "recognises, given the file"),
    ("reader", "messages=messages_of(record.value)", "", "needs messages or steps"),
    ("reader", 'trace_id=""', "trace_id=str(__import__('time').time_ns())", "the same traces"),
    ("reader", "with source.skipping(record.line):", "if True:", "with source.skipping"),
    ("reader", 'entry["answer"]', 'entry["reply"]', "It skipped: [\"line 1: KeyError('reply')"),
    ("simulator", "return Observation(", "return dict(", "answer must give Observation"),
    ("simulator", ".get(action.name, [])", "[action.name]", "given no_such_tool"),
    ("simulator", "return None", "session.task = 'mine'", "must not change the session"),
    ("simulator", "json.dumps(required)", "'{}'", "only what learn saved"),
    ("runtime", "*task.history, ", "", "must be shown the task's history"),
    ("runtime", "[system, ", "[", "must be shown the harness's system prompt"),
    ("runtime", "episode.steps.append", "", "episode.steps must hold each call"),
    ("runtime", "harness.config.max_turns", "99", "must obey max_turns"),
    ("runtime", 'episode.stop = "max_turns"', "", 'stop="max_turns"'),
    ("backend", "cwd=self.folder", "cwd=self.scratch", "work in the checkout"),
    ("backend", "{**plain, **env}", "{**plain, **env, 'WORD': ''}", "must pass env"),
    ("backend", "process.returncode", "0", "must give the exit status"),
    ("backend", "file.read(limit)", "file.read()", "must obey limit and skip"),
    ("backend", "Finished(None,", "Finished(1,", "past its timeout"),
    ("backend", 'tempfile.mkdtemp(prefix="wmo-checkout-")', "os.path.abspath('one')", "of another"),
    ("frontier", "-one.score)).id", "-one.score))", "must give a contender's id"),
    ("frontier", "(one.children, -one.score)", "__import__('random').random()", "repeat itself"),
    ("command", "Report(largest,", "Report({self.root},", "as JSON"),
    ("command", "return Report(", "return (", "run must give Report"),
    ("command", '"--top"', '"--json"', "configure must not raise"),
]


def check(kind, source):
    Path("mine.py").write_text(source, encoding="utf-8")
    suite = getattr(testing, f"check_{kind}")
    suite(f"./mine.py:{KINDS[kind]['target']}", **SAMPLES.get(kind, {}))


def template(kind):
    return (TEMPLATES / f"{kind}.py").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", KINDS)
def test_a_sound_component_passes(kind):
    check(kind, template(kind))
    assert kind in {fault[0] for fault in FAULTS}


@pytest.mark.parametrize(("kind", "right", "wrong", "message"), FAULTS)
def test_a_wrong_component_is_told_what_is_wrong(kind, right, wrong, message):
    assert right in template(kind)
    with pytest.raises(ContractError, match=re.escape(message)):
        check(kind, template(kind).replace(right, wrong))


def test_a_provider_must_give_its_failure_an_owner():
    testing.check_provider(ScriptedProvider(), failing=ScriptedProvider(InfrastructureError("503")))
    with pytest.raises(ContractError, match="and raised OSError"):
        testing.check_provider(ScriptedProvider(), failing=ScriptedProvider(OSError("refused")))


def test_a_judge_may_not_turn_an_outage_into_a_score():
    def judge(task, episode, context):
        try:
            return float("tool" in context.model().ask("Was it good?"))
        except InfrastructureError:
            return 0

    with pytest.raises(ContractError, match="though its model was down"):
        testing.check_judge(judge)


def test_a_scripted_model_gives_its_lines_in_turn_and_keeps_the_requests():
    context = ScriptedContext("one", ToolCall(name="look"), lambda request: "last")
    model = context.model("any:model")
    assert model.ask("Hi") == "one"
    assert model.chat(ChatRequest(messages=[])).message.tool_calls[0].name == "look"
    assert [model.ask("a"), model.ask("b")] == ["last", "last"]
    assert context.provider.requests[-1].messages[0].content == "b"


def test_a_scripted_context_ignores_the_users_settings():
    Path("wmo.toml").write_text("[judge.BrevityJudge]\nmax_words = 1")
    judge = ScriptedContext().create(Judge, f"{TEMPLATES / 'judge.py'}:BrevityJudge")
    assert judge.max_words == 60


@pytest.mark.parametrize(
    "name", [c.name for _, c in ScriptedContext().registry.components("receipts")]
)
def test_every_installed_receipts_component_keeps_the_contract(name):
    testing.check_receipts(name)
