"""Connections to one address, each a pool of its own: a shared pool spends CPU on all it holds."""

import base64
import math
import time
import weakref
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from ssl import SSLContext
from urllib.request import getproxies, proxy_bypass

import httpx

from wmo_core import UsageError

CONNECT_SECONDS = 15.0
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Connections:
    """The open connections to one address. A call takes an idle one, or opens another."""

    def __init__(self, url: httpx.URL) -> None:
        self._url, self._proxy = url, _proxy(url)
        self._headers = {"User-Agent": "wmo", "Content-Type": "application/json"}
        if url.userinfo:
            login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            self._headers["Authorization"] = f"Basic {login}"
        self._idle: list[httpx.HTTPTransport] = []
        weakref.finalize(self, _close, self._idle)

    @contextmanager
    def post(
        self, content: bytes, headers: Mapping[str, str], timeout: float | None
    ) -> Iterator[tuple[httpx.Response, Iterator[bytes]]]:
        """The response and its body. A redirect is not followed, since the key would go with it."""
        deadline = time.monotonic() + (timeout or math.inf)
        limits = httpx.Timeout(timeout, connect=min(timeout or math.inf, CONNECT_SECONDS))
        request = httpx.Request(
            "POST",
            self._url,
            content=content,
            headers={**headers, **self._headers},
            extensions={"timeout": limits.as_dict()},
        )
        try:
            transport = self._idle.pop()
        except IndexError:
            transport = httpx.HTTPTransport(verify=_certificates(), proxy=self._proxy)
        try:
            with closing(transport.handle_request(request)) as response:
                yield response, _until(deadline, response.iter_bytes())
        finally:
            self._idle.append(transport)


def parse_url(url: str, name: str) -> httpx.URL:
    """`name` says where the URL came from, for the error."""
    try:
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host:
            return parsed
    except httpx.InvalidURL:
        pass
    raise UsageError(f"{name} is not a URL. Write it like http://localhost:8000/v1.")


def _proxy(url: httpx.URL) -> str | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or url.host in LOOPBACK or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _until(deadline: float, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """httpx limits only each read, and some gateways send spaces while they wait."""
    for chunk in chunks:
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("the reply took too long")
        yield chunk


@cache
def _certificates() -> SSLContext:
    return httpx.create_ssl_context()


def _close(transports: list[httpx.HTTPTransport]) -> None:
    for transport in transports:
        transport.close()
