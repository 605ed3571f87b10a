"""Which backend `wmo backend` takes for the default."""

from pathlib import Path

import pytest

# From the weakest setting to the strongest.
SETTINGS = [
    ("table", "benchmark.command", "ssh:one"),
    ("variable", "WMO_BENCHMARK_COMMAND_BACKEND", "ssh:two"),
    ("table", "service.search", "ssh:three"),
    ("variable", "WMO_SERVICE_SEARCH_BACKEND", "ssh:four"),
]


def shown(wmo):
    return wmo("backend", "show", "--json").json["backend"]


def add_table(name, spec):
    with Path("wmo.toml").open("a") as file:
        file.write(f'[{name}]\nbackend = "{spec}"\n')


def test_the_search_beats_the_benchmark_and_a_variable_beats_its_table(wmo, monkeypatch):
    add_table("benchmark.world", "dask:only-for-episodes")
    assert shown(wmo) == "worktree"
    for kind, name, spec in SETTINGS:
        if kind == "table":
            add_table(name, spec)
        else:
            monkeypatch.setenv(name, spec)
        assert shown(wmo) == spec


@pytest.mark.parametrize(
    ("missing", "default"),
    [
        ("search", "ssh:command"),
        ("repo", "ssh:search"),
        ("search repo", "dask:world"),
        ("search repo harness", "worktree"),
    ],
)
def test_a_plugin_that_is_missing_has_no_say(missing, default, wmo, monkeypatch):
    add_table("service.search", "ssh:search")
    add_table("benchmark.command", "ssh:command")
    add_table("benchmark.world", "dask:world")
    monkeypatch.setenv("WMO_DISABLE_PLUGINS", missing)

    assert shown(wmo) == default
    assert wmo("backend", "list", "--json").json[0]["name"] == default.partition(":")[0]
    assert wmo("backend", "set", "worktree").status == 0
    assert shown(wmo) == "worktree"
