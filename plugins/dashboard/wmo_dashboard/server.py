"""The dashboard's routes. It listens on loopback only, and changes nothing."""

import hashlib
import json
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from wmo_core import Context, Ledger, UsageError, WmoError, WorldInfo, Worlds
from wmo_dashboard.rendering import render
from wmo_dashboard.view import RunView

HOST, FIRST_PORT, PORTS = "127.0.0.1", 8080, 20
STATIC = {"style.css": "text/css", "live.js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def serve(context: Context, port: int | None, *, as_json: bool) -> None:
    with _listen(port) as listener:
        url = f"http://{HOST}:{listener.getsockname()[1]}/"
        context.say(f"The dashboard is at {url} until you press Ctrl-C.")
        if as_json:
            print(json.dumps({"url": url}), file=sys.__stdout__, flush=True)
        config = uvicorn.Config(app(context), log_level="error", timeout_graceful_shutdown=1)
        uvicorn.Server(config).run([listener])


def app(context: Context) -> Starlette:
    def worlds() -> list[WorldInfo]:
        with suppress(UsageError):  # the runs are worth showing without the plugin for worlds
            return list(context.service(Worlds).list())
        return []

    def home(request: Request) -> Response:
        runs = context.service(Ledger).runs()
        return _page(request, "home.html", runs=runs, worlds=worlds(), root=context.root)

    def world(request: Request) -> Response:
        for info in worlds():
            if info.name == request.path_params["name"]:
                return _page(request, "world.html", world=info)
        raise UsageError(f'there is no world "{request.path_params["name"]}".')

    def of_run(template: str) -> Callable[[Request], Response]:
        def page(request: Request) -> Response:
            view = RunView(context, request.path_params["run"])
            asked = {**request.query_params, **request.path_params}
            return _page(request, template, view=view, run=view.run, asked=asked)

        return page

    def static(request: Request) -> Response:
        if (name := request.path_params["name"]) not in STATIC:
            raise HTTPException(404, "there is no such file.")
        data = files("wmo_dashboard").joinpath("static", name).read_bytes()
        return Response(data, media_type=STATIC[name], headers=HEADERS)

    return Starlette(
        routes=[
            Route("/", home),
            Route("/runs/{run}", of_run("run.html")),
            Route("/runs/{run}/receipts", of_run("receipts.html")),
            Route("/runs/{run}/episodes", of_run("episodes.html")),
            Route("/runs/{run}/candidates/{candidate}", of_run("candidate.html")),
            Route("/worlds/{name}", world),
            Route("/static/{name}", static),
        ],
        # A page on another site can reach loopback through its own name, so that name is refused.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])],
        exception_handlers={WmoError: _problem, HTTPException: _problem},
    )


def _page(request: Request, template: str, status: int = 200, **values: object) -> Response:
    html = render(template, live=True, **values)
    headers = {**HEADERS, "ETag": f'"{hashlib.sha256(html.encode()).hexdigest()[:16]}"'}
    if status == 200 and request.headers.get("If-None-Match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(html, status, headers, "text/html")


def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _page(request, "problem.html", error.status_code, message=error.detail)
    status = 404 if isinstance(error, UsageError) else 503
    return _page(request, "problem.html", status, message=str(error))


def _listen(port: int | None) -> socket.socket:
    for number in range(FIRST_PORT, FIRST_PORT + PORTS) if port is None else [port]:
        try:
            return socket.create_server((HOST, number))
        except (OSError, OverflowError) as error:
            cause = error
    raise UsageError(f"cannot listen on port {number}: {cause}. Choose another --port.")
