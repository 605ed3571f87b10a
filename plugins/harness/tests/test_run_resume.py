"""What `wmo run --resume` plays again, and what it keeps. The model is a script."""

import json
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pytest

import wmo as api
from endpoint import Raw
from wmo_core import Context, Worlds
from wmo_core.testing import TinyWorld
from wmo_harness import resuming

DOWN = Raw(500, {"error": {"message": "down"}})
EXTRA_TASK = '\n{"task_id": "new", "instruction": "Hello?", "expected": []}'


def down_for(*words):
    """Every episode is one call, which fails for tasks with one of these words."""
    return lambda body: DOWN if any(w in json.dumps(body["messages"]) for w in words) else "Done."


def down_after(endpoint, calls):
    endpoint.script = lambda body: DOWN if endpoint.calls >= calls else "Done."


def saved_runs():
    return sorted(Path(".wmo/played").iterdir())


def command_to_go_on(ran):
    [line] = [line for line in ran.err.splitlines() if "o on with: wmo " in line]
    return shlex.split(line.partition("with: wmo ")[2])


def test_after_an_outage_the_printed_command_plays_only_what_failed(run, wmo, endpoint, folder):
    down_after(endpoint, 10)
    first = run(folder(name="my agent"), "--k", 10, "--concurrency", 1, "--judge", "tool-calls")
    assert first.status == 1 and "in a row" in first.json["stopped"]
    endpoint.script = down_for()
    second = wmo(*command_to_go_on(first))
    assert (second.status, second.json["episodes"], second.json["errors"]) == (0, 40, 0)
    assert second.json["bill"]["calls"] == endpoint.calls == 40
    written = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert list(Counter(outcome["task_id"] for outcome in written).values()) == [10] * 4
    assert second.json.keys() == first.json.keys()


def test_a_run_that_succeeded_despite_an_outage_can_fill_its_gaps(run, wmo, endpoint):
    endpoint.script = down_for("A1")
    first = run()
    endpoint.script = down_for()
    second = wmo(*command_to_go_on(first))
    assert (first.status, first.json["errors"], second.json["errors"]) == (0, 1, 0)
    assert endpoint.calls == 4


def test_a_task_that_always_fails_does_not_block_the_rest_of_a_resume(run, endpoint):
    endpoint.script = down_for("A1")
    run("default", "--k", 10)
    ran = run("default", "--k", 11, "--resume", "--concurrency", 1)
    assert (ran.status, ran.json["episodes"], endpoint.calls) == (0, 44, 33)


def test_resuming_a_finished_run_pays_nothing_and_gives_the_same_result(run, endpoint):
    Path("own.py").write_text("def judge(task, episode): return 1 / (task.task_id != 'A1') / 2")
    flags = ("default", "--judge", "own.py:judge", "--k", 2, "--resume")
    first = run(*flags)
    assert "nothing to resume" in first.err and first.json["infrastructure_errors"] == 2
    for _ in range(2):
        Path("out.jsonl").unlink()
        again = run(*flags)
        assert (again.status, again.json, endpoint.calls) == (0, first.json, 8)
        assert sorted(map(str, again.outcomes)) == sorted(map(str, first.outcomes))


def test_a_larger_k_plays_only_the_new_repeats_and_a_smaller_one_loses_none(run, endpoint):
    run("default", "--k", 2)
    played = [len(run("default", "--k", k, "--resume").outcomes) for k in (5, 1, 5)]
    assert (played, endpoint.calls) == ([20, 4, 20], 20)


def test_the_budget_covers_every_part_of_a_run(run, folder, endpoint):
    agent = folder({"config.toml": "harness.max_output_tokens = 50"})

    def go(usd):
        return run(agent, "--k", 100, "--max-usd", usd, "--resume", model="openai:gpt-4o")

    episodes = []
    for usd in (0.01, 0.01, 0.015, 0.02):
        ran = go(usd)
        assert ran.status == 1 and "Raise --max-usd, and go on with: wmo run" in ran.err
        assert ran.json["bill"]["usd"] <= usd and ran.json["bill"]["calls"] == endpoint.calls
        episodes.append(ran.json["episodes"])
    assert 0 < episodes[0] == episodes[1] < episodes[2] < episodes[3]
    assert go(1).json["episodes"] == endpoint.calls == 400


