"""The attributes that hold each thing, under any convention. The first that is there counts."""

TYPES = (
    "openinference.span.kind",
    "mlflow.spanType",
    "gen_ai.operation.name",
    "traceloop.span.kind",
    "langfuse.observation.type",
    "langsmith.span.kind",
    "llm.request.type",
    "ai.operationId",
    "mcp.method.name",
)
SESSIONS = (
    "gen_ai.conversation.id",
    "session.id",
    "langfuse.session.id",
    "gcp.vertex.agent.session_id",
    "traceloop.association.properties.session_id",
    "ai.telemetry.metadata.sessionId",
)

# Of a span of any kind

INPUTS = (
    "input.value",
    "mlflow.spanInputs",
    "traceloop.entity.input",
    "langfuse.observation.input",
    "input",
)
OUTPUTS = (
    "output.value",
    "mlflow.spanOutputs",
    "traceloop.entity.output",
    "langfuse.observation.output",
    "gen_ai.output",
    "output",
)

# Of a tool span

TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "tool_call.function.name")
CALL_IDS = ("gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id", "tool.call_id")
ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.arguments",
    "gen_ai.tool.args",
    "gen_ai.tool.input",
    "gcp.vertex.agent.tool_call_args",
    "ai.toolCall.args",
    "ai.toolCall.input",
    "tool_arguments",
    "tool_call.function.arguments",
    "gen_ai.request.arguments",
)
RESULTS = (
    "gen_ai.tool.call.result",
    "gen_ai.tool.result",
    "gen_ai.tool.output",
    "gen_ai.tool.message",
    "gcp.vertex.agent.tool_response",
    "ai.toolCall.result",
    "ai.toolCall.output",
    "tool_response",
)

# Of a model span

REQUESTS = (
    "gen_ai.input.messages",
    "ai.prompt.messages",
    "ai.prompt",
    "gcp.vertex.agent.llm_request",
)
REPLIES = ("gen_ai.output.messages", "gcp.vertex.agent.llm_response")
TOOL_LISTS = (
    "gen_ai.tool.definitions",
    "ai.prompt.tools",
    "mlflow.chat.tools",
    "gen_ai.request.tools",
)
# Any one of these shows that a span with no type is a model's.
MODEL_SIGNS = {
    "ai.prompt.messages",
    "gcp.vertex.agent.llm_request",
    "gen_ai.completion",
    "gen_ai.input.messages",
    "gen_ai.output.messages",
    "gen_ai.prompt",
    "gen_ai.prompt.0.content",
    "gen_ai.request.model",
    "llm.input_messages",
    "llm.input_messages.0.message.role",
    "llm.model_name",
}
