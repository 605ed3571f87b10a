"""Who may write a label."""

import secrets

TOKEN = secrets.token_urlsafe(32)


def address(url: str) -> str:
    """The dashboard's address, with the token that lets a browser write."""
    return f"{url}unlock#{TOKEN}"
