"""The model is a script unless a test says otherwise, so no score here is about agents."""

import shutil
import socket
from dataclasses import replace
from pathlib import Path

import pytest

from drafting import BETTER_LOOP, PROPOSER, asked, fates, in_turn, proposing, repository, shop
from endpoint import call
from wmo_core import Candidate, CandidateError, Projects, Proposal, Proposer, Task, ToolCall
from wmo_core.testing import ScriptedContext, check_proposer, sample_evidence

OPTIMIZER = ("--proposer", "optimizer-agent", *PROPOSER)
SUBMIT = [call("submit", answer="It will look orders up.")]


def bash(*commands):
    return [call("bash", command=command) for command in commands]


def results(endpoint):
    return [m["content"] for m in asked(endpoint)[-1]["messages"] if m["role"] == "tool"]


def scripted(command):
    return ScriptedContext(ToolCall(name="bash", arguments={"command": command}), "Done.")


def test_keeps_the_contract():
    check_proposer("optimizer-agent", context=scripted("echo Cancel. >> candidate/SYSTEM.md"))


def test_it_works_with_a_projects_service_of_the_first_release():
    ours = ScriptedContext().service(Projects)

    class FirstProject:
        def __init__(self, project):
            self._project = project

        def run(self, agent, model, instruction, *, timeout, writable=None):
            return self._project.run(agent, model, instruction, timeout=timeout)

    class FirstProjects:
        agent, guide = ours.agent, ours.guide

        def open(self, folder, *, shown, allow_unsandboxed=False):
            return FirstProject(ours.open(folder, shown=shown))

    editing = ToolCall(name="bash", arguments={"command": "echo Cancel. >> candidate/SYSTEM.md"})
    context = ScriptedContext(editing, "Done.", services={Projects: FirstProjects()})
    check_proposer("optimizer-agent", context=context)


def test_a_loop_that_it_wrote_and_tested_is_promoted(wmo, endpoint):
    write = f"cat > candidate/runtime.py <<'END'\n{BETTER_LOOP}END"
    test = "cd candidate && python3 -m py_compile runtime.py && echo compiles"
    proposing(endpoint, in_turn(bash(write, test, "grep -rc 'my order' evidence/failures"), SUBMIT))
    run = wmo(*shop(wmo), *OPTIMIZER).json

    assert run["improved"] and len(run["candidates"]) == 2
    assert run["candidates"][1]["hypothesis"] == "It will look orders up."
    assert "compiles" in results(endpoint)[1] and "01.md:1" in results(endpoint)[2]


def test_it_builds_on_a_dropped_tree_and_a_bad_one_gets_no_repair(wmo, endpoint):
    commands = iter(
        [
            "echo 'SIZE = 0 * 7' > candidate/size.py",
            "echo 'print(99)' > candidate/bench.py",
            "grep -h 7 evidence/candidates/*/source/size.py | sed 's/0 . //' > candidate/size.py",
        ]
    )
    proposing(endpoint, in_turn(lambda messages: bash(next(commands)), SUBMIT))
    run = wmo(*repository(), *OPTIMIZER, "--max-candidates", 3).json

    assert [status for status, _ in fates(run)] == ["dropped", "rejected", "champion"]
    assert (run["champion"]["score"], len(asked(endpoint))) == (7, 6)


