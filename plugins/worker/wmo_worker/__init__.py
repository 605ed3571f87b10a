"""Serve a machine to wmo over HTTP, and run candidates on one."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_backends() -> list[Component]:
    return [Component("manual", "wmo_worker.manual:ManualBackend", "A running `wmo worker`.")]


@hookimpl
def wmo_commands() -> list[Component]:
    return [Component("worker", "wmo_worker.server:Worker", "Run candidates for another machine.")]
