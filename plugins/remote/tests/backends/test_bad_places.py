"""What a user is told when a place is wrong, and what `wmo backend` saves."""

import http.client
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import places
from places import CANARY, alive, free_port, until
from wmo_core import Backend, Candidates, InfrastructureError, LeaseRecord, Ledger
from wmo_core.testing import check_command

CHECK = ["check", "--runs", "1", "--benchmark", "sh bench.sh", "--json"]
CUSTOM = """
import subprocess
from wmo_core import HostBackend, RemoteHost

class Here(HostBackend):
    def hosts(self):
        return [RemoteHost("here", self.shell, slots=2)]

    def shell(self, command, stdin, timeout):
        return subprocess.run(command, shell=True, input=stdin, stdout=-1, timeout=timeout).stdout
"""


def on(name):
    return pytest.mark.parametrize("place", [name], indirect=True)


def refusal(wmo, *words):
    ran = wmo("backend", "set", *words)
    assert ran.status and ran.err.count("\n") <= 2 and not Path("wmo.toml").exists(), ran.err
    return ran.err


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ("ssh:me@127.0.0.1:{port}", "Connection refused. Check it with: ssh"),
        ("ssh:-oProxyCommand=true", "not an address for ssh"),
        ("ssh:me@127.0.0.1:99999", "not an address for ssh"),
        ("ssh", "Write ssh:USER@HOST[:PORT]"),
        ("manual:http://127.0.0.1:{port}", "Check that wmo worker runs there"),
        ("manual:127.0.0.1", "Write manual:http://HOST:PORT"),
        ("manual:http://me:pass@127.0.0.1:{port}", "Put its token in WMO_WORKER_TOKEN"),
        ("dask:tcp://127.0.0.1:{port}", "no scheduler answers"),
        ("dask:carrier://127.0.0.1:{port}", "Write dask:tcp://HOST:8786"),
        ("dask", "needs a scheduler"),
        ("shh:me@127.0.0.1", 'Did you mean "ssh"?'),
    ],
)
def test_a_wrong_address_is_refused(spec, complaint, wmo, monkeypatch):
    monkeypatch.setenv("WMO_WORKER_TOKEN", CANARY)
    monkeypatch.setenv("WMO_BACKEND_DASK_CONNECT_TIMEOUT_SECONDS", "0.3")
    assert complaint in refusal(wmo, spec.format(port=free_port()))


def test_a_run_on_an_unreachable_host_fails_at_once_and_scores_nothing(repo, wmo, context):
    words = ["--target", "speed.txt", "--benchmark", "sh bench.sh", "--proposer", "command:true"]
    ran = wmo("optimize", "repo", *words, "--backend", f"ssh:me@127.0.0.1:{free_port()}")

    assert ran.status == 1 and "Connection refused" in ran.err
    ledger = context.service(Ledger)
    assert ledger.outcomes(ledger.run("latest").run) == ledger.leases() == []


@on("ssh")
@pytest.mark.parametrize(("key", "complaint"), [("user.pub", "has changed"), (None, "is unknown")])
def test_a_changed_or_unknown_host_key_is_refused(place, key, complaint, wmo, tmp_path):
    home, known = place.folder.parent, tmp_path / "known"
    address = (home / "known").read_text().split()[0]
    known.write_text(f"{address} {(home / key).read_text()}" if key else "")
    config = (home / "config").read_text().replace(str(home / "known"), str(known))
    (tmp_path / "config").write_text(config)

    said = refusal(wmo, place.spec, f"config={tmp_path / 'config'}")
    assert complaint in said and ("ssh-keygen" if key else "Accept it with: ssh") in said


@on("ssh")
def test_set_makes_a_host_from_the_users_ssh_config_the_default(place, wmo, monkeypatch):
    Path("wmo.toml").write_text('# Mine.\n[service.search]\nbackend = "worktree"\nbatch = 2\n')
    assert wmo("backend", "set", "ssh:box", "slots=3").status == 0

    assert Path("wmo.toml").read_text().startswith("# Mine.")
    shown = wmo("backend", "show", "--json").json
    assert shown == {"backend": "ssh:box", "options": {"slots": 3}, "leases": []}
    assert wmo("backend", "list", "--json").json[0]["name"] == "ssh"
    ran = wmo("check", "--runs", 1, "--benchmark", "pwd >&2; exit 1")
    assert str(place.folder) in ran.err


@on("dask")
def test_only_a_cluster_becomes_the_default_for_episodes(place, wmo):
    def saved():
        return tomllib.loads(Path("wmo.toml").read_text())["benchmark"]["world"].get("backend")

    wmo("backend", "set", place.spec)
    assert saved() == place.spec
    wmo("backend", "set", "worktree")
    assert saved() is None


