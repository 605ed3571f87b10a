"""Where a model is served, which key goes there, and which API it speaks."""

import os
from collections.abc import Mapping
from typing import Literal
from urllib.parse import quote, urlsplit

from pydantic import BaseModel

from wmo_core import ChatApi, ChatReply, ChatRequest, Context, Http, Json, UsageError
from wmo_providers.openai import chat, embeddings, responses

HOME = "https://api.openai.com/v1"
APIS = {"chat": chat, "responses": responses, "embeddings": embeddings}
# These headers decide which account is billed.
ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class _Options(BaseModel):
    reasoning_effort: str | None = None
    extra_body: Json = {}


class _Provider:
    """What OpenAI's and Azure's providers share, once each has found its address and key."""

    native_tools = keeps_timeout = True

    def _connect(
        self,
        context: Context,
        api: str,
        model: str,
        url: str,
        headers: Mapping[str, str],
        credentials: str,
    ) -> None:
        wire = APIS[api]
        options: _Options = context.options
        self.takes_settings: frozenset[str] = wire.SETTINGS

        def write(request: ChatRequest) -> Json:
            return {**wire.write(request, model, options.reasoning_effort), **options.extra_body}

        self._provider = context.service(Http).provider(
            ChatApi(url, lambda _: headers, credentials, write, wire.read, wire.CONCESSIONS)
        )

    def chat(self, request: ChatRequest) -> ChatReply:
        return self._provider.chat(request)


class OpenAIProvider(_Provider):
    class Options(_Options):
        api: Literal["chat", "responses"] | None = None

    def __init__(self, context: Context, key: str | None = None) -> None:
        site = context.service(Http).site(context.arg, "OPENAI", HOME, key)
        base = urlsplit(site.base_url)
        at_openai = f".{base.hostname}".endswith(".api.openai.com")
        api = context.options.api or ("responses" if at_openai else "chat")
        url = base._replace(path=f"{base.path.rstrip('/')}/{APIS[api].PATH}").geturl()
        headers = {"Authorization": f"Bearer {site.key}"} if site.key else {}
        if at_openai:
            for header, variable in ACCOUNT_HEADERS.items():
                if value := _variable(variable):
                    headers[header] = value
        self._connect(context, api, site.model, url, headers, site.credentials)


class ResponsesProvider(OpenAIProvider):
    class Options(_Options):
        api: Literal["responses"] = "responses"


class AzureProvider(_Provider):
    class Options(_Options):
        api: Literal["chat", "responses"] = "chat"
        endpoint: str | None = None
        api_version: str | None = None

    def __init__(self, context: Context, key: str | None = None) -> None:
        options, deployment = context.options, context.arg
        if not deployment:
            raise UsageError("the deployment has no name. Write azure:DEPLOYMENT.")
        endpoint = options.endpoint or _variable("AZURE_OPENAI_ENDPOINT")
        if not endpoint:
            raise UsageError(
                "AZURE_OPENAI_ENDPOINT is not set. Set it to https://NAME.openai.azure.com."
            )
        if key := key or _variable("AZURE_OPENAI_API_KEY"):
            credentials, headers = "AZURE_OPENAI_API_KEY", {"api-key": key}
        elif token := _variable("AZURE_OPENAI_AD_TOKEN"):
            credentials, headers = "AZURE_OPENAI_AD_TOKEN", {"Authorization": f"Bearer {token}"}
        else:
            raise UsageError("AZURE_OPENAI_API_KEY is not set. Set it, or AZURE_OPENAI_AD_TOKEN.")
        version = options.api_version or _variable("AZURE_OPENAI_API_VERSION", "OPENAI_API_VERSION")
        url = _azure_url(endpoint, deployment, APIS[options.api].PATH, version)
        self._connect(context, options.api, deployment, url, headers, credentials)


def _azure_url(endpoint: str, deployment: str, path: str, version: str) -> str:
    """The v1 API needs no version. A dated one puts the deployment in the path."""
    base = endpoint.rstrip("/").removesuffix("/v1").removesuffix("/openai") + "/openai"
    if version in ("", "v1") or path == responses.PATH:
        return f"{base}/v1/{path}"
    return f"{base}/deployments/{quote(deployment, safe='')}/{path}?api-version={quote(version)}"


def _variable(*names: str) -> str:
    """The first of these environment variables that is set."""
    for name in names:
        if value := os.environ.get(name, "").strip():
            return value
    return ""
