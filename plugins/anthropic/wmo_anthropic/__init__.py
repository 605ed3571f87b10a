"""Call Anthropic's Messages API."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_providers() -> list[Component]:
    return [
        Component(
            "anthropic",
            "wmo_anthropic.provider:AnthropicProvider",
            "anthropic:MODEL, at Anthropic or at ANTHROPIC_BASE_URL.",
        )
    ]
