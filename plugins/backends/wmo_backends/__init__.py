"""Run candidates on other machines, over ssh or any shell, and keep track of them."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_services() -> list[Component]:
    return [Component("fleets", "wmo_backends.fleet:ShellFleets", "Leases on other machines.")]


@hookimpl
def wmo_backends() -> list[Component]:
    return [Component("ssh", "wmo_backends.ssh:SshBackend", "A host that has a shell and git.")]


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component("backend list", "wmo_backends.commands:List", "List the places to run."),
        Component("backend check", "wmo_backends.commands:Check", "See whether one is ready."),
        Component(
            "backend set", "wmo_backends.commands:Set", "Check one, and make it the default."
        ),
        Component(
            "backend show", "wmo_backends.commands:Show", "Show the default, and the leases."
        ),
        Component("backend gc", "wmo_backends.commands:Gc", "Stop what a killed run left behind."),
    ]
