"""The dashboard's routes. It listens on loopback only."""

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
from wmo_dashboard.pages import HEADERS, page, problem
from wmo_dashboard.review.access import address
from wmo_dashboard.review.routes import review_routes
from wmo_dashboard.view import RunView

HOST, FIRST_PORT, PORTS = "127.0.0.1", 8080, 20
STATIC = {
    "style.css": "text/css",
    "live.js": "text/javascript",
    "review.css": "text/css",
    "review.js": "text/javascript",
}


def serve(context: Context, port: int | None, *, as_json: bool) -> None:
    with _listen(port) as listener:
        url = f"http://{HOST}:{listener.getsockname()[1]}/"
        context.say(f"The dashboard is at {address(url)} until you press Ctrl-C.")
        if as_json:
            addresses = {"url": url, "label_url": address(url)}
            print(json.dumps(addresses), file=sys.__stdout__, flush=True)
        config = uvicorn.Config(app(context), log_level="error", timeout_graceful_shutdown=1)
        uvicorn.Server(config).run([listener])


def app(context: Context) -> Starlette:
    def worlds() -> list[WorldInfo]:
        with suppress(UsageError):  # the runs are worth showing without the plugin for worlds
            return list(context.service(Worlds).list())
        return []

    def home(request: Request) -> Response:
        runs = context.service(Ledger).runs()
        return page(request, "home.html", runs=runs, worlds=worlds(), root=context.root)

    def world(request: Request) -> Response:
        for info in worlds():
            if info.name == request.path_params["name"]:
                return page(request, "world.html", world=info)
        raise UsageError(f'there is no world "{request.path_params["name"]}".')

    def of_run(template: str) -> Callable[[Request], Response]:
        def show(request: Request) -> Response:
            view = RunView(context, request.path_params["run"])
            asked = {**request.query_params, **request.path_params}
            return page(request, template, view=view, run=view.run, asked=asked)

        return show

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
            *review_routes(context),
            Route("/static/{name}", static),
        ],
        # A page on another site can reach loopback through its own name, so that name is refused.
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])],
        exception_handlers={WmoError: problem, HTTPException: problem},
    )


def _listen(port: int | None) -> socket.socket:
    for number in range(FIRST_PORT, FIRST_PORT + PORTS) if port is None else [port]:
        try:
            return socket.create_server((HOST, number))
        except (OSError, OverflowError) as error:
            cause = error
    raise UsageError(f"cannot listen on port {number}: {cause}. Choose another --port.")
