"""Build a world from traces, and answer an agent's calls from it."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_commands() -> list[Component]:
    return [
        Component(
            "optimize world",
            "wmo_world.commands.optimize:OptimizeWorld",
            "Search for a better prompt for a world's model.",
        ),
        Component(
            "build", "wmo_world.commands.build:BuildCommand", "Build a world from trace files."
        ),
        Component(
            "eval", "wmo_world.commands.evaluate:EvalCommand", "Measure a world on held-out traces."
        ),
        Component("show", "wmo_world.commands.show:ShowCommand", "Show what a world has learned."),
        Component("list", "wmo_world.play.listing:ListCommand", "List the worlds."),
        Component("play", "wmo_world.play.play:PlayCommand", "Call a world's tools by hand."),
    ]


@hookimpl
def wmo_simulators() -> list[Component]:
    summary = "A simulator that a model wrote, verified on held-out steps."
    return [
        Component(
            "recorded",
            "wmo_world.recorded:RecordedRung",
            "The same call, recorded in an equivalent state.",
        ),
        Component(
            "rule",
            "wmo_world.rules.rung:RuleRung",
            "Rules learned from the traces, and verified on them.",
        ),
        Component(
            "assumed",
            "wmo_world.assumed.rung:AssumedRung",
            "A likely answer in the tool's usual shape, which names what it guessed.",
        ),
        Component(
            "model",
            "wmo_world.model.rung:ModelRung",
            "A model's guess, from similar recorded steps.",
        ),
        Component("program", "wmo_world.programs.rung:ProgramRung", summary),
    ]


@hookimpl
def wmo_benchmarks() -> list[Component]:
    return [
        Component(
            "fidelity",
            "wmo_world.model.benchmark:FidelityBenchmark",
            "How near a prompt brings a world's model to the real results.",
        )
    ]


@hookimpl
def wmo_services() -> list[Component]:
    return [
        Component("worlds", "wmo_world.store:WorldStore", "Keep worlds under the root."),
        Component("sessions", "wmo_world.play.sessions:WorldSessions", "Step, fork and score."),
    ]


@hookimpl
def wmo_subjects() -> list[Component]:
    return [Component("prompt", "wmo_world.prompt_subject:PromptKind", "A world's prompt.")]
