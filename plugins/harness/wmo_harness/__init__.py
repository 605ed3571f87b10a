"""Run a harness on tasks, in a world or in a real environment."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_services() -> list[Component]:
    return [
        Component("harnesses", "wmo_harness.folders:HarnessFolders", "Find the files of an agent.")
    ]


@hookimpl
def wmo_runtimes() -> list[Component]:
    return [Component("kit-python", "wmo_harness.loop:AgentLoop", "The built-in agent loop.")]


@hookimpl
def wmo_benchmarks() -> list[Component]:
    return [
        Component(
            "world",
            "wmo_harness.benchmark:WorldBenchmark",
            "Play each task in a world and judge the episode.",
        )
    ]


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component("run", "wmo_harness.command:RunCommand", "Run an agent on tasks and score it.")
    ]
