"""Call OpenAI, Azure OpenAI, or any endpoint that speaks their API."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_providers() -> list[Component]:
    return [
        Component(
            "openai",
            "wmo_openai.provider:OpenAIProvider",
            "openai:MODEL, at OpenAI or at OPENAI_BASE_URL; openai:MODEL@URL, anywhere else.",
        ),
        Component(
            "openai_responses",
            "wmo_openai.provider:ResponsesProvider",
            "The same as openai, but through the Responses API at any address.",
        ),
        Component(
            "azure",
            "wmo_openai.provider:AzureProvider",
            "azure:DEPLOYMENT, at AZURE_OPENAI_ENDPOINT.",
        ),
    ]
