"""What a benchmark recorded about its own task, as readers keep it in a trace's metadata."""

from collections.abc import Collection, Sequence

from pydantic import BaseModel

from wmo_core import Json, ToolCall, ToolSpec, parse


class ExpectedCall(ToolCall):
    """Where `compare` is given, only those of the call's arguments count."""

    compare: list[str] | None = None


class GroundTruth(BaseModel):
    instruction: str | None = None
    expected_calls: list[ExpectedCall] | None = None
    expected_outputs: list[str] | None = None
    expected_assertions: list[str] | None = None

    def writes(self, harmless: Collection[str]) -> list[ToolCall] | None:
        """The expected calls that change something."""
        if self.expected_calls is None:
            return None
        return [
            ToolCall(**call.model_dump(exclude={"compare"}))
            for call in self.expected_calls
            if call.name not in harmless
        ]

    def exempt(self, tools: Sequence[ToolSpec]) -> list[str]:
        """The arguments, as `TOOL.ARGUMENT`, that no expected call to their tool compares."""
        declared = {tool.name: tool.parameters.get("properties", {}) for tool in tools}
        left_out, compared = set(), set()
        for call in self.expected_calls or []:
            names = {*declared.get(call.name, ()), *call.arguments}
            counted = names if call.compare is None else set(call.compare)
            compared |= {f"{call.name}.{name}" for name in counted}
            left_out |= {f"{call.name}.{name}" for name in names - counted}
        return sorted(left_out - compared)


def ground_truth(metadata: Json, trace_id: str) -> GroundTruth:
    return parse(GroundTruth, metadata, f"the metadata of the trace {trace_id}")
