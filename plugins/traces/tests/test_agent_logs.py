import json
from pathlib import Path

import pytest

from wmo_core import Context, Ingest
from wmo_core.testing import check_reader


def read(*files, skipped=0):
    for number, rows in enumerate(files):
        Path(f"log{number}").write_text("".join(json.dumps(row) + "\n" for row in rows))
    reading = Context().service(Ingest).read(["log*"])
    assert reading.skipped == skipped
    return list(reading)


def results(trace):
    return [step.observation.content for step in trace.steps]


def claude(id, session="s", **more):
    call = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": "date"}}
    result = {"type": "tool_result", "tool_use_id": id, "content": id}
    return [
        {
            "type": role,
            "uuid": role + id,
            "sessionId": session,
            "message": {"role": role, "content": [block]},
            **more,
        }
        for role, block in (("assistant", call), ("user", result))
    ]


def test_a_resumed_claude_code_session_continues_its_trace():
    (trace,) = read(claude("a") + claude("a"), claude("a", "resumed") + claude("b", "resumed"))
    assert results(trace) == ["a", "b"]


def test_rows_that_only_share_an_id_are_both_kept():
    other = claude("b", "other")
    other[0]["uuid"], other[1]["uuid"] = (row["uuid"] for row in claude("a"))
    assert [results(trace) for trace in read(claude("a"), other)] == [["a"], ["b"]]


def test_a_subagent_is_a_trace_of_its_own_in_its_sessions_group():
    call, result = claude("a")
    traces = read([call, *claude("b", isSidechain=True, agentId="x"), result])
    assert [(results(trace), trace.group) for trace in traces] == [(["a"], "s"), (["b"], "s")]


def test_a_session_too_long_to_hold_is_still_one_trace():
    (trace,) = read([row for number in range(1100) for row in claude(str(number))])
    assert results(trace) == [str(number) for number in range(1100)]


def test_neither_bookkeeping_nor_a_summary_hides_the_task():
    texts = "This session is being continued from a previous conversation.", "Fix it."
    said = [{"type": "user", "message": {"content": text}} for text in texts]
    (trace,) = read([{"type": "queue-operation"}] * 50 + said)
    assert trace.task == "Fix it."


def test_the_rows_of_another_agent_in_one_file_are_reported():
    (trace,) = read(claude("a") + rollout(codex("b", "B"), 1), skipped=2)
    assert results(trace) == ["a"]


def codex(id, output):
    return [
        {"type": "function_call", "call_id": id, "name": "shell", "arguments": "{}"},
        {"type": "function_call_output", "call_id": id, "output": output},
    ]


def rollout(items, time):
    rows = [{"type": "response_item", "payload": item} for item in items]
    rows.insert(0, {"type": "session_meta", "payload": {"id": "s"}})
    return [{"timestamp": f"{time}.{number}", **row} for number, row in enumerate(rows)]


def test_a_resumed_codex_rollout_repeats_no_step():
    first = rollout(codex("a", "A"), 1)
    (trace,) = read(first + first[1:], rollout(codex("a", "A") + codex("b", "B"), 2))
    assert results(trace) == ["A", "B"]


def test_a_file_with_no_header_continues_the_one_before():
    rows = rollout(codex("a", "A") + codex("b", "B"), 1)
    assert [results(trace) for trace in read(rows[:2], rows[2:])] == [["A", "B"]]


def test_an_old_codex_rollout_gives_exit_codes_as_errors():
    outputs = [
        json.dumps({"output": "", "metadata": {"exit_code": 1}}),
        "Wall time: 1\nProcess exited with code 2\nOutput:\n",
        "Exit code: 0\nOutput:\nExit code: 1",
        {"content": "refused", "success": False},
    ]
    items = [item for number, output in enumerate(outputs) for item in codex(str(number), output)]
    header = {"id": "s", "timestamp": "t", "instructions": "Be brief."}
    (trace,) = read([header, {"record_type": "state"}, *items])

    assert [step.observation.is_error for step in trace.steps] == [True, True, False, True]
    assert trace.system_prompt == "Be brief."


def test_codex_exec_events_give_finished_commands():
    item = {"id": "1", "type": "command_execution", "command": "ls", "aggregated_output": "a.txt"}
    events = [{"type": kind, "item": item} for kind in ("item.started", "item.completed")]
    (trace,) = read([{"type": "thread.started", "thread_id": "s"}, *events])
    assert (trace.steps[0].action.arguments, results(trace)) == ({"command": "ls"}, ["a.txt"])


def test_codex_exec_gives_older_events_subagents_and_searches():
    items = [
        {"id": "1", "item_type": "command_execution", "command": "ls", "aggregated_output": "a"},
        {"id": "2", "type": "collab_tool_call", "tool": "wait", "agents_states": {}},
        {"id": "3", "type": "web_search", "query": "q", "action": {"query": "q"}},
    ]
    (trace,) = read([{"type": "item.completed", "item": item} for item in items])
    assert results(trace) == ["a", "{}"] and trace.messages[-1].tool_calls[0].name == "web_search"


