import json
import sys
from pathlib import Path

import pytest

from wmo_core import Context, Ingest
from wmo_core.testing import check_reader

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile


def read(*paths):
    reading = Context().service(Ingest).read(paths)
    assert reading.skipped == 0
    return list(reading)


def saved(name, value):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(value))
    return name


def results(trace):
    return [step.observation.content for step in trace.steps]


def test_each_airline_call_has_its_own_result(shared):
    path = shared / "tau-bench/gpt-4o-airline.json"
    traces, runs = read(path), json.loads(path.read_bytes())

    assert (len(traces), sum(len(trace.steps) for trace in traces)) == (200, 1164)
    for trace, run in zip(traces, runs, strict=True):
        # In this file each result comes straight after its call, and names its tool.
        logged = [(m["name"], m["content"]) for m in run["traj"] if m["role"] == "tool"]
        assert [(s.action.name, s.observation.content) for s in trace.steps] == logged
        assert (trace.reward, trace.group) == (run["reward"], str(run["task_id"]))
        task = run["info"]["task"]
        calls = [{"name": a["name"], "arguments": a["kwargs"]} for a in task["actions"]]
        assert trace.metadata == {
            "trial": run["trial"],
            "instruction": task["instruction"],
            "expected_outputs": task["outputs"],
            "expected_calls": calls,
        }


def test_tau_bench_reads_the_calls_that_a_react_agent_writes_as_text():
    reply = 'Thought:\nLook.\nAction:\n{"name": "find", "arguments": {"id": 1}}'
    traj = [
        {"role": "assistant", "content": reply},
        {"role": "user", "content": "API output: found"},
    ]
    (trace,) = read(saved("runs", [{"task_id": 0, "reward": 1, "traj": traj}]))
    assert (trace.steps[0].action.arguments, results(trace)) == ({"id": 1}, ["found"])


def test_tau2_keeps_the_policy_reward_and_ground_truth_in_either_layout(shared):
    whole = json.loads((shared / "tau2/retail.json").read_bytes())
    (trace,) = read(shared / "tau2")
    saved("split/results.json", {**whole, "simulations": []})
    saved("split/simulations/1.json", whole["simulations"][0])

    assert trace.reward == 1 and trace.system_prompt.startswith("# Retail agent policy")
    assert len(trace.metadata["expected_calls"]) == 5 and "Yusuf" in trace.metadata["instruction"]
    assert read("split") == [trace]


def test_tau2_reports_a_listed_run_whose_file_was_not_given(shared):
    whole = json.loads((shared / "tau2/retail.json").read_bytes())
    index = [{"id": whole["simulations"][0]["id"]}, {"id": "elsewhere"}]
    saved("results.json", {**whole, "simulation_index": index})
    assert Context().service(Ingest).read(["results.json"]).skipped == 1


def test_tau_bench_takes_the_tools_from_a_react_prompt():
    tool = {"function": {"name": "find", "description": "Look.", "parameters": {"type": "object"}}}
    prompt = f"Policy.\n#Available tools\n{json.dumps([tool])}\n# Instruction"
    traj = [{"role": "system", "content": prompt}, {"role": "user", "content": "Hi."}]
    (trace,) = read(saved("run", {"task_id": 0, "traj": traj}))
    assert [tool.description for tool in trace.tools] == ["Look."]


def test_tau2_leaves_out_the_users_own_tools():
    failed = {"role": "tool", "id": "2", "content": "no", "error": True}
    messages = [
        {"role": "user", "tool_calls": [{"id": "1", "name": "reboot", "requestor": "user"}]},
        {"role": "tool", "id": "1", "content": "rebooted", "requestor": "user"},
        {"role": "assistant", "tool_calls": [{"id": "2", "name": "find"}]},
        {"role": "tool", "tool_messages": [failed]},
    ]
    run = {"id": "r", "task_id": "0", "termination_reason": "user_stop", "messages": messages}
    (trace,) = read(saved("run", run))
    assert results(trace) == ["no"] and trace.steps[0].observation.is_error


def test_inspect_reads_an_unfinished_zstandard_log_with_attachments_errors_and_subagents():
    sample = {
        "id": 1,
        "epoch": 2,
        "target": "42",
        "scores": {"includes": {"value": "P"}},
        "attachments": {"x": "Error log"},
        "messages": [
            {"role": "assistant", "tool_calls": [{"id": id, "function": "bash"} for id in "ab"]},
            {"role": "tool", "tool_call_id": "a", "content": "attachment://x"},
            {"role": "tool", "tool_call_id": "b", "content": "", "error": {"message": "timeout"}},
        ],
        "events": [{"event": "tool", "id": id, "function": "bash", "result": id} for id in "abc"],
    }
    with zipfile.ZipFile("log", "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": {"task": "sums"}}))
        archive.writestr("samples/1_epoch_2.json", json.dumps(sample))
    main, subagent = read("log")

    assert results(main) == ["Error log", "timeout"]
    assert [step.observation.is_error for step in main.steps] == [False, True]
    assert (main.reward, main.group) == (0.5, "sums:1")
    assert main.metadata == {"trial": 2, "expected_outputs": ["42"]}
    assert results(subagent) == ["c"]


def test_inspect_keeps_the_recorded_tool_schemas(shared):
    (trace,) = read(shared / "inspect/browser.json")
    assert trace.tools and not any(tool.inferred for tool in trace.tools)


@pytest.mark.parametrize(
    "sample", ["inspect/browser.json", "tau2/retail.json", "tau-bench/gpt-4o-airline.json"]
)
def test_keeps_the_contract(sample, shared):
    check_reader(sample.partition("/")[0], shared / sample)
