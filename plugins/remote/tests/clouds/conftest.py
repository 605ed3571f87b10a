import getpass
import os
import shutil
from importlib import import_module

import pytest

import places
from fixtures import need
from repositories import committed
from wmo_core import Candidates, Context

VENDORS = ("MODAL_", "E2B_", "DAYTONA_", "AWS_", "AZURE_")
# The socket guard cannot see ssh, so this one stands before it.
GUARDED_SSH = """#!/bin/sh
case "$*" in *" -- {user}@127.0.0.1 "*) exec {ssh} -F /dev/null "$@" ;; esac
echo "a test tried to dial beyond loopback" >&2; exit 255
"""


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    started = {}

    def get(name):
        if name not in started:
            home = tmp_path_factory.mktemp(name)
            started[name] = import_module(f"stand_ins.{name}").StandIn(home)
        return started[name]

    yield get
    for stand_in in started.values():
        stand_in.close()


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    need(places.SSHD, "sshd is not installed")
    home = tmp_path_factory.mktemp("sshd")
    (home / "bin").mkdir()
    (home / "bin/ssh").write_text(
        GUARDED_SSH.format(user=getpass.getuser(), ssh=shutil.which("ssh"))
    )
    (home / "bin/ssh").chmod(0o755)
    with places.sshd(home) as place:
        yield home, place.spec.rpartition(":")[2]


@pytest.fixture
def cloud(request, stand_ins, monkeypatch):
    """The stand-in that a test is parametrized with. Its SDK knows of no other address."""
    for variable in list(os.environ):
        ours = variable.startswith(VENDORS) or variable.upper().endswith("_PROXY")
        if ours and variable != "AWS_EC2_METADATA_DISABLED":
            monkeypatch.delenv(variable)
    cloud = stand_ins(name := request.param)
    cloud.name = name
    cloud.reset()
    for variable, value in cloud.env.items():
        monkeypatch.setenv(variable, value)
    options = dict(cloud.options)
    if name in ("aws", "azure"):
        home, port = request.getfixturevalue("sshd")
        monkeypatch.setenv("PATH", f"{home / 'bin'}:{os.environ['PATH']}")
        options |= {"key": home / "user", "ssh_user": getpass.getuser(), "ssh_port": port}
    for option, value in options.items():
        monkeypatch.setenv(f"WMO_BACKEND_{name}_{option}".upper(), str(value))
    return cloud


@pytest.fixture
def context(tmp_path, monkeypatch):
    files = {"score.txt": "1\n", "bench.sh": 'echo "{\\"score\\": $(cat score.txt)}"\n'}
    monkeypatch.chdir(committed(files, tmp_path / "repo"))
    return Context()


@pytest.fixture
def head(context, tmp_path):
    return context.service(Candidates).get("HEAD", tmp_path / "repo")
