"""Carry providers' calls over HTTP, and say who is to blame when one fails."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_services() -> list[Component]:
    return [Component("http", "wmo_http.client:HttpProviders", "Call a model's JSON API.")]
