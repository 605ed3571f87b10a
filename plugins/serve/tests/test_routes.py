import json
import re
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import lockers
from endpoint import Raw
from fixtures import REPOSITORY, need
from lockers import fill, holding, look
from wmo_core import Action

NEW = "/world_models/lockers/sessions"
UPLOADS, BUILDS = "/world_models/builds/uploads", "/world_models/builds"
TRACES = "".join(trace.model_dump_json() + "\n" for trace in lockers.traces(3))


def upload(server, content=TRACES, name="../../traces.jsonl"):
    return server.post(UPLOADS, files={"file": (name, content)}).raise_for_status().json()["file"]


def build(server, **body):
    started = server.post(BUILDS, json=body)
    assert started.status_code == 202, started.text
    path = f"{BUILDS}/{started.json()['build_id']}"
    return path, server.get(f"{path}/events").text


def test_a_plain_client_plays_an_episode(server):
    assert server.get("/healthz").json() == {"status": "ok"}
    listed = server.get("/world_models").json()
    card = listed["models"][listed["world_models"].index("lockers")]["card"]
    assert (card["title"], card["corpus"]["steps"]) == ("lockers", 36)

    session = server.session(task="Store a hat.", seed_state={"scratchpad": "Monday"})
    assert server.step(session, look("L1")).json() == {
        "observation": {
            "content": holding("L1", "nothing"),
            "is_error": False,
            "reward": None,
            "metadata": {"source": "recorded"},
        },
        "state": {"structured": {}, "scratchpad": "Monday"},
    }
    server.step(session, fill("L1", "hat"))
    fork = f"{NEW}/{server.post(f'{session}/fork').json()['session_id']}"
    assert server.item(fork, look("L1")) == "hat"
    server.step(fork, fill("L1", "coat"))
    assert server.item(session, look("L1")) == "hat"

    shown = server.get(session).json()
    assert (shown["task"], len(shown["history"])) == ("Store a hat.", 3)
    assert server.post(f"{session}/score").status_code == 409
    assert server.get(f"{session}/usage").json()["total"]["calls"] == 0
    assert server.delete(session).json()["run_id"] == shown["id"]
    assert server.get(session).status_code == 404


def test_concurrent_episodes_do_not_see_each_others_writes(server):
    def play(number):
        session = server.session()
        first = server.item(session, look("L1"))
        server.step(session, fill("L1", f"box {number}"))
        return first, server.item(session, look("L1"))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(play, range(16))) == [("nothing", f"box {n}") for n in range(16)]


def test_what_is_unknown_is_a_404_with_a_reason(server):
    elsewhere = server.session().replace("lockers", "other")
    for reply in [
        server.post("/world_models/locker/sessions"),
        server.step(f"{NEW}/nobody", look("L1")),
        server.delete(f"{NEW}/nobody"),
        server.get(elsewhere),
        server.get(f"{BUILDS}/none"),
        server.get(f"{BUILDS}/none/events"),
        server.get("/nothing"),
    ]:
        assert reply.status_code == 404 and isinstance(reply.json()["detail"], str)


def test_a_damaged_world_is_named_as_such(server):
    (folder := server.home / ".wmo/models/torn").mkdir()
    (folder / "world.json").write_text("{")
    assert "damaged" in server.post("/world_models/torn/sessions").json()["detail"]
    (folder / "world.json").unlink()


def test_a_world_has_no_knowledge_base(server):
    path = "/world_models/lockers/knowledge"
    assert server.get(path).json() == {"enabled": False, "files": {}}
    assert server.put(f"{path}/notes.md", json={"content": "x"}).status_code == 409


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b'{"action": {"kind": "dance"}}', b"[" * 5000, b'"\\ud800"']
)
def test_a_bad_body_is_a_400_and_takes_no_step(server, body):
    reply = server.post(f"{(session := server.session())}/step", content=body)
    assert reply.status_code == 400 and reply.json()["error"]["message"] == reply.json()["detail"]
    assert server.get(session).json()["history"] == []


def test_requests_uploads_and_sessions_are_bounded(server):
    big = json.dumps({"task": "x" * 2**20}).encode()
    assert "max_request_mb" in server.post(NEW, content=big).json()["detail"]
    assert server.post(NEW, content=iter([big[:9], big[9:]])).status_code == 413
    assert server.post(UPLOADS, files={"file": big}).status_code == 200
    assert server.post(UPLOADS, files={"file": big * 2}).status_code == 413
    session = server.session()
    assert [server.step(session, look("L1")).status_code for _ in range(6)] == [200] * 5 + [409]
    oldest, *_ = [upload(server) for _ in range(17)]
    assert server.post(BUILDS, json={"name": "late", "file": oldest}).status_code == 400


def test_a_page_on_another_site_cannot_drive_the_server(server):
    for origin in ("https://site.example", "http://localhost.site.example", "null"):
        for path in (NEW, UPLOADS, "/v1/traces"):
            assert server.post(path, headers={"Origin": origin}).status_code == 403
    for host in ("site.example", "127.0.0.1.site.example:8000"):
        assert server.get("/world_models", headers={"Host": host}).status_code == 403
    local = server.post(NEW, headers={"Origin": "http://localhost:3000", "Host": "localhost:1"})
    assert local.status_code == 200
    assert local.headers["access-control-allow-origin"] == "http://localhost:3000"


