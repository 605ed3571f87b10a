"""Play a harness with the pi agent, under Node in a sandbox."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_runtimes() -> list[Component]:
    return [Component("pi-node", "wmo_pi.runtime:PiRuntime", "pi's agent loop, under Node.")]


@hookimpl
def wmo_commands() -> list[Component]:
    return [Component("pi install", "wmo_pi.install:InstallCommand", "Install pi from npm.")]
