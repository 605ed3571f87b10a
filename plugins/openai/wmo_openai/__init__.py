"""Call OpenAI, or any endpoint that speaks its API."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_providers() -> list[Component]:
    return [
        Component(
            "openai",
            "wmo_openai.provider:OpenAIProvider",
            "openai:MODEL, at OpenAI or at OPENAI_BASE_URL.",
        )
    ]