def test_only_an_edited_or_added_task_is_played(run, endpoint):
    run("default", "--k", 2)
    tasks = Path("tasks.jsonl")
    tasks.write_text(tasks.read_text().replace("Please cancel order A1", "Stop A1") + EXTRA_TASK)
    ran = run("default", "--k", 2, "--resume")
    asked = Counter(body["messages"][-1]["content"] for body in endpoint.requests[8:])
    assert asked == {"Stop A1.": 2, "Hello?": 2}
    assert len(ran.outcomes) == 10 and "played again: A1." in ran.err


def edit_the_harness():
    Path("agent/SYSTEM.md").write_text("Help more.")


def rebuild_the_world():
    Context().service(Worlds).build("tiny", list(TinyWorld().traces())[1:])


@pytest.mark.parametrize(
    ("change", "flags", "named"),
    [
        (edit_the_harness, [], "SYSTEM.md"),
        (None, ["--judge", "tool-calls"], "judge"),
        (rebuild_the_world, [], "world"),
        (None, ["--model", "openai:other"], "model"),
        (None, ["--timeout", 60], "time"),
    ],
)
def test_outcomes_from_before_a_change_are_never_used(run, folder, endpoint, change, flags, named):
    Path("own.py").write_text("def judge(task, episode): return 1")
    run(folder(), "--judge", "own.py:judge")
    if change:
        change()
    ran = run("agent", "--judge", "own.py:judge", "--resume", *flags)
    [line] = [line for line in ran.err.splitlines() if line.startswith("Changed since")]
    assert named in line and (endpoint.calls, ran.json["bill"]["calls"]) == (8, 4)


def test_from_python_a_run_resumes_until_its_judge_is_edited(shop, endpoint):
    scores = []
    for mark in (1, 1, 0.25):
        Path("own.py").write_text(f"def judge(task, episode): return {mark}")
        flags = {"tasks": "tasks.jsonl", "model": "openai:m", "judge": "own.py:judge"}
        scores.append(api.run("default", resume=True, **flags).score)
    assert (scores, endpoint.calls) == ([1, 1, 0.25], 8)


def test_an_unfinished_run_is_still_there_when_a_change_is_undone(run, folder, endpoint):
    endpoint.script = down_for("A1", "B2")
    run(folder())
    endpoint.script = down_for()
    edit_the_harness()
    run("agent", "--resume")
    assert run(folder(), "--resume").status == 0 and endpoint.calls == 8


def test_output_written_into_the_harness_is_no_change_to_it(run, folder, endpoint):
    for _ in range(2):
        assert run(folder(), "-o", "agent/out.jsonl", "--resume").status == 0
    assert endpoint.calls == 4


def test_each_job_of_a_matrix_finds_its_own_run(run, endpoint):
    for model in ("openai:a", "openai:b") * 2:
        assert run("default", "--resume", model=model).status == 0
    assert endpoint.calls == 8


def test_without_resume_nothing_is_reused_and_an_unfinished_run_is_kept(run, endpoint):
    endpoint.script = down_for("A1", "B2")
    run()
    [unfinished] = saved_runs()
    endpoint.script = down_for()
    afresh = run()
    assert endpoint.calls == 6 and f"kept in {unfinished}" in afresh.err
    [new] = set(saved_runs()) - {unfinished}
    shutil.rmtree(new)
    assert run("default", "--resume").status == 0 and endpoint.calls == 8


def test_a_start_that_played_nothing_does_not_hide_an_unfinished_run(run, endpoint):
    endpoint.script = down_for("A1", "B2")
    run()
    endpoint.script = lambda body: Raw(401, {"error": {"message": "wrong key"}})
    assert run().status == 2
    endpoint.script = down_for()
    assert run("default", "--resume").status == 0 and endpoint.calls == 4


