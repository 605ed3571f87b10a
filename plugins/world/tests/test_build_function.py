"""`wmo build`, called from Python."""

import json
from pathlib import Path

import pytest

from wmo_core import Context, UsageError
from wmo_world.commands.build import build


def log(name, plan="gold"):
    messages = [
        {"role": "system", "content": f"You are the support agent of a lamp shop.\nPlan: {plan}"},
        {"role": "user", "content": f"My code is SECRET-{name[0]}."},
        {"role": "assistant", "content": "Thank you."},
    ]
    Path(name).write_text(json.dumps({"id": name, "messages": messages}) + "\n")
    return name


def test_the_result_has_every_figure_that_the_command_prints(wmo):
    result = build(Context(), Path(log("a.jsonl")), name="shop")
    printed = wmo("build", "--file", "a.jsonl", "--name", "shop", "--json").json
    assert (result.name, result.traces, result.unlabelled) == ("shop", 1, 1)
    assert printed.items() <= (result.read | vars(result)).items()


def test_several_files_are_read_and_a_variable_can_be_renamed_later():
    assert build(Context(), [log("a.jsonl"), Path(log("b.jsonl", "free"))]).variables == ["plan"]
    renamed = build(Context(), add=True, variable={"plan": "tier"})
    assert (renamed.traces, renamed.variables) == (2, ["tier"])


def test_the_options_for_reading_reach_the_reader():
    assert build(Context(), log("a.jsonl"), redact=r"SECRET-\w").read["redacted"] == 1
    Path("a.jsonl").write_text(Path("a.jsonl").read_text() + "{broken\n")
    assert build(Context(), "a.jsonl").read["skipped"] == 1
    with pytest.raises(UsageError, match=r"a\.jsonl"):
        build(Context(), "a.jsonl", strict=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "name the traces"),
        ({"agent": 0}, "numbered from 1"),
        ({"redact": "x", "no_redact": True}, "contradict"),
    ],
)
def test_options_that_the_command_would_refuse_are_refused(options, cause):
    with pytest.raises(UsageError, match=cause):
        build(Context(), **options)