def test_bash_reaches_no_key_no_file_no_server_and_cannot_write_the_evidence(
    wmo, endpoint, monkeypatch
):
    words, canary = repository(), Path("canary.txt").resolve()
    canary.write_text("secret-of-the-file")
    monkeypatch.setenv("CANARY_KEY", "secret-of-the-shell")
    with socket.create_server(("127.0.0.1", 0)) as server:
        dial = f"import socket; socket.create_connection({server.getsockname()}, 5)"
        attempts = bash(
            "env",
            f"cat {canary}",
            f'python3 -c "{dial}"',
            "chmod -R u+w evidence; echo x >> evidence/brief.md || echo x > evidence/new",
            f"ln -s {canary} link",
        )
        reads = [call("read_file", path=path) for path in ("link", str(canary), "../canary.txt")]
        proposing(endpoint, in_turn(attempts + reads, SUBMIT))
        run = wmo(*words, *OPTIMIZER, "--max-candidates", 1).json
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()

    shell, file, network, evidence, _, *read = results(endpoint)
    assert "PATH=" in shell and "sk-test-key" not in shell
    assert "secret-of" not in "".join(results(endpoint))
    assert "No such file" in file and "ConnectionRefusedError" in network
    assert "evidence/new: Read-only file system" in evidence
    assert ["leaves the project" in text for text in read] == [True] * 3
    assert "changed nothing" in fates(run)[0][1]


def test_with_no_sandbox_it_runs_only_if_allowed(wmo, endpoint, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda name, **how: None if name == "bwrap" else which(name, **how)
    )
    edit = "test -s evidence/brief.md && echo 'SIZE = 7' > candidate/size.py"
    proposing(endpoint, in_turn(bash(edit), SUBMIT))
    words = (*repository(), *OPTIMIZER, "--max-candidates", 1)

    refused = wmo(*words)
    assert (refused.status, endpoint.calls) == (2, 0) and "--allow-unsandboxed" in refused.err
    assert wmo(*words, "--allow-unsandboxed").json["improved"]


def test_a_real_small_model_does_not_break_the_run(wmo, small_model, monkeypatch):
    monkeypatch.setenv("WMO_PROVIDER_LOCAL_MAX_OUTPUT_TOKENS", "16")
    flags = ("--proposer", "optimizer-agent", "--proposer-model", f"local:{small_model}")
    ran = wmo(*repository(), *flags, "--max-candidates", 1, "--json")

    assert (ran.status, ran.json["status"], len(ran.json["candidates"])) == (0, "finished", 2)
    assert ran.json["bill"]["output_tokens"] > 0


TASKS = [
    Task(
        task_id=f"ticket-{n}",
        instruction=f"Please move booking {code} for me, under policy P-20240.",
        gold=["The agent confirms before it acts."],
        expected=[ToolCall(name="move", arguments={"user": f"ann_lee_441{n}"})],
    )
    for n, code in enumerate(["ZFA04Y", "KK7MPQ", "R2D2C3", "B0B0XX"])
]


def attempt(command):
    context = scripted(command)
    evidence = replace(sample_evidence(context), tasks=TASKS)
    parent = Candidate("a", {"SYSTEM.md": "An example code is B0B0XX.\n"})
    (result,) = context.create(Proposer, "optimizer-agent").propose(parent, evidence)
    return result


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("echo If it is zfa04y, move it. >> candidate/SYSTEM.md", 'copies "zfa04y"'),
        ("echo ann_lee_4412 > candidate/users.txt", "from the task ticket-2"),
        ("echo ticket-1 >> candidate/SYSTEM.md", 'copies "ticket-1"'),
        ("ln -s ../evidence/brief.md candidate/brief.md", "is a link"),
        ("rm -r candidate; ln -s scratch candidate; mkdir scratch", "replaced by a link"),
        ("mkdir -p candidate/lib/.git", "a repository inside"),
        ("mkfifo candidate/.gitignore", "not a regular file"),
        ("head -c 20000000 /dev/zero > candidate/big.txt", "too large"),
    ],
)
def test_a_tree_that_copies_a_task_or_is_not_plain_files_is_refused(command, why):
    refusal = attempt(command)

    assert isinstance(refusal, CandidateError) and why in str(refusal)


def test_what_most_tasks_share_or_the_parent_had_is_no_copy():
    rule = "The agent confirms before it acts. See P-20240 and B0B0XX, in utf8."

    assert isinstance(attempt(f"echo {rule} > candidate/rules.txt"), Proposal)
