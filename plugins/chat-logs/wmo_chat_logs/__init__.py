"""Read traces from chat logs."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_readers() -> list[Component]:
    return [
        Component(
            "openai-chat",
            "wmo_chat_logs.openai_chat:OpenAIChatReader",
            "OpenAI Chat Completions messages.",
        )
    ]
