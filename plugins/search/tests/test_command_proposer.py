from pathlib import Path

import pytest

from wmo_core import Candidate, Context, Evidence, Proposal, Proposer, UsageError, WmoError
from wmo_core.testing import check_proposer


def propose(command, **options):
    proposer = Context().create(Proposer, f"command:{command}", **options)
    evidence = Evidence(brief="The brief, é.", folder=Path("evidence"))
    return proposer.propose(Candidate("x", {"a": "1", "b": "2"}), evidence)


def test_it_keeps_the_contract():
    check_proposer("command:echo More. >> SYSTEM.md")


def test_what_it_changed_is_the_proposal_and_its_last_line_the_hypothesis():
    made = propose('cat > a; rm b; printf %s "$WMO_EVIDENCE_DIR" > c; echo noise; echo Why; echo')
    assert made == Proposal("Why", {"a": "The brief, é.", "b": None, "c": f"{Path.cwd()}/evidence"})


def test_a_command_that_commits_its_work_is_still_seen():
    commit = "git -c user.name=a -c user.email=a@localhost commit -qam edit"
    assert propose(f"echo 3 > a; {commit}") == Proposal("Change a.", {"a": "3\n"})


def test_changing_nothing_is_an_empty_proposal():
    assert propose("true").changes == {}


def test_it_sees_a_key_only_once_that_is_loaded(monkeypatch, wmo):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-from-the-shell")
    command = 'test -n "$OPENAI_API_KEY" && echo "used $OPENAI_API_KEY"'
    with pytest.raises(WmoError, match=r"not given .*OPENAI_API_KEY"):
        propose(command)
    Path("keys").write_text("OPENAI_API_KEY=sk-from-the-file")
    wmo("env", "load", "keys", "--all")
    assert propose(command).hypothesis == "used [OPENAI_API_KEY]"


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("echo out of ideas >&2; exit 3", "status 3: out of ideas"),
        ("./missing.sh", "absolute path"),
        ("sleep 60", "stopped after 0.5 seconds"),
    ],
)
def test_a_failure_names_its_cause(command, told):
    with pytest.raises(WmoError, match=told):
        propose(command, timeout_seconds=0.5 if "sleep" in command else 60)


def test_it_needs_a_command():
    with pytest.raises(UsageError, match="needs a command"):
        propose(" ")
