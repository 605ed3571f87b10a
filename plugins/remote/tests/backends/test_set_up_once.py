"""Another machine keeps a candidate's set-up for its next run, and its slots stay free."""

from contextlib import closing

import pytest

from wmo_core import Benchmark, Candidates, Task


@pytest.mark.parametrize("place", ["manual"], indirect=True)
def test_set_up_runs_once_a_candidate_and_each_run_is_clean(place, context, repo, tmp_path):
    store = context.service(Candidates)
    head = store.get("HEAD", repo)
    pair = [head, store.commit(head, {"speed.txt": "2\n"}, "Faster")]
    options = {
        "command": 'mkdir litter && echo "{\\"score\\": $(cat built)}" && rm built',
        "setup": [f"cp speed.txt built; echo >> {tmp_path}/log"],
        "targets": ["speed.txt"],
    }
    run = [Task(task_id="run-1", instruction="")]
    with closing(context.create(Benchmark, "command", backend=place.spec, **options)) as benchmark:
        assert [next(benchmark.run(one, run)).score for one in pair * 2] == [1, 2, 1, 2]
    assert (tmp_path / "log").read_text() == "\n" * 2
