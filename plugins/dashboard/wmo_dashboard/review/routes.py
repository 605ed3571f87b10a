"""The pages of a world's findings and traces, and the one request that writes."""

from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from wmo_core import Context, PersonLabel, Reviews, UsageError, WmoError
from wmo_dashboard.pages import HEADERS, page
from wmo_dashboard.review.access import refusal
from wmo_dashboard.review.links import Links, finding_flag, query_in
from wmo_dashboard.review.steps import steps_of

TRACES_A_PAGE = 50
SUSPECTS_SHOWN = 10
_MOST_DIGITS = 12


class _LabelForm(BaseModel):
    """A label for the trace of this `key`, from a page that showed `seen` labels by people."""

    key: str
    seen: int
    given: PersonLabel


def review_routes(context: Context) -> list[Route]:
    pages = _ReviewPages(context)
    return [
        Route("/unlock", _unlock),
        Route("/unlock", _check_token, methods=["POST"]),
        Route("/worlds/{name}/findings", pages.findings),
        Route("/worlds/{name}/traces", pages.traces),
        Route("/worlds/{name}/trace", pages.trace),
        Route("/worlds/{name}/labels", pages.label, methods=["POST"]),
    ]


class _ReviewPages:
    """Asks for the service at each request, so that the runs are shown without the tasks plugin."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def findings(self, request: Request) -> Response:
        links = _links(request)
        found = self._context.service(Reviews).findings(links.name, SUSPECTS_SHOWN)
        return page(request, "review/findings.html", links=links, found=found, flag=finding_flag)

    def traces(self, request: Request) -> Response:
        links, number = _links(request), _number(request, "page") or 1
        skip = (number - 1) * TRACES_A_PAGE
        found = self._context.service(Reviews).traces(links.name, links.query, skip, TRACES_A_PAGE)
        return page(request, "review/traces.html", links=links, found=found, page=number, skip=skip)

    def trace(self, request: Request) -> Response:
        links, trace_id = _links(request), request.query_params.get("id", "")
        reviews = self._context.service(Reviews)
        review = reviews.trace(links.name, trace_id, _number(request, "n"), links.query)
        if review is None:
            return page(request, "review/waiting.html", links=links, trace_id=trace_id)
        steps = steps_of(review)
        return page(request, "review/trace.html", links=links, review=review, steps=steps)

    async def label(self, request: Request) -> Response:
        if reason := refusal(request):
            return _refused(403, reason)
        try:
            form = _LabelForm.model_validate_json(await request.body())
            count = await run_in_threadpool(self._save, request, form)
        except ValidationError:
            return _refused(400, "this is not a label that the dashboard can read.")
        except WmoError as error:
            return _refused(400 if isinstance(error, UsageError) else 503, str(error))
        return JSONResponse({"labelled_meanwhile": count > form.seen + 1}, headers=HEADERS)

    def _save(self, request: Request, form: _LabelForm) -> int:
        world, trace_id = request.path_params["name"], request.query_params.get("id", "")
        return self._context.service(Reviews).label(
            world, trace_id, form.key, form.given, form.seen
        )


def _unlock(request: Request) -> Response:
    return page(request, "review/unlock.html")


def _check_token(request: Request) -> Response:
    return JSONResponse({"may_label": refusal(request) is None}, headers=HEADERS)


def _refused(status: int, reason: str) -> Response:
    return JSONResponse({"error": reason}, status, HEADERS)


def _links(request: Request) -> Links:
    return Links(request.path_params["name"], query_in(request.query_params))


def _number(request: Request, name: str) -> int | None:
    text = request.query_params.get(name, "")
    return int(text) if text.isdecimal() and len(text) <= _MOST_DIGITS else None
