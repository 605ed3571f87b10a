"""A resumed run never sets outcomes from before a change against those from after it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from endpoint import Endpoint
from orders import agent, record_traces
from repositories import write
from stopped_runs import CHANGED, JUDGE, SEARCH, build, resume, shop, stopped, stored, what_changed
from wmo_core import Context, Ledger

__all__ = ["resume", "shop", "stopped"]  # fixtures

ENV = """
from wmo_core import EnvState, Observation

class Shop:
    def reset(self, task=None, seed_state=None): return EnvState()
    def step(self, action): return Observation(content="soon")
    def close(self): pass
"""
BENCHMARK = """
from pydantic import BaseModel
from wmo_core import Judge, Outcome

class Own:
    class Options(BaseModel):
        level: int = 1
        api_key: str = ""
        concurrency: int = 1

    def __init__(self, context):
        self.judge = context.create(Judge, "tool-calls")

    def run(self, candidate, tasks):
        return [Outcome(task_id=task.task_id, score=0) for task in tasks]
"""


def test_an_equal_harness_wins_nothing_by_an_edit_to_the_judges_options(wmo, resume):
    write({"a/SYSTEM.md": "Help.", "b/SYSTEM.md": "Help!"})
    write({"wmo.toml": '[judge.command]\ncommand = "echo 0"'})
    flags = ("--model", "openai:m", "--judge", "command", "--concurrency", 1, "--json")
    assert wmo("compare", "a", "b", *flags, "--max-rollouts", 24).json["status"] == "interrupted"

    write({"wmo.toml": '[judge.command]\ncommand = "echo 1"'})
    ran = resume()

    assert what_changed(ran) == "the options of the judge command"
    assert (ran.json["proof"]["wins"], ran.json["proof"]["losses"]) == (0, 0)
    assert ran.json["baseline"]["score"] == ran.json["proof"]["score"] == 1


def test_added_traces_have_both_sides_measured_again_on_the_runs_own_tasks(wmo, stopped, resume):
    before = stopped()
    record_traces(40)
    build(wmo)

    ran = resume()

    assert what_changed(ran) == "the world shop"
    assert "10 more tasks in the world shop" in ran.err
    assert stored()[1]["outdated_outcomes"] == before["rollouts"]
    assert len(stored()[1]["subject"]["tasks"]) == 30
    assert not what_changed(resume("--max-candidates", 1))


EDITS = {
    "the code of the judge policy.py:check": (
        ["--judge", "policy.py:check"],
        {"policy.py": JUDGE + "    pass\n"},
    ),
    "the code of the judge policy.py:check, by a neighbour": (
        ["--judge", "policy.py:check"],
        {"rules.py": "LEAST = 0.5"},
    ),
    "the code of the judge policy.py:check, inside others": (
        ["--judge", "match", "--judge", "mean:policy.py:check,tool-calls"],
        {"rules.py": "LEAST = 0.5"},
    ),
    "the file judge.sh": (["--judge", "command:sh judge.sh"], {"judge.sh": "echo 1"}),
    "the file rules.py, beside a script": (
        ["--judge", "command:echo 0 # policy.py"],
        {"rules.py": "LEAST = 1"},
    ),
    "the options of the judge llm, inside auto": ([], {"wmo.toml": "[judge.llm]\nmax_tokens=9"}),
    "the judge's model": ([], {"wmo.toml": '[service.meter.models]\njudge = "openai:other"'}),
    "the user's model": ([], {"wmo.toml": '[service.meter.models]\nuser = "openai:other"'}),
    "the options of the provider openai": (
        [],
        {"wmo.toml": "[provider.openai.extra_body]\ntemperature = 2"},
    ),
    "the options of the simulator program": ([], {"wmo.toml": "[simulator.program]\nseconds=9"}),
    "the options of the runtime kit-python": ([], {"wmo.toml": "[runtime.kit-python]\ntimeout=9"}),
    "the most turns of the user": ([], {"wmo.toml": "[benchmark.world]\nmax_user_turns = 2"}),
    "the environment env.py:Shop": (["--env", "env.py:Shop"], {"env.py": ENV + "SOON = 2"}),
    "the code of the benchmark own.py:Own": (
        ["--benchmark", "own.py:Own"],
        {"own.py": BENCHMARK.replace("score=0", "score=1")},
    ),
    "the options of the benchmark own.py:Own": (
        ["--benchmark", "own.py:Own"],
        {"wmo.toml": "[benchmark.Own]\nlevel = 2"},
    ),
    "the options of the judge tool-calls, which another's benchmark built": (
        ["--benchmark", "own.py:Own"],
        {"wmo.toml": '[judge.tool-calls]\nignore = ["get_order.order"]'},
    ),
}


@pytest.mark.parametrize("case", EDITS)
def test_a_resume_names_the_one_thing_that_was_edited(stopped, resume, case):
    flags, edits = EDITS[case]
    write({"env.py": ENV, "own.py": BENCHMARK})
    before = stopped(*flags)
    write(edits)

    assert what_changed(resume(rollouts=27)) == case.partition(", ")[0]
    assert stored()[1]["outdated_outcomes"] >= before["rollouts"]


def test_an_option_from_the_environment_counts(stopped, resume, monkeypatch):
    stopped()
    monkeypatch.setenv("WMO_JUDGE_TOOL_CALLS_IGNORE", '["get_order.order"]')
    assert what_changed(resume(rollouts=27)) == "the options of the judge tool-calls"


def test_another_time_limit_counts(stopped, resume):
    stopped()
    assert what_changed(resume("--timeout", 50, rollouts=27)) == "the time limit"


def test_a_worlds_prompt_counts_if_it_has_a_model(wmo, stopped, resume):
    write({"wmo.toml": '[service.worlds]\nrungs = ["recorded", "model"]'})
    build(wmo, "--model", "openai:world")
    stopped()
    write({".wmo/models/shop/prompt.md": "Say yes."})
    assert what_changed(resume(rollouts=27)) == "the prompt of the world shop"


def test_an_endpoint_on_a_new_port_is_measured_again_and_not_refused(stopped, resume, monkeypatch):
    stopped()
    with Endpoint(agent) as moved:
        monkeypatch.setenv("OPENAI_BASE_URL", moved.url)
        ran = resume()
    assert what_changed(ran) == "the address of the provider openai"
    assert ran.json["improved"]


def test_what_changes_no_score_does_not_count(wmo, stopped, monkeypatch):
    """The resume is a process of its own, in another folder."""
    judges = ("--judge", "policy.py:check", "--judge", "command:echo 0; echo >> $CALLS")
    monkeypatch.setenv("CALLS", str(Path("calls.txt").resolve()))
    stopped(*judges)
    root = Path(".wmo").resolve()
    build(wmo)
    os.utime("policy.py", (0, 0))
    monkeypatch.setenv("OPENAI_API_KEY", "sk-rotated")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    settings = "[service.meter]\nattempts = 2\nconcurrency = 3\n[judge.command]\ntimeout = 99"
    write({"wmo.toml": settings + '\n[service.meter.models]\nproposer = "openai:other"'})

    words = ["runs", "resume", "latest", "--max-rollouts", "27", "--concurrency", "2"]
    command = [sys.executable, "-m", "wmo_core", *words, "--root", root]
    done = subprocess.run(command, capture_output=True, text=True)

    assert "Run " in done.stderr and CHANGED not in done.stderr, done.stderr


def test_a_third_partys_key_and_concurrency_do_not_count(stopped, resume):
    write({"own.py": BENCHMARK})
    stopped("--benchmark", "own.py:Own")
    write({"wmo.toml": '[benchmark.Own]\napi_key = "rotated"'})
    assert not what_changed(resume("--concurrency", 4))


def test_a_remembered_judge_counts(wmo, stopped, resume):
    write({"rules.py": "LEAST = 1"})
    assert wmo("audit", "--judge", "policy.py:check").status == 0
    stopped()
    write({"rules.py": "LEAST = 1.0"})
    assert what_changed(resume(rollouts=99)) == "the code of the judge policy.py:check"


def test_a_champion_loses_its_proof_when_the_change_undoes_its_gain(wmo, resume):
    write({"judge.sh": "grep -q '\"steps\": \\[{' && echo 1 || echo 0"})
    first = wmo(*SEARCH, "--judge", "command:sh judge.sh").json
    assert first["improved"]
    write({"judge.sh": "echo 0"})

    ran = resume()

    assert f"It stays saved as {first['saved_as']}" in ran.err
    assert (ran.json["improved"], ran.json["proof"], ran.json["saved_as"]) == (False, None, None)
    assert "Proven" not in ran.json["result"]
    assert [record["status"] for record in ran.json["candidates"]] == ["baseline", "dropped"]


def test_a_champion_is_proven_afresh_after_a_change_that_spares_it(wmo, resume):
    first = wmo(*SEARCH).json

    ran = resume("--timeout", 50)

    assert ran.json["improved"] and ran.json["champion"]["id"] == first["champion"]["id"]
    fresh = stored()[2][first["rollouts"] :]
    assert len({candidate for candidate, stage, _ in fresh if stage.startswith("test")}) == 2


def test_a_run_with_no_fingerprints_resumes_and_pairs_nothing_old(stopped, resume):
    before = stopped()
    run, plan, _ = stored()
    del plan["fingerprints"], plan["task_files"], plan["subject"]["task_sources"]
    Context().service(Ledger).save_run(run, plan)

    ran = resume()

    assert "played again" in ran.err and ran.json["improved"]
    assert stored()[1]["outdated_outcomes"] == before["rollouts"]


def test_a_judges_script_that_is_edited_during_a_run_stops_it(wmo, endpoint, resume):
    def editing(body):
        if endpoint.calls == 20:
            write({"judge.sh": "echo 1"})
        return agent(body)

    endpoint.script = editing
    ran = wmo(*SEARCH, "--judge", "command:sh judge.sh")

    assert ran.status == 2 and "judge.sh changed while" in ran.json["result"]
    assert {outcome.score for *_, outcome in stored()[2]} == {0}
    resumed = resume()
    assert what_changed(resumed) == "the file judge.sh" and not resumed.json["improved"]


def test_a_run_keeps_the_world_and_the_judge_that_it_began_with(wmo, endpoint):
    def editing(body):
        if endpoint.calls == 3:
            write({"policy.py": "check = lambda task, episode: 1", "rules.py": "LEAST = 1"})
            shutil.rmtree(".wmo/models/shop")
        return agent({**body, "model": "gpt-4o"})

    endpoint.script = editing
    assert wmo(*SEARCH, "--judge", "policy.py:check").json["status"] == "finished"

    outcomes = [outcome for *_, outcome in stored()[2]]
    assert {(outcome.score, outcome.unknown) for outcome in outcomes} == {(0, False)}


def test_a_worlds_prompt_is_measured_again_after_a_change_to_the_world_alone(wmo, endpoint, resume):
    """The saved prompt is what such a run improves, so it is not among the conditions."""
    endpoint.script = lambda body: '{"output": {"days": 1}, "is_error": false}'
    build(wmo, "--model", "openai:world")
    words = ("optimize", "world", "--proposer", "command:echo No. >> prompt.md")
    assert wmo(*words, "--max-candidates", 0, "--json").json["rollouts"]

    write({".wmo/models/shop/prompt.md": "Say yes."})
    assert not what_changed(resume())
    write({"wmo.toml": "[simulator.model]\nexamples = 1"})
    assert what_changed(resume()) == "the options of the simulator model"
    record_traces(31)
    build(wmo, "--model", "openai:world")
    assert what_changed(resume()) == "the world shop"


def test_a_third_partys_benchmark_is_tied_to_the_world_and_the_model_too(wmo, stopped, resume):
    write({"own.py": BENCHMARK})
    stopped("--benchmark", "own.py:Own")
    record_traces(31)
    build(wmo)
    write({"wmo.toml": "[provider.openai.extra_body]\ntemperature = 2"})
    assert what_changed(resume()) == "the options of the provider openai and the world shop"


def test_a_data_file_that_a_judge_reads_counts_and_its_log_does_not(stopped, resume):
    judge = """
def check(task, episode):
    open("seen.txt", "a").write("x")
    return float(open("least.txt").read())
"""
    write({"reads.py": judge, "least.txt": "0"})
    stopped("--judge", "reads.py:check")
    assert what_changed(resume(rollouts=28)) == ""
    write({"least.txt": "1"})
    assert what_changed(resume(rollouts=30)) == "the file least.txt"


def test_a_module_that_a_judges_command_runs_counts(stopped, resume):
    write({"marks.py": "print(0)"})
    stopped("--judge", f"command:{sys.executable} -m marks")
    write({"marks.py": "print(1.0)"})
    assert what_changed(resume(rollouts=27)) == "the file marks.py"


def test_a_change_that_is_undone_before_it_measured_anything_costs_nothing(stopped, resume):
    spent = stopped("--judge", "policy.py:check")["rollouts"]
    write({"policy.py": JUDGE.replace("return LEAST", "return 1 - LEAST")})
    assert what_changed(resume(rollouts=spent))
    write({"policy.py": JUDGE})
    assert "has been undone" in resume(rollouts=spent).err
    assert stored()[1]["outdated_outcomes"] == 0
