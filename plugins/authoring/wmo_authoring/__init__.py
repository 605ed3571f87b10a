"""Start a plugin of your own, and look inside an installed one."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component("plugin new", "wmo_authoring.scaffold:NewCommand", "Start a plugin of your own."),
        Component(
            "plugin show",
            "wmo_authoring.show:ShowCommand",
            "Show a plugin's origin, components and options.",
        ),
    ]
