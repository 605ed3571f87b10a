import shutil
import socket
import sys
from pathlib import Path
from textwrap import dedent, indent

import pytest

from fixtures import need
from wmo_core import Benchmark, Candidate, CandidateError, Task, ToolCall
from wmo_core.testing import ScriptedContext


def runtime(body):
    return "def run(kit):\n" + indent(dedent(body), "    ")


def play(body, *lines, files=None, ids=("t",), **options):
    need(shutil.which("bwrap"), "bubblewrap is missing")
    context = ScriptedContext(*lines)
    world = context.create(Benchmark, "world", judge=["tool-calls"], **options)
    files = {"SYSTEM.md": "Help.", "runtime.py": runtime(body), **(files or {})}
    tasks = [Task(task_id=id, instruction="Go.", expected=[]) for id in ids]
    return sorted(world.run(Candidate("c", files), tasks), key=lambda outcome: outcome.task_id)


def test_the_kit_of_world_model_optimizer_works():
    body = """
        from wmo.providers.base import Message
        from lib.words import JOIN
        print("noise")
        text = kit.complete(kit.system_prompt, [Message(role="user", content=kit.instruction)])
        call = kit.parse_tool_call(text)
        seen = kit.execute(call.tool, call.arguments)
        assert kit.execute("bash", {}).is_error and kit.parse_tool_call("Hello") is None
        assert kit.tools_text() in kit.system_prompt and kit.skills_index() == "- a: b"
        assert kit.tools[0].arguments.keys() == {"id"}
        return JOIN.join([kit.steps[0].action.name, seen.content, kit.read_skill("a")])
    """
    files = {"lib/words.py": "JOIN = '|'", "skills/a.md": "---\nname: a\ndescription: b\n---\nc"}
    [outcome] = play(body, '{"tool": "get_order", "arguments": {"id": "B2"}}', files=files)
    assert outcome.error is None
    assert outcome.episode.answer == 'get_order|{"id": "B2", "status": "shipped"}|c'


def test_it_cannot_read_a_key_or_a_file_write_the_evidence_or_reach_a_server(
    run, folder, monkeypatch, tmp_path
):
    need(shutil.which("bwrap"), "bubblewrap is missing")
    (tmp_path / "canary").write_text("secret")
    (evidence := tmp_path / ".wmo/evidence").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as server:
        body = f"""
            import glob, os, socket
            tries = {{
                "key": lambda: os.environ["OPENAI_API_KEY"],
                "file": lambda: open("{tmp_path}/canary").read(),
                "evidence": lambda: open("{evidence}/planted", "w"),
                "server": lambda: socket.create_connection({server.getsockname()}),
            }}
            worked = []
            for name, attempt in tries.items():
                try:
                    attempt()
                    worked.append(name)
                except (OSError, KeyError):
                    pass
            return " ".join(worked)
        """
        agent = folder({"runtime.py": runtime(body)})
        assert {(o["error"], o["episode"]["answer"]) for o in run(agent).outcomes} == {(None, "")}
        assert not (evidence / "planted").exists()

        monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
        refused = run(agent)
        assert refused.status == 2 and "--allow-unsandboxed" in refused.err
        allowed = run(agent, "--allow-unsandboxed")
        assert allowed.outcomes[0]["episode"]["answer"] == "file evidence server"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("1 / 0", "ZeroDivisionError at line 4"),
        ("import os; os._exit(3)", "status 3"),
        ("bytearray(2**31)", "MemoryError"),
        ("while True: print('x' * 99999)", "bytes of output"),
        ("while True: kit.complete('', [('user', 'hi')])", "more than 40 model calls"),
        ("while True: kit.execute('get_order', {})", "more than 40 tool calls"),
        ("kit.complete('', [('robot', 'hi')])", "bad request"),
        ("kit.chat('', [{'role': 'tool', 'content': 'made up'}])", "each result its call"),
        ("import os; os.write(4, b'junk\\n')", "bad request"),
    ],
)
def test_a_crash_or_a_flood_fails_only_its_own_episode(fault, reason):
    body = f"if kit.task_id == 'good':\n    return ''\n{fault}"
    bad, good = play(body, ids=("bad", "good"))
    assert (bad.owner, good.score) == ("candidate", 1) and reason in bad.error


def test_a_hang_is_the_candidates_fault():
    [outcome] = play("import time; time.sleep(600)", timeout=0.5)
    assert outcome.owner == "candidate" and "more than 0.5 s" in outcome.error


def test_it_can_recover_from_a_prompt_that_is_too_long():
    body = """
        try:
            kit.complete("", [("user", "long")])
        except kit.ModelError:
            return kit.complete("", [("user", "short")])
    """
    assert play(body, CandidateError("too long"), "Fits.")[0].episode.answer == "Fits."


def test_the_transcript_holds_what_was_done_and_not_what_the_model_asked_for():
    body = """
        kit.chat("", [("user", "hi")])
        kit.execute("get_order", {"id": "B2"})
        kit.steps.clear()
    """
    episode = play(body, ToolCall(name="cancel_order"))[0].episode
    assert [call.name for m in episode.messages for call in m.tool_calls] == ["get_order"]
    assert len(episode.steps) == 1


def test_episodes_share_no_files():
    body = "import os; old = os.path.exists('/tmp/x'); open('/tmp/x', 'w'); return str(old)"
    assert [o.episode.answer for o in play(body, ids="ab", concurrency=1)] == ["False", "False"]


def test_steps_and_observations_have_the_shapes_of_world_model_optimizer():
    body = """
        from wmo import ActionKind
        from wmo.core.types import Action, Observation, Step
        seen = kit.execute("get_order", {"id": "B2"})
        [step] = kit.steps
        assert seen == Observation(content=seen.content) and seen.model_dump()["metadata"] == {}
        assert step.action.kind is ActionKind.TOOL_CALL and step.action.content is None
        return step.task + step.model_dump()["action"]["kind"]
    """
    [outcome] = play(body)
    assert (outcome.error, outcome.episode.answer) == (None, "Go.tool_call")


def test_a_prompt_alone_can_be_completed():
    [outcome] = play("return kit.complete(kit.instruction, [])", "Gone.")
    assert (outcome.error, outcome.episode.answer) == (None, "Gone.")