def test_resuming_a_failed_start_never_gives_an_earlier_success(run, endpoint):
    run()
    endpoint.script = lambda body: Raw(401, {"error": {"message": "wrong key"}})
    assert run().status == run("default", "--resume").status == 2


def test_no_score_mixes_a_model_with_its_fallback(run, endpoint, monkeypatch):
    monkeypatch.setenv("WMO_SERVICE_METER_FALLBACK", "openai:spare")
    run()
    endpoint.script = lambda body: DOWN if body["model"] == "m" else "Done."
    assert run("default", "--k", 2, "--resume").status == 1 and endpoint.calls == 4

    assert run("default", "--k", 3).status == 0
    endpoint.script = down_for()
    ran = run("default", "--k", 4, "--resume")
    assert "openai:spare stood in" in ran.err and endpoint.calls == 4 + 12 + 16


def test_a_torn_record_costs_only_its_own_episode(run, endpoint):
    run()
    [outcomes] = Path(".wmo/played").glob("*/outcomes.jsonl")
    outcomes.write_bytes(outcomes.read_bytes()[:-20])
    for _ in range(2):
        assert (len(run("default", "--resume").outcomes), endpoint.calls) == (4, 5)


def test_half_a_surrogate_pair_is_saved(wmo, shop, endpoint):
    endpoint.script = lambda body: "Done \ud83d"
    for _ in range(2):
        card = api.run("default", tasks="tasks.jsonl", model="openai:m", resume=True)
        assert [outcome.episode.answer[:4] for outcome in card.outcomes] == ["Done"] * 4
    assert endpoint.calls == 4


def test_a_newer_format_is_refused_by_a_resume_and_left_alone(run):
    run()
    [state] = Path(".wmo/played").glob("*/run.json")
    assert json.loads(state.read_text())["format"] == 1
    state.write_text('{"format": 2}')
    ran = run("default", "--resume")
    assert ran.status == 2 and "format 2" in ran.err
    assert run().status == 0 and state.exists()


def test_the_root_does_not_grow_with_every_run(run, folder, endpoint, monkeypatch):
    for number in range(3):
        run(folder({"SYSTEM.md": f"Help {number}."}))
    assert len(saved_runs()) == 1
    monkeypatch.setattr(resuming, "MOST_KEPT", 2)
    for number in range(4):
        run(model=f"openai:{number}")
    assert len(saved_runs()) == 2
    endpoint.script = down_for("A1", "B2")
    said = [run().err for _ in range(3)]
    assert len(saved_runs()) == 4 and "removed the unfinished run" in said[-1]


def test_a_run_is_not_among_the_searches(run, wmo, endpoint):
    run()
    run("default", "--k", 2, "--resume")
    assert wmo("runs", "list", "--json").json == []
    assert "no runs" in wmo("runs", "show", "latest").err
    assert wmo("receipts", "--json").json["calls"] == endpoint.calls


def test_a_run_resumes_with_no_ledger(run, endpoint):
    Path("wmo.toml").write_text('[plugins]\ndisabled = ["store"]')
    run()
    assert run("default", "--k", 2, "--resume").json["bill"]["calls"] == endpoint.calls == 8
    assert not Path(".wmo/ledger.sqlite").exists()


def test_a_run_that_left_many_episodes_unjudged_fails_and_keeps_its_score(run, endpoint):
    endpoint.script = down_for("A1", "B2")
    ran = run()
    assert (ran.status, ran.json["score"], ran.json["stopped"]) == (1, 0, None)
    assert "2 of 4 episodes were never judged" in ran.json["failed"] in ran.err


@pytest.mark.parametrize("out", ["tasks.jsonl/out.jsonl", ".wmo"])
def test_output_that_cannot_be_written_fails_before_any_call(run, endpoint, out):
    ran = run("default", "-o", out)
    assert ran.status == 2 and "cannot write" in ran.err and not endpoint.requests
