"""The addresses of a world's findings and traces."""

from starlette.routing import Route

from wmo_core import Context


def review_routes(context: Context) -> list[Route]:
    return []