def test_the_task_is_what_the_user_asked_and_not_what_the_agent_injected(shared):
    (trace,) = Context().service(Ingest).read([shared / "codex"])
    assert trace.task == "Create a sample app that does cowsay"
    assert trace.system_prompt.startswith("You are Codex")


def test_a_forked_pi_session_repeats_no_step():
    def turn(id):
        call = {"role": "assistant", "content": [{"type": "toolCall", "id": id, "name": "read"}]}
        result = {"role": "toolResult", "toolCallId": id, "content": id}
        return [
            {"type": "message", "id": id + m["role"], "timestamp": "t", "message": m}
            for m in (call, result)
        ]

    first, fork = ({"type": "session", "id": id, "cwd": "/"} for id in "12")
    (trace,) = read([first, *turn("a")], [fork, *turn("a"), *turn("b")])
    assert results(trace) == ["a", "b"]


def atif(ids, observed, **more):
    calls = [{"tool_call_id": id, "function_name": "ls", "arguments": {}} for id in ids]
    step = {"source": "agent", "message": "", "tool_calls": calls, **more}
    step["observation"] = {"results": observed}
    return {"schema_version": "ATIF-v1.7", "session_id": "s", "steps": [step]}


def test_atif_reads_subagents_and_leaves_out_copied_context():
    run = atif("ab", [{"content": "A"}, {"source_call_id": "b", "content": "B"}])
    run["steps"] += atif("c", [{"content": "old"}], is_copied_context=True)["steps"]
    run["subagent_trajectories"] = [atif("a", [{"content": "sub"}])]
    assert [results(trace) for trace in read([run])] == [["A", "B"], ["sub"]]


def test_atif_keeps_a_converters_error_flag():
    (trace,) = read([atif("a", [{"content": "denied", "extra": {"tool_result_is_error": True}}])])
    assert trace.steps[0].observation.is_error


def test_atif_reports_one_result_for_several_calls_and_gives_it_to_none():
    (trace,) = read([atif("ab", [{"content": "screen"}])], skipped=1)
    assert trace.steps == [] and trace.messages[-1].content == "screen"


def test_swe_agent_without_native_calls_gives_its_typed_commands():
    history = [
        {"role": "user", "content": "A demonstration.", "is_demo": True},
        {"role": "user", "content": "Fix it."},
        {"role": "assistant", "content": "```\nls\n```", "action": "ls\n"},
    ]
    (trace,) = read([{"history": history, "trajectory": [{"action": "ls\n", "observation": "a"}]}])
    assert (trace.task, trace.steps[0].action.arguments, results(trace)) == (
        "Fix it.",
        {"command": "ls"},
        ["a"],
    )


def test_swe_agent_takes_the_last_result_from_the_trajectory():
    call = {"role": "assistant", "action": "submit", "tool_calls": [{"id": "1", "name": "submit"}]}
    (trace,) = read(
        [{"history": [call], "trajectory": [{"action": "submit", "observation": "diff"}]}]
    )
    assert results(trace) == ["diff"]


def test_mini_swe_agent_reads_typed_and_native_calls_but_not_a_refused_reply():
    messages = [
        {"role": "assistant", "content": "```bash\na\n```\n```bash\nb\n```"},
        {"role": "user", "content": "Give exactly one action."},
        {"role": "assistant", "content": "```bash\nfalse\n```"},
        {"role": "user", "content": "<returncode>1</returncode>"},
        {
            "role": "assistant",
            "tool_calls": [
                {"id": "1", "function": {"name": "bash", "arguments": '{"command": "true"}'}}
            ],
        },
        {"role": "tool", "tool_call_id": "1", "content": "ok", "extra": {"returncode": 0}},
        {"role": "exit", "content": "LimitsExceeded"},
    ]
    (trace,) = read([{"trajectory_format": "mini-swe-agent-1.1", "messages": messages}])
    assert [
        (step.action.arguments["command"], step.observation.is_error) for step in trace.steps
    ] == [("false", True), ("true", False)]


def test_bare_mini_swe_agent_runs_laid_end_to_end_stay_apart():
    def run(code):
        texts = "Be brief.", "```bash\nls\n```", f"<returncode>{code}</returncode>"
        roles = "system", "assistant", "user"
        return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]

    assert [len(trace.steps) for trace in read(run(0) + run(1) + run(0))] == [1, 1]


@pytest.mark.parametrize(
    "name", ["claude-code", "codex", "pi", "atif", "swe-agent", "mini-swe-agent"]
)
def test_keeps_the_contract(name, shared):
    check_reader(name, next((shared / name).iterdir()))


def test_a_call_written_again_is_known_after_many_other_sessions():
    first = claude("toolu_01abcdefghijk")
    others = [row for n in range(1100) for row in claude(f"other{n}", session=f"s{n}")]
    again = [row | {"uuid": f"new-{row['uuid']}"} for row in first]
    trace, *rest = read([*first, *others, *claude("later"), *again])
    assert results(trace) == ["toolu_01abcdefghijk", "later"] and len(rest) == 1100
