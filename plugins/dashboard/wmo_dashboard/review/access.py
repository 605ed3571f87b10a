"""Who may write a label: a page of this dashboard, in a browser that was given its token.

The token travels in the address's fragment, which is never sent to a server. The browser keeps it
in local storage, and sends it in a header. A cookie would go to every other port of this host too.
"""

import secrets

from starlette.requests import Request

_TOKEN = secrets.token_urlsafe(32)


def address(url: str) -> str:
    """The dashboard's address, with the token that lets a browser write."""
    return f"{url}unlock#{_TOKEN}"


def refusal(request: Request) -> str | None:
    """Why this request may not write, or None if it may."""
    if not _is_same_origin(request):
        return "Labels are accepted only from the dashboard's own pages."
    given = request.headers.get("X-Wmo-Token", "")
    if not secrets.compare_digest(given.encode(), _TOKEN.encode()):
        return "To label, open the address that wmo dashboard printed. It changes at every start."
    return None


def _is_same_origin(request: Request) -> bool:
    """The browser must say where the request comes from, and all that it says must agree."""
    wanted = {
        "Origin": f"{request.url.scheme}://{request.headers.get('Host')}",
        "Sec-Fetch-Site": "same-origin",
    }
    said = [name for name in wanted if name in request.headers]
    return bool(said) and all(request.headers[name] == wanted[name] for name in said)
