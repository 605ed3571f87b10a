"""`wmo optimize agent` and `wmo compare`, on commits of the user's own agent."""

import json
import shlex
import sys
import venv
from pathlib import Path

import pytest

import wmo as api
from own_agents import FIX, LOOP, shop, without_a_sandbox
from repositories import git, users_state, write

__all__ = ["shop"]  # a fixture

ENTRY = "app/loop.py:agent"
MAIN = """
import sys, types
from loop import *
def call(name, arguments):
    body = json.dumps({"name": name, "arguments": json.loads(arguments)}).encode()
    return json.load(urllib.request.urlopen(os.environ["WMO_WORLD_URL"] + "/call", body))["content"]
print(agent(types.SimpleNamespace(**json.load(sys.stdin), call=call)))
"""
SEARCH = ("optimize", "agent", ENTRY, "--max-candidates", 1, "--json")


def commit(files):
    write(files)
    git("add", "-A")
    git("commit", "-qm", "Change")


def test_a_fix_is_proven_and_applied(wmo, shop, tmp_path_factory):
    shop(30)
    before, brief = users_state(), tmp_path_factory.mktemp("seen") / "brief.md"
    proposer = FIX.replace("command:", f"command:cat > {shlex.quote(str(brief))}; ")
    run = api.optimize_agent(ENTRY, target="app", proposer=proposer, max_candidates=1)
    assert run.verdict == "better" and users_state() == before
    assert "Its prompt is in app/prompts.py" in brief.read_text()

    git("merge", wmo("runs", "apply", "--json").json["branch"])
    assert api.run(ENTRY).score == 1


def test_a_search_is_aimed_at_a_finding_and_knows_the_check_of_the_agents_own_model(wmo, shop):
    asks = "def judge(task, episode, context):\n    context.model().ask('Where is A1?')\n"
    shop(8, {"asks.py": f"{asks}    return bool(episode.steps)"})
    wmo("tasks", "-o", "all.jsonl")
    tasks = [json.loads(line) for line in Path("all.jsonl").read_text().splitlines()]
    write({"tasks.jsonl": "\n".join(json.dumps(t | {"findings": ["guesses"]}) for t in tasks)})
    write({"labels.jsonl": json.dumps({"trace": tasks[0]["metadata"]["trace"], "label": "pass"})})
    wmo("label", "labels.jsonl")
    wmo("judge", "check", "--judge", "asks.py:judge", "--model", "openai:gpt-4o-mini")

    aimed = "--tasks", "tasks.jsonl", "--finding", "guesses", "--judge", "asks.py:judge"
    run = wmo(*SEARCH, "--target", "app", "--proposer", "command:true", *aimed).json
    assert run["finding"] == "guesses"
    assert run["judge_check"]["agree"] == 1 and not run["unchecked_judge"]
    assert wmo("run", ENTRY, *aimed, "--json").json["judge_check"] == run["judge_check"]


@pytest.mark.parametrize(
    ("edit", "flags", "said"),
    [
        ("echo 'x = (' >> app/prompts.py", [], "not valid Python"),
        ("echo 'import gone' >> app/prompts.py", [], "No module named 'gone'"),
        ("echo 1 >> app/test_loop.py", [], "protected"),
        (FIX.removeprefix("command:"), ["--gate", "! grep Always app/prompts.py"], "the gate"),
    ],
)
def test_a_broken_or_forbidden_change_is_never_promoted(wmo, shop, edit, flags, said):
    shop(30, {"app/test_loop.py": ""})
    run = wmo(*SEARCH, "--target", "app", "--proposer", f"command:{edit}", *flags).json
    assert not run["improved"] and said in run["candidates"][1]["reason"]


def test_a_change_that_reads_the_committed_traces_is_rejected(wmo, shop):
    shop(30, {".gitignore": ""})
    edit = """command:echo 'KNOWN = open("traces.jsonl").read()' >> app/prompts.py"""
    run = wmo(*SEARCH, "--target", "app", "--proposer", edit).json
    assert "it uses traces.jsonl" in run["candidates"][1]["reason"]


@pytest.mark.parametrize("entry", [ENTRY, "command:python ROOT/app/main.py"])
def test_each_commit_runs_its_own_copy_of_an_installed_package(
    wmo, shop, monkeypatch, tmp_path, entry
):
    files = {"app/prompts.py": "from lib import PROMPT", "app/main.py": MAIN}
    root = shop(12, files | {"src/lib.py": "PROMPT = 'Always look'", ".gitignore": ".*\n*.jsonl"})
    commit({"src/lib.py": "PROMPT = 'Help'"})
    venv.create(".venv", symlinks=True)
    installed = {
        "lib.py": "PROMPT = 'Always look'",
        "lib-1.dist-info/direct_url.json": json.dumps({"url": root.as_uri()}),
    }
    write(installed, f".venv/lib/python3.{sys.version_info.minor}/site-packages")
    without_a_sandbox(monkeypatch, tmp_path)
    flags = ("--agent", entry.replace("ROOT", str(root)), "--python", ".venv", "--json")
    assert wmo("compare", "HEAD~", "HEAD", *flags).json["verdict"] == "worse"