def test_a_token_is_required_off_loopback(wmo, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    for flags in (["--host", "0.0.0.0"], ["--host", ""], ["--host", "::", "--token", " "]):
        ran = wmo("serve", *flags)
        assert ran.status == 2 and "WMO_COMMAND_SERVE_TOKEN" in ran.err


def test_a_busy_port_or_an_unknown_world_is_a_usage_error(wmo, server):
    assert "Choose another" in wmo("serve", "--port", server.base_url.port).err
    assert wmo("serve", "--port", 0, "--name", "missing").status == 2


def test_a_token_guards_every_route_and_sessions_are_capped(serving, tmp_path):
    lockers.build(), lockers.build(name="private", count=1)
    options = {"WMO_COMMAND_SERVE_TOKEN": "s3cret", "WMO_COMMAND_SERVE_MAX_SESSIONS": "2"}
    with serving(tmp_path, "--name", "lockers", **options) as server:
        assert server.get("/healthz").status_code == 200
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xe9"}):
            for path in (NEW, BUILDS, UPLOADS, "/v1/traces"):
                assert server.post(path, headers=headers).status_code == 401
        server.headers.update({"Authorization": "Bearer s3cret", "Host": "box.example"})
        assert server.get("/world_models").json()["world_models"] == ["lockers"]
        assert server.post("/world_models/private/sessions").status_code == 404

        first, _ = server.session(), server.session()
        assert server.post(NEW).status_code == server.post(f"{first}/fork").status_code == 429
        server.delete(first)
        assert server.post(NEW).status_code == 200


def test_a_full_server_lets_the_idlest_session_go(serving, tmp_path):
    lockers.build(count=1)
    options = {"WMO_COMMAND_SERVE_MAX_SESSIONS": "2", "WMO_COMMAND_SERVE_IDLE_SECONDS": "0"}
    with serving(tmp_path, **options) as server:
        used, idle = server.session(), server.session()
        server.get(used), server.session()
        assert [server.get(path).status_code for path in (used, idle)] == [200, 404]


def test_an_upload_becomes_a_world_that_is_served_at_once(server):
    file = upload(server)
    path, stream = build(server, name="fresh", file=file, title="Fresh", gepa_budget=50)
    assert stream.endswith('id: 2\ndata: {"type": "done", "name": "fresh"}\n\n')
    assert server.get(f"{path}/events", headers={"Last-Event-ID": "1"}).text.count("data:") == 1
    done = server.get(path).json()
    assert (done["status"], done["error"], done["events"][0]["steps"]) == ("succeeded", None, 9)
    assert "Fresh" in [one["card"]["title"] for one in server.get("/world_models").json()["models"]]
    assert server.post(BUILDS, json={"name": "fresh", "file": file}).status_code == 409

    before = server.session("fresh")
    lockers.build(server.home / ".wmo", "fresh")
    for session, source in [(before, "unknown"), (server.session("fresh"), "recorded")]:
        assert (
            server.step(session, look("L9")).json()["observation"]["metadata"]["source"] == source
        )


def test_the_manuals_curl_example_runs(server):
    need(shutil.which("curl"), "curl is missing")
    traces = subprocess.check_output([sys.executable, REPOSITORY / "docs/examples/orders.py"])
    build(server, name="orders", file=upload(server, traces))
    manual = (REPOSITORY / "docs/serving.md").read_text(encoding="utf-8")
    script = re.search(r"```sh\n(M=.*?)```", manual, re.S)[1]
    script = "export no_proxy=*\n" + script.replace("http://127.0.0.1:8000", server.url)
    assert "A101: shipped" in subprocess.check_output(["sh", "-c", script], text=True)


def test_a_failed_build_says_why_and_frees_its_name(server):
    path, _ = build(server, name="again", file=upload(server, "no traces here"))
    failed = server.get(path).json()
    assert failed["status"] == "failed" and failed["error"].startswith("the upload is not")
    assert '"done"' in build(server, name="again", file=upload(server))[1]
    assert server.post(UPLOADS, json={}).status_code == 422


def test_a_build_names_no_path_code_or_address(server):
    (outside := server.home / "outside.jsonl").write_text(TRACES)
    for file in (str(outside), "outside.jsonl", "../outside.jsonl", "*", "-", "."):
        assert server.post(BUILDS, json={"name": "no", "file": file}).status_code == 400
    (server.home / "code.py").write_text("open('ran', 'w')")
    file = upload(server)
    for wrong in [
        {"name": "../no"},
        {"provider": "code.py", "model": "Provider"},
        {"model": "code.py:Provider"},
        {"provider": "openai", "model": f"any@{server.model.url}"},
        {"provider": "local", "model": str(server.home)},
        {"provider": "local", "model": "outside.jsonl"},
    ]:
        assert server.post(BUILDS, json={"name": "no", "file": file} | wrong).status_code == 422
    assert not (server.home / "ran").exists()


def test_a_model_steps_and_scores_and_its_failure_is_no_observation(server):
    build(server, name="modelled", file=upload(server), provider="openai", model="gpt-4o")
    session = server.session("modelled", task="Chat.")
    server.model.script = lambda body: '{"output": "Hi.", "state_note": "met"}'
    assert (
        server.step(session, Action(kind="message", content="Hi")).json()["state"]["scratchpad"]
        == "- met"
    )
    server.model.script = lambda body: '{"reward": 0.5, "success": false}'
    assert server.post(f"{session}/score").json()["reward"] == 0.5
    server.model.script = lambda body: Raw(500)
    assert server.step(session, Action(kind="message", content="Bye")).status_code == 502
    assert len(server.get(session).json()["history"]) == 1
    phases = server.get(f"{session}/usage").json()["by_phase"]
    assert phases["serve"]["cost_usd"] > 0 and phases["judge"]["calls"] == 1
