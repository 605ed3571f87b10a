import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fixtures
from repositories import committed
from wmo_core import (
    Benchmark,
    Candidate,
    Candidates,
    Context,
    InfrastructureError,
    Task,
)
from wmo_core.testing import check_benchmark

RUN = Task(task_id="run-3", instruction="")


def outcome(command, files=None, **options):
    benchmark = Context().create(Benchmark, "command", command=command, **options)
    (only,) = benchmark.run(Candidate("abc", files or {}), [RUN])
    return only


def printing(text):
    return outcome("cat out", {"out": text})


def test_it_keeps_the_contract():
    check_benchmark("command", options={"command": """echo '{"score": 1}'"""})


@pytest.mark.parametrize(
    "text",
    [
        '{"score": 0.5}',
        '{"score": "0.5"}',
        'starting {\n{"score": 0.1}\n....{"score": 0.5}\ndone {here}\n',
        json.dumps({"score": 0.5, "extra": {"score": 9}, "all": [{"score": 8}]}, indent=2),
        '{"note": "a } and a {} and a {", "score": 0.5}',
    ],
)
def test_the_last_object_on_stdout_is_the_result(text):
    assert printing(text).score == 0.5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "printed no JSON object"),
        ('{"scor": 1}', 'no "score"'),
        ('{"score": true}', "true, not a finite number"),
        ('{"score": null}', "null, not a finite number"),
        ('{"score": NaN}', "NaN, not a finite number"),
        ('{"score": "nan"}', "not a finite number"),
        ('{"score": -Infinity}', "not a finite number"),
        ('{"score": 1e999}', "not a finite number"),
        ('{"score": 1' + "0" * 400 + "}", "not a finite number"),
        ('{"score": 1}\n{"score": nan, "best": {"score": 1}}', "not valid JSON"),
        ('{"score": 1}\n{"tasks": {"a": 1}, "score": 0.', "not valid JSON"),
        ('{"score": 1, "tasks": {}}', "zero tasks"),
        ('{"score": 0.0, "tasks": {}, "ended_at": "now"}', "zero tasks"),
        ('{"score": 1, "tasks": [1]}', "must map each id"),
        ('{"score": 1, "tasks": {"a": NaN}}', "task 'a' is NaN"),
        ('{"score": 1, "tasks": {"a": 1}, "tasks_meta": {"a": {"direction": "up"}}}', "'up'"),
    ],
    ids=lambda text: text[:30],
)
def test_a_doubtful_result_is_the_candidates_error(text, cause):
    got = printing(text)
    assert got.score is None and got.owner == "candidate" and cause in got.error


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (""": > $EVO_RESULT_PATH; echo '{"score": 1}'""", "the result file is empty"),
        ("""echo '{"score": 1' > $EVO_RESULT_PATH""", "not valid JSON"),
        ("""echo '{"score": 1}' > $EVO_RESULT_PATH; echo why >&2; exit 3""", "3. It printed: why"),
    ],
)
def test_a_broken_file_or_a_crash_is_never_a_score(command, cause):
    assert cause in outcome(command).error


def test_a_timeout_keeps_the_traces_so_far_but_gives_no_score():
    trace = '{"task_id": "a", "score": 1, "summary": "fine"}'
    got = outcome(f"echo '{trace}' > $EVO_TRACES_DIR/task_a.json; sleep 60", timeout=1)
    assert got.score is None and "timed out after 1 seconds" in got.error
    assert [(part.task_id, part.reason) for part in got.parts] == [("a", "summary: fine")]


def test_traces_are_read_while_the_benchmark_runs():
    trace = "$EVO_TRACES_DIR/task_a.json"
    got = outcome(f"""echo '{{"score": 1}}' > {trace}; sleep 2.5; cat {trace}; rm {trace}""")
    assert [part.task_id for part in got.parts] == ["a"]


def test_a_long_trace_is_cut_but_keeps_its_reason():
    trace = {"score": 0, "log": ["x" * 100_000], "failure_reason": "the cause"}
    got = outcome("cp t $WMO_TRACES_DIR/task_a.json; cat t", {"t": json.dumps(trace)})
    assert "the cause" in got.parts[0].reason and len(got.parts[0].reason) < 4100


