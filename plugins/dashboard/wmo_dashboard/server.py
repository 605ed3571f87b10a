"""The dashboard's routes. It listens on loopback only."""

import json
import socket
import sys
from collections.abc import Callable
from importlib.resources import files

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from wmo_core import Context, DamagedWorld, Ledger, RunSummary, UsageError, WmoError
from wmo_dashboard.about import About
from wmo_dashboard.pages import HEADERS, page, problem
from wmo_dashboard.review.access import address
from wmo_dashboard.review.routes import review_routes
from wmo_dashboard.view import RunView
from wmo_dashboard.worlds import every_world, one_world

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
    known: dict[str, About] = {}

    def listed_runs() -> list[tuple[RunSummary, About]]:
        """A plan holds all of a run's tasks, and so is read only once."""
        ledger = context.service(Ledger)
        runs = ledger.runs()
        for run in runs:
            if run.run not in known:
                known[run.run] = About.of(run, ledger.plan(run.run))
        return [(run, known[run.run]) for run in runs]

    def home(request: Request) -> Response:
        worlds, damaged = every_world(context)
        runs, root = listed_runs(), context.root
        return page(request, "home.html", runs=runs, worlds=worlds, damaged=damaged, root=root)

    def world(request: Request) -> Response:
        view = one_world(context, request.path_params["name"])
        if isinstance(view, DamagedWorld):
            return page(request, "problem.html", 503, message=view.problem)
        runs = [(run, about) for run, about in listed_runs() if about.world == view.info.name]
        return page(request, "world.html", view=view, world=view.info, runs=runs)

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
            Route("/runs/{run}/problems", of_run("problems.html")),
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
