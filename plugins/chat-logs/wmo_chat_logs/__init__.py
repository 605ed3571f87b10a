"""Read traces from chat logs."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_readers() -> list[Component]:
    return [
        Component("openai-chat", "wmo_chat_logs.apis:OpenAIChat", "OpenAI Chat Completions."),
        Component("openai-responses", "wmo_chat_logs.apis:OpenAIResponses", "OpenAI Responses."),
        Component("anthropic-messages", "wmo_chat_logs.apis:Anthropic", "Anthropic Messages."),
    ]
