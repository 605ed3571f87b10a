from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import places
from fixtures import need
from repositories import committed, git
from wmo_core import Backend, Context

BENCHMARK = """\
env
echo "{\\"score\\": $(cat speed.txt)}" >"$WMO_RESULT_PATH"
"""


@pytest.fixture(scope="session")
def ssh(tmp_path_factory):
    need(places.SSHD, "sshd is not installed")
    with places.sshd(tmp_path_factory.mktemp("ssh")) as place:
        yield place


@pytest.fixture(scope="session")
def manual(tmp_path_factory):
    with places.worker(tmp_path_factory.mktemp("worker")) as place:
        yield place


@pytest.fixture(scope="session")
def dask(tmp_path_factory):
    with ExitStack() as stack:
        cluster = places.Cluster(tmp_path_factory.mktemp("dask"), stack)
        cluster.add_workers(1, threads=2)
        yield cluster.place


@pytest.fixture
def worktree():
    return places.Place("worktree")


@pytest.fixture
def pool(repo):
    slots = [repo.with_name(name) for name in ("one", "two")]
    for slot in slots:
        git("clone", "-q", repo, slot)
    return places.Place(f"pool:{slots[0]},{slots[1]}")


@pytest.fixture
def repo(tmp_path, monkeypatch):
    files = {"speed.txt": "1\n", "bench.sh": BENCHMARK, ".gitignore": "cache/\n"}
    monkeypatch.chdir(committed(files, tmp_path / "repo"))
    return Path.cwd()


@pytest.fixture
def context(repo):
    return Context()


@pytest.fixture
def place(request, repo, monkeypatch):
    """The place that a test is parametrized with, with its variables set."""
    found = request.getfixturevalue(request.param)
    for name, value in found.env.items():
        monkeypatch.setenv(name, value)
    return found


@pytest.fixture
def backend(place, context):
    with ExitStack() as stack:
        made = context.create(Backend, place.spec)
        yield stack.enter_context(closing(made)) if hasattr(made, "close") else made
