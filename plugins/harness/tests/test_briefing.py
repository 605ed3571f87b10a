"""What proposers are told of how a harness runs."""

import pytest

from wmo_core import Candidate, SearchOptions, Subject, SubjectKind, ToolSpec
from wmo_core.testing import ScriptedContext


@pytest.mark.parametrize("native_tools", [True, False])
def test_its_model_and_limits_and_the_form_of_a_call_that_is_written_out(native_tools):
    context = ScriptedContext()
    context.provider.native_tools = native_tools
    subject = Subject(
        kind="harness",
        baseline="",
        benchmark="world",
        models={"agent": "openai:small@https://me:secret@example.test/v1"},
        tools=[ToolSpec(name="get_order")],
    )
    parent = Candidate("", {"SYSTEM.md": "Help.", "config.toml": "[harness]\nmax_turns = 2"})
    text = context.create(SubjectKind, "harness").briefing(subject, parent, SearchOptions()).text
    assert "openai:small" in text and "2 replies" in text and "secret" not in text
    assert ('{"tool": "NAME"' in text) is not native_tools
