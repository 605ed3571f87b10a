"""Every worker of a run must play under the same conditions, whenever it gets its first episode."""

import shutil
from contextlib import ExitStack, closing
from functools import partial

import pytest

import orders
from places import Cluster, running
from wmo_core import Benchmark, Candidate, Context, Tasks, UsageError, Worlds

HARNESS = Candidate("", {"SYSTEM.md": "Help."})


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        started = Cluster(tmp_path_factory.mktemp("dask"), stack)
        started.add_workers(1)
        yield started


@pytest.fixture
def tasks(wmo, endpoint):
    endpoint.script = orders.agent
    orders.record_traces(8)
    wmo("build", "--file", "traces.jsonl", "--name", "shop")
    context = Context()
    return context.service(Tasks).mine(context.service(Worlds).open())


def benchmark_on(cluster):
    options = {"model": "openai:gpt-4o", "backend": cluster.place.spec}
    return closing(Context().create(Benchmark, "world", **options))


def test_a_worker_gets_the_world_that_the_run_began_with(wmo, cluster, tasks):
    with benchmark_on(cluster) as benchmark:
        shutil.rmtree(".wmo/models/shop")
        assert {(one.score, one.unknown) for one in benchmark.run(HARNESS, tasks)} == {(1, False)}


def test_workers_that_differ_are_refused(cluster, tasks, monkeypatch):
    monkeypatch.setattr("places.running", partial(running, WMO_SIMULATOR_PROGRAM_SECONDS="9"))
    cluster.add_workers(1)

    with benchmark_on(cluster) as benchmark, pytest.raises(UsageError) as refusal:
        list(benchmark.run(HARNESS, tasks))

    assert "differ in the options of the simulator program" in str(refusal.value)
