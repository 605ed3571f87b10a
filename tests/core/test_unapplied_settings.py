"""A setting that would not apply is never passed over in silence."""

import pytest

from orders import record_traces
from repositories import committed, write

METRIC = "WMO_BENCHMARK_COMMAND_METRIC"
COMPARE = ["compare", "HEAD", "HEAD", "--benchmark", "cat score.json", "--deterministic"]
JUDGE = """
from pydantic import BaseModel

class Tone:
    class Options(BaseModel):
        score: float = 1

    def __init__(self, context): self.score = context.options.score
    def judge(self, task, episode): return self.score
"""


@pytest.mark.parametrize(
    ("variable", "hint"),
    [
        ("WMO_BENCHMARK_COMMAND_METIRC", METRIC),
        ("WMO_BENCHMRK_COMMAND_METRIC", METRIC),
        ("WMO_BENCHMARK_COMAND_METRIC", METRIC),
        ("WMO_BENCHMARK_METRIC", METRIC),
        ("WMO_METRIC", METRIC),
        (METRIC.lower(), METRIC),
        ("WMO_BENCHMARK_COMMAND_WAY", "METRIC"),
        ("WMO_SERVICE_SEARCH_ALPA", "WMO_SERVICE_SEARCH_ALPHA"),
        ("WMO_COMMAND_COMPARE_METRIC", "no options"),
        ("WMO_DISABLE_PLUGIN", "WMO_DISABLE_PLUGINS"),
    ],
)
def test_a_misspelt_variable_is_named_once_with_the_nearest(wmo, monkeypatch, variable, hint):
    committed({"score.json": '{"score": 1}'})
    monkeypatch.setenv(variable, "min")
    [warning] = [line for line in wmo(*COMPARE).err.splitlines() if "warning" in line]
    told, _, rest = warning.partition(". ")
    assert told.endswith(variable) and hint in rest


def test_right_variables_and_the_users_own_are_left_alone(wmo, monkeypatch):
    committed({"score.json": '{"score": 1}'})
    for variable in (METRIC, "WMO_SEED", "WMO_TEAM", "WMO_ACME_TIMEOUT", "WMO_JUDGE_MINE_WORDS"):
        monkeypatch.setenv(variable, "min")
    assert "warning" not in wmo(*COMPARE).err


@pytest.fixture
def subfolder(wmo, monkeypatch):
    def enter(settings):
        committed({"wmo.toml": settings, "inner/file": ""})
        monkeypatch.chdir("inner")
        write({"tone.py": JUDGE})
        record_traces(6)
        assert wmo("build", "--file", "traces.jsonl").status == 0

    return enter


def test_a_judge_does_not_run_in_a_subfolder_without_its_options(wmo, subfolder, monkeypatch):
    subfolder("[judge.Tone]\nscore = 0")
    ran = wmo("audit", "--judge", "tone.py:Tone")
    assert ran.status == 2 and "sets score under [judge.Tone]" in ran.err
    monkeypatch.setenv("WMO_JUDGE_TONE_SCORE", "0")
    assert wmo("audit", "--judge", "tone.py:Tone", "--json").json["failed"] == 6


def test_harnesses_are_not_compared_in_a_subfolder_by_another_judge(wmo, subfolder, endpoint):
    subfolder('[benchmark.world]\njudge = ["strict.py:judge"]\nconcurrency = 2')
    compare = ["compare", "default", "default", "--model", "openai:m"]
    ran = wmo(*compare)
    assert ran.status == 2 and "sets judge under [benchmark.world]" in ran.err
    assert wmo(*compare, "--judge", "tone.py:Tone").status == 0
