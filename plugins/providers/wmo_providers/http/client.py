"""One attempt at a chat request: where it goes, with which key, and what came of it."""

import json
import os
import re
from collections.abc import Mapping

import httpx

from wmo_core import (
    ChatApi,
    ChatReply,
    ChatRequest,
    Context,
    InfrastructureError,
    Json,
    LostReplyError,
    Site,
    UsageError,
    WmoError,
    describe,
)
from wmo_providers.http import concessions, failures, settings
from wmo_providers.http.connections import Connections, parse_url
from wmo_providers.http.conversation import restored, well_formed

SECRET = re.compile("auth|key|token|secret", re.IGNORECASE)


class HttpProviders:
    """The `Http` service."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def site(self, model: str, vendor: str, home: str, key: str | None = None) -> Site:
        name, has_address, rest = model.partition("@http")
        if not name.strip():
            raise UsageError(f"the model has no name. Write {vendor.lower()}:MODEL.")
        if has_address:
            base, variable = f"http{rest}", "WMO_ENDPOINT_API_KEY"
            url = parse_url(base, "what follows @")
            if url.userinfo or url.query:  # a model's name is on every receipt
                raise UsageError(f"keep keys out of a model's name. Put the key in {variable}.")
        else:
            base = os.environ.get(f"{vendor}_BASE_URL", "").strip() or home
            variable = f"{vendor}_API_KEY"
            url = parse_url(base, f"{vendor}_BASE_URL")
        key = (key or os.environ.get(variable, "")).strip()
        if not key and url.host == httpx.URL(home).host:
            raise UsageError(
                f"{variable} is not set. Set it to your key, or set {vendor}_BASE_URL to the "
                "address of a server that needs none."
            )
        return Site(name, base.rstrip("/"), key, variable)

    def provider(self, api: ChatApi) -> "HttpProvider":
        return HttpProvider(api, self._context)


class HttpProvider:
    """The provider of one model behind a JSON API."""

    native_tools = keeps_timeout = True

    def __init__(self, api: ChatApi, context: Context) -> None:
        self._api = api
        self._context = context
        self._url = parse_url(api.url, "the endpoint's address")
        self._shown_url = str(self._url.copy_with(userinfo=b"", query=None))
        self._conceded: frozenset[str] = frozenset()
        self._warned_of: set[str] = set()
        self._has_connected = False
        self._connections = Connections(self._url)

    def chat(self, request: ChatRequest) -> ChatReply:
        """A refusal is free, so a request that the model cannot take is mended and sent again."""
        sendable, conceded = well_formed(request), self._conceded
        while True:
            sent = concessions.with_concessions(sendable, conceded)
            sent = settings.without_refused(sent, conceded)
            answer = self._post(self._body(sent, conceded), request.timeout)
            if not isinstance(answer, failures.Failure):
                reply = self._read(answer)
                # Only a reply shows that the concessions were the right ones to remember.
                self._conceded |= conceded | concessions.ignored_schemas(sent, reply)
                return restored(reply, request)
            if name := settings.refused(answer, sent):
                conceded |= {settings.concession(name, sent)}
                self._warn_of_refusal(name, answer)
            elif lasting := concessions.lasting(answer, sent, self._api.concessions, conceded):
                conceded |= {lasting}
            elif changed := concessions.changed_for_once(answer, sendable):
                sendable = changed
            else:
                raise failures.as_error(answer, self._shown_url, self._api.credentials, request)
            self._context.log.info("mended a refused request", reason=answer.message)

    def _warn_of_refusal(self, setting: str, failure: failures.Failure) -> None:
        if setting not in self._warned_of:
            self._warned_of.add(setting)
            self._context.log.warning(
                f"{self._shown_url} refused the agent's setting {setting}, so calls go without "
                f"it: {failure.message}."
            )

    def _body(self, request: ChatRequest, conceded: frozenset[str]) -> Json:
        body = self._api.write(request)
        for pattern, edit in self._api.concessions.items():
            if pattern in conceded:
                edit(body)
        return body

    def _read(self, answer: Json) -> ChatReply:
        try:
            return self._api.read(answer)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise InfrastructureError(
                f"{self._shown_url} sent JSON that is not a model's reply "
                f"({type(error).__name__}). Check the base URL."
            ) from None

    def _post(self, body: Json, timeout: float | None) -> Json | failures.Failure:
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        headers = self._api.headers(content)
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise UsageError(
                f"{self._api.credentials} holds a character that no key has. Copy it again."
            )
        response = None
        try:
            with self._connections.post(content, headers, timeout) as (response, chunks):
                self._has_connected = True
                received = b"".join(chunks)
        except httpx.HTTPError as error:
            raise self._transport_error(error, response, self._secrets(headers)) from None
        answer = _decoded(received)
        if response.is_success and isinstance(answer, dict) and not answer.get("error"):
            return answer
        return failures.Failure.of(response, received, answer, self._secrets(headers))

    def _transport_error(
        self, error: httpx.HTTPError, response: httpx.Response | None, secrets: list[str]
    ) -> WmoError:
        cause = failures.redacted(describe(error), secrets)
        if isinstance(error, httpx.ReadTimeout):
            return LostReplyError(f"{self._shown_url} did not answer in time.", timed_out=True)
        if response is not None and response.is_success:
            return LostReplyError(f"the reply from {self._shown_url} was cut short: {cause}.")
        # An address that has never accepted a connection is wrong, or its server is not started.
        unreachable = isinstance(error, httpx.ConnectError) and not self._has_connected
        return InfrastructureError(
            f"cannot reach {self._shown_url}: {cause}. "
            "Check the address, and that the server is up.",
            retry=not unreachable,
        )

    def _secrets(self, headers: Mapping[str, str]) -> list[str]:
        """The keys that a request carries, in its headers or its address."""
        given = [*headers.items(), *self._url.params.items(), ("secret", self._url.password)]
        return [value.removeprefix("Bearer ") for name, value in given if SECRET.search(name)]


def _decoded(content: bytes) -> object:
    """The JSON in a response's body, or None if it has none."""
    try:
        value = json.loads(content.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return None
    if b"\\ud" in content or b"\\uD" in content:  # half an emoji could never be saved as UTF-8
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value