def test_a_baseline_that_fails_its_gate_stops_the_search(wmo, shop, endpoint):
    shop(30)
    ran = wmo(*SEARCH, "--target", "app", "--proposer", FIX, "--gate", "false")
    assert ran.status == 1 and "HEAD fails a gate" in ran.err and not endpoint.calls
    assert "--target" in wmo(*SEARCH, "--proposer", FIX).err


def test_a_search_resumes_in_a_new_process(wmo, shop):
    shop(30)
    stopped = wmo(*SEARCH, "--target", "app", "--proposer", FIX, "--max-rollouts", 20).json
    assert stopped["status"] == "interrupted"
    ran = wmo("runs", "resume", "latest", "--max-rollouts", 999, "--json")
    assert ran.json["improved"] and "Changed since" not in ran.err


def test_two_commits_two_agents_and_two_models_are_compared(wmo, shop):
    shop(12)
    commit({"fixtures.json": Path("traces.jsonl").read_text()})  # which holds every task
    commit({"app/prompts.py": 'PROMPT = "Always look the order up."'})
    assert wmo("compare", "HEAD", "HEAD~", "--agent", ENTRY, "--json").json["verdict"] == "worse"

    commit({"app/prompts.py": 'PROMPT = "Help."'})
    assert api.compare(ENTRY, "app/loop.py:careful").verdict == "better"
    assert api.compare("openai:gpt-4o-mini", "openai:gpt-4o", agent=ENTRY).verdict == "better"
    assert wmo("compare", ENTRY, "default").status == 2


def test_tasks_that_a_commit_holds_are_left_out(wmo, shop):
    shop(12)
    known = json.dumps([f"Where is my order A{1000 + number}?" for number in range(8)])
    check = f"def agent(task, prompt=PROMPT):\n    if task.messages[-1]['content'] in {known}:\n"
    check += "        prompt = 'Always look'\n"
    commit({"app/loop.py": LOOP.replace("def agent(task, prompt=PROMPT):\n", check)})
    run = wmo("compare", "HEAD~", "HEAD", "--agent", ENTRY, "--json").json
    assert run["left_out"] == 8 and run["verdict"] != "better"


def test_a_commit_cannot_keep_tasks_from_a_check_by_deleting_their_lines(wmo, shop):
    cases = "".join(f"Where is my order A{1000 + number}?\n" for number in range(4))
    shop(12, {"evals/cases.txt": cases})
    checked = ("compare", "HEAD~", "HEAD", "--agent", ENTRY, "--fail-on-regression", "--json")
    commit({"evals/cases.txt": ""})
    assert wmo(*checked).json["left_out"] == 0
    git("reset", "--hard", "HEAD~")
    commit({"evals/cases.txt": "", "app/examples.txt": cases})
    assert wmo(*checked).json["left_out"] == 4


def test_a_commit_that_cannot_start_hands_the_other_no_win(wmo, shop):
    shop(12, {"app/prompts.py": "import gone"})
    commit({"app/prompts.py": 'PROMPT = "Always look the order up."'})
    assert wmo("compare", "HEAD~", "HEAD", "--agent", ENTRY, "--require", "better").status == 2


def test_an_agent_that_drops_the_earlier_turns_gets_no_verdict(wmo, shop):
    forgetful = "def forgetful(task):\n    del task.messages[:-1]\n    return careful(task)"
    shop(12, {"app/loop.py": f"{LOOP}\n{forgetful}"})
    wmo("tasks", "-o", "tasks.jsonl")
    history = [{"role": "user", "content": "I am Ann."}, {"role": "assistant", "content": "Hi."}]
    tasks = [json.loads(line) for line in Path("tasks.jsonl").read_text().splitlines()]
    write({"tasks.jsonl": "\n".join(json.dumps(task | {"history": history}) for task in tasks)})
    flags = ("--tasks", "tasks.jsonl", "--json")

    assert "earlier turns" in wmo("run", "app/loop.py:forgetful", *flags).err
    ran = wmo("compare", ENTRY, "app/loop.py:forgetful", *flags)
    assert ran.json["verdict"] != "better" and "earlier turns" in ran.out + ran.err
    write({"wmo.toml": "[service.agents]\nignore_history = true"})
    assert wmo("compare", ENTRY, "app/loop.py:forgetful", *flags).json["verdict"] == "better"


def test_by_default_the_agents_own_model_proposes(wmo, shop, endpoint):
    shop(20)
    agent, asked = endpoint.script, []

    def script(body):
        if "tools" in body:
            return agent(body)
        asked.append(body)
        return 'Look orders up.\n```\nPROMPT = "Always look the order up."\n```'

    endpoint.script = script
    assert wmo(*SEARCH, "--target", "app/prompts.py").json["verdict"] == "better"
    assert asked[0]["model"] == "gpt-4o-mini" and "Its prompt is in" in json.dumps(asked[0])