def test_the_benchmark_gets_both_sets_of_variables_and_gates_get_neither():
    command = """
        test "$EVO_WORKTREE" = "$PWD" -a "$WMO_WORKTREE" = "$PWD" -a ! -e "$EVO_RESULT_PATH" &&
        test -d "$EVO_TRACES_DIR" -a -d "$WMO_CHECKPOINT_DIR" -a "$EVO_EXPERIMENT_ID" = abc &&
        echo "{\\"score\\": $EVO_ATTEMPT}" > "$WMO_RESULT_PATH"
    """
    none = 'test -z "$EVO_RESULT_PATH$WMO_TRACES_DIR"'
    assert outcome(command, gates=[none], setup=[none]).score == 3


@pytest.mark.parametrize(
    "command",
    [
        "cat {target}",
        'cat "{target}"',
        "cat '{target}'",
        'echo "$(cat {target})"',
        'cd {worktree}; target=; (cat ./*.json${target}; : "{worktree}")',
    ],
)
def test_placeholders_stay_data_inside_any_quotes(command, tmp_path, monkeypatch):
    (tmp_path / "it's $a \"b").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "it's $a \"b"))
    name = 'it\'s "a" $(exit 1) `exit 1`; {worktree}.json'
    assert outcome(command, {name: '{"score": 2}'}, targets=[name]).score == 2


def test_gates_pass_once_for_a_candidate_and_set_up_runs_in_each_checkout(tmp_path):
    def noting(word):
        return f"echo {word} >> {tmp_path}/log"

    benchmark = Context().create(
        Benchmark,
        "command",
        command="""test -e ready -a ! -e litter && echo '{"score": 1}'""",
        setup=["touch ready"],
        pre_gates=[noting("before") + "; touch litter"],
        gates=[noting("after")],
    )
    candidate = Context().service(Candidates).commit(None, {}, "empty")
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: next(benchmark.run(candidate, [RUN])), range(3)))
    assert [run.score for run in runs] == [1, 1, 1]
    assert Path("log").read_text().split() == ["before", "after"]


def test_a_failed_pre_gate_skips_the_benchmark(tmp_path):
    got = outcome(f"touch {tmp_path}/ran", pre_gates=["exit 4"])
    assert "the gate `exit 4` exited with status 4" in got.error and not Path("ran").exists()


def test_a_protected_file_that_the_baseline_writes_too_is_only_output():
    repository = committed({"bench/last.json": "", "bench/a.sh": "", "bench/b.sh": "", "code": ""})
    store = Context().service(Candidates)
    head = store.get("HEAD", repository)
    command = """sh code; echo '{"score": 1}' | tee bench/last.json"""
    benchmark = Context().create(
        Benchmark, "command", command=command, baseline=head.id, targets=["code"]
    )
    honest, cheat = (store.commit(head, {"code": text}, "m") for text in (":", "rm bench/a.sh"))
    assert next(benchmark.run(honest, [RUN])).score == 1
    assert next(benchmark.run(cheat, [RUN])).error.endswith("protected bench/a.sh while it ran.")


def test_a_lost_backend_is_the_infrastructures_error(monkeypatch):
    def lease(candidate):
        raise InfrastructureError("the worker is gone")

    monkeypatch.setattr(fixtures, "lost", lease, raising=False)
    got = outcome("true", backend="fixtures:lost")
    assert (got.owner, got.retry, got.error) == ("infrastructure", True, "the worker is gone")


def test_a_benchmark_written_with_evos_sdk_runs_unchanged():
    script = """
from evo_agent import Run
with Run() as run:
    run.log("a b", "a note")
    run.report("a b", 0.0, failure_reason="too slow")
    run.report(7, 4.0, direction="min")
"""
    gate = "from evo_agent import Gate\nwith Gate() as gate: gate.check('a', score=1)"
    python = sys.executable
    got = outcome(f"{python} b.py", {"b.py": script, "g.py": gate}, gates=[f"{python} g.py"])
    assert got.score == 2
    assert [(p.task_id, p.score, p.metric) for p in got.parts] == [
        ("a b", 0, None),
        ("7", 4, "min"),
    ]
    assert "too slow" in got.parts[0].reason and "a note" in got.parts[0].reason
    alone = "import evo_agent; evo_agent.Run().finish(score=3)"
    assert outcome(f"{python} b.py", {"b.py": alone}).score == 3


def test_a_loaded_secret_reaches_the_benchmark_but_not_its_outcome(wmo):
    Path(".env").write_text("SERVICE_KEY=canary-12345")
    wmo("env", "load", ".env", "--all")
    got = outcome('echo "key $SERVICE_KEY" | tee $EVO_TRACES_DIR/task_a.json; exit 1')
    assert "key [SERVICE_KEY]" in got.error and "canary" not in got.model_dump_json()
