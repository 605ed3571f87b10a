"""Answer a request with a page, or with the page that says why there is none."""

import hashlib

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from wmo_core import UsageError
from wmo_dashboard.rendering import render

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def page(request: Request, template: str, status: int = 200, **values: object) -> Response:
    """A filled template, or 304 if the browser has the same already."""
    html = render(template, live=True, **values)
    headers = {**HEADERS, "ETag": f'"{hashlib.sha256(html.encode()).hexdigest()[:16]}"'}
    if status == 200 and request.headers.get("If-None-Match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(html, status, headers, "text/html")


def problem(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return page(request, "problem.html", error.status_code, message=error.detail)
    status = 404 if isinstance(error, UsageError) else 503
    return page(request, "problem.html", status, message=str(error))
