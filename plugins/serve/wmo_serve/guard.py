"""Decide who may ask, and how much they may send, before any route sees a request."""

import hmac
import re
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wmo_serve.limits import MB, ServerLimits, how_to_raise

UPLOADS = "/world_models/builds/uploads"
_LOCAL_HOST = r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?"
LOCAL_ORIGIN = rf"https?://{_LOCAL_HOST}"


class Refusal(NamedTuple):
    """Why a request is turned away, with its HTTP status."""

    status: int
    detail: str


class Guard:
    """The middleware that checks a request's origin, token and size."""

    def __init__(self, app: ASGIApp, limits: ServerLimits, token: str) -> None:
        self._app, self._limits, self._token = app, limits, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            if refused := refusal(scope["path"], headers, self._token):
                challenge = {"WWW-Authenticate": "Bearer"} if refused.status == 401 else None
                response = JSONResponse({"detail": refused.detail}, refused.status, challenge)
                await response(scope, receive, send)
                return
            receive = self._bounded(receive, scope["path"], headers.get("content-length", ""))
        await self._app(scope, receive, send)

    def _bounded(self, receive: Receive, path: str, promised: str) -> Receive:
        option = "max_upload_mb" if path == UPLOADS else "max_request_mb"
        megabytes, size = getattr(self._limits, option), 0

        def check(length: int) -> None:
            if length > megabytes * MB:
                fix = f"Send less, or {how_to_raise(option)}."
                raise HTTPException(413, f"the request is over {megabytes} MB. {fix}")

        async def bounded() -> Message:
            nonlocal size
            check(int(promised or 0))
            message = await receive()
            size += len(message.get("body", b""))
            check(size)
            return message

        return bounded


def refusal(path: str, headers: Headers, token: str) -> Refusal | None:
    """The status and reason with which to turn a request away, if it must be."""
    # A browser sends some requests from any page without asking first, but always says whence.
    if "origin" in headers and not re.fullmatch(LOCAL_ORIGIN, headers["origin"]):
        return Refusal(403, "only a page on localhost may call this server.")
    if not token:
        # A page can also point its own name at loopback. It could not do so and know a token.
        if not re.fullmatch(_LOCAL_HOST, headers.get("host", ""), re.I):
            return Refusal(
                403, "this server answers only as localhost. Give it a --token to lift that."
            )
        return None
    scheme, _, given = headers.get("authorization", "").partition(" ")
    known = hmac.compare_digest(given.strip().encode("latin-1"), token.encode())
    if path == "/healthz" or (scheme.lower() == "bearer" and known):
        return None
    return Refusal(
        401, "the token is missing or wrong. Send the header Authorization: Bearer TOKEN."
    )
