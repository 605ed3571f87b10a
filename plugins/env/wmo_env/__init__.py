"""Choose the environment variables that benchmarks and proposers' commands see."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_services() -> list[Component]:
    return [
        Component("variables", "wmo_env.variables:LoadedVariables", "What untried code may see.")
    ]


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component("env load", "wmo_env.commands:Load", "Hand a file's variables to benchmarks."),
        Component("env show", "wmo_env.commands:Show", "Show what is loaded and what is withheld."),
        Component("env clear", "wmo_env.commands:Clear", "Forget the loaded files."),
    ]
