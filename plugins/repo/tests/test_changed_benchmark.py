"""What lies outside the commit may change, and a resumed run then measures both sides again."""

import pytest

from repositories import committed, write
from wmo_core import Context, Ledger

CHANGED = "Changed since this run was last measured: "
SCORE = 'echo "{\\"score\\": $(( $(cat value) + %s ))}"'
NO_GAIN = "command:echo >> value"


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    files = {"value": "1\n", "measure.sh": SCORE % 0, ".gitignore": "data\n"}
    monkeypatch.chdir(committed(files, tmp_path / "repo"))
    write({"bench.sh": SCORE % 0, "bonus": "0"}, tmp_path)
    write({"data/bonus": "0"})
    return tmp_path


def search(wmo, benchmark, *flags, proposer=NO_GAIN, candidates=0):
    words = ["--target", "value", "--benchmark", benchmark, "--proposer", proposer, "--json"]
    return wmo("optimize", "repo", *words, "--max-candidates", candidates, *flags)


def resume(wmo, *flags, candidates=1):
    return wmo("runs", "resume", "latest", "--max-candidates", candidates, "--json", *flags)


@pytest.mark.parametrize(
    ("benchmark", "flags", "edit", "name"),
    [
        ("sh OUT/bench.sh", [], {"../bench.sh": SCORE % 5}, "the file bench.sh"),
        (SCORE % "$(cat OUT/bonus)", [], {"../bonus": "5"}, "the file bonus"),
        (SCORE % "$(cat {repository}/data/bonus)", [], {"data/bonus": "5"}, "the file bonus"),
        (SCORE % "$(cat data/b*)", ["--link", "data"], {"data/bonus": "5"}, "the linked data"),
    ],
)
def test_a_first_run_is_not_paired_with_one_after_an_edit(
    wmo, outside, benchmark, flags, edit, name
):
    first = search(wmo, benchmark.replace("OUT", str(outside)), "--deterministic", *flags)
    assert first.json["baseline"]["score"] == 1
    write(edit)

    ran = resume(wmo)

    assert f"{CHANGED}{name}. " in ran.err
    assert (ran.json["improved"], ran.json["baseline"]["score"]) == (False, 6)


def test_a_loaded_variable_counts_and_a_key_does_not(wmo, outside):
    write({"../vars.env": "BONUS=0\nSHOP_API_KEY=one-long-key"})
    assert wmo("env", "load", outside / "vars.env", "--all").status == 0
    search(wmo, SCORE % "$BONUS", "--deterministic")

    write({"../vars.env": "BONUS=0\nSHOP_API_KEY=another-long-key"})
    assert CHANGED not in resume(wmo, candidates=0).err
    write({"../vars.env": "BONUS=5\nSHOP_API_KEY=another-long-key"})
    ran = resume(wmo)
    assert f"{CHANGED}the variable BONUS. " in ran.err and not ran.json["improved"]


def test_the_working_tree_and_the_benchmarks_own_output_do_not_count(wmo, outside):
    search(wmo, f"date >> {outside}/calls; sh measure.sh", "--link", "data")
    write({"measure.sh": SCORE % 5, "value": "7", "data/__pycache__/x.pyc": ""})
    assert CHANGED not in resume(wmo, "--concurrency", 2).err


@pytest.mark.parametrize("flags", [(), ("--deterministic",)])
def test_a_champion_is_proven_afresh_under_another_time_limit(wmo, flags):
    better = "command:echo 9 > value"
    first = search(wmo, "sh measure.sh", *flags, proposer=better, candidates=1).json

    ran = resume(wmo, "--timeout", 50)

    assert f"{CHANGED}the time limit. " in ran.err
    assert ran.json["improved"] and ran.json["rollouts"] >= 2 * first["rollouts"]


def test_another_backend_counts(wmo):
    search(wmo, "sh measure.sh")
    assert CHANGED not in resume(wmo, "--backend", "worktree", candidates=0).err
    other = Context().registry.find("backend", "worktree").target
    assert f"{CHANGED}the backend. " in resume(wmo, "--backend", other).err


def test_a_chain_of_single_runs_is_refused_and_left_as_it_was(wmo):
    grows = "command:echo $(( $(cat value) + 1 )) > value"
    flags = ("--deterministic", "--frontier", "argmax")
    first = search(wmo, "sh measure.sh", *flags, proposer=grows, candidates=2).json
    ledger = Context().service(Ledger)
    before = ledger.run("latest"), ledger.plan(first["run"])

    ran = resume(wmo, "--timeout", 50, candidates=3)

    assert ran.status == 2 and "the time limit" in ran.err and "start a new run" in ran.err
    assert (ledger.run("latest"), ledger.plan(first["run"])) == before


def test_a_script_that_is_edited_during_a_run_stops_it(wmo, outside):
    write({"../edited.sh": SCORE % 5})
    edits_both = f"{NO_GAIN}; cp {outside}/edited.sh {outside}/bench.sh"

    ran = search(
        wmo, f"sh {outside}/bench.sh", "--deterministic", proposer=edits_both, candidates=1
    )

    assert ran.status == 2 and "bench.sh changed while" in ran.json["result"]
    assert resume(wmo).json["improved"] is False


def test_a_variable_that_is_edited_during_a_run_stops_it(wmo, outside):
    write({"../vars.env": "BONUS=0"})
    wmo("env", "load", outside / "vars.env", "--all")
    edits_both = f"{NO_GAIN}; echo BONUS=5 > {outside}/vars.env"

    ran = search(wmo, SCORE % "$BONUS", "--deterministic", proposer=edits_both, candidates=1)

    assert ran.status == 2 and not ran.json["improved"]


def test_a_first_run_with_no_fingerprints_is_not_trusted(wmo, outside):
    search(wmo, f"sh {outside}/bench.sh", "--deterministic")
    ledger = Context().service(Ledger)
    run = ledger.run("latest")
    ledger.save_run(run, ledger.plan(run.run) | {"fingerprints": {}})
    write({"../bench.sh": SCORE % 5})

    assert resume(wmo).json["improved"] is False
