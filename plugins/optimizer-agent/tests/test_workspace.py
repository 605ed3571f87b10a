"""What the optimizer agent can run: the user's environment, and a try-out."""

import shutil
import sys
import venv
from pathlib import Path

import pytest

from drafting import PROPOSER, asked, in_turn, proposing, repository
from endpoint import call
from repositories import committed
from wmo_core import Candidates, Evidence, Proposer, ToolCall
from wmo_core.testing import ScriptedContext


def propose(*commands, links=(), options=None, **given):
    """The proposal, and what each command printed."""
    calls = [ToolCall(name="bash", arguments={"command": command}) for command in commands]
    context, here = ScriptedContext(*calls, "Done."), Path.cwd().resolve()
    parent = context.service(Candidates).get("HEAD", here)
    Path("evidence").mkdir()
    linked = {path: here / path for path in links}
    evidence = Evidence(subject="repo", folder=here / "evidence", links=linked, **given)
    proposer = context.create(Proposer, "optimizer-agent", **(options or {}))
    (proposal,) = proposer.propose(parent, evidence)
    return proposal, [m.content for m in context.provider.requests[-1].messages if m.role == "tool"]


def test_it_mends_what_a_try_out_showed(wmo, endpoint):
    def edit_and_try(size):
        return [call("bash", command=f"echo 'SIZE = {size}' > candidate/size.py"), call("try_out")]

    proposing(endpoint, in_turn(edit_and_try(99), edit_and_try(7), "It is larger."))
    gate = "import size\nassert size.SIZE < 50, f'{size.SIZE} is too large'\n"
    flags = ("--gate", "python3 -S gate.py", "--proposer", "optimizer-agent", "--max-candidates", 1)
    run = wmo(*repository({"gate.py": gate}), *flags, *PROPOSER).json

    messages = asked(endpoint)[-1]["messages"]
    _, failed, _, passed = (message["content"] for message in messages if message["role"] == "tool")
    assert "call `try_out`" in messages[1]["content"]
    assert "99 is too large" in failed and "scored 7, and its parent 1" in passed
    assert (run["improved"], run["champion"]["score"]) == (True, 7)


def test_a_linked_environment_runs_the_candidates_code_and_cannot_be_changed():
    committed({"src/size.py": "from built import STEP\nSIZE = 1\n"})
    Path("src/built.py").write_text("STEP = 5\n")
    venv.create(".venv", symlinks=True)
    packages = Path(".venv/lib/python{}.{}/site-packages".format(*sys.version_info))
    (packages / "size.pth").write_text(f"{Path('src').resolve()}\n")
    Path("private.txt").write_text("secret")
    proposal, (ran, wrote, seen) = propose(
        "sed -i 's/= 1/= 2 * STEP/' candidate/src/size.py; "
        "python -c 'import size; print(size.SIZE)'",
        "touch candidate/.venv/new; echo > candidate/src/built.py",
        f"ls {Path.cwd()}",
        links=[".venv", "src/built.py"],
    )

    assert ran.strip() == "10" and wrote.count("Read-only file system") == 2
    assert seen.split() == ["src"]
    assert list(proposal.changes) == ["src/size.py"]


def test_a_link_in_the_way_of_a_linked_path_is_not_followed():
    committed({"a.py": "", "data/kept.txt": ""})
    Path("data/big").mkdir()
    swap = "mv candidate/data scratch && ln -s ../elsewhere candidate/data && mkdir elsewhere"
    _, (_, listed) = propose(swap, "find elsewhere", links=["data/big"])

    assert listed.split() == ["elsewhere"]


@pytest.mark.parametrize("sandboxed", [True, False])
def test_it_reads_a_linked_file_and_no_withheld_one(sandboxed, monkeypatch):
    committed({"a.py": "", "tasks.jsonl": "held out"})
    Path("words.txt").write_text("linked")
    if not sandboxed:
        which = shutil.which
        monkeypatch.setattr(shutil, "which", lambda name: None if name == "bwrap" else which(name))
    proposal, _ = propose(
        "cat candidate/words.txt candidate/tasks.jsonl > candidate/a.py",
        links=["words.txt"],
        withheld=["tasks.jsonl"],
        options={"allow_unsandboxed": True},
    )

    assert proposal.changes == {"a.py": "linked"}
