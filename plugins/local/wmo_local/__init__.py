"""Run a small model inside the process, with no key and no torch."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_providers() -> list[Component]:
    return [
        Component(
            "local",
            "wmo_local.provider:LocalProvider",
            "local:MODEL, from Hugging Face or a folder.",
        )
    ]
