"""Where an agent finds the gateway, and which part of it answers a request."""

import hmac
from collections.abc import Callable, Sequence

from wmo_agent.gateway import chat_completions, mcp, messages, world
from wmo_agent.gateway.exchange import BadRequest, decoded, json_response
from wmo_agent.gateway.model_calls import ModelCalls
from wmo_agent.gateway.protocols import AskModel, CallTool, Request, Response, UnsupportedRequest
from wmo_agent.gateway.responses import Responses
from wmo_core import ToolSpec

# Vendors' other APIs. An agent that needs one cannot be scored, which a 404 would hide.
UNSUPPORTED = (
    "assistants",
    "audio",
    "batches",
    "completions",
    "containers",
    "conversations",
    "embeddings",
    "files",
    "images",
    "messages/batches",
    "moderations",
    "realtime",
    "responses/compact",
    "threads",
    "uploads",
    "vector_stores",
    "videos",
)
ANTHROPIC_ERRORS = {401: "authentication_error", 404: "not_found_error"}
OPENAI_CODES = {401: "invalid_api_key", 404: "unknown_url"}


def variables(address: str, token: str) -> dict[str, str]:
    """The environment that leads an agent to the gateway at `address`."""
    return {
        "OPENAI_BASE_URL": f"{address}/v1",
        "OPENAI_API_BASE": f"{address}/v1",
        "OPENAI_API_KEY": token,
        "ANTHROPIC_BASE_URL": address,
        "ANTHROPIC_API_URL": address,
        "ANTHROPIC_API_KEY": token,
        "WMO_WORLD_URL": f"{address}/world/{token}",
        "WMO_MCP_URL": f"{address}/mcp/{token}",
        "WMO_TOKEN": token,
    }


class Gateway:
    """The models and the world of one episode, as an agent sees them over HTTP."""

    def __init__(
        self,
        token: str,
        ask: AskModel,
        call: CallTool,
        tools: Sequence[ToolSpec],
        warn: Callable[[str], None],
    ) -> None:
        self._token, self._call, self._tools = token, call, tools
        self._model_calls = ModelCalls(ask, warn)
        self._apis: dict[str, Callable[[object, ModelCalls], Response]] = {
            "chat/completions": chat_completions.answer,
            "responses": Responses().answer,
            "messages": messages.answer,
        }

    def answer(self, request: Request) -> Response:
        """Raises `UnsupportedRequest`, and what `ask` and `call` raise.

        Only a `CandidateError` from `ask` is the agent's to handle: it becomes a 400.
        """
        path = request.path.partition("?")[0].strip("/")
        service, _, rest = path.partition("/")
        if service not in ("world", "mcp"):
            # Clients disagree on whether a base URL includes the version.
            return self._answer_as_vendor(request, path.removeprefix("v1/"))
        token, _, rest = rest.partition("/")
        if not self._is_token(token):
            wrong = f"wrong token. Use the address in WMO_{service.upper()}_URL."
            return json_response({"error": wrong}, 401)
        if service == "world":
            return world.answer(request.method, rest, request.body, self._tools, self._call)
        if rest:
            return json_response({"error": "no such path. Use WMO_MCP_URL as it is."}, 404)
        return mcp.answer(request.method, request.body, self._tools, self._call)

    def _answer_as_vendor(self, request: Request, path: str) -> Response:
        if not self._has_key(request):
            return _error(path, 401, "wrong API key. Use OPENAI_API_KEY or ANTHROPIC_API_KEY.")
        for name in UNSUPPORTED:
            if f"{path}/".startswith(f"{name}/"):
                raise UnsupportedRequest(
                    f"the agent called /v1/{name}, and wmo answers only Chat Completions, "
                    "Responses and Messages. Remove that call, or move it into a tool."
                )
        if request.method != "POST" or path not in self._apis:
            known = ", ".join(f"/v1/{name}" for name in self._apis)
            return _error(path, 404, f"wmo's gateway answers only POST to {known}.")
        try:
            return self._apis[path](decoded(request.body), self._model_calls)
        except BadRequest as error:
            return _error(path, 400, str(error))

    def _has_key(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._is_token(bearer.strip()):
            return True
        return self._is_token(request.headers.get("x-api-key", ""))

    def _is_token(self, given: str) -> bool:
        same = hmac.compare_digest(given.encode(errors="replace"), self._token.encode())
        return same and bool(given)


def _error(path: str, status: int, message: str) -> Response:
    """An error in the shape of the API at `path`."""
    if path.startswith("messages"):
        kind = ANTHROPIC_ERRORS.get(status, "invalid_request_error")
        return json_response({"type": "error", "error": {"type": kind, "message": message}}, status)
    code = OPENAI_CODES.get(status)
    error = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    return json_response({"error": error}, status)