def test_show_masks_a_key_in_the_file(wmo):
    table = f'[benchmark.command]\nbackend = "e2b"\n[backend.e2b]\napi_key = "{CANARY}"\n'
    Path("wmo.toml").write_text(table)
    shown = wmo("backend", "show").out
    assert "api_key" in shown and CANARY not in shown


@pytest.mark.parametrize("name", ["list", "check", "show", "gc"])
def test_the_commands_keep_the_contract(name):
    check_command(f"backend {name}")


def test_gc_keeps_a_lease_that_it_cannot_reach_until_told_to_forget(wmo, context):
    address, ledger = f"me@127.0.0.1:{free_port()}", context.service(Ledger)
    with ledger.hold_lease(LeaseRecord(name="wmo-1", backend=f"ssh:{address}", host=address)):
        pass
    assert wmo("backend", "gc").status == 1 and ledger.leases()
    assert wmo("backend", "gc", "--forget").status == 0 and not ledger.leases()


@pytest.mark.parametrize("spec", ["own.py:Here", "own_backend:Here", "own_backend.Here"])
def test_a_backend_of_the_users_needs_no_package(spec, repo, wmo, monkeypatch, context):
    for file in ("own.py", "own_backend.py"):
        Path(file).write_text(CUSTOM)
    monkeypatch.syspath_prepend(repo)
    assert wmo("backend", "set", spec).status == 0
    assert wmo(*CHECK).json["scores"] == [1]

    with closing(context.create(Backend, spec)) as backend:
        backend.lease(context.service(Candidates).get("HEAD", repo))
        [record] = context.service(Ledger).leases()
    assert type(context.create(Backend, record.backend)).__name__ == "Here"


@on("manual")
@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "HEAD", "OPTIONS", "BREW"])
def test_the_worker_refuses_every_request_without_its_token(place, method, tmp_path):
    for path in ("/", "/v1/health", f"/v1/run?timeout=9&command=touch+{tmp_path}/ran"):
        for given in (None, "Bearer", "Bearer wrong", CANARY, f"Bearer {CANARY[:-1]}", "Bearer é"):
            with closing(http.client.HTTPConnection(place.spec.partition("//")[2])) as client:
                client.request(method, path, b"", {"Authorization": given} if given else {})
                assert client.getresponse().status == 401
    assert not (tmp_path / "ran").exists()


@on("manual")
def test_a_wrong_or_missing_token_is_named(place, wmo, monkeypatch):
    monkeypatch.setenv("WMO_WORKER_TOKEN", "a-wrong-token")
    assert "refused the token" in refusal(wmo, place.spec)
    assert "16 or more" in wmo("worker").err
    monkeypatch.delenv("WMO_WORKER_TOKEN")
    assert "token is missing" in refusal(wmo, place.spec)

    monkeypatch.setenv("EVO_SANDBOX_BASE_URL", place.spec.removeprefix("manual:"))
    monkeypatch.setenv("EVO_SANDBOX_BEARER_TOKEN", CANARY)
    assert wmo("backend", "check", "manual").status == 0


def test_a_worker_that_dies_takes_its_command_along(repo, context, tmp_path, monkeypatch):
    (home := tmp_path / "worker").mkdir()
    monkeypatch.setenv("SSL_CERT_FILE", str(pem := places.certificate(home)))
    monkeypatch.setenv("WMO_WORKER_TOKEN", CANARY)
    with places.worker(home, "--cert", pem) as place, ThreadPoolExecutor() as threads:
        assert "https://" in place.spec
        backend = context.create(Backend, place.spec)
        lease = backend.lease(context.service(Candidates).get("HEAD", repo))
        run = threads.submit(lease.run, "echo $$ >pid; sleep 600", env={})
        pid = int(until(lambda: lease.fetch(".", limit=20).get("pid")))
        place.processes[0].kill()
        with pytest.raises(InfrastructureError) as caught:
            run.result()

    assert caught.value.retry
    until(lambda: not alive(pid))
    lease.release()
    backend.close()
    assert [record.held for record in context.service(Ledger).leases()] == [False]


def test_a_host_with_no_git_is_told_apart(wmo, tmp_path):
    (tools := tmp_path / "bin").mkdir()
    (tools / "sh").symlink_to("/bin/sh")
    Path("own.py").write_text(
        CUSTOM.replace("shell=True", f"shell=True, env={{'PATH': '{tools}'}}")
    )
    assert "git" in (said := refusal(wmo, "own.py:Here")) and "not found" in said
