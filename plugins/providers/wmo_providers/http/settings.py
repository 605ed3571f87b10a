"""Which of a request's `settings` a model has refused. The request is sent again without it."""

import json

from wmo_core import ChatRequest
from wmo_providers.http.failures import Failure

UNSUPPORTED = (
    r"unsupported|(not|n't) support|supported values|unknown|unrecognized|not permitted"
    r"|cannot both|input should be"
)
# What vendors call a setting, where that is not our name for it.
MENTIONS = {
    "reasoning_effort": r"effort|\breasoning\W+is not|parameter\W+reasoning\b(?!\.)",
    "reasoning_mode": r"reasoning\.mode",
    "reasoning_context": r"reasoning\.context",
    "top_p": r"top_?p",
    "stop": r"\bstop(_?sequences)?\b",
    "call_tool": r"tool_?choice",
    "call_no_tool": r"tool_?choice",
    "parallel_tool_calls": r"parallel_tool",
    "strict_tools": r"\bstrict\b|tools\.\d+\.custom",
    "json_object": r"json_object|response_format",
}


def refused(failure: Failure, request: ChatRequest) -> str | None:
    """The name of the setting that the failure is about, if any."""
    if failure.status not in (400, 422) or not failure.says(UNSUPPORTED):
        return None
    for name in request.settings:
        if failure.says(MENTIONS.get(name, rf"\b{name}\b")):
            return name
    return None


def concession(name: str, request: ChatRequest) -> str:
    """A refusal is remembered with its value, since the model may take others."""
    return f"{name}={json.dumps(request.settings[name])}"


def without_refused(request: ChatRequest, conceded: frozenset[str]) -> ChatRequest:
    if not request.settings:
        return request
    kept = {
        name: value
        for name, value in request.settings.items()
        if concession(name, request) not in conceded
    }
    return request.model_copy(update={"settings": kept})
