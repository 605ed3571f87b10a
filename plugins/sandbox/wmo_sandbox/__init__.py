"""Run code that a model wrote under bubblewrap, with no network and no keys."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_services() -> list[Component]:
    return [Component("sandbox", "wmo_sandbox.service:Bubblewrap", "Confine untrusted code.")]
